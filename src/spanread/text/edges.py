"""Where an answer may begin and end: not inside a word, an amount or a date."""

from functools import cache

import regex

from spanread.text.scripts import UNSPACED

_LONGEST_WORD = 40
SPACE, MARK, _LETTER, _DIGIT, _OTHER = range(5)
_KIND = regex.compile(
    r"([\s\x1c-\x1f\ufeff\u200b])|([\p{M}\p{Emoji_Modifier}])"
    rf"|([\p{{L}}--[{UNSPACED}\p{{Hangul}}\p{{Lm}}]])|(\p{{Nd}})|(.)",
    regex.V1 | regex.DOTALL,
)

_NUMBER_WORD = (
    "(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|"
    "eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion)"
)
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|"
    r"Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b\.?"
)
_DAY = r"\b[0-3]?\d(?: ?(?:st|nd|rd|th))?\b"
# An answer that has a part of one of these is given all of it, unless it lies within one group.
_WHOLES = [
    # A number, with its sign, currency, decimals and exponent.
    regex.compile(
        r"(?:(?<![^\s(:=，：\p{Han}])[-−–+±])?(?:\p{Sc}[-−]?)?"
        r"(?:\d+|(?<![^\s(\p{Sc}])(?=\.\d))(?:,\d{3}(?!\d))*(?:\.\d+)?[⁻⁰¹²³⁴-⁹]*%?"
    ),
    # A number that is written twice, as in "sixty (60) days".
    regex.compile(
        rf"(?i)\b({_NUMBER_WORD}(?:(?:[- ]| and ){_NUMBER_WORD})*(?: \w+)?)"
        r" ?\((\p{Sc}?[\d.,]+%?)\)"
        r"(?: (?:business |calendar |working )?(?:hour|day|week|month|year)s?\b)?"
    ),
    # A date. Its day, month or year may be an answer alone.
    regex.compile(
        rf"(?i)(?|({_DAY}) (?:day )?(?:of )?({_MONTH})|(\b{_MONTH}) ({_DAY})),? ?([12]\d{{3}})\b"
    ),
]
_REACH = 60
_BRACKETS = {"(": ")", "[": "]", "“": "”", "（": "）", "《": "》"}


def complete(text: str, start: int, end: int, within: tuple[int, int]) -> tuple[int, int]:
    """Move a span's edges out so that they split no word, amount or date, staying `within`."""
    offset = max(within[0], start - _REACH)
    near = text[offset : min(within[1], end + _REACH)]
    start, end = widen(near, start - offset, end - offset)
    for pattern in _WHOLES if any(map(str.isdigit, near[start:end])) else ():
        for whole in pattern.finditer(near):
            parts = (whole.span(n + 1) for n in range(pattern.groups))
            if (
                whole.start() < end
                and start < whole.end()
                and not any(a <= start and end <= b for a, b in parts)
            ):
                start, end = min(start, whole.start()), max(end, whole.end())
    for opening, closing in _BRACKETS.items():
        unclosed = near.count(opening, start, end) - near.count(closing, start, end)
        end += unclosed > 0 and near[end : end + 1] == closing
        start -= unclosed < 0 and near[start - 1 : start] == opening
    return offset + start, offset + end


def widen(text: str, start: int, end: int) -> tuple[int, int]:
    """Move a span's edges out so that they split no word or number.

    Scripts without spaces, and Korean with its attached particles, are never widened.
    """
    before, after = text[max(0, start - _LONGEST_WORD) : start], text[end : end + _LONGEST_WORD]
    return start - _word_rest(text[start], before[::-1]), end + _word_rest(text[end - 1], after)


@cache
def kind(character: str) -> int:
    """Whether a character is a space, a combining mark, a letter, a digit or something else."""
    match = _KIND.match(character)
    return match.lastindex - 1 if match and match.lastindex else _OTHER


def _word_rest(edge: str, beyond: str) -> int:
    """How many characters of `beyond` go on with the word or number that `edge` is part of."""
    own = kind(edge)
    if own not in (_LETTER, _DIGIT):
        return 0
    for count, character in enumerate(beyond):
        if kind(character) not in (own, MARK):
            return count
    return len(beyond) if len(beyond) < _LONGEST_WORD else 0
