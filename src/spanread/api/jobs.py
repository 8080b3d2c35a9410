"""The two kinds of work that `predict` does: a data set's examples, or documents by questions."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spanread.data import nbme
from spanread.data.formats import data_files
from spanread.data.loading import stream
from spanread.data.questions import read_questions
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
    """`ids` is a quick pass over the same items that `tasks` gives, and so is `nbme`."""

    inputs: list[Path]
    ids: Callable[[], Iterator[str]]
    tasks: Callable[[], Iterator[Task]]
    documents: bool = False
    nbme: Callable[[], bool] = lambda: False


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

    def from_nbme() -> bool:
        marks = (
            item.meta.keys() >= {"pn_num", "feature_num"}
            for item in items()
            if isinstance(item, Example)
        )
        return next(marks, False) and all(marks)

    files = [file for source in sources for file in data_files(source)]
    # The competition's rows are joined with tables that lie beside them.
    folders = {file if file.is_dir() else file.parent for file in files}
    joined = [table for folder in folders for table in nbme.joined_files(folder)]
    rows = [
        nbme.rows_file(file, test)
        for file in files
        if file.is_dir() and nbme.is_folder(file)
        for test in (True, False)
    ]
    return Job([*files, *joined, *rows], lambda: (i.id for i in items()), tasks, nbme=from_nbme)


def documents_job(sources: Sequence[Path], questions_file: Path, output: Path) -> Job:
    """Each question about each document, one document in memory at a time."""
    questions = read_questions(questions_file)
    paths = find_documents(sources, ignore=[questions_file, output])
    names = [_relative(path, output.parent) for path in paths]

    def ids(names: list[str] = names) -> Iterator[str]:
        return (f"{name}#{n}" for name in names for n in range(1, len(questions) + 1))

    def tasks() -> Iterator[Task]:
        for path, name in zip(paths, names, strict=True):
            try:
                documents, problem = (read_document(path, name),), ""
            except DataError as error:
                problem = str(error)
            for key, question in zip(ids([name]), questions, strict=True):
                item = (
                    BadRecord(key, problem)
                    if problem
                    else Example(id=key, question=question, documents=documents)
                )
                yield Task(item, question, name)

    return Job([*paths, questions_file], ids, tasks, documents=True)


def _relative(path: Path, folder: Path) -> str:
    """A path from the output's folder, so that a table and its documents can move together."""
    path = path.parent.resolve() / path.name
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:  # On another Windows drive.
        return path.as_posix()
