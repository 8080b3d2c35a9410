"""Writing rows for people to open in a spreadsheet. No text runs as a formula."""

import csv
import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from spanread.data.outputs.results import open_text
from spanread.errors import DataError

logger = logging.getLogger(__name__)

Row = dict[str, Any]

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
}

# Apostrophes before the sign are matched too, so that escaping can always be undone.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")
# What XML cannot hold, and the start of text that looks like the escape for it, _x000C_.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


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
    writer.writerow(columns)
    for row in rows:
        cells = map(row.get, columns)
        writer.writerow(escape_cell(cell) if isinstance(cell, str) else cell for cell in cells)


def write_xlsx(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("answers")
    sheet.freeze_panes = "A2"
    for number, column in enumerate(columns, 1):
        sheet.column_dimensions[get_column_letter(number)].width = _WIDTHS.get(column, 8)
    wrapped = Alignment(wrap_text=True, vertical="top")

    def cell(value: Any, where: str) -> Any:
        made = WriteOnlyCell(sheet, _xlsx_text(value, where) if isinstance(value, str) else value)
        made.alignment = wrapped
        if isinstance(value, str):
            # The type keeps out formulas. The format keeps a typed correction, like 007, as it is.
            made.data_type, made.number_format = "s", "@" if len(value) < 256 else "General"
        return made

    sheet.append(list(columns))
    try:
        for number, row in enumerate(rows, 2):
            refuse_too_many_rows(number - 1)
            sheet.append([cell(row.get(name), f"The {name} in row {number}") for name in columns])
    finally:
        book.save(path)  # Saving is what removes openpyxl's own scratch file.


def refuse_too_many_rows(count: int) -> None:
    if count > XLSX_ROWS:
        raise DataError(f"A sheet holds {XLSX_ROWS:,} rows, and there are more. Write a .csv file.")


def _xlsx_text(text: str, where: str) -> str:
    text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(text) <= _XLSX_CELL:
        return text
    logger.warning("%s is cut to the %d characters that a cell holds.", where, _XLSX_CELL)
    return text[: _XLSX_CELL - 1] + "…"
