"""Finding the tables in a text: rows of delimited cells, and repeated `key: value` records."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from spanread.text.languages import FUNCTION_WORDS
from spanread.text.spans import Span

_LINE = re.compile(r"[^\r\n\f]+")
_RULE = re.compile(r"(?=.*?(?:[-=]{2}|\|[ :]?-))[-=\s|:+]*+")
_CELLS = {
    "\t": re.compile(r'(?:^|\t)(?:"((?:[^"\t]|"")*)"(?=\t|$)|([^\t]*))'),
    "|": re.compile(r"(?:^|\|)((?:\\\||[^|])*)"),
    "  ": re.compile(r"(\S+(?: \S+)*)"),  # Columns that are lined up with spaces or tabs.
    ";": re.compile(r'(?:^|;)(?: *"((?:[^"]|"")*)" *(?=;|$)|([^;]*))'),
    ",": re.compile(r'(?:^|,)(?: *"((?:[^"]|"")*)" *(?=,|$)|([^,]*))'),
}
_QUOTED_LINES = re.compile(r'(?:[^"\r\n]++|(?<![^,;"\n])"[^"]*+")++(?![^\r\n])')
_COLUMN_NAME = re.compile(r"(?i)(?:\w+[ _])?(?:name|id|code|date|title|type|item|description)")
_FIELD = re.compile(
    r"\s*+(?:[-*•]\s++)?((?:[^\W\d]|\d{4}\b)[^:：\t|]{0,39}?)\s*+(?::\s|：)\s*+(.*\S)\s*"
)
LIST_MARK = re.compile(r"\(?(?:\d[\d.]*|[A-Za-z]|[ivx]+)[.)]|[-–*•·●▪◦☒☐]")
_SENTENCE = re.compile(r"(?:\S+\s+){3}.*[.!;]|.*[。！]")
_LABEL = re.compile(r":(?:\s|$)|：")
_DIGITS, _LOWER_CASE_WORDS = re.compile(r"\d[\d,.]*"), FUNCTION_WORDS - {"yes", "no", "a", "i", "s"}
_YEAR, _THOUSANDS = re.compile(r"(19|20)\d\d([-/–]\d+)?"), re.compile(r"\d,\d{3}\b")
_LONGEST_LINE, _LONGEST_HEADER, _LONGEST_FORM = 5000, 80, 30


@dataclass(frozen=True)
class Row:
    """The spans of a row's values, and of the header of each. A row may have no headers.

    The `caption` is a short line just above the row's table.
    """

    cells: list[Span]
    headers: list[Span] | None
    caption: Span | None = None

    @property
    def is_record(self) -> bool:
        """Whether each header stands beside its own value, as in `key: value` lines."""
        return self.headers is not None and self.headers[-1] > self.cells[0]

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
    lines = [m.span() for m in _LINE.finditer(text) if m[0].strip() and not _RULE.fullmatch(m[0])]
    if len(lines) < 2:
        return []
    marks = [mark for mark in _CELLS if mark in text or (mark == "  " and "\t\t" in text)]
    delimited = [table for mark in marks for table in _delimited(text, lines, mark)]
    delimited.sort(key=lambda table: table.span[0] - table.span[1])  # The longest reading wins.
    tables: list[Table] = []
    taken = bytearray(len(text))
    for table in (*delimited, *_records(text, lines)):
        start, end = table.span
        if taken.find(1, start, end) < 0:
            taken[start:end] = b"\1" * (end - start)
            tables.append(table)
    return sorted(tables, key=lambda table: table.span)


def is_number(cell: str) -> bool:
    """Whether a cell holds more digits than letters, as an amount, a date or a code does."""
    return sum(map(str.isdigit, cell)) > sum(map(str.isalpha, cell))


def _delimited(text: str, lines: list[Span], mark: str) -> Iterator[Table]:
    """The tables among the runs of lines that `mark` cuts into the same number of cells."""
    earlier: Table | None = None
    for run, rows in _runs(text, lines, mark):
        span = run[0][0], run[-1][1]
        top = [[text[a:b] for a, b in row] for row in rows[: _LONGEST_FORM + 1]]
        headers = _continued(text, earlier, span[0], top[0])
        if headers is None:
            if not _is_table(top, text[slice(*run[0])], mark):
                continue
            underlined = mark == "|" and text[run[0][1] : run[1][0]].strip() and any(top[0])
            headers = rows[0] if underlined or _has_header(top) else None
        above = lines[at - 1] if (at := bisect_left(lines, run[0])) else None
        if earlier and above and above[1] == earlier.span[1]:
            caption = earlier.rows[-1].caption
        else:
            caption = above if above and above[1] - above[0] <= _LONGEST_HEADER else None
        names = [text[a:b] for a, b in headers or ()]
        if rows := [row for row in rows if [text[a:b] for a, b in row] != names]:
            yield (earlier := Table(span, [Row(cells, headers, caption) for cells in rows]))


def _runs(text: str, lines: list[Span], mark: str) -> Iterator[tuple[list[Span], list[list[Span]]]]:
    """Each run of lines with the same number of cells, and the cells of each of those lines."""
    run: list[Span] = []
    rows: list[list[Span]] = []
    for start, end in lines:
        if run and start < run[-1][1]:
            continue
        if mark in ",;" and text.count('"', start, end) % 2:  # A quoted cell may hold line ends.
            whole = _QUOTED_LINES.match(text, start, start + _LONGEST_LINE)
            end = whole.end() if whole else end
        line = text[start:end] if end - start <= _LONGEST_LINE else ""
        marked = mark in line or (mark == "  " and "\t" in line)
        cells = _cells(line, start, mark) if marked else []
        if run and (len(cells) != len(rows[0]) or _is_break(text[run[-1][1] : start])):
            yield run, rows
            run, rows = [], []
        if len(cells) > 1:
            run.append((start, end))
            rows.append(cells)
    if run:
        yield run, rows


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


def _is_table(rows: list[list[str]], first_line: str, mark: str) -> bool:
    """Whether some lines are a table. Prose and lists can have equal numbers of commas or tabs."""
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    if len(columns) < 2 or len(rows) < (2 if len(columns) > 2 and mark in "\t|" else 3):
        return False
    function_words = sum(cell in _LOWER_CASE_WORDS for row in rows for cell in row)
    if function_words > len(rows) * len(columns) / 6:
        return False
    if mark in "\t|":
        return not LIST_MARK.fullmatch(columns[0][0])
    if any(len(cell.split()) > 5 for cell in rows[0]) or LIST_MARK.fullmatch(rows[0][0]):
        return False
    # Programs write no space after a delimiter. With one, it takes more to show that this is data.
    if mark != "  " and not (f"{mark} " in first_line or first_line.rstrip().endswith(mark)):
        return not _THOUSANDS.search(first_line) and _has_header(rows)
    has_numbers = any(not is_number(name) and all(map(is_number, rest)) for name, *rest in columns)
    return (has_numbers or any(map(_COLUMN_NAME.fullmatch, rows[0]))) and _has_header(rows)


def _has_header(rows: list[list[str]]) -> bool:
    """Whether the first row names the columns."""
    first, body = rows[0], [row for row in rows[1:] if row != rows[0]]
    if not any(first[1:]) or not body or _is_form(rows):
        return False
    for name, *values in zip(first, *body, strict=True):
        if len(name) > _LONGEST_HEADER or _SENTENCE.fullmatch(name):
            return False
        shapes = (_DIGITS.sub("0", value) for value in values)
        if is_number(name) and not _YEAR.fullmatch(name) and _DIGITS.sub("0", name) in shapes:
            return False
        if name and 3 * values.count(name) > len(values):
            return False
    return True


def _is_form(rows: list[list[str]]) -> bool:
    """Whether the columns are by turns labels and their values, which are of all kinds."""
    first, labels = rows[0], [label for row in rows for label in row[::2] if label]
    if labels and 2 * sum(bool(_LABEL.search(label)) for label in labels) > len(labels):
        return True
    if len(first) % 2 or len(rows) > _LONGEST_FORM or all(map(_DIGITS.search, labels[1:])):
        return False
    columns = list(zip(*rows[1:], strict=True))[1::2]
    digits = [[bool(_DIGITS.search(value)) for value in column if value] for column in columns]
    if all(0.1 * len(column) < sum(column) < 0.9 * len(column) for column in digits):
        return True
    is_value = len(first[1].split()) > 5 or (
        _DIGITS.search(first[1]) and not _YEAR.search(first[1])
    )
    return len(first) == 2 and bool(is_value)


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
    """The records that begin with the same key as others do, each as a table of one row."""
    by_key: dict[str, list[Row]] = {}
    for record in _field_groups(text, lines):
        by_key.setdefault(text[slice(*(record.headers or [])[0])], []).append(record)
    for records in by_key.values():
        rows = [record for record in records if _is_record(text, record)]
        if len(rows) < max(2, 0.75 * len(records)):
            # The fields of a lone form are only kept from running into each other.
            for row in (row for row in records if len(row.cells) > 2):
                pairs = zip(row.headers or (), row.cells, strict=True)
                for line in ((key[0], value[1]) for key, value in pairs):
                    yield Table(line, [Row([line], None)])
            continue
        # Where each record stands under a title of its own, the title is its first cell.
        titled = len({text[slice(*row.caption)] for row in rows if row.caption}) == len(rows)
        for row in rows:
            cells, headers = row.cells, row.headers or []
            if titled and row.caption:
                cells, headers = [row.caption, *cells], [(row.caption[0],) * 2, *headers]
            yield Table((headers[0][0], cells[-1][1]), [Row(cells, headers)])


def _field_groups(text: str, lines: list[Span]) -> Iterator[Row]:
    """Runs of `key: value` lines, cut wherever the first key comes again."""
    run: list[re.Match[str]] = []
    title: Span | None = None
    ends = [0, *(end for _, end in lines)]
    for above, (start, end) in zip(ends, [*lines, (len(text), len(text))], strict=True):
        if end - start < 400 and (field := _FIELD.fullmatch(text, start, end)):
            run.append(field)
            continue
        line = text[start : min(end, start + 400)].rstrip()
        words = line.lstrip("# \t")
        if run and words and not _is_break(text[above:start]):
            wrapped = words[0].islower() or run[-1][2][-1] == "," or len(run[-1][0]) > 60
            del run[len(run) - wrapped :]  # A value that goes on below is left as it is.
        keys = [field[1] for field in run]
        opener = next((key for key in keys[:12] if keys.count(key) > 1), None)
        starts = [n for n, key in enumerate(keys) if key == (opener or keys[0])]
        for first, stop in pairwise([*starts, len(run)]):
            values, names = ([field.span(n) for field in run[first:stop]] for n in (2, 1))
            yield Row(values, names, None if first else title)
        is_title = 0 < len(words) < 60 and not _SENTENCE.fullmatch(words) and words[-1] not in ",?"
        is_title &= bool(run) or not above or _is_break(text[above:start])
        left = start + len(line) - len(words)
        run, title = [], (left, left + len(words.rstrip(":："))) if is_title else None


def _is_record(text: str, row: Row) -> bool:
    """The speakers of a dialogue and the levels of a log are keys too, but of sentences."""
    keys = {text[a:b] for a, b in row.headers or ()}
    name, *values = (text[a:b] for a, b in row.cells)
    words = name.split()
    is_name = len(words) == 1 or (len(words) < 9 and not name[0].islower())
    if not is_name or (name[-1] in ".?!。？！" and not name.istitle()) or name[-1] in "?!":
        return False
    prose = sum(len(value.split()) > 8 or bool(_SENTENCE.fullmatch(value)) for value in values)
    return len(keys) == len(row.cells) > 1 and prose < len(values)
