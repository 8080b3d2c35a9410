"""The features that a probe gets for each token, beside its hidden state.

Hidden states differ from one domain to another. Word overlap with the question, and the question's
attention in the next layer, mean much the same in all.
"""

from functools import cache

import numpy as np

from spanread.runtimes.onnx.graph import attention
from spanread.skimming.probes import Runs
from spanread.text.inputs import Floats, Inputs, States, Window, as_slice
from spanread.text.lexical import shared_words
from spanread.text.tokens import Ints

_NEAR = 12
_FAINT_ATTENTION, _USUAL_ATTENTION = 3e-4, 7e-3

_attention = cache(attention)


def feature_count(heads: int) -> int:
    """How many columns `all_features` gives."""
    return 8 + 3 * heads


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
    return np.array(columns, np.float32).T


def all_features(words: Floats, inputs: Inputs, states: States, heads: int) -> Floats:
    """The `words` features of the text that is left, and the attention that each head pays it.

    That is from the first special token, from the question, and from the question's first tokens.
    """
    question, first = inputs.question, inputs.context.start
    groups = np.zeros((3, question.stop), np.float32)
    groups[0, 0] = groups[1, question] = groups[2, question.start : question.start + 2] = 1
    paid = _attention(heads, states.x.shape[1])(
        states.queries[: question.stop], states.keys, groups
    )
    text = paid.reshape(-1, len(states.x))[:, first : first + len(words)]
    return np.hstack([words, np.log((text.T + _FAINT_ATTENTION) / _USUAL_ATTENTION) / 4])
