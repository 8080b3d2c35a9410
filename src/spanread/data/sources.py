"""Finding the format of each source, and reading it as records with spanread's own fields."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from spanread.data.fields import literal
from spanread.data.formats import FORMATS, format_of_path, format_of_record
from spanread.data.formats.base import DataFormat, LoadOptions
from spanread.data.jsonl import ALIASES, FIELDS, lacking
from spanread.data.raw import FileFault, Record, deferred
from spanread.data.rows import JSON_SUFFIXES, is_json, read_file
from spanread.data.tables import SUFFIXES, is_binary
from spanread.documents.decoding import first_line
from spanread.errors import DataError, named

logger = logging.getLogger(__name__)

_DATA_SUFFIXES = (*JSON_SUFFIXES, *(f"{suffix}.gz" for suffix in JSON_SUFFIXES), *SUFFIXES)
_LOOK_AHEAD = 20


def known_columns() -> list[str]:
    """The column names of all formats, with the most usual first."""
    theirs = [name for one in FORMATS for name in one.columns]
    return ["question", "context", "answers", *FIELDS, *ALIASES, *theirs]


def data_files(path: Path, options: LoadOptions | None = None, warn: bool = False) -> list[Path]:
    """A folder that no format claims stands for the data files directly in it."""
    if not path.is_dir() or format_of_path(path, options or {}):
        return [path]
    inside = [file for file in sorted(path.iterdir()) if not file.name.startswith((".", "~$"))]
    files = [file for file in inside if file.name.lower().endswith(_DATA_SUFFIXES)]
    advice = "For documents, use `predict --questions FILE` or `convert --labels TABLE`."
    if not files:
        raise DataError(f"{path} has no data files in it. {advice}")
    if warn and (others := sorted(map(str, {*inside} - {*files}))):
        logger.warning("Not read, as they are not data files: %s. %s", named(others), advice)
    return files


def input_files(paths: Iterable[Path]) -> list[Path]:
    """Every file that reading `paths` may open."""
    files = [file for path in paths for file in data_files(path)]
    return files + [other for file in files for one in FORMATS for other in one.companions(file)]


def read_paths(
    paths: list[Path], options: LoadOptions, folders: list[Path]
) -> Iterator[Iterable[Record]]:
    """The records of each path. A format that has `open` gets all of its paths in one call."""
    columns = options.get("columns")
    found = {path: format_of_path(path, options) for path in paths}
    if len(paths) > 1 and not columns:
        found = {path: one or _format_of_first_line(path) for path, one in found.items()}
    opened: dict[Path, Iterable[Record]] = {}
    for path, one in found.items():
        if one and one.open:
            if path not in opened:
                opened |= one.open([p for p in paths if found[p] is one], options, folders)
            yield opened.pop(path)
        else:
            file = one.main_file(path, options) if one and path.is_dir() else path
            yield convert(read_file(file, known_columns(), columns), file, options)


def _format_of_first_line(path: Path) -> DataFormat | None:
    if path.suffix.lower() != ".jsonl" or is_binary(path):
        return None
    return format_of_record(deferred(literal, first_line(path), "a line"))


def convert(records: Iterator[Record], path: Path | None, options: LoadOptions) -> Iterator[Record]:
    """Read the records in the format of the first one that is recognised."""
    head = []
    for record in islice(records, _LOOK_AHEAD):
        head.append(record)
        if found := format_of_record(record.value):
            yield from found.read(chain(head, records), path, options)
            return
    if path and not head:
        raise FileFault(f"{path} has no records in it.")
    if path and not is_json(path) and isinstance(row := head[0].value, dict):
        raise FileFault(f"{path}: {lacking(list(row))}")
    yield from chain(head, records)  # Validation says what each one lacks.
