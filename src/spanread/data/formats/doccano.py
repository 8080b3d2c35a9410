"""doccano's JSONL exports of sequence-labelling projects, with a file for each annotator."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from spanread.data.fields import RawRow, as_list, as_span, as_text, mismatch, without
from spanread.data.formats.annotated import AnnotatedText, ask_each_label
from spanread.data.formats.base import DataFormat, LoadOptions, Opened
from spanread.data.jsonfiles import read_json
from spanread.data.raw import Record, by_row, expand
from spanread.data.repairs import Label

logger = logging.getLogger(__name__)

# The names changed between releases, and with the project's type.
_TEXTS = ("text", "data")
_LABELS = ("entities", "label", "labels", "annotations")
_Files = Mapping[Path | None, Iterable[Record]]


def recognises(row: RawRow) -> bool:
    has_text = any(isinstance(row.get(key), str) for key in _TEXTS)
    return has_text and any(isinstance(row.get(key), list) for key in _LABELS)


def read(records: Iterable[Record], path: Path | None, options: LoadOptions) -> Iterator[Record]:
    return _read_project({path: records}, options)[path]


def _open(paths: list[Path], options: LoadOptions, folders: list[Path]) -> Opened:
    """Files in one folder are one export, but their spans are merged only if the folder was named.

    Files that are named one by one may be training and dev data, whose overlap `check` must find.
    """
    opened: dict[Path | None, Iterator[Record]] = {}
    for folder in dict.fromkeys(path.parent for path in paths):
        files: _Files = {path: read_json(path) for path in paths if path.parent == folder}
        opened |= _read_project(files, options, merge=folder in folders)
    return {path: opened[path] for path in paths}


def _read_project(
    files: _Files, options: LoadOptions, merge: bool = True
) -> dict[Path | None, Iterator[Record]]:
    """The records of each file of one export. A text that is in several is given by the first.

    doccano writes an empty list both for a text with nothing to mark and for one that the
    annotator never opened, so such a text is unlabelled unless `empty_negatives` is set. Without
    `merge`, a text that is labelled in several files stays in each.
    """
    kept: dict[Path | None, list[Record]] = {path: [] for path in files}
    first: dict[tuple[str, str], tuple[Path | None, int]] = {}
    disputed = 0
    for path, records in files.items():
        for where, text in expand(records, by_row(_document)):
            if isinstance(text, AnnotatedText):
                if path and path.stem == "unknown" and not text.spans:  # Nobody has seen these.
                    text = text._replace(spans=None)
                key = str(text.meta.get("id")), text.text
                home, at = first.setdefault(key, (path, len(kept[path])))
                if home != path:
                    other = kept[home][at]
                    both = bool(other.value.spans and text.spans)
                    if merge or not both:
                        disputed += both and other.value.spans != text.spans
                        kept[home][at] = _merged(other, Record(where, text))
                        continue
            kept[path].append(Record(where, text))
    if disputed:
        logger.warning(
            "Texts that annotators labelled differently, with all spans kept: %d.", disputed
        )
    names, empty = set(), 0
    for records in kept.values():
        for at, (where, text) in enumerate(records):
            if isinstance(text, AnnotatedText):
                names |= {name for name, _ in text.spans or ()}
                if text.spans == [] and not options.get("empty_negatives"):
                    records[at], empty = Record(where, text._replace(spans=None)), empty + 1
    if empty:
        logger.warning(
            "Texts with no label at all, left unlabelled: %d. If they were reviewed and have "
            "nothing to mark, make them negatives with `convert --empty-negatives`.",
            empty,
        )
    return {path: ask_each_label(records, names) for path, records in kept.items()}


def _merged(one: Record, other: Record) -> Record:
    if not one.value.spans:
        return one if other.value.spans is None else other
    new = [span for span in other.value.spans or () if span not in one.value.spans]
    return Record(one.where, one.value._replace(spans=one.value.spans + new))


def _document(row: RawRow) -> AnnotatedText:
    text = as_text(row.get("text", row.get("data")), "text")
    key = next((key for key in _LABELS if row.get(key) is not None), None)
    spans = None if key is None else [_labelled_span(item) for item in as_list(row[key], key)]
    return AnnotatedText(text, spans, without(row, *_TEXTS, key or ""))


def _labelled_span(item: Any) -> tuple[str, Label]:
    if isinstance(item, dict):
        item = [item.get("start_offset"), item.get("end_offset"), item.get("label")]
    if not isinstance(item, list) or len(item) != 3:
        raise mismatch("each label", '[start, end, name], as in [0, 2, "ORG"]', item)
    return as_text(item[2], "a label's name"), Label(None, [as_span(item[:2])])


FORMAT = DataFormat(recognises, read, open=_open)
