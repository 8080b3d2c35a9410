"""Preparing gold answers and predictions for a metric, with notes on what was changed."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, count

from spanread.errors import DataError, named
from spanread.metrics.accuracy import Accuracy, chosen
from spanread.metrics.base import Metric, Predicted
from spanread.records import Answer, Example, Prediction
from spanread.text.locate import locate

_MEANINGS = {
    "unlabelled": "Unlabelled examples, left out",
    "missing": "Examples with no prediction, scored as wrong",
    "unknown": "Predictions for ids that are not in the gold data, left out",
    "failed": "Failed predictions, scored as wrong",
    "extra_answers": "Examples that want one answer and got several; the first is scored",
    "unplaced_gold": "Examples left out because no gold answer has a position",
    "partly_placed_gold": "Examples scored without a gold answer that has no position",
    "ambiguous": "Predicted text with no spans that occurs more than once; the first free "
    "occurrence is scored, so the scores are approximate",
    "not_in_text": "Predicted text that is not in the document, scored as wrong",
    "misplaced": "Predicted spans that pass the document's end or do not hold the predicted "
    "text; the spans are scored as they are",
    "not_an_option": "Predictions that name none of the options, scored as wrong",
    "unlocated": "Examples for which a language model quoted text that is not in the document",
}


class ScoringNotes(dict[str, list[str]]):
    """The ids of the examples that were left out or adjusted, for each reason."""

    def add(self, kind: str, id: str) -> None:
        ids = self.setdefault(kind, [])
        if not id or ids[-1:] != [id]:
            ids.append(id)

    def lines(self) -> list[str]:
        return [f"{_MEANINGS[kind]}: {named(ids)}." for kind, ids in self.items()]


def scorable(
    examples: Sequence[Example], metric: Metric, notes: ScoringNotes
) -> tuple[Sequence[int], Sequence[Example]]:
    """The positions of the examples that the metric can score, and those examples."""
    wants_choices = isinstance(metric, Accuracy)
    special = [at for at, e in enumerate(examples) if e.answers is None or e.choices]
    to_check = examples if wants_choices else [examples[at] for at in special]
    if unfit := [e.id for e in to_check if (not e.choices) is wants_choices and e.labelled]:
        raise DataError(
            f"The metric {metric.name} is for examples {'with' if wants_choices else 'without'} "
            f"choices. Others: {named(unfit)}. Score each kind apart, or name another metric."
        )
    if left_out := {at for at in special if not examples[at].labelled}:
        notes["unlabelled"] = [examples[at].id for at in sorted(left_out)]
    if len(left_out) == len(examples):
        raise DataError(
            f"None of the {len(examples):,} examples has a gold answer. Give labelled data: "
            'a question with no answer has "answers": [], and an answer table needs corrections.'
        )
    if metric.positional:
        examples = list(examples)
        left_out |= _drop_unplaced(examples, metric, notes)
    if not left_out:
        return range(len(examples)), examples
    kept = [at for at in range(len(examples)) if at not in left_out]
    return kept, [examples[at] for at in kept]


def _drop_unplaced(examples: list[Example], metric: Metric, notes: ScoringNotes) -> set[int]:
    """Take out gold answers that have no spans. Give the positions of examples left with none."""
    if several := [e.id for e in examples if e.documents and len(e.documents) > 1 and e.labelled]:
        raise DataError(
            f"The metric {metric.name} compares positions in one text. Examples with several "
            f"documents: {named(several)}. Use a text metric such as squad or multispan."
        )
    emptied = set()
    rows = [at for at, e in enumerate(examples) if e.answers for a in e.answers if not a.spans]
    for at in dict.fromkeys(rows):
        example = examples[at]
        examples[at] = replace(example, answers=[a for a in example.answers or () if a.spans])
        if not examples[at].answers:
            notes.add("unplaced_gold", example.id)
            emptied.add(at)
        elif example.multi:
            notes.add("partly_placed_gold", example.id)
    if emptied and not any(example.answers for example in examples):
        raise DataError(
            f"The metric {metric.name} compares positions, and no gold answer has any. "
            "Add spans to the answers, or use a text metric such as squad or multispan."
        )
    return emptied


def predicted(
    examples: Sequence[Example],
    predictions: Sequence[Prediction | None],
    metric: Metric,
    notes: ScoringNotes,
) -> list[Predicted]:
    """The answers to score, with text or spans filled in from the document as the metric needs."""
    result = [None if p is None or p.error is not None else p.answers for p in predictions]
    if None in result:
        for example, prediction, answers in zip(examples, predictions, result, strict=True):
            if answers is None:
                notes.add("missing" if prediction is None else "failed", example.id)
    fill = _with_spans if metric.positional else _with_text
    for at in compress(count(), result):
        example, answers = examples[at], result[at] or []
        if len(answers) > 1 and not metric.wants_all(example):
            notes.add("extra_answers", example.id)
            answers = answers[:1]
        result[at] = fill(example, answers, notes)
    return result


def _with_text(example: Example, answers: list[Answer], notes: ScoringNotes) -> list[Answer]:
    if example.choices and not chosen(example, answers[0]):
        notes.add("not_an_option", example.id)
    # A verdict quotes its sentence. Where the gold answer is a bare yes or no, its value counts.
    golds = {gold.text.lower().strip(" .") for gold in example.answers or ()}
    if golds and golds <= {"yes", "no"}:
        answers = [replace(a, text=a.value) if a.value in ("yes", "no") else a for a in answers]
    return [_quoted(example, a) if a.spans and not a.text else a for a in answers]


def _quoted(example: Example, answer: Answer) -> Answer:
    quoted = Answer.quote(example.sources[0], answer.spans, answer.score)
    return replace(quoted, choice=answer.choice, value=answer.value)


def _with_spans(example: Example, answers: list[Answer], notes: ScoringNotes) -> list[Answer]:
    context = example.documents[0].text if example.documents else example.context
    complete = True
    for answer in answers:
        quoted = " ".join([context[start:end] for start, end in answer.spans])
        if not answer.spans:
            complete = False
        elif answer.text not in ("", quoted) and not answer.generated:
            notes.add("misplaced", example.id)
        for _, end in answer.spans:
            if end > len(context):
                notes.add("misplaced", example.id)
    if complete:
        return answers
    result = [answer for answer in answers if answer.spans]
    for answer in answers:
        if not answer.spans and answer.text.strip():
            places = locate(context, answer.text)
            if len(places) != 1:
                notes.add("ambiguous" if places else "not_in_text", example.id)
            taken = {span for other in result for span in other.spans}
            result.append(replace(answer, spans=sorted(places, key=taken.__contains__)[:1]))
    return result
