"""Text without labels, in whatever form people have it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from spanread.data import brat, formats, nbme
from spanread.data.jsonl import example_from_dict
from spanread.data.loading import Sources, load
from spanread.data.raw import Record, as_name, as_row, as_text, column_name, placed
from spanread.documents import loading as documents
from spanread.errors import DataError
from spanread.records import Document, Example

_TEXT_FIELDS = ("context", "text", "pn_history")
_QUESTION_FIELDS = ("question", "questions", "qas", "feature_num")


def load_unlabelled(sources: Sources, columns: Mapping[str, str] | None = None) -> list[Example]:
    """Examples, less any labels they have. A text that comes with no question has a blank one."""
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    items = list(sources) if isinstance(sources, list | tuple | Iterator) else []
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        found = [e for item in items for e in _from_path(Path(item).expanduser(), columns or {})]
    elif items and (isinstance(items[0], Document) or _is_bare(items[0])):
        found = [_bare(Record(f"row {n}", item)) for n, item in enumerate(items)]
    else:
        found = load(items or sources, columns=columns, for_prediction=True)
    return [replace(e, answers=None, label=None) if e.labelled else e for e in found]


def _from_path(path: Path, columns: Mapping[str, str]) -> Iterable[Example]:
    if not path.exists():
        raise DataError(f"{path} does not exist. Give a file or a folder.")
    folder = path if path.is_dir() else path.parent
    tables = nbme.joined_files(folder)
    if len(tables) == 2 and path in (folder, tables[0]):
        return map(_note, nbme.read([], folder, unlabelled=True))
    if _holds_documents(path):
        return (_bare(Record(str(d.name), d)) for d in documents.load_documents(path))
    if path.is_dir() and not brat.recognises(path) and not nbme.is_folder(path):
        files = formats.data_files(path, warn=True)
        return (e for file in files for e in _from_path(file, columns))
    if path.is_file() and not brat.recognises(path):
        rows = formats.read_file(path, (*_TEXT_FIELDS, *_QUESTION_FIELDS), columns)
        if (first := next(rows, None)) and _is_bare(first.value):
            return map(_bare, [first, *rows])
    return load(path, columns=columns, for_prediction=True, unlabelled=True)


def _holds_documents(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in documents.SUFFIXES
    try:
        formats.data_files(path)
    except DataError:
        return True
    return False


def _note(record: Record) -> Example:
    with placed(record.where):
        return example_from_dict(as_row(record.value), labels=False)


def _is_bare(row: Any) -> bool:
    names = set(map(column_name, row)) if isinstance(row, dict) else set()
    return names.isdisjoint(_QUESTION_FIELDS) and not names.isdisjoint(_TEXT_FIELDS)


def _bare(record: Record) -> Example:
    if isinstance(record.value, Document):
        return Example(id=record.where, question="", context=record.value.text)
    with placed(record.where):
        row = {column_name(key): value for key, value in as_row(record.value).items()}
        field = next((name for name in _TEXT_FIELDS if name in row), "context")
        return Example(
            id=as_name(row.get("id"), "id") or record.where,
            question="",
            context=as_text(row.get(field), field),
            group=as_name(row.get("group"), "group"),
            title=as_name(row.get("title"), "title"),
            case=as_name(row.get("case", row.get("case_num")), "case"),
        )
