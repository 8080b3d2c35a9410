"""Writing table rows as sentences, which a reader that was trained on prose can answer from."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from spanread.text.spans import Span
from spanread.text.tables import Row, Table

# The offset of words that are not in the document.
ADDED = -1


class Shown(NamedTuple):
    """Words that stand for a span of the document. A `copy` is shown out of its own place."""

    words: str
    start: int
    copy: bool = False


# Words that cleaning adds, or words of the document.
Wording = str | Shown

_MOST_NAMING_COLUMNS, _LONGEST_NAME = 3, 80
_UNIT = re.compile(r"(?<=\S) ?[(（][^()（）]{1,20}[)）]$")
_VERBS = {"from": " comes ", "to": " goes ", "by": " is "}
_ABBREVIATIONS = {
    "#": "number",
    "no": "number",
    "nr": "number",
    "num": "number",
    "amt": "amount",
    "avg": "average",
    "max": "maximum",
    "min": "minimum",
    "qty": "quantity",
    "dept": "department",
    "dob": "date of birth",
    "ext": "extension",
    "tel": "telephone number",
}


def table_sentences(text: str, table: Table) -> Iterator[Wording]:
    """The header row, and a sentence for each cell: "The salary of Yara Novak is $95,211."."""
    naming, headers = naming_columns(text, table.rows), table.rows[0].headers
    yield " "
    if headers and table.span[0] <= headers[0][0] and not table.rows[0].is_record:
        yield from _listed(text, headers)
    for row in table.rows:
        if not row.headers:
            yield from _listed(text, row.cells)
            continue
        for column in () if _is_pair(row) else row.filled(naming):
            header = _header(text, row, column)
            yield from (header, ": " if header.words else "", _cell(text, row.cells[column]), ". ")
        if _is_pair(row) and naming:
            yield from (_cell(text, row.cells[0]), ": ", _cell(text, row.cells[1], copy=True), ". ")
        yield from _sentences(text, row, naming)


def lookup_sentences(text: str, row: Row, named: list[int], naming: list[int]) -> Iterator[Wording]:
    """The sentences of a row that a question names by the cells in the columns `named`."""
    if row.caption:
        yield text[slice(*row.caption)].rstrip(".:") + ". "
    if _is_pair(row) and named == [0]:
        yield from _listed(text, row.cells)
    if (names := [column for column in naming if column not in named]) and _is_latin(text, row):
        yield from (*_subject(text, row, names[:1]), " has ", *_subject(text, row, named), ". ")
    yield from _sentences(text, row, named)


def naming_columns(text: str, rows: list[Row]) -> list[int]:
    """The fewest leading columns that tell the rows apart, not counting one that numbers them."""
    naming: list[int] = []
    names: list[list[str]] = []
    for column in range(min(*(len(row.cells) - 1 for row in rows), _MOST_NAMING_COLUMNS)):
        cells = [text[slice(*row.cells[column])] for row in rows]
        if max(map(len, cells)) > _LONGEST_NAME:
            break
        serial = [cell.rstrip(".") for cell in cells[:3]] == ["1", "2", "3"]
        if not serial or len(rows[0].cells) == 2:
            naming.append(column)
            names.append(cells)
            if len(set(zip(*names, strict=True))) >= 0.9 * len(rows):
                return naming
    return naming[:1]


def _is_pair(row: Row) -> bool:
    """Two columns may be a form with no header, so their rows are shown as `label: value` too."""
    return len(row.cells) == 2 and not row.is_record


def _listed(text: str, cells: list[Span]) -> Iterator[Wording]:
    cells = [cell for cell in cells if cell[0] < cell[1]]
    for number, cell in enumerate(cells, 1):
        end = ". " if number == len(cells) else ": " if len(cells) == 2 else ", "
        yield from (_cell(text, cell), " " if text[cell[1] - 1] in ".?!:：。" else end)


def _sentences(text: str, row: Row, naming: Sequence[int]) -> Iterator[Wording]:
    subject, latin = _subject(text, row, naming), _is_latin(text, row)
    for column in row.filled(range(len(row.cells))):
        if column in naming:
            continue
        header, value = _header(text, row, column), _cell(text, row.cells[column])
        end = " " if value.words.endswith(".") else ". "
        if unit := _UNIT.search(header.words):
            header, end = header._replace(words=header.words[: unit.start()]), unit[0] + end
        if not subject:
            yield from (header, ": ", value, end)
        elif not latin:
            yield from (*subject, "的", header, "是", value, end.replace(". ", "。"))
        elif verb := _VERBS.get(header.words):
            yield from (*subject, verb, header, " ", value, end)
        elif not header.words:
            yield from (*subject, " is ", value, end)
        elif header.words.isdigit():
            yield from ("The value of ", *subject, " in ", header, " is ", value, end)
        else:
            yield from ("The ", header, " of ", *subject, " is ", value, end)


def _subject(text: str, row: Row, naming: Sequence[int]) -> list[Wording]:
    """What a row is called. A number or a code says little without its header."""
    subject: list[Wording] = []
    for column in row.filled(naming):
        name = _cell(text, row.cells[column], copy=True)
        subject += [", "] if subject else []
        if any(map(str.isdigit, name.words)):
            subject += [_header(text, row, column, copy=True), " "]
        subject.append(name)
    return subject


def _header(text: str, row: Row, column: int, copy: bool = False) -> Shown:
    """A column's header as it would be written within a sentence."""
    assert row.headers
    start, end = row.headers[column]
    words, is_own = in_sentence(text[start:end])
    copy = copy or not row.is_record
    # A year in a header may be an answer. A word in one is more often an echo of the question.
    return Shown(words, start if is_own and (words.isdigit() or not copy) else ADDED, copy)


@lru_cache(maxsize=1024)
def in_sentence(header: str) -> tuple[str, bool]:
    """A header in lower case, and whether its characters still match the document's one for one."""
    words = header.replace("_", " ")
    parts = [w if w.isupper() and len(w) < 5 else w.lower() for w in words.split(" ")]
    lower = " ".join(parts)
    spelled_out = " ".join(_ABBREVIATIONS.get(w.lower().rstrip("."), w) for w in parts)
    if spelled_out != lower and not lower.startswith("no "):
        return spelled_out, False
    return lower if len(lower) == len(words) else words, True


def _cell(text: str, span: Span, copy: bool = False) -> Shown:
    return Shown(text[slice(*span)], span[0], copy)


def _is_latin(text: str, row: Row) -> bool:
    """Chinese headers get Chinese sentences, and all others English ones."""
    return not any("\u4e00" <= text[a] <= "\u9fff" for a, b in row.headers or () if a < b)
