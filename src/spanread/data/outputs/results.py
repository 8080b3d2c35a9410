"""The input and the description of every writer of predictions."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TextIO, TypedDict


class Result(TypedDict):
    """A prediction in plain JSON values, with the cells that a table puts beside it."""

    prediction: dict[str, Any]
    document: NotRequired[str]
    question: NotRequired[str]
    type: NotRequired[str]
    sentences: NotRequired[list[str]]


class OutputFormat(NamedTuple):
    write: Callable[[Path, Iterable[Result]], None]
    keyed: bool = False  # It holds one entry for each id, and has no place for an error.
    table: bool = False  # It is for people, and shows each answer's question and sentence.


def open_text(path: Path, encoding: str = "utf-8") -> TextIO:
    # A lone surrogate has no UTF-8. It is written as \ud800, which is also its JSON.
    return path.open("w", encoding=encoding, errors="backslashreplace", newline="")
