"""Finding the tables in a text: rows of delimited cells, and repeated `key: value` records."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

Span = tuple[int, int]

_LINE = re.compile(r"[^\r\n\f]+")
_RULE = re.compile(r"[\s|:+]*[-=]{2,}[-=\s|:+]*|\s*\|[-\s|:]*-[-\s|:]*")
_CELLS = {
    "\t": re.compile(r'(?:^|\t)(?:"((?:[^"\t]|"")*)"(?=\t|$)|([^\t]*))'),
    "|": re.compile(r"(?:^|\|)((?:\\\||[^|])*)"),
    ";": re.compile(r'(?:^|;)(?: *"((?:[^"]|"")*)" *(?=;|$)|([^;]*))'),
    ",": re.compile(r'(?:^|,)(?: *"((?:[^"]|"")*)" *(?=,|$)|([^,]*))'),
}
_FIELD = re.compile(r"\s*(?:[-*•]\s+)?([^\W\d][^:：\t|]{0,39}?)\s*(?::\s|：)\s*(\S.*?)\s*")
_YEAR, _THOUSANDS = re.compile(r"(19|20)\d\d([-/–]\d+)?"), re.compile(r"\d,\d{3}\b")
_LONGEST_LINE, _LONGEST_HEADER = 5000, 80


@dataclass(frozen=True)
class Row:
    """The spans of a row's values, and of the header of each. A row may have no headers.

    The `caption` is a short line just above the row's table.
    """

    cells: list[Span]
    headers: list[Span] | None
    caption: Span | None = None

    def filled(self, columns: Iterable[int]) -> list[int]:
        """Those of some columns in which the row has a value."""
        return [column for column in columns if self.cells[column][0] < self.cells[column][1]]


@dataclass(frozen=True)
class Table:
    """The stretch of text that a table takes, and its rows, without the header row."""

    span: Span
    rows: list[Row]


def find_tables(text: str) -> list[Table]:
    """The tables of a text, in order."""
    if text.count("\n") + text.count("\r") < 1:
        return []
    lines = [m.span() for m in _LINE.finditer(text) if m[0].strip() and not _RULE.fullmatch(m[0])]
    tables: list[Table] = []
    taken = bytearray(len(text))
    for table in (
        *(t for mark in _CELLS for t in _delimited(text, lines, mark)),
        *_records(text, lines),
    ):
        start, end = table.span
        if taken.find(1, start, end) < 0:
            taken[start:end] = b"\1" * (end - start)
            tables.append(table)
    return sorted(tables, key=lambda table: table.span)


def is_number(cell: str) -> bool:
    """Whether a cell holds more digits than letters, as an amount, a date or a code does."""
    return sum(map(str.isdigit, cell)) > sum(map(str.isalpha, cell))


def _delimited(text: str, lines: list[Span], mark: str) -> Iterator[Table]:
    """The runs of lines that `mark` cuts into the same number of cells."""
    if mark not in text:
        return
    earlier: Table | None = None
    for run in _runs(text, lines, mark):
        span, rows = (run[0][0][0], run[-1][0][1]), [cells for _, cells in run]
        first = [text[a:b] for a, b in rows[0]]
        headers = _continued(text, earlier, span[0], first)
        if headers is None and not _is_table(text, span, rows, mark):
            continue
        if headers is None and _is_header(text, rows):
            headers = rows[0]
        above = lines[at - 1] if (at := bisect_left(lines, run[0][0])) else None
        if earlier and above and above[1] == earlier.span[1]:
            caption = earlier.rows[-1].caption
        else:
            caption = above if above and above[1] - above[0] <= _LONGEST_HEADER else None
        rows = [
            row
            for row in rows
            if not headers
            or any(text[a:b] != text[c:d] for (a, b), (c, d) in zip(row, headers, strict=True))
        ]
        if rows:
            yield (earlier := Table(span, [Row(cells, headers, caption) for cells in rows]))


def _runs(text: str, lines: list[Span], mark: str) -> Iterator[list[tuple[Span, list[Span]]]]:
    run: list[tuple[Span, list[Span]]] = []
    for start, end in lines:
        marked = end - start <= _LONGEST_LINE and text.find(mark, start, end) >= 0
        cells = _cells(text[start:end], start, mark) if marked else []
        if run and (len(cells) != len(run[0][1]) or _is_break(text[run[-1][0][1] : start])):
            yield run
            run = []
        if len(cells) > 1:
            run.append(((start, end), cells))
    if run:
        yield run


def _is_break(gap: str) -> bool:
    """Whether a blank line or a page break, rather than a ruled line, lies between two lines."""
    return not gap.strip() and len(gap.splitlines()) > 1


def _cells(line: str, offset: int, mark: str) -> list[Span]:
    if line.startswith(mark):  # The pattern cannot match twice at the start.
        line, offset = " " + line, offset - 1
    cells = []
    for match in _CELLS[mark].finditer(line):
        cell = match[match.lastindex or 0]
        words = cell.strip().strip("*`") if mark == "|" else cell.strip()
        start = offset + match.start(match.lastindex or 0) + cell.find(words)
        cells.append((max(start, 0), max(start, 0) + len(words)))
    bordered = mark == "|" and line.strip().startswith("|") and line.strip().endswith("|")
    return cells[1:-1] if bordered else cells


def _is_table(text: str, span: Span, rows: list[list[Span]], mark: str) -> bool:
    """Lines of prose may have as many commas or tabs as each other by chance."""
    if sum(any(a < b for a, b in column) for column in zip(*rows, strict=True)) < 2:
        return False
    if mark in "\t|":
        return len(rows) > 2 or (len(rows) == 2 and len(rows[0]) > 2)
    top = text[span[0] : rows[0][-1][1]]
    if _THOUSANDS.search(top) or any(len(text[a:b].split()) > 5 for a, b in rows[0]):
        return False
    return len(rows) > (5 if re.search(rf"{mark}\s|{mark}$", top) else 2) and _is_header(text, rows)


def _is_header(text: str, rows: list[list[Span]]) -> bool:
    """Whether the first row names the columns."""
    first = [text[a:b] for a, b in rows[0]]
    if not any(first[1:]) or any(len(cell) > _LONGEST_HEADER for cell in first):
        return False
    if any(is_number(cell) and not _YEAR.search(cell) for cell in first):
        return False
    if len(first) > 2:
        return True
    # Two columns are as often a form's labels and values, which are of all kinds.
    digits = [any(map(str.isdigit, text[slice(*row[1])])) for row in rows[1:]]
    alike = not 0.15 < sum(digits) / len(digits) < 0.85
    numbered = any(map(str.isdigit, first[1])) and not _YEAR.fullmatch(first[1])
    return (
        alike
        and not numbered
        and not first[0].endswith((":", "："))
        and len(rows) > (2 if digits[0] else 5)
    )


def _continued(text: str, earlier: Table | None, start: int, first: list[str]) -> list[Span] | None:
    """The headers of the table before, if these rows go on with it after a break."""
    headers = earlier and earlier.rows[-1].headers
    if not earlier or not headers or len(headers) != len(first):
        return None
    if first == [text[a:b] for a, b in headers]:
        return headers
    gap, last = text[earlier.span[1] : start], [text[a:b] for a, b in earlier.rows[-1].cells]
    numbers = [
        is_number(new) for new, old in zip(first, last, strict=True) if new and is_number(old)
    ]
    if len(gap.strip().splitlines()) > 2 or len(gap.strip()) > 200:
        return None
    if "\f" in gap and not gap.strip():
        return headers if not numbers or any(numbers) else None
    return headers if any(numbers) and not any(map(_YEAR.fullmatch, first[1:2])) else None


def _records(text: str, lines: list[Span]) -> Iterator[Table]:
    """Runs of `key: value` lines, cut into records wherever the first key comes again."""
    fields = (_FIELD.fullmatch(text, *line) if line[1] - line[0] < 400 else None for line in lines)
    by_keys: dict[str, list[list[re.Match[str]]]] = {}
    for is_field, group in groupby(fields, bool):
        run = [field for field in group if field]
        keys = [field[1] for field in run]
        opener = (
            next((key for key in keys[:12] if keys.count(key) > 1), keys[0]) if is_field else ""
        )
        for field in run[keys.index(opener) :] if is_field else ():
            if field[1] == opener:
                by_keys.setdefault(opener, []).append([])
            by_keys[opener][-1].append(field)
    for records in by_keys.values():
        # In a dialogue the speakers are keys too, but what they say is sentences.
        records = [
            r
            for r in records
            if len({f[1] for f in r}) == len(r) > 1
            and not r[0][2].endswith(tuple(".?!。？！"))
            and len(r[0][2].split()) < 9
        ]
        if len(records) > 1:
            for record in records:
                row = Row([field.span(2) for field in record], [field.span(1) for field in record])
                yield Table((record[0].start(), record[-1].end()), [row])
