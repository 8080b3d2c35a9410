"""A metric's scores at several thresholds, and the threshold that does best."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from spanread.metrics.base import Array, Metric, Predicted
from spanread.records import Example

FOLDS = 5

# "reader": each threshold is a value of the reading option. "predictions": each one only drops
# the given answers that score under it.
SweepSource = Literal["reader", "predictions"]


@dataclass(frozen=True)
class Threshold:
    """Of the thresholds from `lowest` to `highest` that were measured, `value` gives the best F1.

    `scores`, `exact_match` and `f1` are measured on the data that chose the value, as SQuAD's
    `best_f1` is. `f1` is the metric's main F1. `cross_fitted_f1` scores each document with a value
    chosen on other documents. `highest` is None if nothing limited the range from above.
    """

    value: float
    exact_match: float | None
    f1: float
    cross_fitted_f1: float | None
    scores: dict[str, float]
    lowest: float
    highest: float | None
    source: SweepSource


@dataclass(frozen=True)
class Sweep:
    """A metric's counts at rising `thresholds`, as `totals[fold, threshold, count]`.

    `candidates` are the answers that the thresholds filter. They are None if the reader decoded
    its answers anew at each threshold.
    """

    metric: Metric
    thresholds: Sequence[float]
    totals: Array
    source: SweepSource
    candidates: Sequence[Predicted] | None = None
    highest: float | None = None

    def curve(self, totals: Array | None = None) -> Array:
        """The main score at each threshold, for all folds or for the given `totals`."""
        totals = self.totals.sum(axis=0) if totals is None else totals
        return np.nan_to_num(self.metric.summarise(totals.T)[self.metric.headline[-1]])

    def best(self) -> Threshold:
        """Of thresholds that do equally well, the lowest is chosen."""
        whole, main = self.totals.sum(axis=0), self.metric.headline[-1]
        at = int(self.curve().round(9).argmax())
        scores = self.metric.scores(whole[[at]])
        cross_fitted = None
        if len(self.totals) > 1:
            held = [fold[self.curve(whole - fold).round(9).argmax()] for fold in self.totals]
            cross_fitted = self.metric.scores(np.array(held))[main]
        return Threshold(
            value=self.thresholds[at],
            exact_match=scores.get("exact_match"),
            f1=scores[main],
            cross_fitted_f1=cross_fitted,
            scores={key: scores[key] for key in self.metric.headline},
            lowest=self.thresholds[0],
            highest=self.highest,
            source=self.source,
        )


def sweep_predictions(
    metric: Metric,
    examples: Sequence[Example],
    answers: Sequence[Predicted],
    folds: np.ndarray,
    highest: float | None,
) -> Sweep | None:
    """A sweep that drops low-scoring answers. None for options, or if answers lack scores.

    An empty prediction may hide an answer under the threshold that made it. So the sweep starts
    at the lowest score that was given, unless no prediction is empty. It ends at `highest`.
    """
    scores = [answer.score for found in answers for answer in found or ()]
    known = [score for score in scores if score is not None]
    if examples[0].choices or not known or len(known) < len(scores):
        return None
    if any(map(metric.wants_all, examples)):
        thresholds = [min(known), *(step / 50 for step in range(50) if step / 50 > min(known))]
    else:
        thresholds = thresholds_between(known, min(known) if [] in answers else min(0.0, *known))
    if highest is not None:
        thresholds = [value for value in thresholds if value <= highest]
    totals = filtered_totals(metric, examples, answers, thresholds, folds)
    return Sweep(metric, thresholds, totals, "predictions", answers, highest)


def fold_totals(counts: Array, folds: np.ndarray) -> Array:
    """The sum of each fold's rows. Folds are counted from 0."""
    return np.array([counts[folds == fold].sum(axis=0) for fold in range(folds.max() + 1)])


def filtered_totals(
    metric: Metric,
    examples: Sequence[Example],
    answers: Sequence[Predicted],
    thresholds: Sequence[float],
    folds: np.ndarray,
) -> Array:
    """Each fold's counts at each rising threshold, without the answers that score under it.

    An example is counted again only at a threshold that takes an answer from it.
    """
    rows, steps, kept = [], [], list[Predicted]()
    for at, found in enumerate(answers):
        losing = {bisect_right(thresholds, a.score) for a in found or () if a.score is not None}
        for step in sorted({0, *losing} - {len(thresholds)}):
            rows.append(at)
            steps.append(step)
            kept.append(
                found and [a for a in found if a.score is None or a.score >= thresholds[step]]
            )
    counts = metric.counts([examples[at] for at in rows], kept)
    changes = np.where(np.array(steps)[:, None] > 0, counts - np.roll(counts, 1, axis=0), counts)
    totals = np.zeros((folds.max() + 1, len(thresholds), counts.shape[1]))
    np.add.at(totals, (folds[rows], np.array(steps)), changes)
    return totals.cumsum(axis=1).round(9)


def thresholds_between(scores: Sequence[float], lowest: float) -> list[float]:
    """`lowest`, and a threshold just above each distinct score, in as few digits as will do."""
    levels = sorted(set(scores))
    if levels and levels[-1] != 1:  # The reading option cannot be above 1.
        levels.append(1 if levels[-1] < 1 else levels[-1] + 1)
    return [lowest, *(_short_number(low, high) for low, high in pairwise(levels))]


def _short_number(low: float, high: float) -> float:
    """A number above `low` and up to `high`, clear of both if the precision of floats allows."""
    middle, reach = (low + high) / 2, (high - low) / 4
    rounded = (round(middle, digits) for digits in range(18))
    return next((one for one in rounded if one > low and abs(one - middle) <= reach), high)
