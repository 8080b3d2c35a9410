"""Reading the rows and columns of a grid's table, without its documents."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from spanread.data import grids
from spanread.data.fields import RawRow, as_text, blank, column_name, mismatch
from spanread.data.outputs.spreadsheets import unescape_cell
from spanread.data.questions import Field
from spanread.data.raw import FileFault, Record, by_row, expand
from spanread.data.rows import is_json, read_file
from spanread.data.tables import SUFFIXES
from spanread.data.verdicts import is_ticked
from spanread.errors import DataError, named
from spanread.records import Answer, Prediction
from spanread.text.values import ValueType, day_first

logger = logging.getLogger(__name__)

# A table with one of these columns and no `document` is left to the other formats.
_NOT_A_GRID = ("question", "id", "context", "text", "paper_text")


class FilledRow(NamedTuple):
    document: str
    cells: dict[str, str]
    reviewed: bool
    error: str


class Column(NamedTuple):
    field: Field
    header: str | None  # None if the grid has no column for the field.
    kind: ValueType
    day_first: bool | None

    def values(self, row: FilledRow) -> list[str]:
        return grids.typed_values(self.kind, row.cells.get(self.header or "", ""))


def recognises(row: RawRow) -> bool:
    names = set(map(column_name, row))
    return grids.DOCUMENT in names and "question" not in names


def read_records(
    path: Path, fields: list[Field], columns: Mapping[str, str] | None = None
) -> Iterator[Record]:
    names = [column_name(text) for field in fields for text in (field.name, field.question)]
    return read_file(path, [*grids.OWN_COLUMNS, *names, "question"], columns)


def is_grid(path: Path, fields: list[Field], columns: Mapping[str, str] | None = None) -> bool:
    """Whether a file is a grid. The fields' names help to find its header."""
    if not (fields and path.is_file() and path.suffix.lower() in SUFFIXES and not is_json(path)):
        return False
    rows = (r.value for r in read_records(path, fields, columns))
    try:
        first = next((row for row in rows if isinstance(row, dict)), {})
    except FileFault:
        return False
    if first and first.keys().isdisjoint(_NOT_A_GRID) and not recognises(first):
        raise FileFault(
            f"{path} has no column `document`, which a grid needs for the path of each file. Its "
            f"columns are {', '.join(first)}. Rename one, or give --column document=NAME."
        )
    return recognises(first)


def filled_rows(records: Iterable[Record]) -> list[Record]:
    """Each document's row, or its fault. A row that is not reviewed yields to one that is."""
    rows: dict[object, Record] = {}
    for where, row in expand(records, by_row(_row)):
        key = row.document if isinstance(row, FilledRow) else (where,)
        earlier = rows.setdefault(key, Record(where, row))
        if earlier.value != row and row.reviewed:
            if earlier.value.reviewed:
                problem = f"{row.document} has other values at {earlier.where}. Keep one row."
                rows[where,] = Record(where, DataError(problem))
            else:
                rows[key] = Record(where, row)
    return list(rows.values())


def _row(row: RawRow) -> FilledRow:
    cells = {column_name(unescape_cell(name)): _text(cell, name) for name, cell in row.items()}
    name = cells.get(grids.DOCUMENT, "").strip()
    if not name or "\0" in name:
        raise mismatch(grids.DOCUMENT, "a file's path", name or None)
    reviewed = is_ticked(cells.get(grids.REVIEWED, "yes"))
    return FilledRow(name, cells, reviewed, cells.get(column_name(grids.ERROR), "").strip())


def _text(cell: Any, name: str) -> str:
    if isinstance(cell, list):
        return "; ".join(_text(item, name) for item in cell)
    return "" if blank(cell) else unescape_cell(as_text(str(cell), name))


def find_columns(source: str, fields: list[Field], rows: list[FilledRow]) -> list[Column]:
    """Each field's column, which is headed by its name or its question."""
    grids.check_names(fields)
    headers = dict.fromkeys(name for row in rows for name in row.cells)
    columns = []
    for field in fields:
        names = map(column_name, (field.name, field.question))
        header = next((name for name in names if name in headers), None)
        filled = [row.cells.get(header or "", "") for row in rows if row.reviewed]
        field = field.typed("; ".join(grids.typed_values(ValueType(), cell)) for cell in filled)
        order = day_first(*(row.cells.get(header or "", "") for row in rows))
        columns.append(Column(field, header, ValueType.parse(field.type), order))
    absent = [column.field.name for column in columns if not column.header]
    if rows and len(absent) == len(fields):
        raise FileFault(
            f"{source} has a column for none of the fields: {named(absent)}. Its columns are "
            f"{', '.join(headers)}. Head each column with its field's name or question."
        )
    if rows and absent:
        logger.warning("Fields that %s has no column for: %s", source, named(absent, 20))
    used = {*grids.OWN_COLUMNS, *(column.header for column in columns)}
    if others := [name for name in headers if name not in used]:
        logger.warning("Columns of %s that are no field, not read: %s", source, named(others, 20))
    return columns


def read_predictions(path: Path, fields: list[Field]) -> list[Prediction]:
    """Every cell of a grid as a prediction, reviewed or not. No document is opened."""
    rows = filled_rows(read_records(path, fields))
    for where, row in rows:
        if isinstance(row, DataError):
            raise DataError(f"{where}: {row}")
    predictions = []
    for number, column in enumerate(find_columns(str(path), fields, [row for _, row in rows]), 1):
        for _, row in rows if column.header else ():
            values, id = column.values(row), column.field.id(row.document, number)
            answers = [Answer(v, value=column.kind.value(v, column.day_first)) for v in values]
            predictions.append(Prediction(id, answers, error=(not values and row.error) or None))
    return predictions
