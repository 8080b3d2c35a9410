"""Spans written as text, such as `0 2;12 18`, in submissions, corrections and annotations."""

import re
from itertools import zip_longest
from typing import Any

from spanread.data.fields import RawRow, as_list, as_text, blank, is_literal, mismatch
from spanread.data.repairs import Label
from spanread.records import Span

_FRAGMENT = re.compile(r"\s*(\d{1,12})\s+(\d{1,12})\s*")


def parse_location(cell: Any) -> list[list[Span]]:
    """The fragments of each mention in `['0 8', '0 2;12 18']`. A bare `0 2;12 18` is one."""
    if blank(cell):
        return []
    mentions = []
    for item in (
        [cell] if isinstance(cell, str) and not is_literal(cell) else as_list(cell, "location")
    ):
        written = ";".join(map(str, item)) if isinstance(item, list) else str(item)
        matches = [_FRAGMENT.fullmatch(part) for part in written.split(";") if part.strip()]
        if not all(matches):
            raise mismatch("location", "pairs of offsets, as in ['0 8', '0 2;12 18']", cell)
        mentions.append([(int(match[1]), int(match[2])) for match in matches if match])
    return [mention for mention in mentions if mention]


def located_labels(row: RawRow) -> list[Label] | None:
    """Pair each annotation with its location. Either column may be absent."""
    annotation, location = row.get("annotation"), row.get("location")
    if annotation == location == "[]":  # Most rows.
        return []
    if blank(annotation) and blank(location):
        return None
    texts = [] if blank(annotation) else [annotation]
    if isinstance(annotation, list) or is_literal(annotation):
        texts = as_list(annotation, "annotation")
    texts = [" ".join(map(str, text)) if isinstance(text, list) else text for text in texts]
    absent = None if blank(annotation) else ""
    return [
        Label(
            absent if text is None else as_text(text, "annotation"), spans or [], offsets_win=True
        )
        for text, spans in zip_longest(texts, parse_location(location))
    ]
