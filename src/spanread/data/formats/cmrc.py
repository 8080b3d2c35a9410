"""CMRC 2018's own layout, whose answers are texts with no offsets."""

from collections.abc import Iterator
from typing import Any

from spanread.data.fields import Row, as_list, as_row
from spanread.data.formats import squad
from spanread.data.formats.base import DataFormat, each
from spanread.data.raw import Record

_NAMES = {"context_text": "context", "context_id": "id", "query_text": "question", "query_id": "id"}


def recognises(value: Any) -> bool:
    return isinstance(value, dict) and "context_text" in value and "qas" in value


def _paragraph(where: str, value: Any) -> Iterator[Record]:
    row = _renamed(as_row(value))
    questions = as_list(row.get("qas"), "qas")
    yield Record(
        where, row | {"qas": [_renamed(q) if isinstance(q, dict) else q for q in questions]}
    )


def _renamed(row: Row) -> Row:
    return {_NAMES.get(key, key): value for key, value in row.items()}


FORMAT = DataFormat(recognises, each(_paragraph, squad.questions))
