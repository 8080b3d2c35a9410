"""The questions to put to every document. In a grid, each is a field with a name and a type."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from spanread.data.fields import column_name, show
from spanread.data.raw import Record, placed
from spanread.data.tables import is_binary, read_rows
from spanread.documents.decoding import read_text
from spanread.errors import DataError
from spanread.records import Document, Example
from spanread.text.values import ValueType

logger = logging.getLogger(__name__)


class Field(NamedTuple):
    """A question, the header of its column, and its type as the questions table writes it."""

    question: str
    name: str
    type: str | None = None

    def typed(self, cells: Iterable[str] = ()) -> "Field":
        """This field with a type: its own, or one inferred from its question and filled cells."""
        return self._replace(type=self.type or str(ValueType.infer(self.question, cells)))

    def id(self, document: object, number: int) -> str:
        """The id of a cell: the document, and the field's name or else its number."""
        return f"{document}#{number if self.name == self.question else self.name}"

    def example(self, document: Document, number: int) -> Example:
        """The unlabelled example that asks for this field, which is the `number`th."""
        return Example(
            id=self.id(document.name, number),
            question=self.question,
            documents=(document,),
            multi=self.type == "list",
            name=self.name if self.type else None,
            type=self.type,
        )


Questions = str | os.PathLike[str] | Iterable[Field]


def read_questions(source: Questions) -> list[Field]:
    """The lines of a text file, or the rows of a table with `question`, `name` and `type`.

    Only the question is needed. Blank rows are passed over. Fields are returned as they are.
    """
    if not isinstance(source, str | os.PathLike):
        return [Field(one.question, one.name, one.type and str(one.type)) for one in source]
    path = Path(source).expanduser()
    asked = list(_fields(path))
    fields = list(dict.fromkeys(asked))
    if not fields:
        raise DataError(f"{path} has no questions in it. Write one on each line.")
    if repeats := len(asked) - len(fields):
        logger.warning("%s repeats %d of its questions. Each is asked once.", path, repeats)
    return fields


def with_known(fields: list[Field], known: Iterable[Field]) -> list[Field]:
    """The fields, where each that has no type takes the one that a model learned it with."""
    types = {one.question: one.type for one in known}
    return [one._replace(type=one.type or types.get(one.question)) for one in fields]


def _fields(path: Path) -> Iterator[Field]:
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".xlsx"):
        yield from fields_of_rows(read_rows(path, "question", optional=("name", "type")))
    elif is_binary(path) or suffix in (".json", ".jsonl", ".rtf"):
        raise DataError(
            f"{path} is not a list of questions. Give a text file with one on each line, "
            "or a .csv or .xlsx table with a `question` column."
        )
    else:
        lines = (" ".join(line.split()) for line in read_text(path).splitlines())
        yield from (Field(line, line) for line in lines if line)


def fields_of_rows(rows: Iterable[Record]) -> Iterator[Field]:
    """The fields of a questions table, whose rows have a place to name in errors."""
    named: dict[str, Field] = {}
    for where, row in rows:
        question, name, kind = (" ".join((row.get(key) or "").split()) for key in Field._fields)
        with placed(where):
            if not question and name:
                raise DataError(f"the field {show(name)} has no question. Write one.")
            field = Field(question, name or question, str(ValueType.parse(kind)) if kind else None)
            if name and named.setdefault(column_name(name), field) != field:
                raise DataError(f"two fields are named {show(name)}. Rename one.")
        if question:
            yield field
