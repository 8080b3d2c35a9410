"""The MRQA shared task's JSON Lines: a header, then a context and its questions on each line."""

from collections.abc import Iterator
from typing import Any

from spanread.data.fields import RawRow, as_list, as_row, as_span, as_text, without
from spanread.data.formats import squad
from spanread.data.formats.base import DataFormat, each
from spanread.data.raw import Record, by_row, deferred
from spanread.data.repairs import Label
from spanread.text.locate import fold


def recognises(row: RawRow) -> bool:
    questions = row.get("qas")
    first = questions[0] if isinstance(questions, list) and questions else None
    return isinstance(first, dict) and ("detected_answers" in first or "qid" in first)


def _skip_header(where: str, value: Any) -> Iterator[Record]:
    if not (isinstance(value, dict) and "header" in value and "qas" not in value):
        yield Record(where, value)


def _question(row: RawRow) -> RawRow:
    fields = {"id": row.get("qid", row.get("id"))}
    if row.get("detected_answers"):
        fields["answers"] = deferred(_labels, row)
    return without(row, "qid", "detected_answers", "context_tokens", "question_tokens") | fields


def _labels(row: RawRow) -> list[Label]:
    """Each detected span, and then each accepted answer that has no span."""
    context, labels = as_text(row.get("context"), "context"), []
    for item in as_list(row["detected_answers"], "detected_answers"):
        detected = as_row(item, "each detected answer")
        text = as_text(detected.get("text"), "an answer's text")
        for start, last in map(as_span, as_list(detected.get("char_spans"), "char_spans")):
            there = context[start : last + 1]  # MRQA's ends are inclusive.
            label = Label(there if fold(there) == fold(text) else text, [(start, last + 1)])
            if label not in labels:
                labels.append(label)
    found = {(label.text or "").casefold() for label in labels}
    accepted = (as_text(text, "each answer") for text in as_list(row.get("answers", []), "answers"))
    return labels + [Label(t, []) for t in dict.fromkeys(accepted) if t.casefold() not in found]


FORMAT = DataFormat(recognises, each(_skip_header, squad.questions, by_row(_question)))
