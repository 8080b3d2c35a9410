"""The web page's back end: extracting a file's text, and streaming highlighted answers."""

import asyncio
import io
import logging
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from logging.handlers import BufferingHandler
from typing import Any

from pydantic import BaseModel, Field
from starlette.responses import Response

from spanread.data.outputs import answer_table
from spanread.data.outputs.results import Result
from spanread.data.outputs.spreadsheets import escape_cell, write_rows
from spanread.documents.loading import read_stream
from spanread.errors import DataError
from spanread.heads.registry import HEADS
from spanread.reading.reader import BaseReader
from spanread.records import Answer, Document, Example, Prediction, Span
from spanread.server import schemas
from spanread.server.answers import Question, Task
from spanread.server.drawing import Drawing
from spanread.server.limits import Limits, Refusal
from spanread.text.highlight import Mark
from spanread.text.sentences import sentence_around

# Seconds between updates, so that a thousand quick answers do not mean a thousand drawings.
_UPDATE_SECONDS = 0.2
# Below the first score any answer is shown as unlikely, and below the second a runner-up is.
_UNLIKELY, _UNLIKELY_RUNNER_UP = 0.05, 0.5


class DocumentForm(BaseModel):
    """A file's Document, as `open_file` gave it to the page."""

    text: str
    name: str | None = Field(None, max_length=1000)
    page_starts: tuple[int, ...] = Field((), max_length=100_000, fail_fast=True)
    headings: tuple[Span, ...] = Field((), fail_fast=True)
    running: tuple[Span, ...] = Field((), fail_fast=True)
    ocr_pages: frozenset[int] = Field(frozenset(), fail_fast=True)
    title: str | None = None

    @cached_property
    def document(self) -> Document:
        for offsets in chain([self.page_starts], self.headings, self.running):
            if (edges := [0, *offsets, len(self.text)]) != sorted(edges):
                raise DataError("The document's offsets do not fit its text. Open the file again.")
        return Document(**{name: getattr(self, name) for name in DocumentForm.model_fields})


class Form(DocumentForm, schemas.Options):
    questions: list[str] = Field(min_length=1, fail_fast=True)
    choices: schemas.Choices | None = None


def open_file(content: bytearray, suffix: str, limits: Limits) -> dict[str, Any]:
    with _warnings() as warnings:
        document = read_stream(io.BytesIO(content), "The file", suffix)
    text = document.text
    if not text.strip():
        raise Refusal(422, "The file has no text in it.")
    if len(text.encode(errors="replace")) > limits.body_bytes:
        raise Refusal(413, f"The file has over {limits.body_mb} MB of text. Split it.")
    sent = {name: getattr(document, name) for name in DocumentForm.model_fields}
    return {
        "document": sent | {"ocr_pages": sorted(document.ocr_pages)},
        "characters": len(text),
        "note": " ".join(warning.getMessage() for warning in warnings),
        "blocks": Drawing(document).changes(),
    }


@contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    """Collects what this thread logs, such as an unread scan or a guessed encoding."""
    thread, logger = threading.get_ident(), logging.getLogger("spanread")
    handler = BufferingHandler(sys.maxsize)
    handler.addFilter(lambda record: record.thread == thread and record.levelno >= logging.WARNING)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)


def parse(body: bytearray, limits: Limits) -> Form:
    form = schemas.checked(Form, schemas.parse_json(body), strict=False)
    schemas.limit_questions(len(form.questions), limits)
    return form


def result_of(prediction: Prediction, document: Document, question: str) -> Result:
    text = document.text
    return Result(
        prediction=prediction.to_dict(),
        document=str(document.name or ""),
        question=question,
        sentences=[
            " ".join(text[slice(*sentence_around(text, a.spans))].split()) if a.spans else ""
            for a in prediction.answers
        ],
    )


async def updates(
    form: Form, reader: BaseReader, run: Callable[[Task], Coroutine[Any, Any, Response]]
) -> AsyncIterator[dict[str, Any]]:
    """Answer the questions through `run`, and yield an update when there are new predictions."""
    predictions: list[Prediction] = []
    loop, changed = asyncio.get_running_loop(), asyncio.Event()

    def collect(coming: Iterator[Prediction]) -> Response:
        for at, prediction in enumerate(coming):
            if at == len(predictions):  # A lane repeats a task if another in its batch failed.
                predictions.append(prediction)
                loop.call_soon_threadsafe(changed.set)
        return Response()

    examples = (
        Example(id=str(n), question=question, choices=form.choices, documents=(form.document,))
        for n, question in enumerate(form.questions, 1)
    )
    task = Task([Question(example, form.given()) for example in examples], collect)
    reading = asyncio.create_task(run(task))
    reading.add_done_callback(lambda _: changed.set())
    try:
        head = HEADS.get(reader.head or "")
        every = (head and head.gives_all_answers) or form.all_answers or reader.options.all_answers
        state = await asyncio.to_thread(_PageState, form, ranked=not every)
        while (done := len(state.results)) < len(form.questions):
            changed.clear()
            if len(predictions) > done:
                yield await asyncio.to_thread(state.add, predictions[done:])
                await asyncio.wait([reading], timeout=_UPDATE_SECONDS)
            elif reading.done():
                reading.result()  # It ended early, so this raises its error.
                return
            else:
                await changed.wait()
    finally:
        reading.cancel()
        await asyncio.gather(reading, return_exceptions=True)


class _PageState:
    """What the page has been sent. With `ranked`, a question's answers are alternatives."""

    def __init__(self, form: Form, ranked: bool) -> None:
        self._form, self._ranked, self._drawing = form, ranked, Drawing(form.document)
        self.results: list[Result] = []
        self._marks: list[Mark] = []
        self._unread: list[Span] = []

    def add(self, predictions: Sequence[Prediction]) -> dict[str, Any]:
        """The new results, the blocks of the document that they change, and the whole table."""
        results = [self._add(prediction) for prediction in predictions]
        rows, file = list(answer_table.rows(self.results)), io.StringIO()
        extra = [c for c in answer_table.OPTIONAL_COLUMNS if any(row.get(c) for row in rows)]
        write_rows(file, [*answer_table.COLUMNS, *extra], rows)
        cells = (cell for row in rows for cell in row.values() if isinstance(cell, str))
        return {
            "results": results,
            "characters": len(self._form.text),
            "blocks": self._drawing.changes(self._marks, self._unread),
            "csv": "\ufeff" + file.getvalue(),  # Excel knows UTF-8 only by its BOM.
            "escaped": any(escape_cell(cell) != cell for cell in cells),
        }

    def _add(self, prediction: Prediction) -> dict[str, Any]:
        question = self._form.questions[len(self.results)]
        result = result_of(prediction, self._form.document, question)
        unread = [stretch[1:] for stretch in prediction.unread]
        marks = [self._mark(answer, rank) for rank, answer in enumerate(prediction.answers)]
        self.results.append(result)
        self._marks += marks
        self._unread += unread
        listed = [{"number": mark.number, "unlikely": mark.kind == "unlikely"} for mark in marks]
        return {**result, "marks": listed, "unread": unread}

    def _mark(self, answer: Answer, rank: int) -> Mark:
        number = len(self._marks) + rank + 1
        least = _UNLIKELY_RUNNER_UP if rank and self._ranked and not answer.rival else _UNLIKELY
        unlikely = answer.score is not None and answer.score < least
        label = ", ".join(answer.details)
        return Mark(
            answer.spans, "unlikely" if unlikely else "predicted", number, label, f"a{number}"
        )
