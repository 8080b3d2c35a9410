"""From paths, or rows in memory, to validated examples."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, Unpack

from spanread.data import formats
from spanread.data.corrections import COLUMNS, Corrections
from spanread.data.findings import Finding, Kind, Summary
from spanread.data.jsonl import example_from_dict
from spanread.data.memory import collector_paused
from spanread.data.raw import (
    Record,
    RecordFault,
    as_name,
    as_row,
    blank_row,
    deferred,
    mismatch,
    plain,
    show,
)
from spanread.documents.decoding import using_encoding
from spanread.errors import DataError, named
from spanread.records import BadRecord, Example

logger = logging.getLogger("spanread")

PathLike = str | os.PathLike[str]
Sources = PathLike | Iterable[Any]


class LoadOptions(TypedDict, total=False):
    """The keyword arguments of `load`, `stream` and `check`.

    for_prediction: labels are not read, and an NBME folder means its test.csv.
    unlabelled: NBME notes that have no rows are read too, once for each feature of their case.
    columns: where fields are, as in {"context": "passage"} or {"choices": "A,B,C,D"}.
    corrections: a file of ids and the labels that replace theirs.
    labels: a table of file names and passages. The sources are then folders of documents.
    empty_negatives: a text that a doccano export gives no label at all is a negative for each.
    encoding: that of the text files which are not UTF-8. By default it is detected.
    """

    for_prediction: bool
    unlabelled: bool
    columns: Mapping[str, str] | None
    corrections: PathLike | None
    labels: PathLike | None
    empty_negatives: bool
    encoding: str | None


class Loaded(NamedTuple):
    source: str
    where: str
    item: Example | BadRecord


def load(sources: Sources, **options: Unpack[LoadOptions]) -> list[Example]:
    """Every example of a path, several paths, or rows in memory. A bad record raises DataError."""
    examples = []
    with collector_paused():
        for item in stream(sources, **options):
            if isinstance(item, BadRecord):
                raise DataError(item.error)
            examples.append(item)
    if twice := [name for name, n in Counter(e.id for e in examples).items() if n > 1]:
        logger.warning("Ids used more than once: %s", named(twice))
    return examples


def stream(sources: Sources, **options: Unpack[LoadOptions]) -> Iterator[Example | BadRecord]:
    """Like `load`, but lazy. A record that cannot be read is a BadRecord, and the rest go on."""
    summary = Summary()
    for loaded in scan(sources, summary.add, **options):
        yield loaded.item
    summary.log()


def scan(
    sources: Sources, report: Callable[[Finding], None], **options: Unpack[LoadOptions]
) -> Iterator[Loaded]:
    """Like `stream`, but says where each item was, and tells `report` of each finding."""
    if unknown := options.keys() - LoadOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    items, encoding = _scan(sources, report, options), options.get("encoding")
    if encoding is None:
        yield from items
        return
    while True:
        with using_encoding(encoding):  # It must not hold for what the caller reads meanwhile.
            loaded = next(items, None)
        if loaded is None:
            return
        yield loaded


def _scan(
    sources: Sources, report: Callable[[Finding], None], options: LoadOptions
) -> Iterator[Loaded]:
    labels, path = options.get("labels"), options.get("corrections")
    chosen = formats.Options(
        for_prediction=options.get("for_prediction", False),
        unlabelled=options.get("unlabelled", False),
        columns=options.get("columns") or {},
        labels=Path(labels) if labels else None,
        empty_negatives=options.get("empty_negatives", False),
    )
    corrections = Corrections()
    if path and not chosen.for_prediction:
        if not (given := list(formats.read_file(Path(path), COLUMNS, {}))):
            logger.warning("%s has no corrections in it.", path)
        corrections = Corrections(given)

    def build(name: str, where: str, value: Any) -> Example | BadRecord:
        def note(kind: Kind, detail: str) -> None:
            report(Finding(kind, name, where, detail))

        if isinstance(value, Example):
            return value if value.id else replace(value, id=name)
        if isinstance(value, BadRecord):
            return value
        try:
            name = as_name(as_row(value).get("id"), "id") or name
            if name in corrections:
                value = corrections.apply(name, value)
                note(Kind.CORRECTED, f"from {path}")
            return example_from_dict(value, name, labels=not chosen.for_prediction, note=note)
        except DataError as error:
            return BadRecord(
                error.id if isinstance(error, RecordFault) else name, f"{where}: {error}"
            )

    for source, prefix, records in _open(sources, chosen):
        for n, (where, value) in enumerate(records, 1 if prefix else 0):
            yield Loaded(source, where, build(f"{prefix}{n}", where, value))
    corrections.require_all_used()


def _open(sources: Any, options: formats.Options) -> Iterator[tuple[str, str, Iterable[Record]]]:
    """For each source: its name, the prefix of its generated ids, and its records."""
    items = _items(sources)
    first = list(islice(items, 1))
    items = chain(first, items)
    if first and isinstance(first[0], str | os.PathLike):
        paths = [Path(item).expanduser() for item in items]
        for path in paths:
            if not (path.is_file() or path.is_dir()):  # A pipe cannot be read twice.
                problem = "is a pipe or a device" if path.exists() else "does not exist"
                raise DataError(f"{path} {problem}. Give a file or a folder.")
        folders = [path for path in paths if path.is_dir()]
        if not options.labels:
            if sum(path.suffix == ".ann" for path in paths) > 1:
                logger.warning(
                    "Each .ann file is asked only about its own labels. Give their folder to "
                    "make a document without a label a negative for it."
                )
            paths = [file for path in paths for file in formats.data_files(path, warn=True)]
        names, each = _distinct_names(paths), formats.from_paths(paths, options, folders)
        for path, name, records in zip(paths, names, each, strict=True):
            yield str(path), f"{name}-", records
    else:
        rows = (Record(f"row {n}", _in_memory(item)) for n, item in enumerate(items))
        records = (record for record in rows if not blank_row(record.value))
        ready = first and isinstance(first[0], Example | BadRecord)
        yield "rows", "", records if ready else formats.from_rows(records, options)


def _items(sources: Any) -> Iterator[Any]:
    """The paths or rows in `sources`, with each table in memory replaced by its rows."""
    if isinstance(sources, Mapping) and any(map(_is_table, sources.values())):
        raise DataError(f"Choose one of the dataset's splits: {show(list(sources))}.")
    if isinstance(sources, str | os.PathLike | Mapping | Example) or _is_table(sources):
        sources = [sources]
    if not isinstance(sources, Iterable):
        raise mismatch("The data", "a path, several paths, or rows with named fields", sources)
    for item in sources:
        if not _is_table(item):
            yield item
        elif hasattr(item, "with_format"):  # A dataset's format decides what its rows are.
            yield from item.with_format(None)
        else:  # A DataFrame iterates over its column names.
            names, rows = list(item.columns), item.itertuples(index=False, name=None)
            yield from (dict(zip(names, row, strict=True)) for row in rows)


def _is_table(value: Any) -> bool:
    return hasattr(value, "itertuples") or hasattr(value, "with_format")


def _in_memory(item: Any) -> Any:
    return item if isinstance(item, Example | BadRecord) else deferred(plain, item)


def _distinct_names(paths: list[Path]) -> list[str]:
    """Each path's stem or, where two share one, as much of the path as tells them apart."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - links keep their names
    if twice := [str(path) for path, n in Counter(whole).items() if n > 1]:
        raise DataError(f"{twice[0]} is given twice. Name it once.")
    stems = Counter(path.stem for path in whole)
    common = os.path.commonpath([path.parent for path in whole])
    return [p.stem if stems[p.stem] == 1 else p.relative_to(common).as_posix() for p in whole]
