"""Turning what a caller gives to `ask` and `predict` into examples and documents.

The documents of LangChain, Haystack and LlamaIndex are recognised by their attributes, so none of
those libraries is imported.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, Protocol

from spanread.errors import DataError
from spanread.records import BadRecord, Document, Example

# The keys under which those libraries' loaders say where a document came from.
_SOURCE_KEYS = ("source", "file_path", "file_name", "filename", "url", "name")


class _HasMetadata(Protocol):
    @property
    def metadata(self) -> Any: ...


class _HasMeta(Protocol):
    @property
    def meta(self) -> Any: ...


Context = str | Document | _HasMetadata | _HasMeta | tuple[_HasMetadata, float]


def with_context(example: Example, context: object) -> Example:
    """The example as a question about one context, or about a list of them."""
    if isinstance(context, str):
        return replace(example, context=_text(context))
    return replace(example, context="", documents=as_documents(context))


def as_documents(contexts: object) -> tuple[Document, ...]:
    """One context or several. In a list, one that names no source is named by its position."""
    if document := _document(contexts):
        return (document,)
    if not isinstance(contexts, Iterable) or isinstance(contexts, str | bytes | Mapping):
        contexts = [contexts]
    documents = []
    for number, context in enumerate(contexts):
        if isinstance(context, str):
            context = Document(_text(context), number)
        if not (document := _document(context, number)):
            raise DataError(
                f"A context is a {type(context).__name__}. Give text or a LangChain, Haystack or "
                "LlamaIndex document, or open files with spanread.load_documents."
            )
        documents.append(document)
    return tuple(documents)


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
        if isinstance(row, Mapping) and _has_documents(context := row.get("context")):
            bare = example_from_dict({**row, "context": ""}, str(number), labels=False)
            return with_context(bare, context)
        return example_from_dict(row, str(number), labels=False)
    except DataError as error:
        name = row.get("id", number) if isinstance(row, Mapping) else number
        return BadRecord(str(name), f"Example {number}: {error}")


def _has_documents(context: object) -> bool:
    return any(map(_document, context if isinstance(context, list | tuple) else [context]))


def _document(context: Any, position: int | None = None) -> Document | None:
    """A document of any of the libraries as spanread's own. None for anything else."""
    if isinstance(context, tuple) and len(context) == 2 and isinstance(context[1], Real):
        context = context[0]  # LangChain's vector stores pair each document with its score.
    if isinstance(context, Document):
        return context
    if hasattr(context, "page_content") and hasattr(context, "metadata"):  # LangChain
        text, meta = context.page_content, context.metadata
    elif hasattr(context, "content") and hasattr(context, "meta"):  # Haystack
        text, meta = context.content or "", context.meta
    elif hasattr(context, "get_content") and hasattr(context, "metadata"):  # LlamaIndex
        text, meta = context.get_content(), context.metadata
    else:
        return None
    if not isinstance(text, str) or not isinstance(meta, Mapping | None):
        return None
    meta = dict(meta or {})
    name = _first_text(meta, _SOURCE_KEYS) or position
    return Document(text, name, title=_first_text(meta, ["title"]), meta=meta)


def _first_text(meta: Mapping[str, Any], keys: Iterable[str]) -> str | None:
    found = (str(value) for value in map(meta.get, keys) if isinstance(value, str | os.PathLike))
    return next(filter(str.strip, found), None)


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
