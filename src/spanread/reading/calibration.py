"""Calibration, which makes a score the probability that its answer is correct."""

import numpy as np

from spanread.metrics.base import Array

_BINS = 10
LEAST_SLOPE = 0.02

# The slope and intercept that turn raw log-odds into calibrated ones.
Line = tuple[float, float]


def expit(logits: np.ndarray) -> Array:
    result: Array = np.exp(-np.logaddexp(0, -logits, dtype=np.float64))
    return result


def fit_line(log_odds: Array, correct: Array) -> Line:
    """Platt scaling, by Newton's method. The slope stays positive, so no ranking changes."""
    x, line = np.column_stack([log_odds, np.ones(len(correct))]), np.zeros(2)
    for _ in range(25):
        p = expit(x @ line)
        # A weak prior keeps the line finite when the data can be separated.
        line -= np.linalg.solve(
            (x.T * p * (1 - p)) @ x + 0.1 * np.eye(2), x.T @ (p - correct) + 0.1 * line
        )
    if line[0] < LEAST_SLOPE:
        line = np.array([LEAST_SLOPE, line[1] + (line[0] - LEAST_SLOPE) * log_odds.mean()])
    return float(line[0]), float(line[1])


def calibration_error(scores: Array, correct: Array) -> float:
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum((scores * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, scores - correct)).sum() / len(scores))
