"""Corrections: a file of ids and labels that replace the data's labels as it is loaded."""

import logging
from pathlib import Path

from spanread.data.fields import RawRow, as_name, as_row, blank
from spanread.data.jsonl import LABEL_FIELDS, field_name
from spanread.data.locations import located_labels
from spanread.data.raw import Record, placed
from spanread.data.rows import read_file
from spanread.errors import DataError

_COLUMNS = ("id", "location", "annotation", "answer", *LABEL_FIELDS)


def read_corrections(path: Path) -> dict[str, Record]:
    """For each id, the place of its correction and its new label fields."""
    corrections: dict[str, Record] = {}
    for where, value in read_file(path, _COLUMNS, {}):
        with placed(where):
            name = as_name(as_row(value).get("id"), "id")
            if name is None or name in corrections:
                raise DataError("its id is missing or repeated. Give each id once.")
            corrections[name] = Record(where, _labels(value))
    if not corrections:
        logging.getLogger("spanread").warning("%s has no corrections in it.", path)
    return corrections


def corrected(row: RawRow, labels: RawRow) -> RawRow:
    """The row with `labels` in place of its own, however their columns were named."""
    return {
        key: value for key, value in row.items() if field_name(key) not in LABEL_FIELDS
    } | labels


def _labels(row: RawRow) -> RawRow:
    if (labels := located_labels(row)) is not None:
        return {"answers": labels}
    given = {field_name(key): value for key, value in row.items() if not blank(value)}
    if "answers" not in given and "label" not in given:
        raise DataError("it has no location, answers or label. For no answer, write [].")
    return {key: value for key, value in given.items() if key in LABEL_FIELDS}
