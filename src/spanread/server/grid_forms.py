"""The requests of the grid page."""

from collections.abc import Iterable, Sized
from functools import cached_property
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from spanread.data import grids, questions
from spanread.data.outputs.grid import Cell, GridRow
from spanread.data.raw import Record
from spanread.errors import DataError
from spanread.records import Answer, Span
from spanread.server import schemas
from spanread.server.page import DocumentForm

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_MOST_FIELDS, LONGEST_CELL = 200, 10_000

Key = Annotated[str, Field(min_length=32, max_length=64)]
CellText = Annotated[str, Field(max_length=LONGEST_CELL)]
Several = Annotated[list[T], Field(min_length=1, fail_fast=True)]


class FieldForm(BaseModel):
    question: str = Field(max_length=2000)
    name: str = Field("", max_length=2000)
    type: str = Field("", max_length=2000)


class VisitorForm(BaseModel):
    """`model` is the browser's name for the model that it last had learned."""

    workspace: Key
    model: Key | None = None


class FieldsForm(VisitorForm):
    fields: Several[FieldForm] = Field(max_length=_MOST_FIELDS)

    @cached_property
    def columns(self) -> list[questions.Field]:
        """With no name a field is named by its question, and with no type it gets a likely one."""
        rows = (Record(f"Field {n}", one.model_dump()) for n, one in enumerate(self.fields, 1))
        columns = [field.typed() for field in questions.fields_of_rows(rows)]
        if len(columns) < len(self.fields):
            raise DataError("A field has no question. Write one.")
        grids.check_names(columns)
        return columns

    def check_widths(self, rows: Iterable[Sized]) -> None:
        if any(len(cells) != len(self.fields) for cells in rows):
            raise DataError("A row does not have one cell for each field.")


class RowForm(FieldsForm):
    document: DocumentForm


class CellForm(RowForm):
    """What was typed in the cell of one field, and any words that were selected in its document."""

    text: CellText
    selected: Span | None = None


class LabelledRow(BaseModel):
    """A cell for each field, which is None if it has not been reviewed."""

    document: DocumentForm
    cells: Several[CellText | None]


class LearnForm(FieldsForm):
    model: Key
    rows: Several[LabelledRow]


class TableCell(BaseModel):
    """A `fixed` cell was corrected or reviewed, so it is never unsure."""

    text: str
    fixed: bool = False
    answers: list[schemas.Answer] = Field([], fail_fast=True)
    sentences: list[str] = Field([], fail_fast=True)
    error: str | None = None

    def cell(self, field: questions.Field) -> Cell:
        answers = [Answer(**one.model_dump()) for one in self.answers]
        return Cell(field, self.text, answers, self.sentences, self.error, self.fixed)


class TableRow(BaseModel):
    name: str
    reviewed: bool
    cells: Several[TableCell]


class TableForm(FieldsForm):
    rows: Several[TableRow]

    @cached_property
    def table(self) -> list[GridRow]:
        self.check_widths(row.cells for row in self.rows)
        return [
            GridRow(row.name, list(map(TableCell.cell, row.cells, self.columns)), row.reviewed)
            for row in self.rows
        ]


def parse(schema: type[M], body: bytearray) -> M:
    return schemas.checked(schema, schemas.parse_json(body), strict=False)
