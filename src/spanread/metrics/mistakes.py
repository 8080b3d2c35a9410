"""Error analysis: what is wrong with each prediction that does not get the full score."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice

import numpy as np

from spanread.metrics.base import Array, Metric, Predicted
from spanread.metrics.char import Char
from spanread.metrics.cmrc import Cmrc, clean
from spanread.metrics.squad import words
from spanread.records import Answer, Example, Span
from spanread.text.scripts import WORD
from spanread.text.spans import merge_spans


class ErrorType(StrEnum):
    MISSED = "missed"
    SPURIOUS = "spurious"
    WRONG_EDGE = "wrong edge"
    WRONG_OPTION = "wrong option"
    NO_PREDICTION = "no prediction"


MEANINGS = {
    ErrorType.MISSED: "A gold answer that no predicted answer overlaps.",
    ErrorType.SPURIOUS: "A predicted answer that overlaps no gold answer. "
    "An answer in the wrong place is both missed and spurious.",
    ErrorType.WRONG_EDGE: "A predicted answer that overlaps a gold one, with another start or end.",
    ErrorType.WRONG_OPTION: "The chosen option is not the gold one.",
    ErrorType.NO_PREDICTION: "The prediction is missing, or the reader failed on the example.",
}

# For each answer of one side, what is wrong with it, or None.
Faults = list[ErrorType | None]


@dataclass(frozen=True, slots=True)
class Mistake:
    """One example's errors. `gold` and `predicted` have an item for each of those answers."""

    loss: float
    kinds: list[ErrorType]
    gold: Faults
    predicted: Faults


def find_mistakes(
    metric: Metric, examples: Sequence[Example], answers: Sequence[Predicted], counts: Array
) -> dict[int, Mistake]:
    """The mistakes by the example's position. The metric decides which examples have one."""
    losses, mistakes = metric.losses(counts), {}
    for at in np.flatnonzero(losses > 1e-9).tolist():
        example, found = examples[at], answers[at]
        # Where no single answer is at fault, as when the order is, the whole has a wrong edge.
        otherwise = ErrorType.WRONG_EDGE
        gold: Faults = [None] * len(example.answers or ())
        predicted: Faults = []
        if found is None:
            otherwise = ErrorType.NO_PREDICTION
        elif example.choices:
            otherwise, predicted = ErrorType.MISSED, [ErrorType.WRONG_OPTION] * len(found)
        else:
            gold, predicted = _faults(metric, example, found)
        kinds = [kind for kind in ErrorType if kind in gold or kind in predicted] or [otherwise]
        mistakes[at] = Mistake(float(losses[at]), kinds, gold, predicted)
    return mistakes


def _faults(metric: Metric, example: Example, found: list[Answer]) -> tuple[Faults, Faults]:
    golds = example.answers or []
    if not golds or not found:
        return [ErrorType.MISSED] * len(golds), [ErrorType.SPURIOUS] * len(found)
    if isinstance(metric, Char):
        wanted, given = _places(metric, example, golds), _places(metric, example, found)
        gold = _by_position(wanted, given, ErrorType.MISSED)
        predicted = _by_position(given, wanted, ErrorType.SPURIOUS)
    else:
        normal = clean if isinstance(metric, Cmrc) else lambda text: " ".join(words(text))
        placed = len(example.documents) < 2
        gold = _by_text(golds, found, ErrorType.MISSED, normal, placed)
        predicted = _by_text(found, golds, ErrorType.SPURIOUS, normal, placed)
    if metric.wants_all(example) or predicted == [ErrorType.SPURIOUS]:
        return gold, predicted
    # The gold answers are alternatives, so if one overlaps, the others were not missed.
    return [None if fault is ErrorType.MISSED else fault for fault in gold], [ErrorType.WRONG_EDGE]


class _Cover:
    """The positions that some answers cover."""

    def __init__(self, answers: Iterable[Iterable[Span]]) -> None:
        merged = merge_spans(span for spans in answers for span in spans)
        self._spans, self._ends = [*merged, (2**63, 2**63)], [end for _, end in merged]

    def _next(self, start: int) -> Span:
        return self._spans[bisect_right(self._ends, start)]

    def touches(self, spans: Iterable[Span]) -> bool:
        return any(self._next(start)[0] < end for start, end in spans)

    def holds(self, spans: Sequence[Span]) -> bool:
        return bool(spans) and all(
            (next := self._next(start))[0] <= start and end <= next[1] for start, end in spans
        )


def _places(metric: Char, example: Example, answers: list[Answer]) -> list[tuple[Span, ...]]:
    """Each answer's fragments, in the positions that the metric counts."""
    spans = [[(0, start, end) for start, end in a.spans if start < end] for a in answers]
    ranges = np.array([row for rows in spans for row in rows], dtype=np.int64).reshape(-1, 3).T
    units = zip(*metric.in_units([example], ranges)[1:].tolist(), strict=True)
    return [tuple(islice(units, len(rows))) for rows in spans]


def _by_position(
    own: list[tuple[Span, ...]], other: list[tuple[Span, ...]], no_overlap: ErrorType
) -> Faults:
    """Each answer's error. Covering the right positions in more or fewer pieces is none."""
    same, ours, theirs = set(own) & set(other), _Cover(own), _Cover(other)
    unmatched = _Cover(spans for spans in other if spans not in same)
    unheld = _Cover(spans for spans in other if not ours.holds(spans))

    def fault(spans: tuple[Span, ...]) -> ErrorType | None:
        if spans in same:
            return None
        if theirs.holds(spans):
            return ErrorType.WRONG_EDGE if unheld.touches(spans) else None
        return ErrorType.WRONG_EDGE if unmatched.touches(spans) else no_overlap

    return list(map(fault, own))


def _by_text(
    own: list[Answer],
    other: list[Answer],
    no_overlap: ErrorType,
    normal: Callable[[str], str],
    placed: bool,
) -> Faults:
    ours, theirs = [normal(a.text) for a in own], [normal(a.text) for a in other]
    same = set(ours) & set(theirs)
    unmatched = [(a, text) for a, text in zip(other, theirs, strict=True) if text not in same]
    places = _Cover(answer.spans for answer, _ in unmatched if placed)
    texts = {_spaced(text) for _, text in unmatched}

    def fault(answer: Answer, text: str) -> ErrorType | None:
        if text in same:
            return None
        text = _spaced(text)
        near = places.touches(answer.spans) or any(_texts_overlap(text, one) for one in texts)
        return ErrorType.WRONG_EDGE if near else no_overlap

    return list(map(fault, own, ours))


def _spaced(text: str) -> str:
    return f" {' '.join(WORD.findall(text))} "


def _texts_overlap(one: str, other: str) -> bool:
    """Whether one text holds the other, or ends with the words that the other begins with."""
    return any(
        second in first
        or any(second.startswith(first[at:]) for at in _word_starts(first, len(second)))
        for first, second in ((one, other), (other, one))
    )


def _word_starts(text: str, last: int) -> list[int]:
    return [at for at in range(max(len(text) - last, 0), len(text) - 2) if text[at] == " "]
