"""Fitting a head's threshold and calibration to labelled examples.

Every reported figure is cross-fitted: a document is scored with values chosen on other documents.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spanread.data.identity import document_keys
from spanread.metrics import open_metric
from spanread.metrics.base import Array, Metric
from spanread.models.settings import Settings, logit
from spanread.reading.calibration import Line, calibration_error, expit, fit_line
from spanread.reading.options import ReadOptions
from spanread.records import Answer, Example

log = logging.getLogger("spanread")

# With fewer documents or answers than this, a fitted value would be mostly noise.
FEWEST_DOCUMENTS, FEWEST_ANSWERS = 5, 30
FOLDS = 5
UNCALIBRATED = (1.0, 0.0)


@dataclass(frozen=True)
class Fit:
    """The fitted settings, and their cross-fitted scores and calibration error.

    For each fold, `without` has the settings whose threshold was chosen on the other folds.
    """

    settings: Settings
    scores: dict[str, float]
    calibration_error: float | None
    without: dict[int, Settings]


class Candidate(NamedTuple):
    """Uncalibrated settings to try, the answers to calibrate on, and the metric's counts."""

    settings: Settings
    answers: list[list[Answer]]
    counts: Array


@dataclass
class Calibrator:
    """Keeps the threshold, and fits Platt scaling to whether each best answer is an exact match.

    `answers` gives the uncalibrated answers to the examples under any options. With
    `always_answer`, the reported scores are those of never abstaining.
    """

    before: Settings
    answers: Callable[[ReadOptions], list[list[Answer]]]
    examples: list[Example]
    metric: Metric
    folds: np.ndarray
    always_answer: bool = False

    def fit(self) -> Fit:
        documents = len(set(document_keys(self.examples)))
        enough = documents >= FEWEST_DOCUMENTS and len(np.unique(self.folds)) > 1
        candidates = self.candidates(replace(self.before, calibration=UNCALIBRATED), enough)

        def best(rows: np.ndarray | slice) -> Candidate:
            if len(candidates) == 1:
                return candidates[0]
            key = self.metric.headline[-1]
            return max(candidates, key=lambda one: self.metric.scores(one.counts[rows])[key])

        chosen, crossed = best(slice(None)), candidates[0].counts.copy()
        line, error = self._cross_fit(chosen.answers) if enough else (None, None)
        without = {}
        for fold in np.unique(self.folds).tolist():
            other, held = best(self.folds != fold), self.folds == fold
            crossed[held] = other.counts[held]
            without[fold] = self.calibrated(other.settings, line)
        settings = self.calibrated(chosen.settings, line)
        return Fit(settings, self.metric.scores(crossed), error, without)

    def candidate(self, settings: Settings, options: ReadOptions) -> Candidate:
        answers = self.answers(options)
        return Candidate(settings, answers, self.metric.counts(self.examples, answers))

    def candidates(self, settings: Settings, enough: bool) -> list[Candidate]:
        """The settings to choose from. The first wins a tie, and is alone without `enough` data."""
        return [self.candidate(settings, ReadOptions(always_answer=True))]

    def calibrated(self, settings: Settings, line: Line | None) -> Settings:
        return replace(settings, calibration=line or self.before.calibration)

    def calibrated_on(self, answers: list[Answer]) -> list[Answer]:
        """Those of one example's answers that the calibration is fitted on."""
        return answers[:1]

    def correct(self, examples: list[Example], answers: list[Answer]) -> Array:
        """For each example, 1 if the answer beside it is exactly right, and otherwise 0."""
        singles = [replace(example, multi=False) for example in examples]
        metric = open_metric(singles)
        counts = metric.counts(singles, [[answer] for answer in answers])
        return metric.summarise(counts.T)["exact_match"] / 100

    def logits(self, found: list[list[Answer]]) -> Array:
        """The calibration's input, with a row for each answer that it is fitted on."""
        scores = [answer.score or 0 for answers in found for answer in self.calibrated_on(answers)]
        return np.array([logit(score) for score in scores]).clip(-30, 30)

    def fit_line(self, logits: Array, correct: Array) -> Line:
        return fit_line(logits, correct)

    def probabilities(self, logits: Array, line: Line) -> Array:
        return expit(line[0] * logits + line[1])

    def _cross_fit(self, found: list[list[Answer]]) -> tuple[Line | None, float | None]:
        """The calibration and its cross-fitted error, if there are enough answers."""
        given = [(at, answer) for at, one in enumerate(found) for answer in self.calibrated_on(one)]
        if len(given) < FEWEST_ANSWERS:
            return None, None
        correct = self.correct([self.examples[at] for at, _ in given], [a for _, a in given])
        logits, crossed = self.logits(found), np.zeros(len(given))
        folds = self.folds[[at for at, _ in given]]
        for held in (folds == fold for fold in np.unique(folds)):
            others = held if held.all() else ~held
            line = self.fit_line(logits[others], correct[others])
            crossed[held] = self.probabilities(logits[held], line)
        return self.fit_line(logits, correct), calibration_error(crossed, correct)


def warn_if_uncalibrated(calibration_error: float | None) -> None:
    if calibration_error is None:
        log.warning(
            "Scores are not calibrated: that takes %d labelled documents and %d answers.",
            FEWEST_DOCUMENTS,
            FEWEST_ANSWERS,
        )
