"""The interface by which a blend mixes its members' raw scores."""

from abc import ABC, abstractmethod

import numpy as np

from spanread.metrics.base import Array, Metric
from spanread.reading.scores import RawScores
from spanread.records import Example

# A stacker's features treat all logits below this as equal.
LOWEST_LOGIT = -5.0


class ScoreTable(ABC):
    """Several models' raw scores for one example.

    `probabilities` has a column for each model, and a row for each span candidate, stretch of
    characters or option.
    """

    example: Example
    probabilities: Array

    @abstractmethod
    def mixed(self, weights: Array) -> RawScores:
        """The weighted mean. The weights add up to 1."""

    @abstractmethod
    def features(self) -> Array:
        """A stacker's features for each row. The first is the logit of the unweighted mean."""

    @abstractmethod
    def scored(self, logits: Array) -> RawScores:
        """The raw scores whose rows have these logits."""

    @abstractmethod
    def targets(self, metric: Metric) -> tuple[Array, Array]:
        """How correct each row is, from 0 to 1, and its weight in a loss."""

    def mixing_targets(self, metric: Metric) -> tuple[Array, Array]:
        """The targets that the models' weights are fitted to."""
        return self.targets(metric)

    @property
    def equal(self) -> Array:
        """Equal weights for the models."""
        return np.full(self.probabilities.shape[1], 1 / self.probabilities.shape[1])


def word_shapes(texts: list[str]) -> Array:
    """Whether each text begins with a capital, a letter or a digit, and how it ends."""
    kinds = [
        (t[0].isupper(), t[0].isalpha(), t[0].isdigit(), t[-1].isalpha(), t[-1].isdigit())
        for t in texts
    ]
    return np.array(kinds, np.float64).reshape(-1, 5)
