"""Short stretches of a text to train on, in place of all its windows.

Most of a window has nothing to do with the question, so a crop around the answer teaches nearly as
much for a fraction of the work.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spanread.text.inputs import Window, as_slice

# This share of examples keeps a window's length, so that every position is trained.
_FULL_LENGTH_SHARE = 0.1
# This share of answerable examples also gives a crop without the answer.
_NEGATIVE_SHARE = 0.12
# A crop keeps this many tokens on each side of its answer, where the text has them.
_MARGIN = 24


def crops(
    windows: Sequence[Window], answers: Sequence[range], size: int, random: np.random.Generator
) -> list[Window]:
    """A crop of `size` tokens with an answer, and sometimes one without.

    `windows` are those of one question and one text. An unanswerable question gets one crop.
    """
    if not windows:
        return []
    first, longest = windows[0], max(len(window.stretch) for window in windows)
    size = longest if random.random() < _FULL_LENGTH_SHARE else min(size, longest)
    stretches = []
    if answers:
        answer = answers[int(random.integers(len(answers)))]
        length = min(max(size, len(answer) + 2 * _MARGIN), longest)
        stretches += _around(answer, length, len(first.tokens), random)
    if not answers or random.random() < _NEGATIVE_SHARE:
        stretches += _hard_negative(first, answers, size)
    return [replace(first, stretch=stretch) for stretch in stretches]


def _around(answer: range, size: int, tokens: int, random: np.random.Generator) -> list[range]:
    """A stretch with the answer at a random place in it, if the answer fits."""
    if (spare := size - len(answer)) < 0:
        return []
    margin = min(_MARGIN, spare // 2)
    start = answer.start - int(random.integers(margin, spare - margin + 1))
    start = min(max(start, 0), tokens - size)
    return [range(start, start + size)]


def _hard_negative(window: Window, answers: Sequence[range], size: int) -> list[range]:
    """The stretch with the most of the question's tokens, of those that are clear of the answers.

    An answer's words may be right wherever they are repeated, so those places are avoided too.
    """
    ids = window.tokens.ids
    answering = np.zeros(len(ids), bool)
    for answer in answers:
        runs = np.lib.stride_tricks.sliding_window_view(ids, len(answer))
        for start in np.flatnonzero((runs == ids[as_slice(answer)]).all(1)):
            answering[start : start + len(answer)] = True
    starts = [*range(0, len(ids) - size, max(1, size // 4)), len(ids) - size]
    clear = [range(at, at + size) for at in starts if not answering[at : at + size].any()]
    asked = set(() if window.question is None else window.question.tolist())
    return sorted(clear, key=lambda run: -len(asked.intersection(ids[as_slice(run)].tolist())))[:1]
