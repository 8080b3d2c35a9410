"""Rows that each have a question and a context, as spanread's own JSON Lines do."""

from spanread.data.fields import RawRow, column_name
from spanread.data.formats import label_studio
from spanread.data.formats.base import DataFormat


def recognises(row: RawRow) -> bool:
    return {"question", "context"} <= set(map(column_name, row))


FORMAT = DataFormat(recognises, lambda records, *_: label_studio.with_answers(records))
