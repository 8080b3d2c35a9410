"""Fitting the score below which a span model gives no answer."""

from dataclasses import replace

import numpy as np

from spanread.heads.calibration import FEWEST_ANSWERS, Calibrator, Candidate, Fit
from spanread.models.settings import Settings, logit
from spanread.reading.calibration import Line
from spanread.reading.options import ReadOptions


class SpanCalibrator(Calibrator):
    def fit(self) -> Fit:
        fit = super().fit()
        if self.always_answer:
            return replace(fit, scores=self.metric.scores(self._answering))
        return fit

    def candidates(self, settings: Settings, enough: bool) -> list[Candidate]:
        """The present threshold and, if some questions have no answer, quantiles of the scores."""
        examples, before = self.examples, self.before
        trials = [replace(settings, threshold=settings.score(before.log_odds(before.threshold)))]
        _, found, self._answering = self.candidate(settings, ReadOptions(always_answer=True))
        scores = np.array([answers[0].score if answers else 0 for answers in found])
        if enough and len(examples) >= FEWEST_ANSWERS and not all(e.answers for e in examples):
            thresholds = np.quantile(scores, np.linspace(0, 1, 41)[1:-1]).tolist()
            trials += [replace(settings, abstains=True, threshold=value) for value in thresholds]
        abstaining = self.metric.counts(examples, [[]] * len(examples))
        answered = (scores[:, None] >= (one.threshold if one.abstains else 0) for one in trials)
        return [
            Candidate(trial, found, np.where(rows, self._answering, abstaining))
            for trial, rows in zip(trials, answered, strict=True)
        ]

    def calibrated(self, settings: Settings, line: Line | None) -> Settings:
        """The threshold applies to calibrated scores, so it moves with them."""
        fitted = super().calibrated(settings, line)
        return replace(fitted, threshold=fitted.score(logit(fitted.threshold)))
