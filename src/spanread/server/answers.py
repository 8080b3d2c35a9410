"""`POST /v1/answers`: parsing a request's examples, and predicting their answers."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby, islice
from typing import Any, NamedTuple

from starlette.responses import Response

from spanread.data.jsonl import example_from_dict
from spanread.errors import DataError, ModelError, SpanreadError
from spanread.reading.reader import BaseReader, ExampleOrError
from spanread.records import BadRecord, Prediction
from spanread.server import schemas
from spanread.server.collections import UNKNOWN, Collection, Collections
from spanread.server.limits import Limits


class Question(NamedTuple):
    record: ExampleOrError
    options: dict[str, Any]
    collection: Collection | None = None


class Task(NamedTuple):
    """A request's examples, and a function that makes its reply from their predictions.

    The predictions are lazy, so the function can pass each one on as soon as it is made.
    """

    questions: list[Question]
    reply: Callable[[Iterator[Prediction]], Response]


def parse(
    body: bytearray, query: Mapping[str, str], limits: Limits, collections: Collections
) -> tuple[list[Question], bool]:
    """The examples, and whether they came as a list. A faulty one does not stop the rest."""
    options = schemas.checked(schemas.Options, dict(query), strict=False).given()
    value = schemas.parse_json(body)
    rows = value if isinstance(value, list) else [value]
    schemas.limit_questions(len(rows), limits)
    return [_question(row, n, options, collections) for n, row in enumerate(rows)], rows is value


def _question(row: Any, number: int, options: dict[str, Any], collections: Collections) -> Question:
    try:
        if isinstance(row, dict) and "context" in row and type(row.get("collection")) is not str:
            row = row | {"collection": None}  # It is a data set's own field.
        example = schemas.checked(schemas.Example, row)
        if row.keys() & {"model", "llm"}:
            raise DataError("it names a model, and a server has only the one that it started with.")
        collection = _collection(example, collections)
        fields = example.model_dump(exclude={*schemas.Options.model_fields, "collection"})
        if kind := fields.pop("type"):
            fields["field"] = {"type": kind}
        if collection:
            record = example_from_dict(fields | {"context": ""}, str(number), labels=False)
            record = replace(record, documents=collection.documents)
        else:
            record = example_from_dict(fields, str(number), labels=False)
        return Question(record, options | example.given(), collection)
    except DataError as error:
        name = row.get("id") if isinstance(row, dict) else None
        name = name if type(name) in (str, int) else number
        return Question(BadRecord(str(name), f"Example {number}: {error}"), options)


def _collection(example: schemas.Example, collections: Collections) -> Collection | None:
    """The collection that an example asks, or None if it has its own context."""
    named = None if example.collection is None else collections.get(example.collection)
    if example.context is not None:
        # Data sets have fields called `collection` too, so another value is ignored.
        if named:
            raise DataError("it has a context and names a collection. Give one or the other.")
        return None
    if example.collection is not None and not named:
        raise DataError(f"collection: {UNKNOWN}")
    if not (collection := named or collections.default):
        raise DataError("context: Field required, unless the example names a collection.")
    return collection


def answer(reader: BaseReader, private: Iterable[str], tasks: list[Task]) -> list[Response]:
    """Make each task's reply. Errors hide the paths and URLs that have a prefix in `private`."""
    predictions = (
        replace(one, error=redacted(private, one.error)) if one.error else one
        for one in _predict(reader, [one for task in tasks for one in task.questions])
    )
    return [task.reply(islice(predictions, len(task.questions))) for task in tasks]


def _predict(reader: BaseReader, questions: list[Question]) -> Iterator[Prediction]:
    for options, run in groupby(questions, lambda one: one.options):
        records, done = [one.record for one in run], 0
        try:
            for prediction in reader.predict(records, **options):
                done += 1
                yield prediction
        except SpanreadError as error:
            broken = isinstance(error, ModelError)
            message = f"The server's model cannot be used. {error}" if broken else str(error)
            for one in records[done:]:
                yield Prediction(one.id, error=message, reader_failed=broken)


def redacted(private: Iterable[str], message: str) -> str:
    for name in private:
        message = re.sub(rf"{re.escape(name)}\S*", "[hidden]", message)
    return message


def status(predictions: list[Prediction], reader: BaseReader) -> int:
    """200 unless every example failed. Then the request, a local model or an LLM is at fault."""
    if not predictions or any(one.error is None for one in predictions):
        return 200
    if not any(one.reader_failed for one in predictions):
        return 422
    return 500 if reader.folders else 502
