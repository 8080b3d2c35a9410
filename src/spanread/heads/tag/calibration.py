"""Fitting the probability at which a tag model marks a token."""

from dataclasses import replace

import numpy as np

from spanread.heads.calibration import Calibrator, Candidate
from spanread.metrics.base import Array
from spanread.models.settings import Settings
from spanread.reading.options import ReadOptions
from spanread.records import Answer, Example

_THRESHOLDS = (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.05)


class TagCalibrator(Calibrator):
    def candidates(self, settings: Settings, enough: bool) -> list[Candidate]:
        """The threshold moves the edges of mentions, so each one needs its own decoding."""
        options = ReadOptions(always_answer=self.always_answer)
        return [
            self.candidate(replace(settings, threshold=value), options.replace(threshold=value))
            for value in (_THRESHOLDS if enough else [settings.threshold])
        ]

    def calibrated_on(self, answers: list[Answer]) -> list[Answer]:
        return answers

    def correct(self, examples: list[Example], answers: list[Answer]) -> Array:
        pairs = zip(examples, answers, strict=True)
        return np.array([a.spans in [g.spans for g in e.answers or ()] for e, a in pairs], float)
