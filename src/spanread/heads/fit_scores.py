"""Fitting the threshold and calibration of one model, whatever its head."""

from dataclasses import asdict, replace

import numpy as np

from spanread.data.identity import document_keys
from spanread.heads.calibration import FOLDS, UNCALIBRATED, Fit, warn_if_uncalibrated
from spanread.heads.registry import head_of
from spanread.metrics.base import Metric
from spanread.models.folder import ModelFolder
from spanread.reading.cache import CachingRuntime
from spanread.reading.options import ReadOptions
from spanread.reading.reader import answers_of
from spanread.records import Example
from spanread.runtimes.runtime import Runtime


def fit_scores(
    folder: ModelFolder,
    runtime: Runtime,
    examples: list[Example],
    metric: Metric,
    always_answer: bool = False,
) -> Fit:
    """The folder's settings, with the threshold and calibration that suit `examples`."""
    head = head_of(folder.settings)
    if head.gives_all_answers:  # Its answers are decoded again for each threshold.
        runtime = CachingRuntime(runtime)
    uncalibrated = folder.replace(replace(folder.settings, calibration=UNCALIBRATED))
    reader = head.reader(uncalibrated, runtime, ReadOptions())
    fit = head.calibrator(
        folder.settings,
        lambda options: answers_of(reader, examples, **asdict(options)),
        examples,
        metric,
        np.array(document_keys(examples)) % FOLDS,
        always_answer,
    ).fit()
    warn_if_uncalibrated(fit.calibration_error)
    return fit
