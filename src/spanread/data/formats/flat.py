"""Rows that each have a question and a context, as spanread's own JSON Lines do."""

from typing import Any

from spanread.data.fields import column_name
from spanread.data.formats import label_studio
from spanread.data.formats.base import DataFormat


def recognises(value: Any) -> bool:
    return isinstance(value, dict) and {"question", "context"} <= set(map(column_name, value))


FORMAT = DataFormat(recognises, lambda records, *_: label_studio.with_answers(records))
