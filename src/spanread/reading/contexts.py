"""Turning what a caller gives to `ask` and `predict` into examples and documents."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from spanread.errors import DataError
from spanread.records import BadRecord, Document, Example

Context = str | Document


def with_context(example: Example, context: object) -> Example:
    """The example as a question about one context, or about a list of them."""
    if isinstance(context, str):
        return replace(example, context=_text(context))
    return replace(example, documents=_documents(context))


def as_records(
    examples: Iterable[Example | BadRecord | Mapping[str, Any]],
) -> Iterator[Example | BadRecord]:
    if isinstance(examples, str | Path | Mapping):
        raise DataError("predict takes a list of examples. Open a file with spanread.load.")
    return (_record(row, number) for number, row in enumerate(examples))


def _record(row: Example | BadRecord | Mapping[str, Any], number: int) -> Example | BadRecord:
    if isinstance(row, Example | BadRecord):
        return row
    from spanread.data.jsonl import example_from_dict

    try:
        return example_from_dict(row, str(number), labels=False)
    except DataError as error:
        name = row.get("id", number) if isinstance(row, Mapping) else number
        return BadRecord(str(name), f"Example {number}: {error}")


def _text(context: str) -> str:
    """Refuse the name of a file, which is given in the belief that the file will be read."""
    named = (
        len(context) < 1000 and any(mark in context for mark in "./\\") and context.strip("./\\~ ")
    )
    if named and os.path.exists(os.path.expanduser(context)):  # noqa: PTH110, PTH111
        raise DataError(
            f"The context {context!r} is the path of a file or folder, and ask takes text. Read it "
            f"with spanread.load_documents({context!r}), and give that as the context."
        )
    return context


def _documents(contexts: object) -> tuple[Document, ...]:
    if isinstance(contexts, Document):
        return (contexts,)
    if not isinstance(contexts, Iterable) or isinstance(contexts, bytes | Mapping):
        contexts = [contexts]
    documents = []
    for number, context in enumerate(contexts):
        if not isinstance(context, str | Document):
            raise DataError(
                f"A context is a {type(context).__name__}. Give text, or open files with "
                "spanread.load_documents."
            )
        documents.append(Document(_text(context), number) if isinstance(context, str) else context)
    return tuple(documents)
