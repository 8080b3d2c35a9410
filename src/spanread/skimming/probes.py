"""A probe: a small network that reads a layer's states and predicts where the answer will be.

Each token goes, with its features and the question's mean state, through one hidden layer to
four outputs. A clause's logit is the log-sum-exp of its tokens' first output, plus their mean
second output, plus its sentence's mean third. The first special token's fourth output turns the
log-sum-exp of the clauses into the log-odds that the window holds any answer.
"""

import numpy as np

from spanread.models.probes import OUTPUTS, WIDTH

TOKEN, CLAUSE, SENTENCE, WINDOW = range(OUTPUTS)


class Runs:
    """The runs of equal values in an array, for pooling over each."""

    def __init__(self, values: np.ndarray) -> None:
        begins = np.ones(len(values), bool)
        begins[1:] = values[1:] != values[:-1]
        self.starts, self.of = np.flatnonzero(begins), begins.cumsum() - 1
        self.sizes = np.bincount(self.of)

    def sum(self, x: np.ndarray) -> np.ndarray:
        return np.add.reduceat(x, self.starts)

    def mean(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.sum(x) / self.sizes)

    def log_sum_exp(self, x: np.ndarray) -> np.ndarray:
        top = np.maximum.reduceat(x, self.starts)
        return np.asarray(top + np.log(self.sum(np.exp(x - top[self.of]))))


def clause_logits(outputs: np.ndarray, sizes: np.ndarray, sentences: np.ndarray) -> np.ndarray:
    """Each clause's logit, from its number of tokens, its sentence's number and its outputs."""
    starts = sizes.cumsum() - sizes
    sums = np.add.reduceat(outputs, starts)
    own = np.logaddexp.reduceat(outputs[:, TOKEN], starts) + sums[:, CLAUSE] / sizes
    shared = np.bincount(sentences, sums[:, SENTENCE])[sentences]
    return np.asarray(own + shared / np.bincount(sentences, sizes)[sentences])


def shapes(state: int, features: int) -> list[tuple[int, ...]]:
    """Those of a probe's arrays, in order."""
    return [(state, WIDTH), (state, WIDTH), (WIDTH,), (WIDTH, OUTPUTS), (features, WIDTH)]
