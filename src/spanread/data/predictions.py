"""Reading predictions: JSON Lines, JSON from id to answers, or a table of ids and locations."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spanread.data import grid_tables
from spanread.data.fields import (
    as_integer,
    as_list,
    as_name,
    as_row,
    as_span,
    as_text,
    is_literal,
    mismatch,
    plain,
)
from spanread.data.jsonfiles import read_json
from spanread.data.locations import parse_location
from spanread.data.outputs import answer_table
from spanread.data.questions import Field, with_known
from spanread.data.raw import Record, collector_paused
from spanread.data.tables import is_binary, read_rows, read_table
from spanread.documents.decoding import first_line
from spanread.errors import DataError, named
from spanread.records import Answer, Example, Prediction, Span

PredictionSource = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Any]

_RECORD_FIELDS = ("id", "answers", "error")


@collector_paused()
def load_predictions(source: PredictionSource) -> list[Prediction]:
    """Predictions from a file, a mapping by id, or an iterable of Predictions or their dicts."""
    if isinstance(source, list) and all(isinstance(item, Prediction) for item in source):
        return source
    predictions = []
    for where, value in _records(source):
        try:
            predictions += [value] if isinstance(value, Prediction) else _parse(value)
        except DataError as error:
            raise DataError(f"{where}: {error}") from None
    return predictions


def load_cells(
    source: PredictionSource, gold: Sequence[Example], fields: Sequence[Field] = ()
) -> list[Prediction]:
    """Predictions for the cells of a grid, from another grid or as `load_predictions` reads them.

    Ids begin with a path, and two tables may be in different folders. So a prediction takes the id
    of the gold cell that shares the most trailing parts with its own, at least the file's name.
    """
    types = {e.question: Field(e.question, e.name or e.question, e.type) for e in gold}
    asked = with_known(list(fields), types.values()) or list(types.values())
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path and grid_tables.is_grid(path, asked):
        predictions = grid_tables.read_predictions(path, asked)
    else:
        predictions = load_predictions(source)
    wanted, given = _by_ending(e.id for e in gold), _by_ending(p.id for p in predictions)
    ids: dict[str, str] = {}
    taken: set[str] = set()
    for ending in sorted(wanted.keys() & given.keys(), key=lambda ending: (-len(ending), ending)):
        theirs, ours = sorted(given[ending] - ids.keys()), sorted(wanted[ending] - taken)
        if theirs and ours:
            if len(theirs) + len(ours) > 2:
                raise DataError(
                    f"These cells cannot be paired by their documents' paths: "
                    f"{named([*ours, *theirs])}. Keep both tables in one folder."
                )
            ids[theirs[0]] = ours[0]
            taken.add(ours[0])
    return [replace(one, id=ids.get(one.id, one.id)) for one in predictions]


def _by_ending(ids: Iterable[str]) -> dict[tuple[str, ...], set[str]]:
    found: dict[tuple[str, ...], set[str]] = {}
    for id in ids:
        document, _, field = id.partition("#")
        parts = ("", *document.replace("\\", "/").split("/"))
        for at in range(len(parts)):
            found.setdefault((*parts[at:], field), set()).add(id)
    return found


def _records(source: Any) -> Iterator[Record]:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if is_binary(path) or not is_literal(first_line(path) or "{"):
            return _submission(path)
        return read_json(path)
    if isinstance(source, Mapping):
        source = [source]
    elif hasattr(source, "columns") and hasattr(source, "to_dict"):
        source = source.to_dict("records")
    return (
        Record(f"Prediction {n}", item if isinstance(item, Prediction) else plain(item))
        for n, item in enumerate(source, 1)
    )


def _submission(path: Path) -> Iterator[Record]:
    first = next(read_table(path, ("id", "location", "correction")), None)
    if first and answer_table.recognises(first.value):
        raise DataError(
            f"{path} is an answer table, which has no ids to match. Give it as the gold data "
            "with no --predictions, and a model is scored against its corrections."
        )
    return read_rows(path, "id", "location")


def _parse(value: Any) -> list[Prediction]:
    row = as_row(value)
    if not any(field in row for field in _RECORD_FIELDS):
        return [_by_id(id, answers) for id, answers in row.items()]
    id = as_name(row.get("id"), "id") or ""
    if row.get("error") is not None:
        return [Prediction(id, error=str(row["error"]))]
    if "location" in row:
        return [Prediction(id, _located(as_text(row["location"] or "", "location")))]
    if "prediction_text" in row:  # As the Hugging Face and torchmetrics scorers take it.
        return [_by_id(id, row["prediction_text"])]
    answers = [_answer(item) for item in as_list(row.get("answers"), "answers")]
    unlocated = as_integer(row["unlocated"], "unlocated") if row.get("unlocated") else 0
    read = row.get("read") if isinstance(row.get("read"), int | float) else None
    return [Prediction(id, answers, read, unlocated=unlocated)]


def _by_id(id: str, value: Any) -> Prediction:
    try:
        items = value if isinstance(value, list) else [] if value in (None, "") else [value]
        return Prediction(id.strip(), [_answer(item) for item in items])
    except DataError as error:
        raise DataError(f"for the id {id!r}, {error}") from None


def _located(cell: str) -> list[Answer]:
    """One answer for each item of a list or, in a cell such as `0 8;12 18`, for each span."""
    mentions = parse_location(cell)
    if not is_literal(cell):
        mentions = [[span] for mention in mentions for span in mention]
    return [Answer("", [_span(span) for span in mention]) for mention in mentions]


def _answer(item: Any) -> Answer:
    if not isinstance(item, dict):
        return Answer(as_text(item, "an answer"), choice=item if type(item) is int else None)
    text, spans, choice = item.get("text"), item.get("spans"), item.get("choice")
    if text is None and not spans and choice is None:
        raise mismatch("an answer", "text, or an object with text, spans or choice", item)
    score = item.get("score", item.get("probability"))
    try:
        score = None if score is None else float(score)
    except (TypeError, ValueError, OverflowError):
        raise mismatch("score", "a number", score) from None
    # Other programs' files may use these keys in other ways, so what does not fit is ignored.
    sentence, meta = item.get("sentence"), item.get("meta")
    cited = isinstance(sentence, str) and item.get("sentence_span")
    return Answer(
        "" if text is None else as_text(text, "text"),
        [_span(pair) for pair in as_list(spans or [], "spans")],
        score if score is not None and math.isfinite(score) else None,
        None if choice is None else as_integer(choice, "choice"),
        value=item["value"] if isinstance(item.get("value"), str) else None,
        generated=item.get("generated") is True,
        ocr=item.get("ocr") is True,
        rival=item.get("rival") is True,
        sentence=sentence if cited else None,
        sentence_span=_span(item["sentence_span"]) if cited else None,
        meta=meta if isinstance(meta, dict) else {},
    )


def _span(pair: Any) -> Span:
    start, end = as_span(pair)
    if 0 <= start <= end < 2**32:
        return start, end
    raise mismatch("a span", "a start and a later end in the text, as in [0, 8]", pair)
