"""What a probe is told about each token beside its state.

States differ from one kind of text to another. Shared words, and where the question looks in the
coming layer, mean much the same in all.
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


def cue_count(heads: int) -> int:
    """How many columns `all_cues` gives."""
    return 8 + 3 * heads


def word_cues(question: str, window: Window, clauses: Ints) -> Floats:
    """How much of the question each token, and what is around it, has. Rare words count more."""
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


def all_cues(words: Floats, inputs: Inputs, states: States, heads: int) -> Floats:
    """The `words` cues of the text that is left, and the attention that each head pays it.

    That is from the first control token, from the question, and from the question's first tokens.
    """
    question, first = inputs.question, inputs.context.start
    groups = np.zeros((3, question.stop), np.float32)
    groups[0, 0] = groups[1, question] = groups[2, question.start : question.start + 2] = 1
    paid = _attention(heads, states.x.shape[1])(
        states.queries[: question.stop], states.keys, groups
    )
    text = paid.reshape(-1, len(states.x))[:, first : first + len(words)]
    return np.hstack([words, np.log((text.T + _FAINT_ATTENTION) / _USUAL_ATTENTION) / 4])
