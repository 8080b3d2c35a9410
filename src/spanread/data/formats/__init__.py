"""The registry of data formats. A new format is a module in this folder and a line in FORMATS."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from spanread.data.formats import (
    brat,
    c3,
    cmrc,
    doccano,
    flat,
    grid,
    haystack,
    label_studio,
    mrqa,
    multispanqa,
    nbme,
    papers,
    passage_table,
    quac,
    reviewed,
    squad,
)
from spanread.data.formats.base import DataFormat, LoadOptions
from spanread.records import Example

# The first format that matches is used, so a special case comes before the general one.
FORMATS = [
    passage_table.FORMAT,
    brat.FORMAT,
    multispanqa.FORMAT,
    haystack.FORMAT,
    flat.FORMAT,
    mrqa.FORMAT,
    cmrc.FORMAT,
    quac.FORMAT,
    squad.FORMAT,
    c3.FORMAT,
    papers.FORMAT,
    nbme.FORMAT,
    reviewed.FORMAT,
    label_studio.FORMAT,
    doccano.FORMAT,
    grid.FORMAT,
]


def format_of_record(value: Any) -> DataFormat | None:
    possible = (one for one in FORMATS if isinstance(value, one.record_type))
    return next((one for one in possible if one.recognises(value)), None)


def format_of_path(path: Path, options: LoadOptions) -> DataFormat | None:
    return next((one for one in FORMATS if one.claims(path, options)), None)


def format_of_examples(examples: Iterable[Example]) -> DataFormat | None:
    """The format that produced every one of the examples, if there is one."""
    rest = iter(examples)
    first = next(rest, None)
    found = next((one for one in FORMATS if first and one.produced(first)), None)
    return found if found and all(map(found.produced, rest)) else None
