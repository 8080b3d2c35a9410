"""The grid page's back end: filling a row, locating a correction, learning and exporting."""

import io
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from starlette.responses import Response

from spanread.data import grids
from spanread.data.outputs.grid import Cell, GridRow, Review, table, write_xlsx
from spanread.data.outputs.spreadsheets import Row, write_rows
from spanread.data.questions import Field
from spanread.errors import DataError, SpanreadError
from spanread.reading.reader import BaseReader
from spanread.records import Answer, Document, Example, Prediction, Span
from spanread.server import grid_forms as forms
from spanread.server.answers import redacted
from spanread.server.limits import Limits, Refusal
from spanread.server.page import result_of
from spanread.server.workspaces import Workspace, Workspaces
from spanread.text.values import ValueType, day_first

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class Learning:
    """The requests that use a visitor's workspace. They must run one at a time."""

    def __init__(self, reader: BaseReader, limits: Limits, private: Sequence[str]) -> None:
        self._reader, self._limits, self._private = reader, limits, private
        self._workspaces = Workspaces(reader, limits)

    def row(self, form: forms.RowForm) -> dict[str, Any]:
        """One document's cells. It is also encoded now, so that Learn need not wait for that."""
        workspace, document = self._with_model(form), form.document.document
        examples = _examples(form.columns, document)
        try:
            if form.model or self._workspaces.fits([document]):
                self._make_room(workspace, [document], "This document needs")
                with suppress(SpanreadError):  # A blend or an LLM fills a grid, but cannot learn.
                    workspace.learner.encode(examples)
                model = workspace.model if form.model else None
                predictions = list(workspace.learner.predict(examples, model))
            else:
                predictions = list(self._reader.predict(examples))
        except SpanreadError as error:
            raise DataError(redacted(self._private, str(error))) from None
        cells = []
        for field, one in zip(form.columns, predictions, strict=True):
            message = one.error and redacted(self._private, one.error)
            cells.append(_cell(field, replace(one, error=message), document))
        return {"cells": cells}

    def learn(self, form: forms.LearnForm) -> dict[str, Any]:
        """Each field's cross-validated score, and a note of the cells that could not be used."""
        form.check_widths(row.cells for row in form.rows)
        workspace = self._workspaces.open(form.workspace)
        documents = [row.document.document for row in form.rows]
        self._make_room(workspace, documents, "The reviewed rows need")
        columns = zip(*(row.cells for row in form.rows), strict=True)
        orders = [day_first(*filter(None, cells)) for cells in columns]
        examples, notes = [], []
        for document, row in zip(documents, form.rows, strict=True):
            asked = _examples(form.columns, document)
            for example, cell, order in zip(asked, row.cells, orders, strict=True):
                if cell is not None:
                    answers, faults = _labels(ValueType.parse(example.type), cell, document, order)
                    examples.append(replace(example, answers=answers))
                    notes += [f"{example.name}: {fault}." for fault in faults]
        try:
            model = workspace.learner.learn(examples)
        except SpanreadError as error:
            raise DataError(redacted(self._private, str(error))) from None
        workspace.model, workspace.model_id = model, form.model
        workspace.labelled = frozenset(document.text for document in documents)
        return {
            "scores": [model.scores.get(field.name) for field in form.columns],
            "note": "\n".join(["These values could not be learned from.", *notes]) if notes else "",
        }

    def model(self, form: forms.VisitorForm) -> Response:
        """A zip archive of the folder that `--model` opens."""
        if not (model := self._with_model(form).model):
            raise DataError("There is no model yet. Review some rows, and press Learn.")
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in model.files().items():
                archive.writestr(name, content)
        return Response(stream.getvalue(), media_type="application/zip")

    def forget(self, form: forms.VisitorForm) -> dict[str, Any]:
        self._workspaces.forget(form.workspace)
        return {}

    def _with_model(self, form: forms.VisitorForm) -> Workspace:
        workspace = self._workspaces.open(form.workspace)
        if form.model not in (None, workspace.model_id):
            raise Refusal(409, "The server no longer holds this model. Press Learn again.")
        return workspace

    def _make_room(self, workspace: Workspace, documents: list[Document], subject: str) -> None:
        if not self._workspaces.fits(documents):
            raise Refusal(
                413,
                f"{subject} more than the {self._limits.grid_mb:,} MB of memory that this server "
                "has for grids. Start it with a higher --max-grid-mb, or export the grid and use "
                "`spanread train`.",
            )
        self._workspaces.make_room(workspace, documents)


def fields(form: forms.FieldsForm) -> dict[str, Any]:
    return {"fields": [field._asdict() for field in form.columns]}


def cell(form: forms.CellForm) -> dict[str, Any]:
    """A corrected cell, with the place of each value. It stays as typed if one has no place."""
    kind, document = ValueType.parse(form.columns[0].type), form.document.document
    labels, faults = _labels(kind, form.text, document, None)
    answers, kept = labels or [], [form.text.strip()] if faults else []
    added = [_selected(kind, document, form.selected)] if form.selected else []
    values = [grids.write_cell(kind, [one]) for one in (added if faults else answers + added)]
    result = result_of(Prediction("", answers + added), document, "")
    return {
        "text": "; ".join(dict.fromkeys(kept + values)),
        "answers": result["prediction"]["answers"],
        "sentences": result["sentences"],
        "warning": " ".join(f"{fault}." for fault in faults) or None,
    }


def review(form: forms.TableForm) -> dict[str, Any]:
    """The unsure cells of each row, and its rank if it is among the first to review."""
    found = Review(form.table)
    rows = [
        {"unsure": list(map(found.unsure, row.cells)), "rank": found.ranks.get(row.document)}
        for row in form.table
    ]
    return {"rows": rows}


def csv(form: forms.TableForm) -> Response:
    return _csv(*table(form.columns, form.table))


def questions(form: forms.FieldsForm) -> Response:
    """The table that `--questions` reads."""
    return _csv(("name", "question", "type"), (field._asdict() for field in form.columns))


def xlsx(form: forms.TableForm) -> Response:
    write_xlsx(stream := io.BytesIO(), form.columns, form.table)
    return Response(stream.getvalue(), media_type=_XLSX)


def _csv(columns: Sequence[str], rows: Iterable[Row]) -> Response:
    write_rows(text := io.StringIO(), columns, rows)
    # Excel knows UTF-8 only by its BOM.
    return Response(text.getvalue().encode("utf-8-sig", "backslashreplace"), media_type="text/csv")


def _examples(columns: Iterable[Field], document: Document) -> list[Example]:
    return [field.example(document, number) for number, field in enumerate(columns, 1)]


def _cell(field: Field, prediction: Prediction, document: Document) -> dict[str, Any]:
    made = Cell.predicted(field, result_of(prediction, document, field.question))
    return {
        "text": made.text,
        "answers": [answer.to_dict() for answer in made.answers],
        "sentences": made.sentences[: len(made.answers)],
        "error": made.error,
        "unsure": Review([GridRow("", [made])]).unsure(made),
    }


def _labels(
    kind: ValueType, text: str, document: Document, order: bool | None
) -> tuple[list[Answer] | None, list[str]]:
    """A cell's answers, as `train` reads them from a grid, and what is wrong with any of them."""
    faults: list[str] = []
    values = grids.typed_values(kind, text)
    return grids.read_cell(kind, values, document, order, lambda _, why: faults.append(why)), faults


def _selected(kind: ValueType, document: Document, span: Span) -> Answer:
    """The value in the selected words, which may have other words around it."""
    start, end = span
    if not 0 <= start < end <= len(document.text):
        raise DataError("The selection is outside the document.")
    words = document.text[start:end]
    if len(words) > forms.LONGEST_CELL:
        raise DataError(f"A cell holds up to {forms.LONGEST_CELL:,} characters. Select fewer.")
    if not (found := kind.mention(words)):
        raise DataError(f"The selected words hold no {kind} value. Select others, or type it.")
    answer = Answer.quote(document, [(start + found.start, start + found.end)])
    return replace(answer, value=found.value(day_first(document.text)))
