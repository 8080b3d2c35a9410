"""Dropping, between layers, the clauses and windows that a model's probes find nothing in."""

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
from spanread.skimming.features import all_cues, cue_count
from spanread.skimming.probes import Runs
from spanread.text.inputs import Floats, Inputs, States, Window
from spanread.text.tokens import Ints

# A window leaves when its chance of holding an answer is below this many tokens' price. It first
# gets a share of the layers, since the earliest see little more than which words match.
_WINDOW_PRICE, _LAYERS_BEFORE_LEAVING = 40, 1 / 3
# int8 takes some of the accuracy that there is to spare, and makes tokens cheaper to keep.
_INT8_DISCOUNT = 0.5
# A longer window pays no more in all than one of this many tokens, since each has one answer.
_PAID_TOKENS = 150


class Skimmer:
    def __init__(self, probes: Probes, folder: ModelFolder) -> None:
        with folder.opening(PROBES_FILE):
            _check(probes, folder)
        self.probes, self.depth, self.heads = probes, folder.layers, folder.heads
        self.projections = {layer: projection(one.token) for layer, one in probes.layers.items()}
        self.cue_projections = {
            layer: projection(one.cues) for layer, one in probes.layers.items() if one.cues.size
        }


def _check(probes: Probes, folder: ModelFolder) -> None:
    """Raise ValueError at damage, which would otherwise crash a reading or drop its answer."""
    if not 0 < probes.price < 1 / _WINDOW_PRICE:
        raise ValueError(f"its price is {probes.price}")
    for layer, one in probes.layers.items():
        wanted = probe.shapes(folder.width, cue_count(folder.heads) if one.cues.size else 0)
        for (name, array), shape in zip(vars(one).items(), wanted, strict=True):
            if array.shape != shape or not np.isfinite(array).all():
                raise ValueError(f"{layer}.{name} is not {list(shape)} finite numbers")


class Skim:
    """One window's way through the layers. The question and the control tokens always go on."""

    def __init__(
        self, skimmer: Skimmer, inputs: Inputs, clauses: Ints, words: Floats, may_leave: bool
    ) -> None:
        self._skimmer, self._inputs, self._may_leave = skimmer, inputs, may_leave
        self._clauses, self._words = clauses, words
        # The latest probe's log-odds that the window holds an answer.
        self.odds = 0.0
        self._price = skimmer.probes.price * (_INT8_DISCOUNT if inputs.int8 else 1)
        self._token_price = self._price * min(1, _PAID_TOKENS / len(clauses))

    def __call__(self, layer: int, states: States) -> np.ndarray | None:
        skimmer, first, count = self._skimmer, self._inputs.context.start, len(self._clauses)
        keep = np.ones(len(states.x), bool)
        if layer == skimmer.depth - 1:  # The last layer's outputs are read only at these.
            keep[1:first] = keep[first + count :] = False
        if one := skimmer.probes.layers.get(layer):
            hidden = skimmer.projections[layer](states.x)
            hidden += states.x[self._inputs.question].mean(axis=0) @ one.question + one.bias
            if one.cues.size:
                cues = all_cues(self._words, self._inputs, states, skimmer.heads)
                hidden[first : first + count] += skimmer.cue_projections[layer](cues)
            outputs = np.maximum(hidden, 0) @ one.out
            clauses = Runs(self._clauses[:, 0])
            logits = probe.clause_logits(
                outputs[first : first + count], clauses, Runs(self._clauses[:, 1])
            )
            total = np.logaddexp.reduce(logits)
            self.odds = total + outputs[0, probe.WINDOW]
            may_leave = self._may_leave and layer >= _LAYERS_BEFORE_LEAVING * skimmer.depth
            if may_leave and self.odds < math.log(_WINDOW_PRICE * self._price):
                return np.empty(0, np.int64)
            worth = np.exp(logits - total) / clauses.sizes
            # The fewer layers are left, the less the rest of the text misses what is dropped.
            price = self._token_price * skimmer.depth / (skimmer.depth - layer)
            kept = (worth >= min(price, worth.max()))[clauses.of]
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
