"""What other answers cost against a model's own in float32, judged without labels."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spanread.heads.registry import reader_for
from spanread.heads.span import decoding as span
from spanread.metrics import open_metric
from spanread.metrics.base import Array
from spanread.reading.evidence import ChoiceScores, TagScores
from spanread.reading.fit_scores import Remembering, headline
from spanread.reading.model import ModelReader
from spanread.records import Answer, Example


class Agreement:
    """Takes the `answers` that a reader gave with no shortcut as the gold ones."""

    def __init__(
        self, reader: ModelReader, examples: list[Example], answers: list[list[Answer]]
    ) -> None:
        self._reader = reader_for(reader.folder, Remembering(reader.runtime), reader.options)
        self._read = [
            replace(e, answers=a, label=a[0].choice if a else None)
            for e, a in zip(examples, answers, strict=True)
        ]
        # These are only scored: `multi` would put a title before the question.
        self._gold = [replace(e, multi=reader.head == "tag") for e in self._read]
        self._metric = open_metric(self._gold)
        self._own = self._metric.counts(self._gold, answers)

    def __call__(self, found: list[list[Answer]]) -> tuple[float, float]:
        """The agreement from 0 to 100, and the expected loss in the same points.

        A changed answer is expected to cost as much as the model prefers its own to it.
        """
        counts = self._metric.counts(self._gold, found)
        changed = np.flatnonzero((counts != self._own).any(axis=1)).tolist()
        if not changed:
            return 100.0, 0.0
        expected, prefers = self._own.copy(), _PREFERENCES[self._reader.head]
        for at in changed:
            share = prefers(self._reader, self._read[at], found[at])
            expected[at] += share * (counts[at] - expected[at])
        return 100 - self._loss(counts), self._loss(expected)

    def _loss(self, counts: Array) -> float:
        own, theirs = (headline(self._metric.scores(c), self._metric) for c in (self._own, counts))
        return (own or 100) - theirs  # With no mentions of its own, its score is undefined.


# Each gives (p - q) / (p + q), for the chances p of the example's answers and q of the others.


def _span(reader: ModelReader, example: Example, others: list[Answer]) -> float:
    gap = _margin(reader, example, example.answers or []) - _margin(reader, example, others)
    return math.tanh(gap / span.TEMPERATURE / 2)


def _margin(reader: ModelReader, example: Example, answers: list[Answer]) -> float:
    """The margin that the model gives an answer; for none, that of its threshold."""
    if not answers:
        return span.threshold_margin(reader.settings)
    answer, (start, end) = answers[0], answers[0].spans[0]
    named = (d for d in example.sources if d.name == answer.document)
    [tokens] = reader.tokens([next(d for d in named if answer.text.startswith(d.text[start:end]))])
    run, best = tokens.covering(start, answer.spans[-1][1]), -100.0
    for window in reader.folder.windowing().windows(example.question, [tokens]) if run else ():
        if run[0] in window.stretch and run[-1] in window.stretch:
            [logits] = reader.runtime.run([window.inputs])
            margins = span.margins(window, logits, len(run))
            best = max(best, margins[run[0] - window.stretch.start, -1])
    return float(best)


def _tag(reader: ModelReader, example: Example, others: list[Answer]) -> float:
    """The mean over the characters that one side marks, their odds taken from the threshold's."""
    [evidence], threshold = reader.evidence([example]), reader.settings.threshold
    assert isinstance(evidence, TagScores)
    disputed = []
    for document, cells in zip(example.sources, evidence.documents, strict=True):
        marked = np.zeros((2, len(document.text)), bool)
        for row, answers in zip(marked, (example.answers or [], others), strict=True):
            for start, end in (s for a in answers if a.document == document.name for s in a.spans):
                row[start:end] = True
        solid = np.fromiter((not c.isspace() for c in document.text), bool)
        disputed.append(cells.characters(len(solid))[0][solid & (marked[0] != marked[1])])
    probabilities = np.concatenate(disputed)
    inside, outside = probabilities * (1 - threshold), (1 - probabilities) * threshold
    return float(np.mean(abs(inside - outside) / (inside + outside))) if len(probabilities) else 1.0


def _choice(reader: ModelReader, example: Example, others: list[Answer]) -> float:
    [evidence] = reader.evidence([example])
    assert isinstance(evidence, ChoiceScores)
    own, other = evidence.probabilities[example.label], evidence.probabilities[others[0].choice]
    return float((own - other) / (own + other))


_PREFERENCES: dict[str, Callable[[ModelReader, Example, list[Answer]], float]] = {
    "span": _span,
    "tag": _tag,
    "choice": _choice,
}
