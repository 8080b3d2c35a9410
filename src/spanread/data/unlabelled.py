"""Loading unlabelled text from documents, data files or rows in memory."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from spanread.data.fields import as_name, as_row, as_text, column_name
from spanread.data.formats import FORMATS, format_of_path
from spanread.data.jsonl import example_from_dict
from spanread.data.loading import Sources, load
from spanread.data.raw import Record, placed
from spanread.data.rows import read_file
from spanread.data.sources import data_files
from spanread.documents import loading as documents
from spanread.errors import DataError
from spanread.records import Document, Example

_NAMES = {"context": ["context", "text"], "question": ["question", "questions"], "case": ["case"]}


def load_unlabelled(sources: Sources, columns: Mapping[str, str] | None = None) -> list[Example]:
    """The examples without their labels. A text that comes with no question gets a blank one."""
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    items = list(sources) if isinstance(sources, list | tuple | Iterator) else []
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        found = [e for item in items for e in _from_path(Path(item).expanduser(), columns or {})]
    elif items and (isinstance(items[0], Document) or _is_text_only(items[0])):
        found = [_text_only(Record(f"row {n}", item)) for n, item in enumerate(items)]
    else:
        found = load(items or sources, columns=columns, for_prediction=True)
    return [replace(e, answers=None, label=None) if e.labelled else e for e in found]


def _from_path(path: Path, columns: Mapping[str, str]) -> Iterable[Example]:
    if not path.exists():
        raise DataError(f"{path} does not exist. Give a file or a folder.")
    for one in FORMATS:
        if (records := one.unlabelled(path)) is not None:
            return map(_validated, records)
    if _holds_documents(path):
        return (_text_only(Record(str(d.name), d)) for d in documents.load_documents(path))
    claimed = format_of_path(path, {})
    if path.is_dir() and not claimed:
        return (e for file in data_files(path, warn=True) for e in _from_path(file, columns))
    if path.is_file() and not claimed:
        rows = read_file(path, _names("context") + _names("question"), columns)
        if (first := next(rows, None)) and _is_text_only(first.value):
            return map(_text_only, [first, *rows])
    return load(path, columns=columns, for_prediction=True, unlabelled=True)


def _holds_documents(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in documents.SUFFIXES
    try:
        data_files(path)
    except DataError:
        return True
    return False


def _validated(record: Record) -> Example:
    with placed(record.where):
        return example_from_dict(as_row(record.value), labels=False)


def _names(field: str) -> list[str]:
    """The names that a field has in any format."""
    return _NAMES[field] + [one.field_names[field] for one in FORMATS if field in one.field_names]


def _is_text_only(row: Any) -> bool:
    names = set(map(column_name, row)) if isinstance(row, dict) else set()
    return names.isdisjoint(_names("question")) and not names.isdisjoint(_names("context"))


def _text_only(record: Record) -> Example:
    if isinstance(record.value, Document):
        return Example(id=record.where, question="", context=record.value.text)
    with placed(record.where):
        row = {column_name(key): value for key, value in as_row(record.value).items()}
        field = next((name for name in _names("context") if name in row), "context")
        return Example(
            id=as_name(row.get("id"), "id") or record.where,
            question="",
            context=as_text(row.get(field), field),
            group=as_name(row.get("group"), "group"),
            title=as_name(row.get("title"), "title"),
            case=as_name(next((row[name] for name in _names("case") if name in row), None), "case"),
        )
