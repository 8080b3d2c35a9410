"""Writing rows for people to open in a spreadsheet. No text runs as a formula."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO

from spanread.data.outputs.results import open_text
from spanread.errors import DataError

logger = logging.getLogger(__name__)

Row = dict[str, Any]
Target = Path | BinaryIO

XLSX_ROWS, _XLSX_CELL = 1_048_575, 32_767
_WIDTHS = {
    "id": 20,
    "document": 28,
    "question": 40,
    "answer": 36,
    "sentence": 70,
    "correction": 28,
    "error": 40,
    "generated": 11,
    "unlocated": 11,
    **dict.fromkeys(["path", "value", "words", "reading error"], 28),
    **dict.fromkeys(["field", "reviewed", "review first"], 12),
}

# Apostrophes before the sign are matched too, so that escaping can always be undone.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")
_NOT_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def escape_cell(text: str) -> str:
    """`text` for a CSV cell: after an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(cell: str) -> str:
    """The text that `escape_cell` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    with open_text(path, "utf-8-sig") as file:  # Excel knows UTF-8 only by its BOM.
        write_rows(file, columns, rows)


def write_rows(file: TextIO, columns: Sequence[str], rows: Iterable[Row]) -> None:
    writer = csv.writer(file)
    writer.writerow(map(escape_cell, columns))
    for row in rows:
        cells = map(row.get, columns)
        writer.writerow(escape_cell(cell) if isinstance(cell, str) else cell for cell in cells)


def write_xlsx(target: Target, columns: Sequence[str], rows: Iterable[Row]) -> None:
    with workbook(target) as book:
        sheet = Sheet(book, "answers", columns)
        for row in rows:
            sheet.append(row)


@contextmanager
def workbook(target: Target) -> Iterator[Any]:
    """A workbook that is written to a path in constant memory, or to a stream with no file."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    try:
        mode = "constant_memory" if isinstance(target, Path) else "in_memory"
        with Workbook(target, {mode: True}) as book:
            yield book
    except FileCreateError as error:
        raise error.args[0] from None  # The OSError, such as a full disk.


class Styled(NamedTuple):
    """A value whose cell is shaded, or links to a `place` in the workbook with a tooltip."""

    value: Any
    shaded: bool = False
    place: str | None = None
    tip: str = ""


class Sheet:
    """A sheet that is filled from the top. `rows` counts its rows, with the header."""

    def __init__(
        self,
        book: Any,
        title: str,
        columns: Sequence[str],
        widths: Mapping[str, int] | None = None,
        frozen: str = "A2",
    ) -> None:
        self._sheet, self._columns, self.rows = book.add_worksheet(title), columns, 0
        # The text format keeps a typed correction, like 007, as it is.
        self._styles = {
            (text, shaded): book.add_format(
                {"text_wrap": True, "valign": "top", "num_format": "@" if text else "General"}
                | ({"bg_color": "#FFE699"} if shaded else {})
            )
            for text, shaded in product((False, True), repeat=2)
        }
        self._sheet.freeze_panes(frozen)
        for number, column in enumerate(columns):
            width = (widths or {}).get(column) or _WIDTHS.get(column, 8)
            self._sheet.set_column(number, number, width)
        self.append({column: column for column in columns})

    def append(self, row: Row) -> None:
        refuse_too_many_rows(self.rows)
        for number, name in enumerate(self._columns):
            cell = row.get(name)
            self._write(number, *(cell if isinstance(cell, Styled) else Styled(cell)))
        self.rows += 1

    def _write(self, column: int, value: Any, shaded: bool, place: str | None, tip: str) -> None:
        at = self.rows, column
        if isinstance(value, str):
            value = _xlsx_text(value, f"The {self._columns[column]} in row {self.rows + 1}")
        style = self._styles[isinstance(value, str) and len(value) < 256, shaded]
        if place:
            shown, tip = (_NOT_XML.sub(" ", text) for text in (str(value), tip))
            self._sheet.write_url(*at, f"internal:{place}", style, shown, tip or None)
        if value in (None, ""):
            self._sheet.write_blank(*at, None, style)
        elif isinstance(value, str):
            self._sheet.write_string(*at, value, style)  # Never as a formula or a link.
        else:
            self._sheet.write_number(*at, value, style)


def refuse_too_many_rows(count: int) -> None:
    if count > XLSX_ROWS:
        raise DataError(f"A sheet holds {XLSX_ROWS:,} rows, and there are more. Write a .csv file.")


def _xlsx_text(text: str, where: str) -> str:
    text = text.encode(errors="backslashreplace").decode()
    if len(units := text.encode("utf-16-le")) <= 2 * _XLSX_CELL:
        return text
    logger.warning("%s is cut to the %d characters that a cell holds.", where, _XLSX_CELL)
    return units[: 2 * (_XLSX_CELL - 1)].decode("utf-16-le", "ignore") + "…"
