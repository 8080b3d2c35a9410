"""What a data format says about itself, and the options that it is given."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, TypedDict

from spanread.data.outputs.results import OutputFormat
from spanread.data.questions import Questions
from spanread.data.raw import Record, Step, expand
from spanread.records import Example

PathLike = str | os.PathLike[str]


class LoadOptions(TypedDict, total=False):
    """The keyword arguments of `load`, `stream` and `check`.

    for_prediction: labels are not read, and a folder with a train and a test table means the test.
    unlabelled: texts that a data set has no rows for are read too, with its questions.
    columns: where fields are, as in {"context": "passage"} or {"choices": "A,B,C,D"}.
    corrections: a file of ids and the labels that replace theirs.
    labels: a table of file names and passages. The sources are then folders of documents.
    empty_negatives: a text that an export gives no label at all is a negative for each label.
    questions: the fields of a grid: the path of their table, or a model's `fields`.
    reviewed_only: a grid's rows that are not reviewed are left out, and their documents not read.
    values_only: a grid is read for its values, so they and its documents need not be found.
    encoding: that of the text files which are not UTF-8. By default it is detected.
    """

    for_prediction: bool
    unlabelled: bool
    columns: Mapping[str, str] | None
    corrections: PathLike | None
    labels: PathLike | None
    empty_negatives: bool
    questions: Questions | None
    reviewed_only: bool
    values_only: bool
    encoding: str | None


Read = Callable[[Iterable[Record], Path | None, LoadOptions], Iterable[Record]]
Opened = Mapping[Path, Iterable[Record]]


@dataclass(frozen=True, eq=False)
class DataFormat:
    """How a format is recognised and read. Most formats set only the first two fields."""

    # Whether a JSON object or a table's row, given as a dict, is in this format.
    recognises: Callable[[Any], bool] = lambda value: False
    # Converts a file's records to spanread's own fields. The path is None for rows in memory.
    read: Read = lambda records, path, options: records
    # The column names by which a table's header row is found.
    columns: tuple[str, ...] = ()
    # The type of its records, if they are not dicts. `recognises` is shown no other type.
    record_type: type = dict
    # Whether a file or a whole folder is in this format, whatever its records are.
    claims: Callable[[Path, LoadOptions], bool] = lambda path, options: False
    # Reads all of the format's paths together. It is also given the folders that the user named.
    open: Callable[[list[Path], LoadOptions, list[Path]], Opened] | None = None
    # Without `open`: the file that holds the records of a claimed folder.
    main_file: Callable[[Path, LoadOptions], Path] = lambda path, options: path
    # The other files that may be read with a path. No output may overwrite them.
    companions: Callable[[Path], list[Path]] = lambda path: []
    # The records of a path as unlabelled text, if they differ from its usual ones.
    unlabelled: Callable[[Path], Iterable[Record] | None] = lambda path: None
    # Its own names for "context", "question" and "case", to find text that has no question.
    field_names: Mapping[str, str] = field(default_factory=dict)
    # Whether an example came from this format, even by way of `convert`. If all examples did,
    # `metric` is their default metric, and `outputs` says how to write files with some suffixes.
    produced: Callable[[Example], bool] = lambda example: False
    metric: str | None = None
    outputs: Mapping[str, OutputFormat] = field(default_factory=dict)


def each(*steps: Step) -> Read:
    """A `read` that applies each of the steps in turn."""
    return lambda records, path, options: reduce(expand, steps, records)
