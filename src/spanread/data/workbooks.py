"""The cells of an xlsx file, as the spreadsheet shows them."""

import datetime
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange

from spanread.data.raw import FileFault, TableLine
from spanread.documents import limits
from spanread.documents.decoding import open_bytes
from spanread.errors import DataError

_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


def read_workbook(path: Path, score: Callable[[Iterator[TableLine]], int]) -> Iterator[TableLine]:
    """The rows of the one sheet that has the highest `score`."""
    with open_bytes(path) as file:
        try:
            limits.check_archive(file, str(path))
            with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
                sheets = load_workbook(file, read_only=True, data_only=True).worksheets
            scores = [score(_rows(sheet, path)) for sheet in sheets]
            best = [s for s, score in zip(sheets, scores, strict=True) if score == max(scores)]
            if len(best) > 1 and max(scores):
                titles = ", ".join(sheet.title for sheet in best)
                raise FileFault(f"{path} has data on several sheets ({titles}). Save each apart.")
            yield from _filled_rows(best[0], path)
        except DataError:
            raise
        except Exception as error:  # openpyxl lets through whatever zipfile or the parser raises.
            raise FileFault(
                f"{path} is not a readable xlsx file ({error}). Save it anew."
            ) from None


def _filled_rows(sheet: Any, path: Path) -> Iterator[TableLine]:
    """The rows, with a merged cell's text repeated in each row that it spans."""
    unsaved, merged = _false_blanks(sheet)
    spanning: dict[int, tuple[int, str]] = {}  # For a column: the last row, and the text.
    for n, cells in _rows(sheet, path, unsaved):
        if isinstance(cells, list):
            for column, (last, text) in spanning.items():
                if n <= last:
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = text
            for column, last in merged.get(n, ()):
                spanning[column] = last, "".join(cells[column : column + 1])
        yield n, cells


def _false_blanks(sheet: Any) -> tuple[dict[int, str], dict[int, list[tuple[int, int]]]]:
    """By row: a formula that has no value, and the column and last row of each merged cell.

    openpyxl gives both as blank cells, unless it holds the whole sheet in memory.
    """
    unsaved: dict[int, str] = {}
    merged: dict[int, list[tuple[int, int]]] = {}
    n = 0
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag == f"{_MAIN}row":
                n = int(float(element.get("r", n + 1)))
                for cell in element.iterfind(f"*[{_MAIN}f]"):
                    value = cell.findtext(f"{_MAIN}v")
                    if not value and (value is None or cell.get("t") != "str"):
                        unsaved.setdefault(n, cell.get("r", "a cell"))
                element.clear()
            elif element.tag == f"{_MAIN}mergeCell":
                left, top, _, bottom = CellRange(element.attrib["ref"]).bounds
                merged.setdefault(top, []).append((left - 1, bottom))
    return unsaved, merged


def _rows(sheet: Any, path: Path, unsaved: dict[int, str] | None = None) -> Iterator[TableLine]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would hide rows.
    for n, row in enumerate(sheet.iter_rows(), 1):
        limits.SHEET_ROWS.check(n, f"A sheet of {path}")
        cells = [_text(cell) for cell in row]
        if unsaved and n in unsaved:
            problem = f"{unsaved[n]} is a formula whose value was not saved."
            yield n, DataError(f"{problem} Open the file in a spreadsheet and save it again.")
        elif any(map(str.strip, cells)):
            yield n, cells


def _text(cell: Any) -> str:
    """Number formats are applied where they change an id or an answer."""
    value = cell.value
    if value is None or isinstance(value, str):
        return unescape(value or "")
    if isinstance(value, datetime.datetime):
        shown = re.sub(r'\[.*?]|".*?"', "", cell.number_format.lower())
        if "d" not in shown and "y" in shown and "m" in shown:  # Typed as "March 2024".
            return f"{value:%Y-%m}"
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int | float) and not isinstance(value, bool):
        whole, _, decimals = cell.number_format.removesuffix("%").partition(".")
        if whole and not (whole + decimals).strip("0"):
            style = "%" if cell.number_format.endswith("%") else "f"
            with suppress(OverflowError):
                return format(value, f"0{len(cell.number_format)}.{len(decimals)}{style}")
    return str(value)
