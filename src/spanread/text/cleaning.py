"""The cleaned text that a model is shown, and the map from it back to the document.

Cleaning leaves out running headers and footers, writes each table row as sentences that name its
headers, joins broken words, makes all white space one plain space, and puts passages that are all
in capitals in mixed case.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spanread.text.languages import FUNCTION_WORDS
from spanread.text.rows import ADDED, Shown, Wording, table_sentences
from spanread.text.running import running_lines
from spanread.text.spans import Span, merge_spans
from spanread.text.tables import Row, Table, find_tables

_BLANK = r"[\s\x00-\x1f\x7f-\x9f]"
_LINE_END = r"[^\S\r\n\f\u2028]*[\r\n\f\u2028]\s*"
_UNSPACED = "[\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff60\U00020000-\U0003ffff]"
_TYPOGRAPHY = re.compile(
    f"[\xad\u200b\u2060\ufeff\ufffe\u2010\u2011\ufb00-\ufb06](?:(?<=\xad){_LINE_END})?"
)
_BROKEN_WORD = re.compile(rf"-(?<=\w-){_LINE_END}(?=\w)")
# A line that ends in a number, above one that begins with a count, as in "is 900" and "3 keys".
_BETWEEN_NUMBERS = re.compile(r"[\r\n](?<=\d[\r\n])(?=\s{0,9}\d{1,3} [a-z]{3})")
_LAST_WORD, _FIRST_WORD = re.compile(r"[^\W\d]*$"), re.compile(r"[^\W\d]*")
# A passage in capitals, as contracts have. A model reads one half as well as ordinary text.
_CAPITALS = re.compile(r"[A-Z](?<![A-Za-z][A-Z])[A-Z]++(?:[ -@\[-`‘-”]++[A-Z]++(?![a-z])){7,}")
_ODD_BLANK = re.compile(rf"(?! ){_BLANK}")
_SPARE_SPACES = re.compile(rf" (?:(?<=^ ) *| *$|(?<={_UNSPACED} ) *(?={_UNSPACED})|( +))")


@dataclass(frozen=True, eq=False)
class Cleaned:
    """`origins` gives the offset in the document of each character of `text`, or ADDED.

    A header or a row's name is shown more than once. `copied` marks all but its own showing, so
    that the other characters are in the document's order. `rows` are those of its tables.
    """

    text: str
    origins: NDArray[np.int32]
    copied: NDArray[np.bool_]
    rows: list[Row] = field(default_factory=list)

    @cached_property
    def added(self) -> NDArray[np.intp]:
        """The offsets of the characters that are not from the document."""
        return np.flatnonzero(self.origins == ADDED)

    def stretch_at(self, offset: int) -> Span:
        """The longest stretch around a character in which nothing was added, such as a cell."""
        at = int(self.added.searchsorted(offset))
        start = int(self.added[at - 1]) + 1 if at else 0
        return start, int(self.added[at]) if at < len(self.added) else len(self.text)

    def to_document(self, start: int, end: int) -> list[Span]:
        """Where the document has a span's words. Copies count only if there is nothing else."""
        kept = self.origins[start:end] != ADDED
        if (own := kept & ~self.copied[start:end]).any():
            kept = own
        edges = start + np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)
        return merge_spans((int(self.origins[a]), int(self.origins[b - 1]) + 1) for a, b in edges)

    def _replace(self, pattern: re.Pattern[str], new: Callable[[re.Match[str]], str]) -> "Cleaned":
        """Replace each match. The new characters stand for the first of the old ones."""
        if not pattern.search(self.text):
            return self
        counts = np.ones(len(self.text), np.int8)

        def note(match: re.Match[str]) -> str:
            counts[match.start() : match.end()] = 0
            counts[match.start()] = len(replacement := new(match))
            return replacement

        text = pattern.sub(note, self.text)
        return Cleaned(text, self.origins.repeat(counts), self.copied.repeat(counts))


def clean(
    text: str,
    running: Sequence[Span] = (),
    is_word: Callable[[str], bool] = lambda word: False,
    margins: bool = False,
) -> Cleaned:
    """Clean a document's text, less the `running` spans and the lines that repeat on its pages.

    With `margins`, clean those alone, each distinct one once. `is_word` says whether a string is a
    common word, which tells a compound that is broken at its own hyphen from any other broken word.
    """
    left_out = merge_spans([*running, *running_lines(text)])
    if margins:
        lines = {text[start:end]: start for start, end in reversed(left_out)}
        worded = sorted(
            (start, line) for line, start in lines.items() if any(map(str.isalpha, line))
        )
        return clean_pieces([p for at, line in worded for p in (Shown(line, at), " ")], is_word)
    body = _blanked(text, left_out)
    tables = find_tables(body)
    cleaned = clean_pieces(list(_pieces(body, tables)), is_word)
    return replace(cleaned, rows=[row for table in tables for row in table.rows])


def clean_pieces(pieces: list[Wording], is_word: Callable[[str], bool]) -> Cleaned:
    """Join some pieces, with whole words and plain spaces."""
    cleaned = _joined(pieces)._replace(_TYPOGRAPHY, _plain_letters)
    cleaned = cleaned._replace(_BROKEN_WORD, lambda match: _hyphen(match, is_word))
    cleaned = replace(cleaned, text=_ODD_BLANK.sub(" ", cleaned.text))
    cleaned = cleaned._replace(_SPARE_SPACES, lambda match: " " if match[1] else "")
    return replace(cleaned, text=_CAPITALS.sub(_without_shouting, cleaned.text))


def _blanked(text: str, spans: list[Span]) -> str:
    """The text with spaces in place of some spans."""
    parts, at = [], 0
    for start, end in spans:
        parts += [text[at:start], " " * (end - start)]
        at = end
    return "".join([*parts, text[at:]]) if spans else text


def _pieces(text: str, tables: list[Table]) -> Iterator[Wording]:
    at = 0
    for table in tables:
        yield from _prose(text, at, table.span[0])
        yield from table_sentences(text, table)
        at = table.span[1]
    yield from _prose(text, at, len(text))


def _prose(text: str, start: int, end: int) -> Iterator[Wording]:
    """A stretch of the text, with a full stop between numbers that only a line end separates."""
    for line_end in _BETWEEN_NUMBERS.finditer(text, start, end):
        yield from (Shown(text[start : line_end.start()], start), ".")
        start = line_end.start()
    yield Shown(text[start:end], start)


def _joined(pieces: list[Wording]) -> Cleaned:
    shown = [Shown(piece, ADDED) if isinstance(piece, str) else piece for piece in pieces]
    lengths = np.array([len(piece.words) for piece in shown], np.int32)
    starts = np.array([piece.start for piece in shown], np.int32)
    origins = np.arange(lengths.sum(), dtype=np.int32)
    origins += (starts - lengths.cumsum(dtype=np.int32) + lengths).repeat(lengths)
    origins[(starts == ADDED).repeat(lengths)] = ADDED
    copied = np.array([piece.copy for piece in shown], bool).repeat(lengths)
    return Cleaned("".join(piece.words for piece in shown), origins, copied)


def _plain_letters(match: re.Match[str]) -> str:
    character = match[0][0]
    if character.isalpha():  # A ligature.
        return unicodedata.normalize("NFKC", character)
    return "-" if character in "\u2010\u2011" else ""


def _without_shouting(match: re.Match[str]) -> str:
    words = match[0].lower().split(" ")
    return " ".join(word if word in FUNCTION_WORDS else word.title() for word in words)


def _hyphen(match: re.Match[str], is_word: Callable[[str], bool]) -> str:
    """What is left of a hyphen at the end of a line: itself if the word has one, else nothing."""
    text, (start, end) = match.string, match.span()
    before = next(_LAST_WORD.finditer(text[max(0, start - 30) : start]))[0]
    after = next(_FIRST_WORD.finditer(text, end, end + 30))[0]
    if not (before and after) or (before[-1].islower() != after[0].islower() and len(before) > 1):
        return "-"
    before, after = before.lower(), after.lower()
    return "-" if is_word(before) and is_word(after) and not is_word(before + after) else ""
