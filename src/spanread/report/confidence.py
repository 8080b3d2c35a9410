"""The threshold plot and the calibration plot of the answers' scores."""

from dataclasses import replace

import numpy as np

from spanread.metrics.base import Array, percent
from spanread.metrics.evaluation import Evaluation
from spanread.metrics.scored import Scored
from spanread.metrics.threshold import Sweep
from spanread.reading.calibration import calibration_error
from spanread.report import plots

_BINS = 10
_MOST_POINTS = 200


def confidence(scored: Scored, result: Evaluation) -> str:
    figures, reason = [], scored.without_confidence
    if scored.sweep and (scored.sweep.source == "reader" or not reason):
        figures.append(_threshold(scored, scored.sweep, result))
    if not reason:
        figures.append(_calibration(scored))
    if not figures:
        return f'<p class="empty">{reason} These plots need a confidence for each answer.</p>'
    return f'<div class="figures">{"".join(figures)}</div>'


def _threshold(scored: Scored, sweep: Sweep, result: Evaluation) -> str:
    key, best = scored.metric.headline[-1], result.threshold
    step = 1 + len(sweep.thresholds) // _MOST_POINTS
    named = [sweep.thresholds.index(best.value)] if best else []
    shown = sorted({*range(0, len(sweep.thresholds), step), len(sweep.thresholds) - 1, *named})
    thresholds = [sweep.thresholds[at] for at in shown]

    def line(values: Array, style: str) -> str:
        points = zip(thresholds, values.tolist(), strict=True)
        return plots.line([point for point in points if not np.isnan(point[1])], style)

    drawn, legend = [line(sweep.curve()[shown], "first")], {"first": key}
    if sweep.candidates is None:
        caption = f"The model's answers were decoded at each of {len(thresholds)} thresholds."
    else:
        counts = scored.metric.counts(scored.examples, sweep.candidates)
        scores, right = replace(scored, answers=sweep.candidates, counts=counts).verdicts
        kept = np.array([(scores >= t).sum() for t in thresholds], dtype=np.float64)
        hits = np.array([right[scores >= t].sum() for t in thresholds])
        share = percent(kept, np.full_like(kept, scores.size))
        drawn[:0] = line(share, "third"), line(percent(hits, kept), "second")
        legend |= {"second": "% right, of those kept", "third": "% of answers kept"}
        caption = "Each point drops the answers that score under its threshold."
    if best:
        drawn.append(plots.dot((best.value, best.f1), "first", f"{best.f1:.2f} at {best.value!r}"))
        caption += f" {result.threshold_advice()}"
    elif sweep.source == "predictions":
        caption += (
            " Predictions do not show what a lower threshold would add, and a tag model's "
            "threshold applies to tokens. Evaluate the model itself to find its best threshold."
        )
    return plots.figure("Threshold", "threshold", drawn, legend, caption)


def _calibration(scored: Scored) -> str:
    scores, right = scored.verdicts
    bins = np.minimum((scores * _BINS).astype(int), _BINS - 1)
    bars, dots, points = [], [], []
    for at in np.unique(bins).tolist():
        within = bins == at
        points.append((scores[within].mean(), 100 * right[within].mean()))
        bars.append(plots.bar(at / _BINS, (at + 1) / _BINS, 100 * within.mean()))
        tip = f"{within.sum():,} answers, {points[-1][1]:.0f}% right"
        dots.append(plots.dot(points[-1], "first", tip))
    drawn = [*bars, plots.line([(0, 0), (1, 100)], "third"), plots.line(points, "first"), *dots]
    caption = (
        "A calibrated score is the share of such answers that are right. The expected calibration "
        "error is the mean gap between the two, in ten bins of scores. "
        f"Here the calibration error is {calibration_error(scores, right):.3f} over "
        f"{scores.size:,} answers. Their mean score is {scores.mean():.2f}, and "
        f"{right.mean():.0%} are exactly right."
    )
    legend = {"first": "% right", "third": "perfect calibration", "bar": "% of answers"}
    return plots.figure("Calibration", "score", drawn, legend, caption)
