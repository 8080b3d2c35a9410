"""The table that Haystack's annotation tool exports: one row for each answer, under `text`."""

from collections.abc import Iterable, Iterator

from spanread.data.fields import RawRow, as_name, as_text, blank, without
from spanread.data.formats.base import DataFormat
from spanread.data.jsonl import field_name
from spanread.data.raw import Record, by_row, expand

_ANSWER_COLUMNS = ("text", "answer_start", "answer_end", "answer_id")


def recognises(row: RawRow) -> bool:
    needed = {"question", "context", "text", "answer_start"}
    return row.keys() >= needed and "answers" not in map(field_name, row)


def read(records: Iterable[Record], *_: object) -> Iterator[Record]:
    """The rows of one question and context are one example, with their answers as alternatives."""
    examples: dict[object, Record] = {}
    for where, row in expand(records, by_row(_row)):
        key = (row["question"], row["context"]) if isinstance(row, dict) else where
        first = examples.setdefault(key, Record(where, row)).value
        if first is not row and row["answers"] is not None:
            known = first["answers"] or []
            first["answers"] = known + [answer for answer in row["answers"] if answer not in known]
    return iter(examples.values())


def _row(row: RawRow) -> RawRow:
    fields: RawRow = {name: as_text(row.get(name), name) for name in ("question", "context")}
    if not blank(row.get("text")):
        fields["answers"] = [{"text": row["text"], "answer_start": row.get("answer_start")}]
    else:
        fields["answers"] = [] if row.get("answer_category") == "NOT_GIVEN" else None
    if document := as_name(row.get("document_id"), "document_id"):
        fields["group"] = f"document-{document}"  # A context may be only a part of its document.
    return fields | without(row, *_ANSWER_COLUMNS)


FORMAT = DataFormat(recognises, read, columns=("text",))
