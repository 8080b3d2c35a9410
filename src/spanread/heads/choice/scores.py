"""The choice head's raw scores, and the answers that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spanread.metrics.base import Array
from spanread.models.settings import Settings
from spanread.reading.options import ReadOptions
from spanread.reading.scores import RawScores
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

    def to_dict(self) -> dict[str, Any]:
        return {"probabilities": self.probabilities.tolist()}

    @classmethod
    def from_dict(cls, row: dict[str, Any]) -> Self:
        return cls(np.array(row["probabilities"], np.float64))

    @classmethod
    def certain(cls, example: Example, answers: Sequence[Answer]) -> Self:
        return cls(np.eye(len(example.choices or ()))[answers[0].choice])
