"""How well each window matches a question, which sets the order of reading."""

from collections.abc import Collection
from itertools import groupby

import numpy as np

from spanread.text.inputs import Window, as_slice
from spanread.text.lexical import match

# Word matches are counted in stretches about two sentences long, as well as in whole windows.
_NEAR = 64


def retrieval_scores(question: str, windows: list[Window]) -> np.ndarray:
    """How well each window matches the question's words, the best of them scoring 1."""
    whole, near, owners = [], [], []
    for tokens, numbered in groupby(enumerate(windows), lambda pair: pair[1].tokens.shown):
        words = tokens.words
        numbers, firsts, stops = np.array(
            [(n, w.stretch.start, w.stretch.stop) for n, w in numbered]
        ).T
        whole.append((words, tokens.starts[firsts], tokens.ends[stops - 1]))
        steps = np.arange(0, max(1, (stops - firsts).max() - _NEAR // 2), _NEAR // 2)
        starts = np.minimum(firsts[:, None] + steps, stops[:, None] - 1)
        ends = np.minimum(starts + _NEAR, stops[:, None])
        near.append((words, tokens.starts[starts.ravel()], tokens.ends[ends.ravel() - 1]))
        owners.append(numbers.repeat(len(steps)))
    closest = np.zeros(len(windows))
    np.maximum.at(closest, np.concatenate(owners), match(question, near))
    scores: np.ndarray = match(question, whole) + closest
    return np.asarray(scores / scores.max() if scores.any() else scores + 1)


def coverage(
    windows: list[Window], read: Collection[int]
) -> tuple[float, tuple[tuple[int, int, int], ...]]:
    """The share of the tokens that was read, and each unread (document, start, end)."""
    if len(read) == len(windows):
        return 1.0, ()
    total = missed = 0
    unread = []
    texts = groupby(enumerate(windows), lambda w: (w[1].document, w[1].tokens))
    for (number, tokens), group in texts:
        wanted, seen = np.zeros((2, len(tokens)), bool)
        for at, window in group:
            wanted[as_slice(window.stretch)] = True
            seen[as_slice(window.stretch)] |= at in read
        left = wanted & ~seen
        total, missed = total + int(wanted.sum()), missed + int(left.sum())
        edges = np.flatnonzero(np.diff(left, prepend=False, append=False))
        for first, stop in edges.reshape(-1, 2):
            unread.append((number, int(tokens.starts[first]), int(tokens.ends[stop - 1])))
    return 1 - missed / total, tuple(unread)
