"""Records as files hold them, before validation. A faulty record does not stop the rest."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from spanread.data.fields import RawRow, as_row
from spanread.data.findings import Kind
from spanread.errors import DataError
from spanread.records import Example

# A row's number in its file, and its cells or the error in reading them.
TableLine = tuple[int, list[str] | DataError]


class Record(NamedTuple):
    """A value and its place, such as "train.csv, line 7". An unreadable one holds a DataError."""

    where: str
    value: Any


class Built(NamedTuple):
    """A record's value that its format has already made into an example, with the findings."""

    example: Example
    notes: list[tuple[Kind, str]]


class FileFault(DataError):
    """A fault of a whole file. It stops the reading, where a faulty record does not."""


class RecordFault(DataError):
    """A fault in a record that has an id, under which a prediction must still be reported."""

    def __init__(self, error: DataError, id: str) -> None:
        super().__init__(*error.args)
        self.id = id


def deferred(parse: Callable[..., Any], *arguments: Any) -> Any:
    """The result of `parse`, or its error, to be raised only if the value is needed later."""
    try:
        return parse(*arguments)
    except DataError as error:
        return error


@contextmanager
def placed(where: str) -> Iterator[None]:
    """Turn an error in a record into a FileFault that says where the record is."""
    try:
        yield
    except DataError as error:
        raise FileFault(f"{where}: {error}") from None


# A step turns one record's place and value into any number of records.
Step = Callable[[str, Any], Iterable[Record]]


def by_row(convert: Callable[[RawRow], Any]) -> Step:
    """The step that turns a row with named fields into one new value, at the same place."""
    return lambda where, value: [Record(where, convert(as_row(value)))]


def expand(records: Iterable[Record], parts: Step) -> Iterator[Record]:
    """Replace each record by its parts. A fault in one record does not stop the rest."""
    for record in records:
        if isinstance(record.value, DataError):
            yield record
            continue
        try:
            yield from parts(*record)
        except FileFault:
            raise
        except DataError as error:
            id = record.value.get("id") if isinstance(record.value, dict) else None
            known = isinstance(id, str) and id.strip()
            yield Record(record.where, RecordFault(error, known) if known else error)


def numbered(where: str, noun: str, values: Iterable[Any]) -> Iterator[Record]:
    return (Record(f"{where}, {noun} {n}", value) for n, value in enumerate(values, 1))


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause garbage collection, which slows the loading of many records and frees none."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
