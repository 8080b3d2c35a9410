"""doccano's JSONL exports of sequence-labelling projects, with a file for each annotator."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from spanread.data.annotated import Annotated, ask_each_label
from spanread.data.raw import (
    Record,
    as_list,
    as_row,
    as_span,
    as_text,
    expand,
    mismatch,
    without,
)
from spanread.data.repairs import Label

logger = logging.getLogger(__name__)

# The names changed between releases, and with the project's type.
_TEXTS = ("text", "data")
_MARKS = ("entities", "label", "labels", "annotations")


def recognises(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and any(isinstance(value.get(key), str) for key in _TEXTS)
        and any(isinstance(value.get(key), list) for key in _MARKS)
    )


def read(records: Iterable[Record], empty_negatives: bool, path: Path | None) -> Iterator[Record]:
    return read_project({path: records}, empty_negatives)[path]


def read_project(
    files: Mapping[Path | None, Iterable[Record]], empty_negatives: bool, merge: bool = True
) -> dict[Path | None, Iterator[Record]]:
    """The records of each file of one export. A text that is in several is given by the first.

    doccano writes an empty list both for a text with nothing to mark and for one that the
    annotator never opened, so such a text is unlabelled unless `empty_negatives` is set. Without
    `merge`, a text that is labelled in several files stays in each.
    """
    kept: dict[Path | None, list[Record]] = {path: [] for path in files}
    first: dict[tuple[str, str], tuple[Path | None, int]] = {}
    twice = 0
    for path, records in files.items():
        for where, text in expand(records, _document):
            if isinstance(text, Annotated):
                if path and path.stem == "unknown" and not text.marks:  # Nobody has seen these.
                    text = text._replace(marks=None)
                key = str(text.meta.get("id")), text.text
                home, at = first.setdefault(key, (path, len(kept[path])))
                if home != path:
                    other = kept[home][at]
                    both = bool(other.value.marks and text.marks)
                    if merge or not both:
                        twice += both and other.value.marks != text.marks
                        kept[home][at] = _merged(other, Record(where, text))
                        continue
            kept[path].append(Record(where, text))
    if twice:
        logger.warning(
            "Texts that annotators labelled differently, with all spans kept: %d.", twice
        )
    names, empty = set(), 0
    for records in kept.values():
        for at, (where, text) in enumerate(records):
            if isinstance(text, Annotated):
                names |= {name for name, _ in text.marks or ()}
                if text.marks == [] and not empty_negatives:
                    records[at], empty = Record(where, text._replace(marks=None)), empty + 1
    if empty:
        logger.warning(
            "Texts with no label at all, left unlabelled: %d. If they were reviewed and have "
            "nothing to mark, make them negatives with `convert --empty-negatives`.",
            empty,
        )
    return {path: ask_each_label(records, names) for path, records in kept.items()}


def _merged(one: Record, other: Record) -> Record:
    if not one.value.marks:
        return one if other.value.marks is None else other
    new = [mark for mark in other.value.marks or () if mark not in one.value.marks]
    return Record(one.where, one.value._replace(marks=one.value.marks + new))


def _document(where: str, value: Any) -> Iterator[Record]:
    row = as_row(value)
    text = as_text(row.get("text", row.get("data")), "text")
    key = next((key for key in _MARKS if row.get(key) is not None), None)
    marks = None if key is None else [_mark(item) for item in as_list(row[key], key)]
    yield Record(where, Annotated(text, marks, without(row, *_TEXTS, key or "")))


def _mark(item: Any) -> tuple[str, Label]:
    if isinstance(item, dict):
        item = [item.get("start_offset"), item.get("end_offset"), item.get("label")]
    if not isinstance(item, list) or len(item) != 3:
        raise mismatch("each label", '[start, end, name], as in [0, 2, "ORG"]', item)
    return as_text(item[2], "a label's name"), Label(None, [as_span(item[:2])])
