"""How well each window matches a question, which sets the order of reading."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from itertools import groupby

import numpy as np

from spanread.text.inputs import Window
from spanread.text.lexical import match
from spanread.text.tokens import Ints, Tokens

# The share of the tokens that was read, and each unread stretch's document, start and end.
Coverage = tuple[float, tuple[tuple[int, int, int], ...]]

# So few windows are simply all read.
FEW_WINDOWS = 2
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


def coverage(windows: list[Window], read: Collection[int]) -> Coverage:
    """The share of the tokens that was read, and each unread (document, start, end)."""
    if len(read) == len(windows):
        return 1.0, ()
    texts = []
    for (number, tokens), group in groupby(enumerate(windows), _text_of):
        rows = np.array([(w.stretch.start, w.stretch.stop, at in read) for at, w in group])
        texts.append((number, tokens, rows[:, :2], rows[:, 2] > 0))
    return coverage_of(texts)


def _text_of(numbered: tuple[int, Window]) -> tuple[int, Tokens]:
    return numbered[1].document, numbered[1].tokens


def coverage_of(texts: Iterable[tuple[int, Tokens, Ints, np.ndarray]]) -> Coverage:
    """The same from each text's document, tokens, window bounds, and which windows were read."""
    total = missed = 0
    unread = []
    for number, tokens, bounds, read in texts:
        first, stop = bounds[0, 0], bounds[-1, 1]
        if not read.any() and (bounds[1:, 0] <= bounds[:-1, 1]).all():  # As most of a collection.
            total, missed = total + int(stop - first), missed + int(stop - first)
            unread.append((number, int(tokens.starts[first]), int(tokens.ends[stop - 1])))
            continue
        edges = np.unique(bounds)
        wanted, seen = (_covered(edges[:-1], some) for some in (bounds, bounds[read]))
        left, sizes = wanted & ~seen, np.diff(edges)
        total, missed = total + int(sizes[wanted].sum()), missed + int(sizes[left].sum())
        for first, stop in edges[np.diff(left, prepend=False, append=False)].reshape(-1, 2):
            unread.append((number, int(tokens.starts[first]), int(tokens.ends[stop - 1])))
    return 1 - missed / max(1, total), tuple(unread)


def _covered(tokens: Ints, bounds: Ints) -> np.ndarray:
    """Which of some tokens lie in any of the ranges, which are in order."""
    begun, ended = (column.searchsorted(tokens, "right") for column in bounds.T)
    return np.asarray(begun > ended)


class ReadingOrder(ABC):
    """The numbered windows of one question, and the order in which to read them."""

    # How well each window matches the question.
    scores: np.ndarray

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, at: int) -> Window: ...

    @abstractmethod
    def all(self) -> list[Window]:
        """Every window, in the order of the text."""

    @abstractmethod
    def next_round(self) -> list[int]:
        """More windows to read, best first. There are none once the reader may abstain."""

    @abstractmethod
    def leave_document(self, number: int) -> None:
        """Begin the search for a runner-up, with none of this document's unread windows."""

    @abstractmethod
    def document_of(self, at: int) -> int: ...

    @abstractmethod
    def settled_at(self, at: int, confident: float) -> float:
        """The margin that an answer needs for this window to stay unread."""

    @abstractmethod
    def peers(self, window: Window) -> list[Window]:
        """A window, and then those of its text that are about as relevant."""

    @abstractmethod
    def coverage(self, read: set[int]) -> Coverage: ...


class WindowOrder(ReadingOrder):
    """Plain windows, all in one round, by their retrieval scores."""

    def __init__(self, question: str, windows: list[Window], opening_first: bool = False) -> None:
        self._question, self._windows, self._given = question, windows, False
        self._opening_first = opening_first

    def __len__(self) -> int:
        return len(self._windows)

    def __getitem__(self, at: int) -> Window:
        return self._windows[at]

    def all(self) -> list[Window]:
        return self._windows

    def next_round(self) -> list[int]:
        if self._given:
            return []
        self._given, self.scores = True, np.ones(len(self))
        if len(self) <= FEW_WINDOWS:
            return list(range(len(self)))
        self.scores = retrieval_scores(self._question, self._windows)
        order: list[int] = np.argsort(-self.scores, kind="stable").tolist()
        return [0, *order] if self._opening_first else order

    def leave_document(self, number: int) -> None:
        """Nothing is held back for a later round."""

    def document_of(self, at: int) -> int:
        return self._windows[at].document

    def settled_at(self, at: int, confident: float) -> float:
        # The better a window matches, the surer an answer must be to leave it unread.
        return confident + max(0.0, 20 * (float(self.scores[at]) - 0.5))

    def peers(self, window: Window) -> list[Window]:
        others = (w for w in self._windows if w.tokens is window.tokens and w is not window)
        return [window, *others] if len(self) <= FEW_WINDOWS else [window]

    def coverage(self, read: set[int]) -> Coverage:
        return coverage(self._windows, read)
