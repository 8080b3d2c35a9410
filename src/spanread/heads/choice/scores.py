"""The choice head's raw scores: their answers, their stored form, and how a blend mixes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spanread.metrics.base import Array, Metric
from spanread.models.settings import Settings
from spanread.reading.calibration import expit
from spanread.reading.options import ReadOptions
from spanread.reading.scores import RawScores, ScoreTable
from spanread.records import Answer, Example


@dataclass(frozen=True, eq=False)
class ChoiceScores(RawScores):
    """The probability of each option. There are none if there was no text to read."""

    probabilities: Array
    stored_key = "probabilities"

    def answers(self, example: Example, settings: Settings, options: ReadOptions) -> list[Answer]:
        """The best options, with their probabilities at the calibration's temperature."""
        scaled = np.log(self.probabilities + 1e-300) * settings.calibration[0]
        scores = np.exp(scaled - np.logaddexp.reduce(scaled)).tolist()
        order = np.argsort(-self.probabilities, kind="stable").tolist()
        if options.threshold is not None and not options.always_answer:
            order = [at for at in order if scores[at] >= options.threshold]
        order = order if options.all_answers else order[: options.top_k]
        return [Answer((example.choices or [])[at], [], scores[at], at) for at in order]

    @classmethod
    def table(cls, example: Example, members: Sequence[Self]) -> ScoreTable:
        return ChoiceTable(example, members)

    def to_dict(self) -> dict[str, Any]:
        return {"probabilities": self.probabilities.tolist()}

    @classmethod
    def from_dict(cls, row: dict[str, Any]) -> Self:
        return cls(np.array(row["probabilities"], np.float64))

    @classmethod
    def certain(cls, example: Example, answers: Sequence[Answer]) -> Self:
        return cls(np.eye(len(example.choices or ()))[answers[0].choice])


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
