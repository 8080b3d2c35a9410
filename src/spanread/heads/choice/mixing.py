"""How a blend mixes choice models."""

from collections.abc import Sequence

import numpy as np

from spanread.heads.choice.scores import ChoiceScores
from spanread.heads.mixing import ScoreTable
from spanread.metrics.base import Array, Metric
from spanread.reading.calibration import expit
from spanread.records import Example


class ChoiceTable(ScoreTable):
    def __init__(self, example: Example, found: Sequence[ChoiceScores]) -> None:
        self.example = example
        self.probabilities = np.column_stack([one.probabilities for one in found])

    def mixed(self, weights: Array) -> ChoiceScores:
        return ChoiceScores(self.probabilities @ weights)

    def scored(self, logits: Array) -> ChoiceScores:
        probabilities = expit(logits)
        return ChoiceScores(probabilities / probabilities.sum())

    def features(self) -> Array:
        probabilities = np.column_stack([self.probabilities @ self.equal, self.probabilities]).clip(
            1e-12, 1 - 1e-12
        )
        return np.column_stack(
            [
                np.log(probabilities / (1 - probabilities)),
                probabilities - probabilities.max(axis=0, initial=0),
                np.full(len(probabilities), len(probabilities)),
            ]
        )

    def targets(self, metric: Metric) -> tuple[Array, Array]:
        sizes = np.ones(len(self.probabilities))
        return sizes * (np.arange(len(sizes)) == self.example.label), sizes
