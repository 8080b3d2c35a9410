"""How well stretches of a document match a question's words (BM25)."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import count, pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spanread.text.languages import FUNCTION_WORDS
from spanread.text.scripts import WORD

Ints = NDArray[np.int32]

_STEM_LENGTH = 5
_SATURATION = 1.2
_NONE = np.empty(0, np.int32)


class WordIndex:
    """Where each word stem of a text occurs. In a script without spaces a character is a word."""

    def __init__(self, text: str) -> None:
        self._stems: dict[str, int] = defaultdict(count().__next__)
        found = np.fromiter(
            ((self._stems[_stem(word[0])], word.start()) for word in WORD.finditer(text)),
            np.dtype((np.int32, 2)),
        )
        self._words, self._offsets = np.ascontiguousarray(found.T)
        self._by_stem = np.argsort(self._words, kind="stable").astype(np.int32)
        self._bounds = np.append(0, np.cumsum(np.bincount(self._words)))

    def offsets(self, phrase: tuple[str, ...]) -> Ints:
        """The character offsets at which a run of stems begins, in order."""
        if not all(map(self._stems.__contains__, phrase)):
            return _NONE
        first, *rest = map(self._stems.__getitem__, phrase)
        places = self._by_stem[self._bounds[first] : self._bounds[first + 1]]
        for step, stem in enumerate(rest, 1):
            places = places[: places.searchsorted(len(self._words) - step)]
            places = places[self._words[places + step] == stem]
        offsets: Ints = self._offsets[places]
        return offsets


@lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    return word.lower().removesuffix("s")[:_STEM_LENGTH]


def stems(words: Iterable[str]) -> set[str]:
    return set(map(_stem, words))


def shared_words(question: str, text: str, start: int, end: int) -> Ints:
    """Where a stretch of text has a question's words: rows of an offset and the word's number."""
    asked = dict.fromkeys(map(_stem, WORD.findall(question)))
    numbers = {stem: number for number, stem in enumerate(asked)}
    words = (
        (word.start(), numbers.get(_stem(word[0]))) for word in WORD.finditer(text, start, end)
    )
    return np.array([word for word in words if word[1] is not None], np.int32).reshape(-1, 2)


def match(question: str, stretches: Sequence[tuple[WordIndex, Ints, Ints]]) -> NDArray[np.float64]:
    """Score stretches of like length, given for each text as start and end offsets."""
    asked = [_stem(word) for word in WORD.findall(question)]
    phrases = dict.fromkeys([*zip(asked), *pairwise(asked)])
    scores = np.zeros(sum(len(starts) for _, starts, _ in stretches))
    for phrase in phrases:
        counts, at = np.zeros(len(scores)), 0
        for index, starts, ends in stretches:
            own = slice(at, at := at + len(starts))
            if len(offsets := index.offsets(phrase)):
                counts[own] = offsets.searchsorted(ends) - offsets.searchsorted(starts)
        weight = rarity(np.count_nonzero(counts), len(scores)) / len(phrase)
        scores += weight * counts / (counts + _SATURATION)
    return scores


def rarity(holders: ArrayLike, total: int) -> NDArray[np.float64]:
    """BM25's inverse document frequency of a word that `holders` of `total` stretches have."""
    return np.asarray(np.log((total + 1) / np.add(holders, 0.5)))


def content_words(question: str) -> list[str]:
    return [word for word in WORD.findall(question) if word.lower() not in FUNCTION_WORDS]


def overlap(question: str, text: str, ignored: Collection[str]) -> float:
    """The share of a question's words, apart from the `ignored` ones, that a text has."""
    asked = {_stem(word) for word in WORD.findall(question) if word.lower() not in ignored}
    return len(asked.intersection(map(_stem, WORD.findall(text)))) / max(1, len(asked))
