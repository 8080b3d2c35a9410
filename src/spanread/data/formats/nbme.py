"""The tables of Kaggle's "NBME - Score Clinical Patient Notes", joined on case and number."""

import csv
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from spanread.data.fields import RawRow, as_name, as_row, as_text, blank, mismatch
from spanread.data.formats.base import DataFormat, LoadOptions
from spanread.data.locations import located_labels
from spanread.data.outputs.predictions import answered
from spanread.data.outputs.results import OutputFormat, Result, open_text
from spanread.data.raw import FileFault, Record, deferred, expand
from spanread.data.tables import SUFFIXES, read_rows
from spanread.errors import DataError
from spanread.text.spans import merge_spans

_NOTES = ("patient_notes", "pn_num", "pn_history")
_FEATURES = ("features", "feature_num", "feature_text")
_COLUMNS = (*_NOTES[1:], *_FEATURES[1:], "case_num", "annotation", "location")
_READ = frozenset(("id", *_COLUMNS))


def recognises(row: RawRow) -> bool:
    return "pn_num" in row or "feature_num" in row


def _rows_file(folder: Path, options: LoadOptions) -> Path:
    names = ("test", "train") if options.get("for_prediction") else ("train", "test")
    if not (files := _files(folder, *names)):
        raise DataError(f"{folder} has neither train.csv nor test.csv. Add one, or name the file.")
    return files[0]


def _joined_files(folder: Path) -> list[Path]:
    return _files(folder, _NOTES[0], _FEATURES[0])


def _companions(path: Path) -> list[Path]:
    if not path.is_dir():
        return _joined_files(path.parent)
    return _joined_files(path) + _files(path, "train", "test")


def _notes(path: Path) -> Iterator[Record] | None:
    """The folder, or its table of notes, stands for every note with each feature of its case."""
    folder = path if path.is_dir() else path.parent
    tables = _joined_files(folder)
    whole = len(tables) == 2 and path in (folder, tables[0])
    return read([], tables[0], {"unlabelled": True}) if whole else None


def read(records: Iterable[Record], path: Path | None, options: LoadOptions) -> Iterator[Record]:
    """With `unlabelled`, each note that has no rows follows, once for each feature of its case."""
    folder, unlabelled, used = path and path.parent, options.get("unlabelled"), set()

    @cache
    def table(name: str, number: str, text: str) -> dict[tuple[str, str], RawRow]:
        if not (files := folder and _files(folder, name)):
            raise FileFault(
                f"{folder or 'The table'} has NBME rows but no {name}.csv. "
                f"Put it beside them, or give them a {text} column."
            )
        return _index(files[0], number, text)

    def join(where: str, value: Any) -> Iterator[Record]:
        row = as_row(value)
        if "pn_num" not in row or "feature_num" not in row:
            raise FileFault(
                f"{where} is one part of an NBME folder. Give the folder alone, or its train.csv."
            )
        for name, number, text in (_NOTES, _FEATURES):
            if text not in row:
                if (other := table(name, number, text).get(_key(row, number))) is None:
                    raise DataError(
                        f"{name} has no row with {number} {row[number]} and "
                        f"case_num {row.get('case_num')}. Add it there, or remove this row."
                    )
                row = other | row
        if unlabelled:
            used.add(_key(row, "pn_num"))
        yield Record(where, _example(row))

    yield from expand(records, join)
    if unlabelled and folder and len(files := _joined_files(folder)) == 2:
        by_case: dict[str, list[RawRow]] = {}
        for (case, _), feature in table(*_FEATURES).items():
            by_case.setdefault(case, []).append(feature)
        for key, note in table(*_NOTES).items():
            where = f"{files[0]}, note {note['pn_num']}"
            if key[0] not in by_case:
                yield Record(where, DataError(f"its case, {key[0]}, has no features. Add them."))
            elif key not in used:
                yield from (Record(where, _example(note | feature)) for feature in by_case[key[0]])


def _example(row: RawRow) -> RawRow:
    note, feature = as_name(row["pn_num"], "pn_num"), as_name(row["feature_num"], "feature_num")
    case, number = _key(row, "pn_num")
    feature_text = as_text(row["feature_text"], "feature_text").strip()
    if not (id := as_name(row.get("id"), "id")) and feature is None:
        raise mismatch("feature_num", "a number", None)
    extra = {key: value for key, value in row.items() if key not in _READ}
    return {
        "id": id or f"{note:0>5}_{feature:0>3}",
        "context": row["pn_history"],
        "question": feature_text.replace("-OR-", " or ").replace("-", " "),
        "multi": True,
        "answers": deferred(located_labels, row),
        "group": f"note-{case}-{number}",
        "case": case,
        "meta": {"pn_num": note, "feature_num": feature, "feature_text": feature_text} | extra,
    }


def _key(row: RawRow, number: str) -> tuple[str, str]:
    """The case and the number without leading zeros, which a spreadsheet may have stripped."""
    return _unpadded(row.get("case_num"), "case_num"), _unpadded(row[number], number)


def _unpadded(value: Any, name: str) -> str:
    if isinstance(value, str) and value.isdigit():
        return value.lstrip("0") or "0"
    if (text := as_name(value, name)) is None:
        raise mismatch(name, "a number", None)
    return text.removesuffix(".0").lstrip("0") or "0"


def _index(path: Path, number: str, text: str) -> dict[tuple[str, str], RawRow]:
    index: dict[tuple[str, str], RawRow] = {}
    for where, row in read_rows(path, number, "case_num", text):
        if blank(row[number]) or blank(row["case_num"]):
            raise FileFault(
                f"{where}: {number} or case_num is blank. Fill it in, or remove the row."
            )
        if index.setdefault(_key(row, number), row)[text] != row[text]:
            raise FileFault(f"{where}: {number} {row[number]} is in its case twice. Remove one.")
    return index


def _files(folder: Path, *names: str) -> list[Path]:
    """The tables of these names that the folder has, whatever their case and suffix."""
    files = {path.name.casefold(): path for path in folder.iterdir()}
    found = ([files[name + end] for end in SUFFIXES if name + end in files] for name in names)
    return [paths[0] for paths in found if paths]


def _write_submission(path: Path, results: Iterable[Result]) -> None:
    with open_text(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "location"])
        for name, answers in answered(results):
            spans = merge_spans(span for answer in answers for span in answer.get("spans", ()))
            writer.writerow([name, ";".join(f"{start} {end}" for start, end in spans)])


FORMAT = DataFormat(
    recognises,
    read,
    _COLUMNS,
    claims=lambda path, _: path.is_dir() and bool(_joined_files(path)),
    main_file=_rows_file,
    companions=_companions,
    unlabelled=_notes,
    field_names={"context": "pn_history", "question": "feature_num", "case": "case_num"},
    produced=lambda example: example.meta.keys() >= {"pn_num", "feature_num"},
    outputs={".csv": OutputFormat(_write_submission, keyed=True)},
)
