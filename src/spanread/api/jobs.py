"""The inputs of `predict`: a data set's examples, or each question about each document."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spanread.data.formats import format_of_examples
from spanread.data.formats.base import DataFormat
from spanread.data.grids import check_names
from spanread.data.loading import stream
from spanread.data.questions import Field, Questions, read_questions, with_known
from spanread.data.sources import input_files
from spanread.documents.loading import find_documents, read_document
from spanread.errors import DataError
from spanread.records import BadRecord, Example


@dataclass(frozen=True, slots=True)
class Task:
    """An item for the reader, and the cells that name it in a table even if it failed."""

    item: Example | BadRecord
    question: str = ""
    document: str = ""


@dataclass(frozen=True)
class Job:
    """The input of one `predict` command. Each of its functions reads that input anew."""

    inputs: list[Path]
    ids: Callable[[], Iterator[str]]
    tasks: Callable[[], Iterator[Task]]
    documents: bool = False
    data_format: Callable[[], DataFormat | None] = lambda: None
    grid: Sequence[Field] | None = None  # The columns, if the output is a grid.


def examples_job(sources: Sequence[Path], columns: Mapping[str, str] | None = None) -> Job:
    """Each example in data files. `columns` is as for `stream`."""

    def tasks() -> Iterator[Task]:
        context = ""
        for item in stream(sources, for_prediction=True, columns=columns):
            if isinstance(item, Example):
                if item.context == context:  # Questions that wait for a reader share one copy.
                    item = replace(item, context=context)
                context = item.context
            yield Task(item, item.question if isinstance(item, Example) else "")

    def items() -> Iterator[Example | BadRecord]:
        logger = logging.getLogger("spanread")
        level = logger.level
        logger.setLevel(logging.ERROR)  # The pass that answers gives the same warnings.
        try:
            yield from (task.item for task in tasks())
        finally:
            logger.setLevel(level)

    def data_format() -> DataFormat | None:
        return format_of_examples(item for item in items() if isinstance(item, Example))

    inputs = input_files(sources)
    return Job(inputs, lambda: (item.id for item in items()), tasks, data_format=data_format)


def known_fields(reader: object) -> list[Field]:
    """The fields that a reader has learned from a grid. Most readers have none."""
    return read_questions(getattr(reader, "fields", ()))


def fields_to_ask(questions: Questions | None, reader: object) -> list[Field]:
    """The fields that were given or, with none, those of the reader."""
    known = known_fields(reader)
    if not (questions or known):
        raise DataError(
            "A grid needs its fields. Give their table with --questions, or a --model that was "
            "trained on a grid."
        )
    return with_known(read_questions(questions), known) if questions else known


def documents_job(
    sources: Sequence[Path],
    fields: Sequence[Field],
    output: Path,
    *,
    grid: bool = False,
    others: Sequence[Path] = (),
) -> Job:
    """Each field of each document, one document in memory at a time.

    Every field of a `grid` has a type. `others` are inputs that are not documents.
    """
    if grid:
        check_names(fields)
        fields = [field.typed() for field in fields]
    paths = find_documents(sources, ignore=[*others, output])
    names = [_relative(path, output.parent) for path in paths]

    def ids() -> Iterator[str]:
        return (field.id(name, n) for name in names for n, field in enumerate(fields, 1))

    def tasks() -> Iterator[Task]:
        for path, name in zip(paths, names, strict=True):
            try:
                document, problem = read_document(path, name), ""
            except DataError as error:
                problem = str(error)
            for n, field in enumerate(fields, 1):
                item = (
                    BadRecord(field.id(name, n), problem) if problem else field.example(document, n)
                )
                yield Task(item, field.question, name)

    return Job([*paths, *others], ids, tasks, documents=True, grid=fields if grid else None)


def _relative(path: Path, folder: Path) -> str:
    """A path from the output's folder, so that a table and its documents can move together."""
    path = path.parent.resolve() / path.name
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:  # On another Windows drive.
        return path.as_posix()
