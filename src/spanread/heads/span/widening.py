"""Choosing a fuller answer where the model is unsure of an answer's edges.

The likeliest span is then often a fragment, such as "increase" for "an increase from 605 to 664
million". Of the spans that contain it, the one with the highest expected F1 is given instead.
"""

import re

import numpy as np

from spanread.text.inputs import Floats
from spanread.text.passages import sentence_edges
from spanread.text.tokens import Tokens

_CANDIDATES = 48
# A span with this probability in its window is kept as it is.
_SURE = 0.7
# Logits are overconfident on text unlike the training data, and are divided by this.
_TEMPERATURE = 2.5
_NUMBER = re.compile(r"(?<![\w-])\d")
_LONGEST_AMOUNT = 4


def widened(text: Tokens, tokens: range, logits: Floats, best: range) -> range:
    """The tokens to give for `best`, the top span in `logits`, which has a row for each token.

    A name or an amount is complete as it is, and no span is widened beyond its sentence.
    """
    top = np.argpartition(-logits, min(_CANDIDATES, logits.size - 1), None)[:_CANDIDATES]
    gaps = logits.ravel()[top] - logits.max()
    words = text.text[slice(*text.characters(best[0], best[-1]))].split()
    name = all(not word[0].islower() or word in ("of", "the", "and") for word in words)
    amount = len(words) <= _LONGEST_AMOUNT and any(map(_NUMBER.search, words))
    if name or amount or 1 / np.exp(gaps).sum() >= _SURE:
        return best
    firsts, more = np.divmod(top, logits.shape[1])
    starts = tokens.start + firsts
    stops = starts + more + 1
    shared = np.minimum(stops[:, None], stops) - np.maximum(starts[:, None], starts)
    expected = shared.clip(0) / (more[:, None] + more + 2) @ np.exp(gaps / _TEMPERATURE)
    edges = sentence_edges(text)
    opens, closes = edges[edges <= best.start][-1], edges[edges >= best.stop][0]
    fits = (opens <= starts) & (starts <= best.start) & (best.stop <= stops) & (stops <= closes)
    expected[~fits | np.isinf(gaps)] = 0
    at = expected.argmax()
    return range(int(starts[at]), int(stops[at])) if expected[at] else best
