"""The table that `predict --questions` writes, read back with a reviewer's corrections."""

import logging
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from spanread.data.outputs.spreadsheets import unescape_cell
from spanread.data.raw import (
    Record,
    Row,
    as_row,
    as_span,
    as_text,
    blank,
    deferred,
    expand,
    mismatch,
)
from spanread.data.repairs import Label
from spanread.errors import DataError, named
from spanread.records import Span
from spanread.text.locate import locate

logger = logging.getLogger(__name__)


def recognises(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() >= {"document", "question", "correction"}


def read(records: Iterable[Record], folder: Path) -> Iterator[Record]:
    """One record for each document and question, however the rows were sorted."""
    from spanread.documents.loading import read_document

    pairs: dict[object, Record] = {}
    for where, row in expand(records, lambda where, value: [Record(where, _cells(value))]):
        if isinstance(row, DataError):
            pairs[where] = Record(where, row)
        else:
            key = row["document"].strip(), row["question"].strip()
            pairs.setdefault(key, Record(where, []))[1].append(row)

    unread: dict[str, None] = {}

    @cache
    def text_of(name: str) -> str:
        return read_document(folder / name.replace("\\", "/")).text

    def example(where: str, rows: list[Row]) -> Iterator[Record]:
        name = rows[0]["document"].strip()
        try:
            context = text_of(name)
        except DataError:
            if any(blank(row["error"]) or not blank(row["correction"]) for row in rows):
                raise
            unread[name] = None
            return
        answers = deferred(_labels, rows, context)
        row = {"context": context, "question": rows[0]["question"].strip(), "answers": answers}
        multi = isinstance(answers, list) and len(answers) > 1
        yield Record(where, row | {"multi": multi, "meta": {"document": name}})

    yield from expand(pairs.values(), example)
    if unread:
        logger.warning(
            "Documents that failed, have no correction and still cannot be read, left out: %s",
            named(list(unread)),
        )


def _cells(value: Any) -> Row:
    row = as_row(value)
    names = ("document", "question", "answer", "start", "end", "correction", "error")
    cells = {name: "" if row.get(name) is None else as_text(row[name], name) for name in names}
    if blank(cells["document"]):
        raise DataError("its document is blank. Fill it in, or remove the row.")
    if "\0" in cells["document"]:
        raise mismatch("document", "a file's path", cells["document"])
    return {name: unescape_cell(cell) for name, cell in cells.items()}


def _labels(rows: list[Row], context: str) -> list[Label] | None:
    reviewed = [row for row in rows if not blank(row["correction"])]
    labels = []
    for row in reviewed:
        verdict = row["correction"].strip()
        if verdict.upper() == "OK" and not blank(row["error"]):
            raise DataError("OK confirms a row that has an error. Type the answer, or NONE.")
        if verdict.upper() == "OK" and not blank(row["answer"]):
            label = Label(row["answer"], _spans(row, context), retyped=True)
        elif verdict.upper() not in ("OK", "NONE"):
            label = _typed(verdict, context, _spans(row, context))
        else:
            continue
        if label not in labels:
            labels.append(label)
    return labels if reviewed else None


def _spans(row: Row, context: str) -> list[Span]:
    """The row gives its answer's outer bounds. Any fragments are found again within them."""
    if blank(row["start"]) or blank(row["end"]):
        return []
    start, end = as_span([row["start"], row["end"]])
    words = row["answer"].split()
    if not words or context[start:end].split() == words:
        return [(start, end)]
    spans: list[Span] = []
    at = start
    for n, word in enumerate(words, 1):
        found = (context.rfind if n == len(words) else context.find)(word, at, end)
        if found < 0:
            return [(start, end)]
        joins = spans and not context[at:found].strip()
        at = found + len(word)
        spans.append((spans.pop()[0] if joins else found, at))
    return spans


def _typed(text: str, context: str, shown: list[Span]) -> Label:
    """Of several places, the reviewer means the one that overlaps the answer being corrected."""
    near = [(a, b) for a, b in locate(context, text) if any(a < d and c < b for c, d in shown)]
    if len(near) == 1:
        return Label(context[slice(*near[0])], near)
    return Label(text, [], retyped=True)
