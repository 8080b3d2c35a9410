"""Fitting linear weights to the candidates of a few documents, with cross-validation.

A document's candidates and "no answer" share one softmax, in which any place that gives the right
value is correct. The model of all rows and those of the folds are fitted together, on the
candidates that earlier rounds scored highest.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from spanread.heads.fields.candidates import Candidates, Indices
from spanread.reading.calibration import LEAST_SLOPE, Line, expit
from spanread.reading.stopping import stop_if_abandoned
from spanread.text.inputs import Floats

_FOLDS, _ROUNDS, _MINED, _STEPS, _HISTORY = 5, 3, 10, 25, 6


class Row(NamedTuple):
    """A labelled document. `correct` has the candidates that give each value of its cell."""

    candidates: Candidates
    correct: list[Indices]


def best(scores: np.ndarray, count: int) -> Indices:
    """The positions of the `count` highest scores, best first."""
    top = np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))
    return top[np.argsort(-scores[top], kind="stable")]


def fit(rows: Sequence[Row], several: bool) -> tuple[Floats, list[Floats]]:
    """The weights, and each row's scores by a model that did not see it.

    With `several`, a cell is a list: "no answer" is right once its values have been taken.
    """
    # Model 0 learns from every row, and each other one leaves out the rows of its fold.
    folds = 1 + np.arange(len(rows)) % _FOLDS
    seen = np.arange(1 + folds.max())[:, None] != folds
    weights = np.zeros((len(seen), rows[0].candidates.width), np.float32)
    random = np.random.default_rng(0)
    pools = [set(best(random.random(len(row.candidates)), _MINED).tolist()) for row in rows]
    scores = [row.candidates.prior[None] for row in rows]
    for _ in range(_ROUNDS):
        before = sum(map(len, pools))
        for pool, row, by_model in zip(pools, rows, scores, strict=True):
            for one in by_model:
                pool.update(best(one, _MINED).tolist())
            for places in row.correct:
                pool.update(places[best(by_model[0, places], 4)].tolist())
        if weights.any() and sum(map(len, pools)) == before:
            break
        weights = minimise(_loss(rows, pools, seen, several), weights)
        scores = [
            r.candidates.scores(weights[np.array([0, k])]) for r, k in zip(rows, folds, strict=True)
        ]
    return weights[0], [by_model[1] for by_model in scores]


Objective = Callable[[Floats], tuple[float, Floats]]


def _loss(rows: Sequence[Row], pools: list[set[int]], seen: np.ndarray, several: bool) -> Objective:
    """The negative log-posterior of the weights, and its gradient."""
    features: list[np.ndarray] = []
    priors, terms, total = [], [], 0
    for number, (row, pool) in enumerate(zip(rows, pools, strict=True)):
        chosen = np.array(sorted(pool), np.intp)
        features += [row.candidates.features(chosen.tolist()), np.zeros((1, row.candidates.width))]
        priors += [row.candidates.prior[chosen], np.zeros(1)]
        terms += [(total + at, right, number) for at, right in _terms(row, chosen, several)]
        total += len(chosen) + 1
    if not terms:
        return lambda weights: (0.0, 0 * weights)
    x, prior = np.concatenate(features, dtype=np.float32), np.concatenate(priors)
    members, right = (np.concatenate([term[part] for term in terms]) for part in (0, 1))
    sizes = np.array([len(term[0]) for term in terms])
    starts, counted = sizes.cumsum() - sizes, seen[:, [term[2] for term in terms]]

    def softmax(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        top = np.maximum.reduceat(logits, starts, 1)
        shares = np.exp(logits - top.repeat(sizes, 1))
        sums = np.add.reduceat(shares, starts, 1)
        return counted * (top + np.log(sums)), shares * (counted / sums).repeat(sizes, 1)

    def objective(weights: Floats) -> tuple[float, Floats]:
        logits = ((x @ weights.T).T + prior)[:, members]
        everything, predicted = softmax(logits)
        correct, wanted = softmax(np.where(right, logits, -np.inf))
        errors = np.array([np.bincount(members, one, total) for one in predicted - wanted], x.dtype)
        loss = (everything - correct).sum() + np.vdot(weights, weights) / 2
        return float(loss), errors @ x + weights

    return objective


def _terms(row: Row, chosen: Indices, several: bool) -> list[tuple[Indices, np.ndarray]]:
    """A row's softmaxes: the positions in `chosen` that compete, and which of them are right.

    The position after the last stands for "no answer". A value that is not in the text teaches
    nothing, and the cell's other values do not compete with the one in hand.
    """
    taken = [np.append(row.candidates.overlapping(chosen, one), False) for one in row.correct]
    claims = sum(taken, np.zeros(len(chosen) + 1, int))
    terms = []
    for places, own in zip(row.correct, taken, strict=True):
        if (right := np.append(np.isin(chosen, places), False)).any():
            competing = np.flatnonzero(right | (claims == own))
            terms.append((competing, right[competing]))
    if not row.correct or (several and len(terms) == len(row.correct)):
        competing = np.flatnonzero(claims == 0)
        terms.append((competing, competing == len(chosen)))
    return terms


def calibrate(log_odds: Floats, correct: Floats) -> Line:
    """Platt scaling, held near the identity, since there may be only a few rows."""
    scaled = np.column_stack([0.3 * log_odds, 0.7 * np.ones_like(log_odds)])

    def objective(change: Floats) -> tuple[float, Floats]:
        logits = log_odds + scaled @ change
        loss = (np.logaddexp(0, logits) - correct * logits).sum() + change @ change / 2
        return float(loss), np.asarray((expit(logits) - correct) @ scaled + change)

    slope, intercept = minimise(objective, np.zeros(2, np.float32))
    return max(LEAST_SLOPE, 1 + 0.3 * float(slope)), 0.7 * float(intercept)


def minimise(objective: Objective, x: Floats) -> Floats:
    """L-BFGS with a backtracking line search. SciPy has one, but is too large to depend on."""
    loss, gradient = objective(x)
    history: list[tuple[Floats, Floats, float]] = []
    scale = 1 / max(1.0, float(np.linalg.norm(gradient)))
    for _ in range(_STEPS):
        stop_if_abandoned()
        step, shares = -gradient, []
        for moved, changed, curvature in reversed(history):
            shares.append(np.vdot(moved, step) / curvature)
            step -= shares[-1] * changed
        step *= scale
        for moved, changed, curvature in history:
            step += (shares.pop() - np.vdot(changed, step) / curvature) * moved
        for _ in range(20):
            new_loss, new_gradient = objective(x + step)
            if new_loss <= loss + 1e-4 * np.vdot(gradient, step):
                break
            step /= 2
        else:
            break
        changed = new_gradient - gradient
        if (curvature := float(np.vdot(step, changed))) > 1e-9:
            history = [*history[1 - _HISTORY :], (step, changed, curvature)]
            scale = curvature / float(np.vdot(changed, changed))
        x, gain, loss, gradient = x + step, loss - new_loss, new_loss, new_gradient
        if gain <= 1e-3 * loss:
            break
    return x
