"""Skimming: pruning, between layers, the clauses and windows unlikely to hold the answer.

A clause is pruned when its probability per token is below the pruning threshold.
"""

import math
from abc import abstractmethod

import numpy as np

from spanread.models.folder import ModelFolder
from spanread.models.probes import Probes
from spanread.models.stored import PROBES_FILE
from spanread.reading.model import ModelReader
from spanread.reading.options import ReadOptions
from spanread.runtimes.onnx.graph import projection
from spanread.runtimes.runtime import Runtime
from spanread.skimming import probes as probe
from spanread.skimming.features import all_features, feature_count
from spanread.skimming.probes import Runs
from spanread.text.inputs import Floats, Inputs, States, Window
from spanread.text.tokens import Ints

# A window stops when its probability of holding an answer is below this many times the threshold.
# It first runs a share of the layers, since the earliest see little more than which words match.
_WINDOW_FACTOR, _LAYERS_BEFORE_LEAVING = 40, 1 / 3
# In int8 the threshold is lower: there is less accuracy to spare, and tokens cost less to keep.
_INT8_DISCOUNT = 0.5
# Beyond this many tokens the threshold falls with the length, as a window has only one answer.
_PAID_TOKENS = 150


class Skimmer:
    """A model's probes, checked and compiled."""

    def __init__(self, probes: Probes, folder: ModelFolder) -> None:
        with folder.opening(PROBES_FILE):
            _check(probes, folder)
        self.probes, self.depth, self.heads = probes, folder.layers, folder.heads
        self.projections = {layer: projection(one.token) for layer, one in probes.layers.items()}
        self.feature_projections = {
            layer: projection(one.cues) for layer, one in probes.layers.items() if one.cues.size
        }


def _check(probes: Probes, folder: ModelFolder) -> None:
    """Raise ValueError at damage, which would otherwise crash a reading or drop its answer."""
    if not 0 < probes.price < 1 / _WINDOW_FACTOR:
        raise ValueError(f"its pruning threshold is {probes.price}")
    for layer, one in probes.layers.items():
        wanted = probe.shapes(folder.width, feature_count(folder.heads) if one.cues.size else 0)
        for (name, array), shape in zip(vars(one).items(), wanted, strict=True):
            if array.shape != shape or not np.isfinite(array).all():
                raise ValueError(f"{layer}.{name} is not {list(shape)} finite numbers")


class Skim:
    """Prunes one window between layers. The question and the special tokens always stay."""

    def __init__(
        self, skimmer: Skimmer, inputs: Inputs, clauses: Ints, words: Floats, may_leave: bool
    ) -> None:
        self._skimmer, self._inputs, self._may_leave = skimmer, inputs, may_leave
        self._clauses, self._words = clauses, words
        # The latest probe's log-odds that the window holds an answer.
        self.odds = 0.0
        self._threshold = skimmer.probes.price * (_INT8_DISCOUNT if inputs.int8 else 1)
        self._token_threshold = self._threshold * min(1, _PAID_TOKENS / len(clauses))

    def __call__(self, layer: int, states: States) -> np.ndarray | None:
        skimmer, first, count = self._skimmer, self._inputs.context.start, len(self._clauses)
        keep = np.ones(len(states.x), bool)
        if layer == skimmer.depth - 1:  # The last layer's outputs are read only at these.
            keep[1:first] = keep[first + count :] = False
        if one := skimmer.probes.layers.get(layer):
            hidden = skimmer.projections[layer](states.x)
            hidden += states.x[self._inputs.question].mean(axis=0) @ one.question + one.bias
            if one.cues.size:
                features = all_features(self._words, self._inputs, states, skimmer.heads)
                hidden[first : first + count] += skimmer.feature_projections[layer](features)
            outputs = np.maximum(hidden, 0) @ one.out
            clauses = Runs(self._clauses[:, 0])
            logits = probe.clause_logits(
                outputs[first : first + count], clauses, Runs(self._clauses[:, 1])
            )
            total = np.logaddexp.reduce(logits)
            self.odds = total + outputs[0, probe.WINDOW]
            may_leave = self._may_leave and layer >= _LAYERS_BEFORE_LEAVING * skimmer.depth
            if may_leave and self.odds < math.log(_WINDOW_FACTOR * self._threshold):
                return np.empty(0, np.int64)
            worth = np.exp(logits - total) / clauses.sizes
            # The fewer layers are left, the less the rest of the text misses what is dropped.
            threshold = self._token_threshold * skimmer.depth / (skimmer.depth - layer)
            kept = (worth >= min(threshold, worth.max()))[clauses.of]
            keep[first : first + count] = kept
            self._clauses, self._words = self._clauses[kept], self._words[kept]
        return None if keep.all() else np.flatnonzero(keep)


class SkimmingReader(ModelReader):
    """A reader that skims if its model has probes, and for which probes can be fitted."""

    def __init__(self, folder: ModelFolder, runtime: Runtime, options: ReadOptions) -> None:
        super().__init__(folder, runtime, options)
        probes = folder.probes if runtime.name == "onnx" else None
        self.skimmer = Skimmer(probes, folder) if probes else None

    @abstractmethod
    def span_margins(self, window: Window, logits: Floats) -> tuple[Floats, float]:
        """The margin of every span of a window, and the margin that an answer needs.

        `[i, n]` is the margin of the span from token i to token i + n.
        """
