"""SQuAD 1.1 and 2.0, and the many sets in their layout."""

from collections.abc import Iterable, Iterator
from typing import Any

from spanread.data.raw import Record, as_list, as_row, expand, numbered, without


def recognises(value: Any) -> bool:
    return isinstance(value, dict) and (
        isinstance(value.get("data"), list) or "paragraphs" in value or "qas" in value
    )


def read(records: Iterable[Record]) -> Iterator[Record]:
    """A record may be the whole file, an article or a paragraph."""
    return expand(records, lambda where, value: _descend(where, value, {}))


def _descend(where: str, value: Any, inherited: dict[str, Any]) -> Iterable[Record]:
    row = as_row(value)
    for key, noun in (("data", "article"), ("paragraphs", "paragraph"), ("qas", "question")):
        if key in row and "question" not in row:
            shared = {} if key == "data" else inherited | without(row, key, "id")
            if key == "qas" and "id" in row:
                shared["paragraph_id"] = row["id"]
            parts = numbered(where, noun, as_list(row[key], key))
            return expand(parts, lambda where, part: _descend(where, part, shared))  # noqa: B023
    return [Record(where, inherited | row)]
