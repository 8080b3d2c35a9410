"""What other answers cost against a model's own in float32, judged without labels."""

from dataclasses import replace

import numpy as np

from spanread.metrics import open_metric
from spanread.metrics.base import Array
from spanread.reading.cache import CachingRuntime
from spanread.reading.model import ModelReader
from spanread.records import Answer, Example


class Agreement:
    """Takes the `answers` that a reader gave with no shortcut as the gold ones."""

    def __init__(
        self, reader: ModelReader, examples: list[Example], answers: list[list[Answer]]
    ) -> None:
        self._reader = reader.with_runtimes(CachingRuntime)
        self._read = [
            replace(e, answers=a, label=a[0].choice if a else None)
            for e, a in zip(examples, answers, strict=True)
        ]
        # These are only scored: `multi` would put a title before the question.
        self._gold = [replace(e, multi=reader.gives_all_answers) for e in self._read]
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
        expected = self._own.copy()
        for at in changed:
            share = self._reader.preference(self._read[at], found[at])
            expected[at] += share * (counts[at] - expected[at])
        return 100 - self._loss(counts), self._loss(expected)

    def _loss(self, counts: Array) -> float:
        key = self._metric.headline[-1]
        own, theirs = (self._metric.scores(c)[key] for c in (self._own, counts))
        return (own or 100) - theirs  # With no mentions of its own, its score is undefined.
