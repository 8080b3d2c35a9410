"""Loading validated examples from paths, or from rows in memory."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import copy_context
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from spanread.data.corrections import corrected, read_corrections
from spanread.data.fields import as_name, as_row, blank_row, mismatch, plain, show
from spanread.data.findings import Finding, Kind
from spanread.data.formats.base import LoadOptions, PathLike
from spanread.data.jsonl import FIELDS, example_from_dict, example_to_dict
from spanread.data.questions import read_questions
from spanread.data.raw import Built, Record, RecordFault, collector_paused, deferred
from spanread.data.rows import renamed
from spanread.data.sources import convert, data_files, known_columns, read_paths
from spanread.documents.decoding import using_encoding
from spanread.errors import DataError, named
from spanread.records import BadRecord, Example

logger = logging.getLogger("spanread")

Sources = PathLike | Iterable[Any]

_CELLS_NAMED = 50


class Loaded(NamedTuple):
    """An example or a bad record, with its file and its place in that file."""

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
    counts: Counter[Kind] = Counter()
    first: dict[Kind, list[Finding]] = {}

    def count(finding: Finding) -> None:
        counts[finding.kind] += 1
        if counts[finding.kind] <= _CELLS_NAMED:
            first.setdefault(finding.kind, []).append(finding)

    yield from (loaded.item for loaded in scan(sources, count, **options))
    for kind, found in first.items():
        counted = kind.counted(counts[kind])
        if kind.of_cell:
            lines = [f"{finding.id}: {finding.detail}" for finding in found]
            lines += ["`spanread check --all` lists the rest."] * (counts[kind] > len(found))
            logger.warning("%s:\n  %s", counted, "\n  ".join(lines))
        else:
            id = found[0].id
            logger.warning("%s. The first is %s; `spanread check` lists them.", counted, id)


def scan(
    sources: Sources, report: Callable[[Finding], None], **options: Unpack[LoadOptions]
) -> Iterator[Loaded]:
    """Like `stream`, but gives each item's place too, and calls `report` with each finding."""
    if unknown := options.keys() - LoadOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    if unset := [field for field in options.get("columns") or {} if field not in known_columns()]:
        raise DataError(
            f"--column cannot set {unset[0]!r}. Put the field first, as in context=passage. "
            f"The fields are {', '.join(FIELDS)}."
        )
    with using_encoding(options.get("encoding")):
        if questions := options.get("questions"):
            options["questions"] = read_questions(questions)
        # The encoding holds only in this copy, and not for files that the caller reads meanwhile.
        context = copy_context()
    items = _scan(sources, report, options)
    while loaded := context.run(next, items, None):
        yield loaded


def _scan(
    sources: Sources, report: Callable[[Finding], None], options: LoadOptions
) -> Iterator[Loaded]:
    labels, path = not options.get("for_prediction"), options.get("corrections")
    corrections = read_corrections(Path(path)) if path and labels else {}
    unused = corrections.copy()

    def build(name: str, where: str, value: Any) -> Example | BadRecord:
        def note(kind: Kind, detail: str) -> None:
            report(Finding(kind, name, where, detail))

        if isinstance(value, Built):
            for kind, detail in value.notes:
                report(Finding(kind, value.example.id, where, detail))
            return value.example
        if isinstance(value, Example):
            example = value if value.id else replace(value, id=name)
            if example.id not in corrections:
                return example
            value = example_to_dict(example)
        if isinstance(value, BadRecord):
            return value
        try:
            name = as_name(as_row(value).get("id"), "id") or name
            if name in corrections:
                unused.pop(name, None)
                value = corrected(value, corrections[name].value)
                note(Kind.CORRECTED, f"from {path}")
            return example_from_dict(value, name, labels=labels, note=note)
        except DataError as error:
            name = error.id if isinstance(error, RecordFault) else name
            return BadRecord(name, f"{where}: {error}")

    for source, prefix, records in _open(sources, options):
        for n, (where, value) in enumerate(records, 1 if prefix else 0):
            yield Loaded(source, where, build(f"{prefix}{n}", where, value))
    if unused:
        raise DataError(
            f"{next(iter(unused.values())).where}: the data has no record with the id "
            f"{show(list(unused))}. Mend the id, or remove the correction."
        )


def _open(sources: Any, options: LoadOptions) -> Iterator[tuple[str, str, Iterable[Record]]]:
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
        paths = [file for path in paths for file in data_files(path, options, warn=True)]
        names, each = _distinct_names(paths), read_paths(paths, options, folders)
        yield from zip(map(str, paths), (f"{name}-" for name in names), each, strict=True)
    else:
        values = (i if isinstance(i, Example | BadRecord) else deferred(plain, i) for i in items)
        rows = (Record(f"row {n}", value) for n, value in enumerate(values))
        records: Iterator[Record] = (row for row in rows if not blank_row(row.value))
        if not (first and isinstance(first[0], Example | BadRecord)):
            records = convert(renamed(records, options.get("columns") or {}), None, options)
        yield "rows", "", records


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


def _distinct_names(paths: list[Path]) -> list[str]:
    """Each path's stem or, where two share one, as much of the path as tells them apart."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - links keep their names
    if twice := [str(path) for path, n in Counter(whole).items() if n > 1]:
        raise DataError(f"{twice[0]} is given twice. Name it once.")
    stems = Counter(path.stem for path in whole)
    common = os.path.commonpath([path.parent for path in whole])
    return [p.stem if stems[p.stem] == 1 else p.relative_to(common).as_posix() for p in whole]
