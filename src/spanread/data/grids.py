"""The columns and cells of a grid: a row for each document and a column for each field."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from spanread.data.fields import column_name, show
from spanread.data.findings import Kind
from spanread.data.questions import Field
from spanread.data.repairs import Note
from spanread.data.verdicts import says_no_answer
from spanread.errors import DataError
from spanread.records import Answer, Document
from spanread.text.values import ValueType

DOCUMENT, REVIEWED, PRIORITY, ERROR = "document", "reviewed", "review first", "reading error"
OWN_COLUMNS = tuple(map(column_name, (DOCUMENT, REVIEWED, PRIORITY, ERROR)))

# A date that lost its format is a count of days from this one.
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)


def check_names(fields: Sequence[Field]) -> None:
    """Refuse fields whose columns could not be told from each other or from the grid's own."""
    counts = Counter([*OWN_COLUMNS, "question", *(column_name(field.name) for field in fields)])
    for field in fields:
        if counts[column_name(field.name)] > 1:
            raise DataError(
                f"A grid cannot have a field named {show(field.name)}, as that name is taken. "
                "Give the field another in the `name` column of the questions table."
            )


def write_cell(kind: ValueType, answers: Sequence[Answer]) -> str:
    """The values of a list's answers, or of another type's best answer."""
    values: dict[str, str] = {}
    for answer in answers if kind.kind == "list" else answers[:1]:
        # A separator inside a value would make it two when the cell is read back.
        value = ", ".join(kind.split(answer.value or answer.text))
        values.setdefault(ValueType().key(value), value)
    return "; ".join(filter(None, values.values()))


def typed_values(kind: ValueType, cell: str) -> list[str]:
    """The values in a cell. "N/A" or a dash is no value, unless it is one of the options."""
    values = kind.split(cell)
    values = [v for v in values if not says_no_answer(v) or (not kind.quoted and kind.readings(v))]
    return list(map(_undo_serial, values)) if kind.kind == "date" else values


def _undo_serial(value: str) -> str:
    if found := re.fullmatch(r"([1-7]\d{4})(\.0+)?", value):
        return str(_SPREADSHEET_EPOCH + datetime.timedelta(int(found[1])))
    return value


def read_cell(
    kind: ValueType, values: Iterable[str], document: Document, day_first: bool | None, note: Note
) -> list[Answer] | None:
    """The labels for a cell's values. `day_first` is the order of the dates in its column.

    Each answer quotes the first place of its value, and has no spans if there is none. The cell is
    unlabelled if a verdict or an option is wanted and it holds something else.
    """
    answers: dict[str, Answer] = {}
    for typed in values:
        value, spans = kind.locate(document.text, typed, day_first)
        if not kind.quoted and value is None:
            note(Kind.CELL_TYPE, f"{show(typed)} is not {kind}")
            return None
        if value is None and len(readings := kind.readings(typed)) > 1:
            note(Kind.CELL_ORDER, f"{show(typed)} may be {' or '.join(readings)}")
        elif kind.quoted and not spans:
            note(Kind.CELL_NOT_FOUND, f"{show(typed)} is not in {document.name}")
        answer = Answer.quote(document, spans[:1]) if spans else Answer(typed)
        answers.setdefault(kind.key(value) if value else typed, replace(answer, value=value))
    return list(answers.values())
