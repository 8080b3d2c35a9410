"""How a blend mixes span models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spanread.heads.mixing import LOWEST_LOGIT, ScoreTable, word_shapes
from spanread.heads.span.decoding import TEMPERATURE
from spanread.heads.span.scores import SpanScores
from spanread.metrics.base import Array, Metric
from spanread.records import Answer, Example

# Only a model's best candidates share its vote, since the later ones depend on the options.
_VOTING = 10


class SpanTable(ScoreTable):
    """Which passage is the answer, and whether there is one, are averaged apart.

    So a reader that is sure of itself cannot outvote the rest, and disagreement lowers the margin.
    """

    def __init__(self, example: Example, found: Sequence[SpanScores]) -> None:
        self.example = example
        self.places, rows = np.unique(
            np.concatenate([one.places for one in found]), axis=0, return_inverse=True
        )
        columns = np.repeat(np.arange(len(found)), [len(one.margins) for one in found])
        halves = np.full((len(self.places), len(found)), -np.inf)
        halves[rows.ravel(), columns] = np.concatenate([one.margins for one in found]) / 2
        self._totals = np.array(
            [np.logaddexp.reduce(one.margins[:_VOTING] / 2) for one in found]
        ).clip(-1e4)
        self._logs = halves - self._totals
        self.probabilities = np.exp(self._logs)

    def _margins(self, weights: Array) -> Array:
        shares = np.logaddexp.reduce(self._logs + np.log(weights + 1e-300), axis=1)
        margins: Array = 2 * (shares + self._totals @ weights)
        return margins

    def mixed(self, weights: Array) -> SpanScores:
        return self.scored(self._margins(weights) / TEMPERATURE)

    def scored(self, logits: Array) -> SpanScores:
        order = np.argsort(-logits, kind="stable")
        return SpanScores(self.places[order], TEMPERATURE * logits[order], 0.0)

    def features(self) -> Array:
        mean = self._margins(self.equal) / TEMPERATURE
        documents, starts, ends = self.places.T
        # How far each passage shares its characters with those that the readers like best.
        best, lengths = np.argsort(-mean, kind="stable")[: 2 * _VOTING], ends - starts
        shared = np.minimum(ends[:, None], ends[best]) - np.maximum(starts[:, None], starts[best])
        shared = shared.clip(0) * (documents[:, None] == documents[best])
        support = 2 * shared / (lengths[:, None] + lengths[best]) @ self.probabilities[best]
        return np.column_stack(
            [
                mean,
                mean - mean.max(initial=-np.inf),
                self._logs.clip(2 * LOWEST_LOGIT),
                support,
                support.mean(axis=1),
                np.broadcast_to(self._totals, self._logs.shape),
                lengths,
                word_shapes(self._texts()),
            ]
        )

    def targets(self, metric: Metric) -> tuple[Array, Array]:
        answers = [[Answer(text)] for text in self._texts()]
        counts = metric.counts([replace(self.example, multi=False)] * len(answers), answers)
        scores = metric.summarise(counts.T)
        return (scores["exact_match"] + scores["f1"]) / 200, np.ones(len(answers))

    def mixing_targets(self, metric: Metric) -> tuple[Array, Array]:
        """The probabilities assume that one candidate is correct, so other examples count 0."""
        correct, sizes = self.targets(metric)
        return correct == 1, sizes * (correct == 1).any()

    def _texts(self) -> list[str]:
        return [self.example.sources[d].text[a:b] for d, a, b in self.places.tolist()]
