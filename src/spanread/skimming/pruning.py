"""Skimming: pruning, between layers, the clauses and windows unlikely to hold the answer.

A clause is pruned when its probability per token is below the pruning threshold.
"""

import math
from abc import abstractmethod

import numpy as np

from spanread.models.folder import ModelFolder
from spanread.models.probes import Probe, Probes
from spanread.models.stored import PROBES_FILE
from spanread.reading.model import ModelReader
from spanread.reading.options import ReadOptions
from spanread.runtimes.onnx.graph import Graph, Session
from spanread.runtimes.runtime import Runtime
from spanread.skimming import probes as probe
from spanread.skimming.features import feature_count, feature_nodes, probe_feed, text_rows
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
        self.probes, self.depth = probes, folder.layers
        self.sessions = {layer: _compile(one, folder) for layer, one in probes.layers.items()}


def _compile(one: Probe, folder: ModelFolder) -> Session:
    """A probe as one graph. It gives the outputs of the first token, and those of the text.

    Between two layers the caches are cold, and each NumPy call would cost more than its arithmetic.
    """
    graph = Graph()
    token, question, bias, out = map(graph.constant, (one.token, one.question, one.bias, one.out))
    asked = graph.node("ReduceMean", graph.input("question"), axes=[0])
    hidden = graph.node("Gemm", graph.input("x"), token, graph.node("Gemm", asked, question, bias))
    first = graph.node("Gather", hidden, graph.node("Constant", value_ints=[0]))
    text = text_rows(graph, hidden)
    if one.features.size:
        features = feature_nodes(graph, folder.heads, folder.width)
        text = graph.node("Gemm", features, graph.constant(one.features), text)
    return graph.session([graph.node("MatMul", graph.node("Relu", x), out) for x in (first, text)])


def _check(probes: Probes, folder: ModelFolder) -> None:
    """Raise ValueError at damage, which would otherwise crash a reading or drop its answer."""
    if not 0 < probes.pruning_threshold < 1 / _WINDOW_FACTOR:
        raise ValueError(f"its pruning threshold is {probes.pruning_threshold}")
    for layer, one in probes.layers.items():
        wanted = probe.shapes(folder.width, feature_count(folder.heads) if one.features.size else 0)
        for (name, array), shape in zip(vars(one).items(), wanted, strict=True):
            if array.shape != shape or not np.isfinite(array).all():
                raise ValueError(f"{layer}.{name} is not {list(shape)} finite numbers")


class Skim:
    """Prunes one window between layers. The question and the special tokens always stay."""

    def __init__(
        self, skimmer: Skimmer, inputs: Inputs, clauses: Ints, words: Floats, may_leave: bool
    ) -> None:
        self._skimmer, self._inputs, self._may_leave = skimmer, inputs, may_leave
        # For the text that is left: each token's features, and each clause's size and sentence.
        runs, self._words = Runs(clauses[:, 0]), words
        self._sizes, self._sentences = runs.sizes, clauses[runs.starts, 1] - clauses[0, 1]
        # The latest probe's log-odds that the window holds an answer.
        self.odds = 0.0
        self._threshold = skimmer.probes.pruning_threshold * (_INT8_DISCOUNT if inputs.int8 else 1)
        self._token_threshold = self._threshold * min(1, _PAID_TOKENS / len(clauses))

    def __call__(self, layer: int, states: States) -> np.ndarray | None:
        session, last = self._skimmer.sessions.get(layer), layer == self._skimmer.depth - 1
        if not (session or last):
            return None
        first, count = self._inputs.context.start, len(self._words)
        keep = np.ones(len(states.x), bool)
        if last:  # The last layer's outputs are read only at the first token and in the text.
            keep[1:first] = keep[first + count :] = False
        if session:
            outputs = session(probe_feed(self._words, self._inputs, states))
            if (kept := self._prune(layer, *outputs)) is None:
                return np.empty(0, np.int64)
            keep[first : first + count] = kept
        return rows if len(rows := keep.nonzero()[0]) < len(keep) else None

    def _prune(self, layer: int, first: Floats, text: Floats) -> np.ndarray | None:
        """Which of the text's tokens stay, given a probe's outputs. None stops the window."""
        sizes, depth = self._sizes, self._skimmer.depth
        logits = probe.clause_logits(text, sizes, self._sentences)
        total = np.logaddexp.reduce(logits)
        self.odds = total + first[0, probe.WINDOW]
        may_leave = self._may_leave and layer >= _LAYERS_BEFORE_LEAVING * depth
        if may_leave and self.odds < math.log(_WINDOW_FACTOR * self._threshold):
            return None
        worth = np.exp(logits - total) / sizes
        # The fewer layers are left, the less the rest of the text misses what is dropped.
        stay = worth >= min(self._token_threshold * depth / (depth - layer), worth.max())
        self._sizes, self._sentences = sizes[stay], self._sentences[stay]
        kept: np.ndarray = stay.repeat(sizes)
        self._words = self._words[kept]
        return kept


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
