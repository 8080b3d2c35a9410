"""Recognising a source's format by its content, and reading it as records in our own shape."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from spanread.data import (
    brat,
    c3,
    cmrc,
    doccano,
    haystack,
    label_studio,
    mrqa,
    multispanqa,
    nbme,
    papers,
    quac,
    reviewed,
    squad,
)
from spanread.data.jsonfiles import is_gzipped_json, read_json
from spanread.data.jsonl import ALIASES, FIELDS, lacking
from spanread.data.raw import (
    FileFault,
    Record,
    as_row,
    blank,
    column_name,
    deferred,
    expand,
    literal,
    without,
)
from spanread.data.tables import SUFFIXES, is_binary, read_table
from spanread.documents.decoding import first_line
from spanread.errors import DataError, named

logger = logging.getLogger(__name__)

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_DATA_SUFFIXES = (*_JSON_SUFFIXES, *(f"{suffix}.gz" for suffix in _JSON_SUFFIXES), *SUFFIXES)
_JSON_START = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*([\[\]{]|$))')
_COLUMNS = (
    *("question", "context", "answers", *FIELDS, *ALIASES, *nbme.COLUMNS, *papers.COLUMNS),
    *("document", "correction", "file", "passage", "text", "annotation_id"),
)
_LOOK_AHEAD = 20


@dataclass(frozen=True, slots=True)
class Options:
    """The arguments of `stream` that decide what is read."""

    for_prediction: bool
    unlabelled: bool
    columns: Mapping[str, str]
    labels: Path | None
    empty_negatives: bool

    def __post_init__(self) -> None:
        if unknown := [field for field in self.columns if field not in _COLUMNS]:
            raise DataError(
                f"--column cannot set {unknown[0]!r}. Put the field first, as in context=passage. "
                f"The fields are {', '.join(FIELDS)}."
            )


def data_files(path: Path, warn: bool = False) -> list[Path]:
    """A folder that is no format of its own stands for the data files directly in it."""
    if not path.is_dir() or nbme.is_folder(path) or brat.recognises(path):
        return [path]
    inside = [file for file in sorted(path.iterdir()) if not file.name.startswith((".", "~$"))]
    files = [file for file in inside if file.name.lower().endswith(_DATA_SUFFIXES)]
    advice = "For documents, use `predict --questions FILE` or `convert --labels TABLE`."
    if not files:
        raise DataError(f"{path} has no data files in it. {advice}")
    if warn and (others := sorted(map(str, {*inside} - {*files}))):
        logger.warning("Not read, as they are not data files: %s. %s", named(others), advice)
    return files


def from_paths(
    paths: list[Path], options: Options, folders: list[Path]
) -> Iterator[Iterator[Record]]:
    """The records of each path. doccano's files that lie side by side are one export.

    Spans for one text are merged only within `folders`. Files that are named one by one may be
    training and dev data, in which `check` must still find a shared text.
    """
    exports: dict[Path, list[Path]] = {}
    if len(paths) > 1 and not (options.labels or options.columns):
        for path in filter(_is_doccano, paths):
            exports.setdefault(path.parent, []).append(path)
    ready: dict[Path | None, Iterator[Record]] = {}
    for path in paths:
        if path not in ready and path in (files := exports.get(path.parent, [])):
            ready |= doccano.read_project(
                {file: read_json(file) for file in files},
                options.empty_negatives,
                merge=path.parent in folders,
            )
        yield ready.pop(path) if path in ready else _from_path(path, options)


def _is_doccano(path: Path) -> bool:
    if path.suffix.lower() != ".jsonl" or not path.is_file() or is_binary(path):
        return False
    value = deferred(literal, first_line(path), "a line")
    return doccano.recognises(value) and not (_is_flat(value) or label_studio.recognises(value))


def _from_path(path: Path, options: Options) -> Iterator[Record]:
    if options.labels:
        known = (*papers.FILE_COLUMNS, *papers.PASSAGE_COLUMNS)
        return papers.from_folder(path, read_file(options.labels, known, options.columns))
    if brat.recognises(path):
        return brat.read(path)
    if path.is_dir():
        path = nbme.rows_file(path, options.for_prediction)
    return _convert(read_file(path, _COLUMNS, options.columns), path, options)


def from_rows(records: Iterable[Record], options: Options) -> Iterator[Record]:
    return _convert(_renamed(records, options.columns), None, options)


def read_file(path: Path, known: Iterable[str], columns: Mapping[str, str]) -> Iterator[Record]:
    """The records of a JSON file or a table, with `columns` renamed."""
    if _is_json(path):
        return _renamed(read_json(path), columns)
    given = [column_name(name) for names in columns.values() for name in names.split(",")]
    return _renamed(read_table(path, dict.fromkeys([*given, *known])), columns)


def _is_json(path: Path) -> bool:
    if is_binary(path):
        return is_gzipped_json(path)
    if path.suffix.lower() in _JSON_SUFFIXES:
        return True
    return bool(_JSON_START.match(first_line(path)))


def _convert(records: Iterator[Record], path: Path | None, options: Options) -> Iterator[Record]:
    """The first record that has a known shape decides for the file."""
    folder = path and path.parent
    readers: dict[Any, Any] = {
        multispanqa.recognises: multispanqa.read,
        haystack.recognises: haystack.read,
        _is_flat: label_studio.read_questions,
        mrqa.recognises: mrqa.read,
        cmrc.recognises: cmrc.read,
        quac.recognises: quac.read,
        squad.recognises: squad.read,
        c3.recognises: c3.read,
        papers.recognises: papers.read,
        nbme.recognises: lambda records: nbme.read(records, folder, options.unlabelled),
        reviewed.recognises: lambda records: reviewed.read(records, folder or Path()),
        label_studio.recognises: label_studio.read,
        doccano.recognises: lambda records: doccano.read(records, options.empty_negatives, path),
    }
    head = []
    for record in records:
        head.append(record)
        for recognises, read in readers.items():
            if recognises(record.value):
                yield from read(chain(head, records))
                return
        if len(head) == _LOOK_AHEAD:
            break
    if path and not head:
        raise FileFault(f"{path} has no records in it.")
    if path and not _is_json(path) and isinstance(row := head[0].value, dict):
        raise FileFault(f"{path}: {lacking(list(row))}")
    yield from chain(head, records)  # Validation says what each one lacks.


def _is_flat(value: Any) -> bool:
    return isinstance(value, dict) and {"question", "context"} <= set(map(column_name, value))


def _renamed(records: Iterable[Record], columns: Mapping[str, str]) -> Iterator[Record]:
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
