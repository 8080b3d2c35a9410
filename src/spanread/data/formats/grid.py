"""A grid as people fill or correct it: a row for each document and a column for each field."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from spanread.data import grids
from spanread.data.findings import Kind
from spanread.data.formats.base import DataFormat, LoadOptions, Opened
from spanread.data.grid_tables import (
    Column,
    FilledRow,
    filled_rows,
    find_columns,
    is_grid,
    read_records,
    recognises,
)
from spanread.data.questions import Field, read_questions
from spanread.data.raw import Built, FileFault, Record, expand
from spanread.documents.loading import read_document
from spanread.errors import DataError, named
from spanread.records import Document, Example

logger = logging.getLogger(__name__)


def _fields(options: LoadOptions) -> list[Field]:
    return read_questions(options.get("questions") or ())


def _claims(path: Path, options: LoadOptions) -> bool:
    """This comes before the other formats, whose column names a field may share."""
    return is_grid(path, _fields(options), options.get("columns"))


def _open(paths: list[Path], options: LoadOptions, _: list[Path]) -> Opened:
    fields = _fields(options)
    return {
        path: _read(read_records(path, fields, options.get("columns")), path, options)
        for path in paths
    }


def _read(records: Iterable[Record], path: Path | None, options: LoadOptions) -> Iterator[Record]:
    """One example for each row and field. Rows that are not reviewed are unlabelled."""
    source = str(path or "The table")
    if not (fields := _fields(options)):
        raise FileFault(
            f"{source} is a grid, with a row for each document, and its fields are not known. "
            "Give their table with --questions, or a --model that learned them."
        )
    rows = filled_rows(records)
    columns = find_columns(source, fields, [row for _, row in rows if isinstance(row, FilledRow)])
    if options.get("reviewed_only"):
        rows = _only_reviewed(source, rows)
    folder, unread = path.parent if path else Path(), []

    def examples(where: str, row: FilledRow) -> Iterator[Record]:
        try:
            document = read_document(_find(folder, row.document), row.document)
        except DataError:
            if options.get("values_only"):
                document = Document(row.document, row.document)
            elif row.reviewed:
                raise
            else:
                unread.append(row.document)
                return
        for number, column in enumerate(columns, 1):
            built = Built(column.field.example(document, number), [])
            if row.reviewed and column.header and not options.get("for_prediction"):
                built = _labelled(built.example, column, row, bool(options.get("values_only")))
            yield Record(where, built)

    yield from expand(rows, examples)
    if unread:
        logger.warning("Rows that are not reviewed and cannot be read, left out: %s", named(unread))


def _labelled(example: Example, column: Column, row: FilledRow, values_only: bool) -> Built:
    notes: list[tuple[Kind, str]] = []

    def note(kind: Kind, detail: str) -> None:
        if not (values_only and kind is Kind.CELL_NOT_FOUND):
            notes.append((kind, detail))

    # An empty cell that failed to be read does not say that there is no answer.
    if (values := column.values(row)) or not row.error:
        answers = grids.read_cell(column.kind, values, example.sources[0], column.day_first, note)
        example = replace(example, answers=answers)
    return Built(example, notes)


def _find(folder: Path, name: str) -> Path:
    path = folder / name.replace("\\", "/")
    try:
        path.stat()
    except OSError as error:
        raise DataError(
            f"{path} cannot be read: {error.strerror}. The document column holds paths from the "
            "table's own folder."
        ) from None
    return path


def _only_reviewed(source: str, rows: list[Record]) -> list[Record]:
    kept = [row for row in rows if not isinstance(row.value, FilledRow) or row.value.reviewed]
    if not kept:
        raise FileFault(
            f"No row of {source} is reviewed. Correct some rows, and put an x in their "
            "`reviewed` cells. If every row is right, remove that column."
        )
    if len(kept) < len(rows):
        logger.info("%s: %d of %d rows are reviewed, and count.", source, len(kept), len(rows))
    return kept


FORMAT = DataFormat(recognises, _read, columns=("document", "reviewed"), claims=_claims, open=_open)
