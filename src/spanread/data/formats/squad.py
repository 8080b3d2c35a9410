"""SQuAD 1.1 and 2.0, and the many sets in their layout."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from spanread.data.fields import RawRow, as_list, as_row, without
from spanread.data.formats.base import DataFormat, each
from spanread.data.raw import Record, expand, numbered


def recognises(row: RawRow) -> bool:
    return isinstance(row.get("data"), list) or "paragraphs" in row or "qas" in row


def questions(where: str, value: Any, inherited: RawRow | None = None) -> Iterable[Record]:
    """The questions of a whole file, an article or a paragraph, with the fields above them."""
    row, inherited = as_row(value), inherited or {}
    for key, noun in (("data", "article"), ("paragraphs", "paragraph"), ("qas", "question")):
        if key in row and "question" not in row:
            shared = {} if key == "data" else inherited | without(row, key, "id")
            if key == "qas" and "id" in row:
                shared["paragraph_id"] = row["id"]
            parts = numbered(where, noun, as_list(row[key], key))
            return expand(parts, partial(questions, inherited=shared))
    return [Record(where, inherited | row)]


FORMAT = DataFormat(recognises, each(questions), field_names={"question": "qas"})
