"""C3 as published: [lines of a passage, questions, passage id]. Its flat rows need no module."""

from collections.abc import Iterator
from typing import Any

from spanread.data.fields import mismatch
from spanread.data.formats.base import DataFormat, each
from spanread.data.raw import Record, by_row, expand, numbered


def recognises(value: list[Any]) -> bool:
    return len(value) in (2, 3) and isinstance(value[0], list) and isinstance(value[1], list)


def _passage(where: str, value: Any) -> Iterator[Record]:
    if not (isinstance(value, list) and recognises(value)):
        raise mismatch("a C3 record", "[lines, questions, id]", value)
    # Passage ids repeat between the published files, so they can be neither ids nor groups.
    shared = {"context": value[0], "passage_id": value[2] if len(value) > 2 else None}
    questions = numbered(where, "question", value[1])
    return expand(questions, by_row(lambda question: shared | question))


FORMAT = DataFormat(recognises, each(_passage), record_type=list)
