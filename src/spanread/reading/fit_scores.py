"""Fitting a model's threshold and calibration to labelled examples.

Every figure that is reported is cross-fitted: a document is scored with values chosen on others.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from spanread.data.identity import document_keys
from spanread.errors import DataError
from spanread.heads.registry import reader_for
from spanread.metrics import open_metric
from spanread.metrics.base import Array, Metric
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings, logit
from spanread.reading import calibration
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader
from spanread.records import Answer, Example
from spanread.runtimes.runtime import Runtime
from spanread.text.inputs import Floats, Inputs

log = logging.getLogger("spanread")

# With fewer documents or answers than this, a fitted value would be mostly noise.
FEWEST_DOCUMENTS, FEWEST_ANSWERS = 5, 30
FOLDS = 5
_RAW = (1.0, 0.0)
_TAG_THRESHOLDS = (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.05)


@dataclass(frozen=True)
class Fit:
    """`without` has for each fold the settings whose threshold the other folds chose."""

    settings: Settings
    scores: dict[str, float]
    calibration_error: float | None
    without: dict[int, Settings]


def headline(scores: dict[str, float], metric: Metric) -> float:
    """The one score by which models are compared."""
    return scores[metric.headline[-1]]


def answers_of(
    reader: BaseReader, examples: Sequence[Example], **options: Any
) -> list[list[Answer]]:
    found = []
    for prediction in reader.predict(examples, **options):
        if prediction.error is not None:
            raise DataError(f"Example {prediction.id}: {prediction.error}")
        found.append(prediction.answers)
    return found


class Remembering:
    """A runtime that runs each sequence once, however many thresholds are tried."""

    def __init__(self, runtime: Runtime, outputs: dict[object, Floats] | None = None) -> None:
        self.name, self.batch_tokens = runtime.name, runtime.batch_tokens
        self._runtime = runtime
        self._known = {} if outputs is None else outputs

    def run(self, batch: Sequence[Inputs]) -> list[Floats]:
        # What is skimmed depends on more than the tokens, so such a sequence is always run.
        keys = [(self, one.ids.tobytes(), one.int8, one.between_layers and one) for one in batch]
        new = {key: one for key, one in zip(keys, batch, strict=True) if key not in self._known}
        self._known.update(zip(new, self._runtime.run(list(new.values())), strict=True))
        return [self._known[key] for key in keys]


def fit_scores(
    folder: ModelFolder,
    runtime: Runtime,
    examples: list[Example],
    metric: Metric,
    always_answer: bool = False,
) -> Fit:
    """The folder's settings, with the threshold and calibration that suit `examples`."""
    if folder.settings.head == "tag":
        runtime = Remembering(runtime)
    reader = reader_for(
        folder.replace(replace(folder.settings, calibration=_RAW)), runtime, ReadOptions()
    )
    fit = fit_answers(
        folder.settings,
        lambda options: answers_of(reader, examples, **asdict(options)),
        examples,
        metric,
        np.array(document_keys(examples)) % FOLDS,
        always_answer,
    )
    warn_if_uncalibrated(fit.calibration_error)
    return fit


def warn_if_uncalibrated(calibration_error: float | None) -> None:
    if calibration_error is None:
        log.warning(
            "Scores are not calibrated: that takes %d labelled documents and %d answers.",
            FEWEST_DOCUMENTS,
            FEWEST_ANSWERS,
        )


def fit_answers(
    before: Settings,
    answers: Callable[[ReadOptions], list[list[Answer]]],
    examples: list[Example],
    metric: Metric,
    folds: np.ndarray,
    always_answer: bool = False,
) -> Fit:
    """Fit settings to a reader whose uncalibrated `answers` can be had by any options.

    With `always_answer` the scores are those of never abstaining.
    """
    raw = replace(before, calibration=_RAW)
    enough = len(set(document_keys(examples))) >= FEWEST_DOCUMENTS and len(np.unique(folds)) > 1
    if raw.head == "tag":
        trials = [replace(raw, threshold=value) for value in _TAG_THRESHOLDS] if enough else [raw]
        options = ReadOptions(always_answer=always_answer)
        tried = [answers(options.replace(threshold=trial.threshold)) for trial in trials]
        counts = [metric.counts(examples, found) for found in tried]
    else:
        tried = [answers(ReadOptions(always_answer=True, all_answers=raw.head == "choice"))]
        trials, counts = [raw], [metric.counts(examples, tried[0])]
    if raw.head == "span":
        raw = replace(raw, threshold=raw.score(before.log_odds(before.threshold)))
        trials, counts = _abstentions(raw, examples, tried[0], counts[0], enough, metric)

    def best(rows: np.ndarray | slice) -> int:
        """The trial that does best there; the first, of equals."""
        if len(trials) == 1:
            return 0
        return int(np.argmax([headline(metric.scores(each[rows]), metric) for each in counts]))

    chosen, crossed = best(slice(None)), counts[0].copy()
    without = {fold: best(folds != fold) for fold in np.unique(folds).tolist()}
    for fold, at in without.items():
        crossed[folds == fold] = counts[at][folds == fold]
    found = tried[chosen if raw.head == "tag" else 0]
    if always_answer and raw.head == "span":
        crossed = metric.counts(examples, found)
    line, error = _calibrate(raw.head, examples, found, folds) if enough else (None, None)

    def calibrated(at: int) -> Settings:
        fitted = replace(trials[at], calibration=line or before.calibration)
        if raw.head == "span":
            return replace(fitted, threshold=fitted.score(logit(fitted.threshold)))
        return fitted

    others = {fold: calibrated(at) for fold, at in without.items()}
    return Fit(calibrated(chosen), metric.scores(crossed), error, others)


def _abstentions(
    raw: Settings,
    examples: list[Example],
    found: list[list[Answer]],
    answering: Array,
    enough: bool,
    metric: Metric,
) -> tuple[list[Settings], list[Array]]:
    """Settings to try for when to give no answer, the present ones first, and their counts."""
    scores = np.array([answers[0].score if answers else 0 for answers in found])
    abstaining = metric.counts(examples, [[]] * len(examples))
    trials = [raw]
    if enough and len(examples) >= FEWEST_ANSWERS and not all(e.answers for e in examples):
        thresholds = np.quantile(scores, np.linspace(0, 1, 41)[1:-1]).tolist()
        trials += [replace(raw, abstains=True, threshold=value) for value in thresholds]
    bars = [trial.threshold if trial.abstains else 0.0 for trial in trials]
    return trials, [np.where(scores[:, None] >= bar, answering, abstaining) for bar in bars]


def _calibrate(
    head: str, examples: list[Example], found: list[list[Answer]], folds: np.ndarray
) -> tuple[tuple[float, float] | None, float | None]:
    """The calibration line, and its cross-fitted error. An answer is right if it is exactly so."""
    given = [
        (at, a)
        for at, answers in enumerate(found)
        for a in (answers if head == "tag" else answers[:1])
    ]
    if len(given) < FEWEST_ANSWERS:
        return None, None
    asked = [examples[at] for at, _ in given]
    fit: Callable[[Array, Array], tuple[float, float]] = calibration.fit_line
    apply = calibration.on_line
    evidence = np.array([logit(answer.score or 0) for _, answer in given]).clip(-30, 30)
    if head == "choice":
        fit, apply = calibration.fit_temperature, calibration.top_probability
        evidence = np.full((len(given), max(map(len, found))), -np.inf)
        for row, (at, _) in zip(evidence, given, strict=True):
            row[: len(found[at])] = np.log([max(a.score or 0, 1e-300) for a in found[at]])
        right = np.array([float(examples[at].label == answer.choice) for at, answer in given])
    elif head == "tag":
        right = np.array(
            [
                float(any(a.spans == gold.spans for gold in examples[at].answers or ()))
                for at, a in given
            ]
        )
    else:
        alternatives = [replace(example, multi=False) for example in asked]
        exact = open_metric(alternatives)
        counts = exact.counts(alternatives, [[answer] for _, answer in given])
        right = exact.summarise(counts.T)["exact_match"] / 100
    fold, crossed = folds[[at for at, _ in given]], np.zeros(len(given))
    for held in np.unique(fold):
        others = fold != held if (fold != held).any() else fold == held
        crossed[fold == held] = apply(evidence[fold == held], fit(evidence[others], right[others]))
    return fit(evidence, right), calibration.calibration_error(crossed, right)
