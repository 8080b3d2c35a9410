"""One field's learned scorer: fitting it to labelled documents, and answering with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spanread.heads.fields.candidates import SHORT, Candidates, Sentences, Values
from spanread.heads.fields.encoding import Encoded
from spanread.heads.fields.fitting import Row, best, calibrate, fit
from spanread.models.fields import LearnedField
from spanread.reading.calibration import expit
from spanread.reading.options import ReadOptions
from spanread.records import Answer
from spanread.text.inputs import Floats
from spanread.text.values import ValueType

# A value raises the expected F1 if its probability is over half of that F1.
_THRESHOLD = 0.35
_POOLED, _MOST_TOKENS = 100, 200

Cells = Sequence[tuple[Encoded, list[Answer]]]
# An answer, and the log-odds that it is right.
Ranked = list[tuple[Answer, float]]


class Fitted(NamedTuple):
    """A learned field and its weights, and its cross-validated answers and their log loss."""

    field: LearnedField
    weights: Floats
    answers: list[list[Answer]]
    loss: float


def learn_field(field: LearnedField, cells: Cells, standard: Floats) -> Fitted:
    """Fit a field to the labels of some documents."""
    kind = ValueType.parse(field.type)
    if kind.kind != "yes/no":
        field = replace(field, options=kind.options, longest=_longest(kind, cells))
        return _fit(field, cells, standard)
    verdicts = Counter(labels[0].value if labels else None for _, labels in cells)
    if verdicts[None] > verdicts["no"]:  # An empty cell means that the document does not say.
        options = ("yes", "no") if verdicts["no"] else ("yes",)
        return _fit(replace(field, options=options), cells, standard)
    # Usually some sentence makes the verdict "yes". But it may be a ban that makes it "no".
    usual = _fit(replace(field, options=("yes",), otherwise="no"), cells, standard)
    reverse = _fit(replace(field, options=("no",), otherwise="yes"), cells, standard)
    return reverse if reverse.loss < 0.8 * usual.loss else usual


def _fit(field: LearnedField, cells: Cells, standard: Floats) -> Fitted:
    kind = ValueType.parse(field.type)
    by_document = [_candidates(field, encoded, standard) for encoded, _ in cells]
    fitted = [
        fit(
            [
                Row(sets[number], sets[number].correct(labels))
                for sets, (_, labels) in zip(by_document, cells, strict=True)
            ],
            kind.kind == "list",
        )
        for number in range(len(by_document[0]))
    ]
    held_out = [
        _ranked(field, sets, [scores[at] for _, scores in fitted], 1)
        for at, sets in enumerate(by_document)
    ]
    judged = [
        (log_odds, any(agree(kind, answer, label) for label in labels))
        for ranked, (_, labels) in zip(held_out, cells, strict=True)
        for answer, log_odds in (ranked if kind.kind == "list" else ranked[:1])
    ]
    log_odds, right = np.array(judged, np.float32).reshape(-1, 2).T
    field = replace(field, calibration=calibrate(log_odds, right))
    return Fitted(
        field,
        np.stack([weights for weights, _ in fitted]),
        [_decide(field, ranked, ReadOptions()) for ranked in held_out],
        float((np.logaddexp(0, log_odds) - right * log_odds).sum()),
    )


def answer_field(
    field: LearnedField, weights: Floats, encoded: Encoded, standard: Floats, options: ReadOptions
) -> list[Answer]:
    sets = _candidates(field, encoded, standard)
    scores = [one.scores(row[None])[0] for one, row in zip(sets, weights, strict=True)]
    return _decide(field, _ranked(field, sets, scores, options.top_k), options)


def agree(kind: ValueType, answer: Answer, label: Answer) -> bool:
    if answer.value is None or label.value is None:
        return answer.text == label.text
    return kind.same(answer.value, label.value)


def _longest(kind: ValueType, cells: Cells) -> int:
    """The most tokens that a candidate may have, which is well over those of the labels."""
    lengths = [
        len(label.text) * len(encoded.tokens) / len(encoded.tokens.shown.text)
        for encoded, labels in cells
        for label in labels
        if kind.quoted and not kind.parsed
    ]
    return int(np.clip(2 * np.quantile(lengths or [0], 0.9), SHORT, _MOST_TOKENS))


def _candidates(field: LearnedField, encoded: Encoded, standard: Floats) -> list[Candidates]:
    if field.options:
        return [Sentences(encoded, standard, field.question, one) for one in field.options]
    return [Values(encoded, standard, field.question, ValueType.parse(field.type), field.longest)]


def _ranked(
    field: LearnedField, sets: list[Candidates], scores: list[Floats], count: int
) -> Ranked:
    if isinstance(sets[0], Values):
        return _ranked_values(sets[0], scores[0], field.type == "list", count)
    ranked = [
        (replace(one.quote(int(logits.argmax())), value=option), np.logaddexp.reduce(logits))
        for one, logits, option in zip(sets, scores, field.options, strict=True)
    ]
    return sorted(ranked, key=lambda pair: -pair[1])


def _ranked_values(candidates: Values, scores: Floats, several: bool, count: int) -> Ranked:
    """Values that do not overlap, best first. The candidates that give one pool their odds.

    An item of a list competes only with "no answer" and with the candidates that overlap it.
    """
    # Each item of a long list needs room for its own candidates.
    top = best(scores, _POOLED + several * int((scores > -3).sum()))
    keys = np.unique([candidates.key(at) for at in top], return_inverse=True)[1]
    odds = np.exp(np.clip(scores[top], -200, 200), dtype=np.float64)
    free, ranked = np.ones(len(top), bool), Ranked()
    while free.any() and (len(ranked) < count or (several and ranked[-1][1] > -2)):
        own = free & (keys == np.bincount(keys, odds * free).argmax())
        near = candidates.overlapping(top, top[own])
        rivals = ~own & (free & near if several else True)
        log_odds = np.log(odds[own].sum() / (1 + odds[rivals].sum()))
        ranked.append((candidates.answer(top[own][0]), float(log_odds)))
        free &= ~near
    return sorted(ranked, key=lambda pair: -pair[1]) if several else ranked


def _decide(field: LearnedField, ranked: Ranked, options: ReadOptions) -> list[Answer]:
    slope, intercept = field.calibration
    answers = [
        replace(answer, score=float(expit(np.array(slope * log_odds + intercept))))
        for answer, log_odds in ranked
    ]
    if field.otherwise and (chance := answers[0].score or 0) < 0.5:
        # The sentence is the one that came nearest to saying otherwise.
        answers = [replace(answers[0], value=field.otherwise, score=1 - chance)]
    usual = 0.5 if field.type == "yes/no" else _THRESHOLD
    least = usual if options.threshold is None else options.threshold
    good = [answer for answer in answers if (answer.score or 0) >= least]
    if not (good or options.always_answer):
        return []
    if field.type == "list" or options.all_answers:
        return good or answers[:1]
    return answers[: options.top_k]
