"""The table that `predict --questions` writes, read back with a reviewer's corrections."""

import logging
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from spanread.data.anchoring import find_again
from spanread.data.fields import RawRow, as_span, as_text, blank, mismatch
from spanread.data.formats.base import DataFormat, LoadOptions
from spanread.data.outputs.answer_table import COLUMNS, recognises
from spanread.data.outputs.spreadsheets import unescape_cell
from spanread.data.raw import Record, by_row, expand
from spanread.data.repairs import Label, quote
from spanread.data.verdicts import Verdict, only_rejected, read_correction
from spanread.documents.loading import read_document
from spanread.errors import DataError, named
from spanread.records import Span
from spanread.text.locate import locate
from spanread.text.values import ValueType, day_first

logger = logging.getLogger(__name__)


def read(records: Iterable[Record], path: Path | None, _: LoadOptions) -> Iterator[Record]:
    """One record for each document and question, however the rows were sorted."""
    folder = path.parent if path else Path()
    pairs: dict[object, Record] = {}
    for where, row in expand(records, by_row(_cells)):
        if isinstance(row, DataError):
            pairs[where] = Record(where, row)
        else:
            key = row["document"].strip(), row["question"].strip()
            pairs.setdefault(key, Record(where, []))[1].append(row | {"where": where})

    unread: dict[str, None] = {}

    @cache
    def text_of(name: str) -> str:
        return read_document(folder / name.replace("\\", "/")).text

    def example(where: str, rows: list[RawRow]) -> Iterator[Record]:
        name = rows[0]["document"].strip()
        try:
            context = text_of(name)
        except DataError:
            if any(blank(row["error"]) or not blank(row["correction"]) for row in rows):
                raise
            unread[name] = None
            return
        where, answers = _labels(rows, context)
        row: RawRow = {
            "context": context,
            "question": rows[0]["question"].strip(),
            "answers": answers,
        }
        multi = isinstance(answers, list) and len(answers) > 1
        if kind := rows[0]["type"].strip():
            row["field"], multi = {"type": kind}, multi or kind == "list"
        yield Record(where, row | {"multi": multi, "meta": {"document": name}})

    yield from expand(pairs.values(), example)
    if unread:
        logger.warning(
            "Documents that failed, have no correction and still cannot be read, left out: %s",
            named(list(unread)),
        )


def _cells(row: RawRow) -> RawRow:
    names = (*COLUMNS, "value", "type")
    cells = {name: "" if row.get(name) is None else as_text(row[name], name) for name in names}
    if blank(cells["document"]):
        raise DataError("its document is blank. Fill it in, or remove the row.")
    if "\0" in cells["document"]:
        raise mismatch("document", "a file's path", cells["document"])
    unanswered = "answer" in row and blank(cells["start"]) and blank(cells["score"])
    return {name: unescape_cell(cell) for name, cell in cells.items()} | {"unanswered": unanswered}


def _labels(rows: list[RawRow], context: str) -> Record:
    """The labels of one question's rows, or their fault, with the place of the row at fault."""
    reviewed = [row for row in rows if not blank(row["correction"])]
    labels, decided = [], False
    for row in reviewed:
        try:
            meaning, label = _corrected(row, context)
        except DataError as error:
            return Record(row["where"], error)
        decided |= meaning is not Verdict.WRONG
        if label and label not in labels:
            labels.append(label)
    if reviewed and not decided:
        return Record(reviewed[0]["where"], only_rejected(reviewed[0]["correction"]))
    return Record(rows[0]["where"], labels if reviewed else None)


def _corrected(row: RawRow, context: str) -> tuple[Verdict | str, Label | None]:
    """What a correction says, and its label. In a row with a type it is a value of that type."""
    typed, shown = row["correction"].strip(), row["value"].strip()
    kind = ValueType.parse(row["type"].strip() or ("yes/no" if shown in ("yes", "no") else None))
    # A tick or a cross says that the row is right or wrong. It is never the value yes or no.
    if not kind.quoted and typed not in "xX✓✔√对" and (value := kind.value(typed)):
        return typed, Label(typed, [], value=value)
    meaning = read_correction(typed, row["question"], context)
    label = _label(row, meaning, context)
    if label and meaning is Verdict.RIGHT:
        # A spreadsheet may have reformatted the value, so it is read from the words again.
        value = kind.value(label.text or "", day_first(context)) if kind.parsed else shown
        label = label._replace(value=value or None)
    elif label and isinstance(meaning, str) and row["type"].strip():
        value, places = kind.locate(context, meaning)
        spans = label.spans or places[:1]
        label = Label(quote(context, spans) or meaning, spans, retyped=True, value=value)
    return meaning, label


def _label(row: RawRow, meaning: Verdict | str, context: str) -> Label | None:
    if meaning is Verdict.RIGHT and not blank(row["error"]):
        raise DataError("OK confirms a row that has an error. Type the answer, or NONE.")
    if meaning is Verdict.RIGHT and blank(row["answer"]) and not row["unanswered"]:
        raise DataError("OK confirms a row whose answer was removed. Type the answer, or NONE.")
    if isinstance(meaning, str):
        text, spans = meaning, _typed(meaning, row, context)
    elif meaning is Verdict.RIGHT and not blank(row["answer"]):
        text, spans = row["answer"], _shown(row, context)
    else:
        return None
    if spans:
        return Label(quote(context, spans), spans)
    if meaning is Verdict.RIGHT and (bounds := _bounds(row)) and len(locate(context, text)) > 1:
        return Label(text, [bounds])  # Its sentence is gone, so only its old offsets can choose.
    return Label(text, [], retyped=True)


def _bounds(row: RawRow) -> Span | None:
    return None if blank(row["start"]) or blank(row["end"]) else as_span([row["start"], row["end"]])


def _shown(row: RawRow, context: str) -> list[Span]:
    """The spans of the row's own answer. An answer in an LLM's own words has none."""
    bounds = _bounds(row)
    return find_again(context, row["answer"], bounds, row["sentence"]) if bounds else []


def _typed(text: str, row: RawRow, context: str) -> list[Span]:
    """The span of typed words. If they recur, it is the one at the row's answer or sentence."""
    places = locate(context, text)
    if len(places) == 1:
        return places
    shown = _shown(row, context)
    near = [(a, b) for a, b in places if any(a < d and c < b for c, d in shown)]
    if len(near) == 1:
        return near
    if places and len(locate(row["sentence"], text)) != 1:
        return []
    return find_again(context, text, shown[0] if shown else _bounds(row), row["sentence"])


FORMAT = DataFormat(recognises, read, columns=("document", "correction"))
