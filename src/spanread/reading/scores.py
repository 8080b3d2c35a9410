"""Raw scores: what a reader finds in an example, before calibration and the threshold.

They refer to characters or options and never to tokens, so that models with different tokenizers
can be blended and can teach each other.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from spanread.metrics.base import Array, Metric
from spanread.models.settings import Settings
from spanread.reading.options import ReadOptions
from spanread.records import Answer, BadRecord, Example, Prediction, Span

# The logit that stands for certainty.
SURE = 30.0
# A stacker's features treat all logits below this as equal.
LOWEST_LOGIT = -5.0


class RawScores(ABC):
    # A key of `to_dict` that no other kind of raw scores has. Stored rows are recognised by it.
    stored_key: ClassVar[str]

    @abstractmethod
    def answers(self, example: Example, settings: Settings, options: ReadOptions) -> list[Answer]:
        """Decode the scores into answers, best first."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The stored form, which is JSON."""

    @classmethod
    @abstractmethod
    def from_dict(cls, row: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""

    @classmethod
    @abstractmethod
    def certain(cls, example: Example, answers: Sequence[Answer]) -> Self:
        """The scores of a reader that is sure of these answers."""

    @classmethod
    @abstractmethod
    def table(cls, example: Example, members: Sequence[Self]) -> "ScoreTable":
        """Several models' scores for one example, side by side for a blend."""

    def under(self, settings: Settings) -> Self:
        """These scores as those of a blend with these settings."""
        return self

    @staticmethod
    def raw_threshold(settings: Settings, threshold: float) -> float:
        """The threshold on uncalibrated scores that `threshold` stands for under these settings."""
        return threshold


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


def decode(
    example: Example | BadRecord,
    scores: RawScores | BadRecord,
    settings: Settings,
    options: ReadOptions,
) -> Prediction:
    """The prediction that a reader with these settings and options makes from raw scores."""
    if isinstance(scores, BadRecord):
        return as_prediction(scores)
    assert isinstance(example, Example)
    return Prediction(example.id, scores.answers(example, settings, options), 1.0)


def as_prediction(result: Prediction | BadRecord) -> Prediction:
    if isinstance(result, BadRecord):
        return Prediction(result.id, error=result.error, reader_failed=result.reader_failed)
    return result


def placed(example: Example, answers: Sequence[Answer]) -> list[tuple[int, Sequence[Span]]]:
    """For each answer, the index of its document in the example, and its spans."""
    numbers = {document.name: number for number, document in enumerate(example.sources)}
    return [(numbers.get(answer.document, 0), answer.spans) for answer in answers]
