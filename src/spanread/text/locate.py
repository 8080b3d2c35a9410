"""Finding a quotation in a text, even when a PDF or a typist has laid it out differently."""

import unicodedata
from bisect import bisect_left, bisect_right
from functools import cache, lru_cache
from itertools import accumulate

import regex

from spanread.text.scripts import WORD
from spanread.text.spans import Span

_HYPHEN_IN_WORD = regex.compile(r"(?<=[\p{L}\p{M}]\s?)[-\u2010\u2011](?=\s*\p{L})")
_TYPED = str.maketrans("‘’“”‐‒–—−", "''\"\"-----")
# Controls, format characters such as the soft hyphen, and PDFium's U+FFFE at a broken word.
_INVISIBLE = regex.compile(r"[\s\p{Cc}\p{Cf}\ufffe]")


def locate(text: str, quotation: str) -> list[Span]:
    """Every place where `text` has `quotation`, in order.

    Verbatim matches are preferred. Failing those, white space, hyphens within words, ligatures,
    the style of quotes and dashes, and case are ignored, but a match must then be whole words.
    """
    quotation = quotation.strip()
    verbatim = occurrences(text, quotation)
    whole = [span for span in verbatim if on_word_edges(text, *span)]
    return whole or loose_matches(text, quotation) or verbatim


def occurrences(text: str, quotation: str) -> list[Span]:
    """Every verbatim match, overlapping ones too."""
    spans, at = [], -1
    while quotation and (at := text.find(quotation, at + 1)) >= 0:
        spans.append((at, at + len(quotation)))
    return spans


def on_word_edges(text: str, start: int, end: int) -> bool:
    """Whether a span cuts no word. In Chinese every character is an edge."""
    return not any(
        0 < at < len(text) and WORD.fullmatch(text, at - 1, at + 1) for at in (start, end)
    )


def loose_matches(text: str, quotation: str) -> list[Span]:
    """Every match of whole words, whatever their layout and case."""
    folded, ends = _fold(text)
    spans = (
        (bisect_right(ends, start), bisect_left(ends, end) + 1)
        for start, end in occurrences(folded, fold(quotation))
    )
    return [span for span in spans if on_word_edges(text, *span)]


def fold(text: str) -> str:
    """The text without its layout and case."""
    return "".join(_fold_each(text))


@lru_cache(maxsize=1)
def _fold(text: str) -> tuple[str, list[int]]:
    """The text without its layout, and where each original character ends in that."""
    pieces = _fold_each(text)
    return "".join(pieces), list(accumulate(map(len, pieces)))


def _fold_each(text: str) -> list[str]:
    return list(map(_fold_character, _HYPHEN_IN_WORD.sub(" ", text)))


@cache
def _fold_character(character: str) -> str:
    plain = unicodedata.normalize("NFKD", character).casefold().translate(_TYPED)
    return _INVISIBLE.sub("", plain)
