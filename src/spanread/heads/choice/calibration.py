"""Temperature scaling of a choice model's probabilities."""

import numpy as np

from spanread.heads.calibration import Calibrator, Candidate
from spanread.metrics.base import Array
from spanread.models.settings import Settings
from spanread.reading.calibration import LEAST_SLOPE, Line
from spanread.reading.options import ReadOptions
from spanread.records import Answer, Example


class ChoiceCalibrator(Calibrator):
    def candidates(self, settings: Settings, enough: bool) -> list[Candidate]:
        return [self.candidate(settings, ReadOptions(always_answer=True, all_answers=True))]

    def correct(self, examples: list[Example], answers: list[Answer]) -> Array:
        return np.array(
            [e.label == a.choice for e, a in zip(examples, answers, strict=True)], float
        )

    def logits(self, found: list[list[Answer]]) -> Array:
        """Each row has the log-probabilities of an example's options, best first."""
        found = list(filter(None, found))
        logits = np.full((len(found), max(map(len, found))), -np.inf)
        for row, answers in zip(logits, found, strict=True):
            row[: len(answers)] = np.log([max(a.score or 0, 1e-300) for a in answers])
        return logits

    def fit_line(self, logits: Array, correct: Array) -> Line:
        """The temperature with the least log loss on whether the best option is correct."""
        slopes = np.geomspace(LEAST_SLOPE, 10, 200)
        best = np.clip([self.probabilities(logits, (s, 0.0)) for s in slopes], 1e-9, 1 - 1e-9)
        return float(slopes[np.log(np.where(correct, best, 1 - best)).sum(axis=1).argmax()]), 0.0

    def probabilities(self, logits: Array, line: Line) -> Array:
        scaled = logits * line[0]
        return np.asarray(np.exp(scaled[:, 0] - np.logaddexp.reduce(scaled, axis=1)))
