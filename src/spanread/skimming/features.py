"""The features that a probe gets for each token, beside its hidden state.

Hidden states differ from one domain to another. Word overlap with the question, and the question's
attention in the next layer, mean much the same in all.
"""

from functools import cache, lru_cache

import numpy as np

from spanread.runtimes.onnx.graph import Feed, Graph, Session
from spanread.runtimes.onnx.protos import TensorProto
from spanread.skimming.probes import Runs
from spanread.text.inputs import Floats, Inputs, States, Window, as_slice
from spanread.text.lexical import shared_words
from spanread.text.tokens import Ints

_NEAR = 12
_FAINT_ATTENTION, _USUAL_ATTENTION = 3e-4, 7e-3
# Attention is summed over this many groups of queries.
_GROUPS = 3


def feature_count(heads: int) -> int:
    """How many columns `all_features` gives."""
    return 8 + _GROUPS * heads


def word_features(question: str, window: Window, clauses: Ints) -> Floats:
    """The word overlap of each token and its surroundings with the question, weighted by IDF."""
    tokens, stretch = window.tokens.shown, as_slice(window.stretch)
    ends = tokens.ends[stretch]
    offsets, words = shared_words(question, tokens.text, tokens.starts[stretch][0], ends[-1]).T
    found = np.zeros((len(ends), words.max(initial=0) + 1), bool)
    found[ends.searchsorted(offsets, "right"), words] = True
    clause, sentence = Runs(clauses[:, 0]), Runs(clauses[:, 1])
    in_sentence = np.logical_or.reduceat(found, sentence.starts)
    rarity = np.log((len(in_sentence) + 1) / (in_sentence.sum(axis=0) + 0.5))
    scores = in_sentence @ rarity
    best, most = max(scores.max(), 1e-3), np.log(2 * len(in_sentence) + 2)
    counts = np.vstack([np.zeros_like(found[:1]), found]).cumsum(axis=0)
    at, neighbours = np.arange(len(ends)), np.concatenate([[0], scores / best, [0]])
    near = counts[np.minimum(at + _NEAR, len(ends))] > counts[np.maximum(at - _NEAR, 0)]
    columns = [
        found @ rarity / most,
        near @ rarity / best,
        (np.logical_or.reduceat(found, clause.starts) @ rarity / best)[clause.of],
        *(neighbours[sentence.of + step] for step in range(3)),
        np.log1p(scores / most)[sentence.of],
        np.full(len(ends), np.log1p(best / most)),
    ]
    return np.array(columns, np.float32).T.copy()


def feature_nodes(graph: Graph, heads: int, width: int) -> str:
    """Adds the nodes of `all_features` to a graph, whose inputs `probe_feed` gives."""
    queries, keys, groups, words = map(graph.input, ("queries", "keys", "groups", "words"))
    weights = graph.attention_weights(queries, keys, heads, (heads / width) ** 0.5)
    paid = graph.reshape(graph.node("MatMul", groups, weights), _GROUPS * heads, -1)
    paid = graph.node("Add", graph.node("Transpose", paid), graph.number(_FAINT_ATTENTION))
    paid = graph.node("Div", text_rows(graph, paid), graph.number(_USUAL_ATTENTION))
    scaled = graph.node("Div", graph.node("Log", paid), graph.number(4))
    return graph.node("Concat", words, scaled, axis=1)


def text_rows(graph: Graph, x: str) -> str:
    """Those rows of a tensor that belong to the text, and not to the question."""
    return graph.node("Slice", x, *(graph.input(n, TensorProto.INT64) for n in ("start", "stop")))


def probe_feed(words: Floats, inputs: Inputs, states: States) -> Feed:
    """The inputs of a probe's graph. `words` has a row for each token of the text that is left."""
    question, first = inputs.question, inputs.context.start
    return {
        "x": states.x,
        "question": states.x[question],
        "queries": states.queries[: question.stop],
        "keys": states.keys,
        "groups": _query_groups(question.start, question.stop),
        "words": words,
        "start": np.array([first], np.int64),
        "stop": np.array([first + len(words)], np.int64),
    }


@lru_cache
def _query_groups(start: int, stop: int) -> Floats:
    """Marks the first special token, the question, and the question's first two tokens."""
    groups = np.zeros((_GROUPS, stop), np.float32)
    groups[0, 0] = groups[1, start:] = groups[2, start : start + 2] = 1
    return groups


def all_features(words: Floats, inputs: Inputs, states: States, heads: int) -> Floats:
    """The `words` features of the text that is left, and the attention that each head pays it."""
    return _feature_session(heads, states.x.shape[1])(probe_feed(words, inputs, states))[0]


@cache
def _feature_session(heads: int, width: int) -> Session:
    graph = Graph()
    return graph.session([feature_nodes(graph, heads, width)])
