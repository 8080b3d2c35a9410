"""Values that are plain words, which people retype with another case and punctuation."""

import unicodedata
from bisect import bisect_left, bisect_right
from functools import cache, lru_cache
from itertools import accumulate

import regex

from spanread.text.locate import occurrences, on_word_edges
from spanread.text.scripts import UNSPACED
from spanread.text.spans import Span

_NEEDLESS = regex.compile(rf"[\xad\ufffe]\s*|\u200b|(?<=[{UNSPACED}])\s*\n\s*(?=[{UNSPACED}])")
_CLOSING = regex.compile(r"[^\w\s,;，；]*$")


def tidy(words: str) -> str:
    """The words on one line, with single spaces."""
    return " ".join(_NEEDLESS.sub("", words).split())


def letters(words: str) -> str:
    """The letters and digits alone, without case or accents."""
    return "".join(map(_letters, words))


def find_words(text: str, words: str) -> list[Span]:
    """Every run of whole words with the same letters and digits as `words`."""
    if not (wanted := letters(words)):
        return occurrences(text, words.strip())
    folded, ends = _fold(text)
    closing = next(_CLOSING.finditer(words.strip()))[0]
    spans = []
    for first, last in occurrences(folded, wanted):
        start, end = bisect_right(ends, first), bisect_left(ends, last) + 1
        if on_word_edges(text, start, end) and _numbers(text[start:end]) == _numbers(words):
            spans.append((start, end + len(closing) * text.startswith(closing, end)))
    return spans


def _numbers(words: str) -> int:
    """Counts decimal points, so that 1.5 is not taken for 15."""
    return len(regex.findall(r"\d\.\d", words))


@lru_cache(maxsize=1)
def _fold(text: str) -> tuple[str, list[int]]:
    pieces = list(map(_letters, text))
    return "".join(pieces), list(accumulate(map(len, pieces)))


@cache
def _letters(character: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", character).casefold()))
