"""Fitting a blend on out-of-fold raw scores: its weights or its stacker, then its threshold.

Each fold is scored with values that were fitted on the other folds.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanread.data.identity import document_keys
from spanread.ensemble.stacker import Stacker
from spanread.errors import DataError, named
from spanread.heads.calibration import warn_if_uncalibrated
from spanread.heads.registry import head_of
from spanread.metrics import open_metric
from spanread.metrics.base import Array, Metric
from spanread.metrics.pairing import ScoringNotes, predicted, scorable
from spanread.metrics.resampling import Interval, intervals, resample, sum_by
from spanread.models.settings import Settings
from spanread.reading.calibration import fit_line
from spanread.reading.options import ReadOptions
from spanread.reading.scores import RawScores, ScoreTable, decode
from spanread.records import Answer, BadRecord, Example, Prediction

log = logging.getLogger("spanread")

_RESAMPLES = 1000
# A member that would get less is left out: it would cost a whole reading and change little.
_LEAST_WEIGHT = 0.02
_TREES = 150
_BOOSTING = {
    "objective": "cross_entropy",
    "learning_rate": 0.04,
    "num_leaves": 15,
    "min_data_in_leaf": 40,
    "lambda_l2": 20.0,
    "feature_fraction": 0.7,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbosity": -1,
}


@dataclass(frozen=True)
class CrossFit:
    """Settings fitted on all the folds, and cross-fitted predictions with their scores.

    `samples` are the headline score in bootstrap draws, which are the same for the same examples.
    """

    settings: Settings
    predictions: list[Prediction]
    metric: str
    scores: dict[str, float]
    intervals: dict[str, Interval]
    folds: list[dict[str, float]]
    calibration_error: float | None
    samples: Array

    def warn(self) -> None:
        warn_if_uncalibrated(self.calibration_error)
        if failed := [one for one in self.predictions if one.error is not None]:
            ids = named([one.id for one in failed])
            log.warning("Not read, and scored as wrong: %s. The first: %s", ids, failed[0].error)


def fit_decision(
    examples: list[Example],
    raw_scores: Sequence[RawScores | BadRecord],
    folds: np.ndarray,
    settings: Settings,
    metric_name: str | None = None,
) -> CrossFit:
    """Give `unfitted` settings a threshold and a calibration, and score as `evaluate` would."""
    metric, notes = open_metric(examples, metric_name), ScoringNotes()
    kept, gold = scorable(examples, metric, notes)
    read = {
        at: e for at, e in zip(kept, gold, strict=True) if isinstance(raw_scores[at], RawScores)
    }
    if not read:
        failure = next(one for one in raw_scores if isinstance(one, BadRecord))
        raise DataError(f"No example could be read. Example {failure.id}: {failure.error}")

    def answers(options: ReadOptions) -> list[list[Answer]]:
        return [decode(e, raw_scores[at], settings, options).answers for at, e in read.items()]

    calibrator = head_of(settings).calibrator
    fit = calibrator(settings, answers, list(read.values()), metric, folds[list(read)]).fit()
    predictions = [
        decode(example, found, fit.without.get(fold, fit.settings), ReadOptions())
        for example, found, fold in zip(examples, raw_scores, folds.tolist(), strict=True)
    ]
    counts = metric.counts(gold, predicted(gold, [predictions[at] for at in kept], metric, notes))
    samples = metric.summarise(resample(sum_by(document_keys(gold), counts)[1], _RESAMPLES, 0))
    return CrossFit(
        fit.settings,
        predictions,
        metric.name,
        metric.scores(counts),
        intervals(samples),
        [metric.scores(counts[folds[kept] == fold]) for fold in np.unique(folds)],
        fit.calibration_error,
        samples[metric.headline[-1]],
    )


def _single_answer_metric(tables: Sequence[ScoreTable]) -> Metric:
    return open_metric([replace(table.example, multi=False) for table in tables])


def fit_weights(tables: Sequence[ScoreTable], folds: np.ndarray) -> tuple[Array, list[RawScores]]:
    """The weights of least squared error, and the cross-fitted raw scores."""
    members = tables[0].probabilities.shape[1]
    products = np.zeros((len(tables), members, members))
    metric = _single_answer_metric(tables)
    for product, table in zip(products, tables, strict=True):
        if not len(table.probabilities):
            continue
        correct, sizes = table.mixing_targets(metric)
        errors = table.probabilities - correct[:, None]
        product[:] = errors.T * sizes @ errors
    without = {
        fold: _simplex_minimum(products[folds != fold].sum(axis=0)) for fold in np.unique(folds)
    }
    crossed = [table.mixed(without[fold]) for table, fold in zip(tables, folds, strict=True)]
    return _simplex_minimum(products.sum(axis=0)), crossed


def _simplex_minimum(products: Array) -> Array:
    """The weights w, which add up to 1 and are not negative, that make `w @ products @ w` least."""
    products = products + np.eye(len(products))  # With little data they stay near equal.
    weights = np.full(len(products), 1 / len(products))
    for _ in range(200 * len(products)):
        slopes = products @ weights
        up, down = slopes.argmin(), np.where(weights > 0, slopes, -np.inf).argmax()
        if up != down:
            curve = products[up, up] + products[down, down] - 2 * products[up, down]
            step = min(weights[down], (slopes[down] - slopes[up]) / curve)
            weights[[up, down]] += step, -step
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    return np.asarray(weights / weights.sum())


def fit_stacker(tables: Sequence[ScoreTable], folds: np.ndarray) -> tuple[Stacker, list[RawScores]]:
    """A stacker fitted on all the folds, and the cross-fitted raw scores."""
    import lightgbm

    counts = [len(table.probabilities) for table in tables]
    fold_of = np.repeat(folds, counts)
    if len(np.unique(fold_of)) < 2:
        raise DataError("The models find too little for a stacker to learn from. Leave it out.")
    metric, filled = _single_answer_metric(tables), [t for t in tables if len(t.probabilities)]
    features = np.concatenate([table.features() for table in filled])
    correct, sizes = map(
        np.concatenate, zip(*(table.targets(metric) for table in filled), strict=True)
    )

    def fit(rows: np.ndarray | slice) -> Stacker:
        slope, intercept = fit_line(features[rows, 0], correct[rows])
        start = slope * features[rows, 0] + intercept
        data = lightgbm.Dataset(
            features[rows], correct[rows], weight=sizes[rows] / sizes[rows].mean(), init_score=start
        )
        return Stacker((slope, intercept), lightgbm.train(_BOOSTING, data, _TREES))

    logits = np.zeros(len(correct))
    for fold in np.unique(fold_of):
        logits[fold_of == fold] = fit(fold_of != fold).logits(features[fold_of == fold])
    parts = np.split(logits, np.cumsum(counts)[:-1])
    return fit(slice(None)), [table.scored(part) for table, part in zip(tables, parts, strict=True)]
