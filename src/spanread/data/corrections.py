"""Corrections: a file of ids and labels that replace the data's labels as it is loaded."""

from collections.abc import Iterable

from spanread.data.fields import Row, as_name, as_row, blank, show, without
from spanread.data.jsonl import LABEL_FIELDS, field_name
from spanread.data.locations import located_labels
from spanread.data.raw import Record, placed
from spanread.errors import DataError

COLUMNS = ("id", "location", "annotation", "answer", *LABEL_FIELDS)


class Corrections:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._labels: dict[str, Row] = {}
        self._unused: dict[str, str] = {}
        for where, value in records:
            with placed(where):
                name = as_name(as_row(value).get("id"), "id")
                if name is None or name in self._labels:
                    raise DataError("its id is missing or repeated. Give each id once.")
                self._labels[name], self._unused[name] = _labels(value), where

    def __contains__(self, name: str) -> bool:
        return name in self._labels

    def apply(self, name: str, row: Row) -> Row:
        self._unused.pop(name, None)
        old = [key for key in row if field_name(key) in LABEL_FIELDS]
        return without(row, *old) | self._labels[name]

    def require_all_used(self) -> None:
        if self._unused:
            raise DataError(
                f"{next(iter(self._unused.values()))}: the data has no record with the id "
                f"{show(list(self._unused))}. Mend the id, or remove the correction."
            )


def _labels(row: Row) -> Row:
    if (labels := located_labels(row)) is not None:
        return {"answers": labels}
    given = {field_name(key): value for key, value in row.items() if not blank(value)}
    if "answers" not in given and "label" not in given:
        raise DataError("it has no location, answers or label. For no answer, write [].")
    return {key: value for key, value in given.items() if key in LABEL_FIELDS}
