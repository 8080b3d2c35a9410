"""Papers, each with its text and the passages of it that describe a dataset."""

from typing import Any

from spanread.data.fields import RawRow, as_list, as_name, as_text, blank, without
from spanread.data.formats.base import DataFormat, each
from spanread.data.raw import by_row, deferred
from spanread.data.repairs import Label

QUESTION = "Which passages describe a dataset?"
COLUMNS = ("paper_text", "dataset_descriptions")


def recognises(row: RawRow) -> bool:
    return "paper_text" in row


def to_example(row: RawRow) -> RawRow:
    return without(row, *COLUMNS) | {
        "context": as_text(row.get("paper_text"), "paper_text"),
        "question": question_of(row),
        "multi": True,
        "answers": deferred(_labels, row.get("dataset_descriptions")),
    }


def question_of(row: RawRow) -> str:
    return as_name(row.get("question"), "question") or QUESTION


def _labels(value: Any) -> list[Label] | None:
    return None if blank(value) else [Label(text, [], retyped=True) for text in passages_in(value)]


def passages_in(value: Any) -> list[str]:
    # A passage may itself begin with a bracket, as in "[12] released ...".
    is_list = isinstance(value, str) and value.strip().startswith(("[]", '["', "['"))
    items = as_list(value, "passages") if is_list or isinstance(value, list) else [value]
    return [as_text(item, "each passage") for item in items if not blank(item)]


FORMAT = DataFormat(
    recognises,
    each(by_row(to_example)),
    COLUMNS,
    produced=lambda e: e.question == QUESTION,
    metric="token",
)
