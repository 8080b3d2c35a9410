"""The records of a JSON file or a table, with columns renamed as the user asks."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from spanread.data.fields import as_row, blank, column_name, without
from spanread.data.jsonfiles import is_gzipped_json, read_json
from spanread.data.raw import FileFault, Record, expand
from spanread.data.tables import is_binary, read_table
from spanread.documents.decoding import first_line

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*([\[\]{]|$))')


def read_file(
    path: Path, known: Iterable[str], columns: Mapping[str, str] | None
) -> Iterator[Record]:
    """`known` holds the column names by which a table's header row is found."""
    columns = columns or {}
    if is_json(path):
        return renamed(read_json(path), columns)
    given = [column_name(name) for names in columns.values() for name in names.split(",")]
    return renamed(read_table(path, dict.fromkeys([*given, *known])), columns)


def is_json(path: Path) -> bool:
    if is_binary(path):
        return is_gzipped_json(path)
    if path.suffix.lower() in JSON_SUFFIXES:
        return True
    return bool(_JSON_START.match(first_line(path)))


def renamed(records: Iterable[Record], columns: Mapping[str, str]) -> Iterator[Record]:
    def rename(where: str, value: Any) -> Iterator[Record]:
        row = as_row(value)
        keys = {column_name(key): key for key in row}
        moved, taken = {}, []
        for field, names in columns.items():
            wanted = [column_name(n) for n in (names.split(",") if field == "choices" else [names])]
            found = [keys[name] for name in wanted if name in keys]
            taken += found
            if len(wanted) > 1:
                moved[field] = [row[key] for key in found if not blank(row[key])]
            elif found:
                moved[field] = row[found[0]]
            if not found and not seen.intersection(wanted):
                raise FileFault(f"{where} has no column {names}. Its columns are {', '.join(row)}.")
            seen.update(wanted)
        rest = {f"original_{k}" if k in moved else k: v for k, v in without(row, *taken).items()}
        yield Record(where, rest | moved)

    seen: set[str] = set()
    return expand(records, rename) if columns else iter(records)
