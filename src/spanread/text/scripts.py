"""What the writing system of a text means for reading it."""

import regex

# Scripts written without spaces between words, as the inside of a `regex` character class.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"

# A word of a spaced script, a number, or one character of an unspaced script.
WORD = regex.compile(rf"[{UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+", regex.V1)

_LATIN = regex.compile(r"\p{Latin}+")
_OTHER = regex.compile(
    rf"[{UNSPACED}]|[\p{{L}}--[\p{{Latin}}\p{{Common}}{UNSPACED}]]{{2,}}", regex.V1
)
_SAMPLES = 20


def mostly_latin(text: str) -> bool:
    """Whether Latin words are at least as many as the words of all other scripts.

    A character of an unspaced script counts as a word. A lone Greek letter is a symbol and counts
    as none. A long text is judged on samples from its whole length.
    """
    if text.isascii():
        return True
    text = sample(text, 20_000)
    return len(_LATIN.findall(text)) >= len(_OTHER.findall(text))


def sample(text: str, length: int) -> str:
    """About `length` characters of a text, from its whole length."""
    if len(text) <= length:
        return text
    starts = range(0, len(text), len(text) // _SAMPLES)
    return "".join(text[at : at + length // _SAMPLES] for at in starts)
