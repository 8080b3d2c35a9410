"""CMRC 2018's own layout, whose answers are texts with no offsets."""

from spanread.data.fields import RawRow, as_list
from spanread.data.formats import squad
from spanread.data.formats.base import DataFormat, each
from spanread.data.raw import by_row

_NAMES = {"context_text": "context", "context_id": "id", "query_text": "question", "query_id": "id"}


def recognises(row: RawRow) -> bool:
    return "context_text" in row and "qas" in row


def _paragraph(row: RawRow) -> RawRow:
    questions = as_list(row.get("qas"), "qas")
    return _renamed(row) | {"qas": [_renamed(q) if isinstance(q, dict) else q for q in questions]}


def _renamed(row: RawRow) -> RawRow:
    return {_NAMES.get(key, key): value for key, value in row.items()}


FORMAT = DataFormat(recognises, each(by_row(_paragraph), squad.questions))
