"""Rows of CSV, TSV, xlsx and Parquet files, as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from spanread.data.fields import as_row, blank, blank_row, column_name, plain, show, without
from spanread.data.raw import FileFault, Record, TableLine, deferred, numbered, placed
from spanread.documents import limits
from spanread.documents.decoding import open_bytes, read_lines
from spanread.errors import DataError, require

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
_HEADER_WITHIN = 50
_XLSX, _PARQUET = b"PK\3\4", b"PAR1"
_DOCUMENT = "a document, not data. Use `predict --questions` or `convert --labels` on it"
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"%PDF": _DOCUMENT,
}


def is_binary(path: Path) -> bool:
    return _magic(path).startswith((_XLSX, _PARQUET, *_UNSUPPORTED))


def read_table(path: Path, known: Collection[str]) -> Iterator[Record]:
    """One record for each row that is not blank: a dict by `column_name`, or a DataError.

    The header is the row with the most `known` names. Cells are untrimmed text, except in Parquet.
    """
    magic = _magic(path)
    for prefix, problem in _UNSUPPORTED.items():
        if magic.startswith(prefix):
            raise FileFault(f"{path} is {problem}.")
    if path.suffix.lower() in (".docx", ".html", ".htm"):
        raise FileFault(f"{path} is {_DOCUMENT}.")
    if path.suffix.lower() == ".zip":
        raise FileFault(f"{path} is a zip archive. Unpack it, and give its folder.")
    if magic == _PARQUET:
        rows = numbered(str(path), "row", (deferred(plain, row) for row in _parquet(path)))
        return (record for record in rows if not blank_row(record.value))
    if magic == _XLSX:
        from spanread.data.workbooks import read_workbook

        lines = read_workbook(path, lambda rows: _header(islice(rows, _HEADER_WITHIN), known)[0])
        return _records(path, "row", lines, known)
    return _records(path, "line", _delimited(path, known), known)


def read_rows(path: Path, *required: str, optional: Iterable[str] = ()) -> Iterator[Record]:
    """Like `read_table`, but a missing column or a faulty row raises DataError."""
    for record in read_table(path, (*required, *optional)):
        with placed(record.where):
            row = as_row(record.value)
        if absent := [name for name in required if name not in row]:
            raise FileFault(
                f"{path} has no column {' or '.join(absent)}. Its columns are {', '.join(row)}."
            )
        yield record


def _magic(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(4)


def _header(head: Iterable[TableLine], known: Collection[str]) -> tuple[int, int]:
    """How many known names the likeliest header has, and its position."""
    scores = [
        len({column_name(cell) for cell in cells if len(cell) < 200}.intersection(known))
        if isinstance(cells, list)
        else 0
        for _, cells in head
    ] or [0]
    return max(scores), scores.index(max(scores))


def _records(
    path: Path, noun: str, lines: Iterator[TableLine], known: Collection[str]
) -> Iterator[Record]:
    head = list(islice(lines, _HEADER_WITHIN))
    if not head:
        return
    score, at = _header(head, known)
    header = head[at][1]
    if not score or isinstance(header, DataError):
        prose = f" Or it is {_DOCUMENT}." if path.suffix.lower() in (".txt", ".md") else ""
        raise FileFault(
            f"{path} has no header row with columns such as {', '.join(islice(known, 4))}. "
            f"It begins {show(header)}. Add a header, or name its columns with --column.{prose}"
        )
    names = _names(path, header)
    width = len(names)
    fenced = any(_is_fence(cells) for _, cells in head[:at])
    for n, cells in chain(head[at + 1 :], lines):
        if fenced and _is_fence(cells):
            continue
        where = f"{path}, {noun} {n}"
        if isinstance(cells, DataError):
            yield Record(where, cells)
        elif len(cells) > width and noun == "line" and not all(map(blank, cells[width:])):
            problem = f"it has {len(cells)} cells under {width} headers."
            yield Record(where, DataError(f"{problem} Quote the cells that hold the separator."))
        elif cells != header:
            row = dict(zip(names, chain(cells, [""] * width), strict=False))
            yield Record(where, without(row, "") if "" in row else row)


def _is_fence(cells: list[str] | DataError) -> bool:
    """Whether a line opens or closes a Markdown code block, as around a table from a chat."""
    return isinstance(cells, list) and bool(
        re.fullmatch(r"\s*(```|~~~)[`~\w ]*\s*", "".join(cells))
    )


def _names(path: Path, header: list[str]) -> list[str]:
    names = [column_name(cell) for cell in header]
    if twice := sorted(name for name, count in Counter(names).items() if name and count > 1):
        raise FileFault(f"{path} has two columns named {twice[0]}. Rename or remove one.")
    return names


def _delimited(path: Path, known: Collection[str]) -> Iterator[TableLine]:
    csv.field_size_limit(limits.RECORD.most)
    lines = read_lines(path)
    head = list(islice(lines, _HEADER_WITHIN))
    scored = {mark: _header(_split(head, mark, True), known) for mark in ",;\t|"}
    separator = max(scored, key=lambda mark: scored[mark][0])
    # A space after the separator is padding if the header has it too. Otherwise it is text.
    headers = [cells for _, cells in _split(head, separator, False)][scored[separator][1] :]
    cells = headers[0][1:] if headers and isinstance(headers[0], list) else []
    padded = bool(cells) and all(cell.startswith(" ") for cell in cells)
    return _split(chain(head, lines), separator, padded)


def _split(lines: Iterable[str], separator: str, padded: bool) -> Iterator[TableLine]:
    last = ""
    source = (last := line for line in lines)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=padded, strict=True)
    while True:
        n = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if separator != "\t" or reader.line_num > n:
                problem = f"its quotes do not pair up by line {reader.line_num} ({error})."
                yield n, DataError(f'{problem} Inside a quoted cell, write " as "".')
                continue
            cells = last.rstrip("\r\n").split("\t")  # Plain TSV has no quoting.
        if any(map(str.strip, cells)):
            yield n, cells


def _parquet(path: Path) -> Iterator[dict[str, Any]]:
    require("parquet", "Reading Parquet", "pyarrow")
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path, page_checksum_verification=True) as file:
            names = _names(path, file.schema_arrow.names)
            for number in range(file.num_row_groups):
                group, what = file.metadata.row_group(number), f"A row of {path}"
                limits.RECORD.check(group.total_byte_size // max(group.num_rows, 1), what)
                # A value may be stored once for all its rows, so any row may be the group's size.
                rows = min(256, max(1, limits.RECORD.most // max(group.total_byte_size, 1)))
                for batch in file.iter_batches(rows, [number]):
                    limits.RECORD.check(batch.nbytes // max(len(batch), 1), what)
                    for row in batch.to_pylist():
                        yield dict(zip(names, row.values(), strict=True))
    except DataError:
        raise
    except (ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise FileFault(f"{path} is not a readable Parquet file ({cause}). Save it anew.") from None
