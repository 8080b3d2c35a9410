"""MultiSpanQA: questions and contexts as lists of words, with a B, I or O tag for each word."""

from collections.abc import Iterable
from typing import Any

from spanread.data.fields import RawRow, as_list, as_row, as_text, mismatch, without
from spanread.data.formats.base import DataFormat, each
from spanread.data.raw import Record, by_row, deferred, numbered
from spanread.data.repairs import Label
from spanread.errors import DataError
from spanread.records import Span


def recognises(row: RawRow) -> bool:
    first = row["data"][0] if isinstance(row.get("data"), list) and row["data"] else row
    keys = "question", "context"
    return isinstance(first, dict) and all(isinstance(first.get(key), list) for key in keys)


def _items(where: str, value: Any) -> Iterable[Record]:
    if "data" in as_row(value):
        return numbered(where, "record", as_list(value["data"], "data"))
    return [Record(where, value)]


def _example(row: RawRow) -> RawRow:
    question, words = (
        [as_text(word, f"each word of {key}") for word in as_list(row.get(key), key)]
        for key in ("question", "context")
    )
    fields = {"question": " ".join(question), "context": " ".join(words), "multi": True}
    if row.get("label") is not None:
        fields["answers"] = deferred(_labels, words, row["label"])
    return without(row, "label") | fields


def _labels(words: list[str], label: Any) -> list[Label]:
    tags = as_list(label, "label")
    if len(tags) != len(words):
        raise DataError(f"it has {len(words)} words and {len(tags)} tags. Give each word one tag.")
    spans: list[Span] = []
    at = 0
    for word, tag, before in zip(words, tags, ["O", *tags], strict=False):
        if tag not in ("B", "I", "O"):
            raise mismatch("each tag", "B, I or O", tag)
        if tag != "O":
            spans.append((spans.pop()[0] if tag == "I" and before != "O" else at, at + len(word)))
        at += len(word) + 1
    context = " ".join(words)
    return [Label(context[start:end], [(start, end)]) for start, end in spans]


FORMAT = DataFormat(recognises, each(_items, by_row(_example)))
