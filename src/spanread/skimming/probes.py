"""A probe: a small network that reads a layer's states and foretells where the answer will be.

Each token goes, with its cues and the mean of the question's tokens, through one hidden layer to
four outputs. A clause's logit is the log-sum-exp of its tokens' first output, plus their mean
second output, plus its sentence's mean third. The first control token's fourth output turns the
log-sum-exp of the clauses into the log-odds that the window holds any answer.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from spanread.text.inputs import Floats

WIDTH, OUTPUTS = 48, 4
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


def clause_logits(outputs: np.ndarray, clauses: Runs, sentences: Runs) -> np.ndarray:
    own = clauses.log_sum_exp(outputs[:, TOKEN]) + clauses.mean(outputs[:, CLAUSE])
    return np.asarray(own + sentences.mean(outputs[:, SENTENCE])[sentences.of[clauses.starts]])


@dataclass(frozen=True)
class Probe:
    token: Floats  # [state, WIDTH]
    question: Floats  # [state, WIDTH]
    bias: Floats  # [WIDTH]
    out: Floats  # [WIDTH, OUTPUTS]
    # [cues, WIDTH]. A stored probe may take none.
    cues: Floats = field(default_factory=lambda: np.empty((0, WIDTH), np.float32))


def shapes(state: int, cues: int) -> list[tuple[int, ...]]:
    """Those of a probe's arrays, in order."""
    return [(state, WIDTH), (state, WIDTH), (WIDTH,), (WIDTH, OUTPUTS), (cues, WIDTH)]


@dataclass(frozen=True)
class Probes:
    """The probes of one set of weights, by how many layers come before each.

    A clause is dropped when its chance of holding the answer is below `price` for each token.
    """

    layers: dict[int, Probe]
    price: float
    weights_sha256: str

    def save(self, path: Path) -> None:
        arrays = {
            f"{layer}.{name}": value.astype(np.float16 if value.size > 1000 else np.float32)
            for layer, probe in self.layers.items()
            for name, value in vars(probe).items()
        }
        with path.open("wb") as file:
            np.savez(
                file, allow_pickle=False, price=self.price, weights=self.weights_sha256, **arrays
            )

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as stored:
            parts: dict[int, dict[str, Floats]] = {}
            for layer, _, name in (key.partition(".") for key in stored if "." in key):
                value = stored[f"{layer}.{name}"].astype(np.float32)
                parts.setdefault(int(layer), {})[name] = value
            layers = {layer: Probe(**parts[layer]) for layer in sorted(parts)}
            return cls(layers, float(stored["price"]), str(stored["weights"]))
