"""Making a score mean the chance of being right."""

import numpy as np

from spanread.heads.tag.characters import expit
from spanread.metrics.base import Array

_BINS = 10
_LEAST_SLOPE = 0.02


def fit_line(log_odds: Array, right: Array) -> tuple[float, float]:
    """Platt scaling, by Newton's method. The slope stays positive, so no ranking changes."""
    x, line = np.column_stack([log_odds, np.ones(len(right))]), np.zeros(2)
    for _ in range(25):
        p = expit(x @ line)
        # A weak prior keeps the line finite when the data can be separated.
        line -= np.linalg.solve(
            (x.T * p * (1 - p)) @ x + 0.1 * np.eye(2), x.T @ (p - right) + 0.1 * line
        )
    if line[0] < _LEAST_SLOPE:
        line = np.array([_LEAST_SLOPE, line[1] + (line[0] - _LEAST_SLOPE) * log_odds.mean()])
    return float(line[0]), float(line[1])


def fit_temperature(logits: Array, right: Array) -> tuple[float, float]:
    """Scale the options' logits (a row each, best first) to foretell if the first is right."""
    slopes = np.geomspace(_LEAST_SLOPE, 10, 200)
    tops = np.array([top_probability(logits, (slope, 0.0)) for slope in slopes]).clip(
        1e-9, 1 - 1e-9
    )
    return float(slopes[np.log(np.where(right, tops, 1 - tops)).sum(axis=1).argmax()]), 0.0


def top_probability(logits: Array, /, line: tuple[float, float]) -> Array:
    scaled = logits * line[0]
    result: Array = np.exp(scaled[:, 0] - np.logaddexp.reduce(scaled, axis=1))
    return result


def on_line(log_odds: Array, /, line: tuple[float, float]) -> Array:
    return expit(line[0] * log_odds + line[1])


def calibration_error(scores: Array, right: Array) -> float:
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum((scores * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, scores - right)).sum() / len(scores))
