"""Named collections of documents, which are loaded once and then asked many times."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from spanread.data.fields import as_text, plain
from spanread.documents.loading import find_documents, read_document
from spanread.errors import DataError, SpanreadError
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader
from spanread.records import Document, Example
from spanread.server import schemas
from spanread.server.limits import Limits, Refusal

logger = logging.getLogger(__name__)

MOST_COLLECTIONS = 1000
LONGEST_NAME = 100
# Each answer repeats its document's metadata, so this also bounds the size of a reply.
MOST_META_BYTES = 10_000
# What a document takes beside its text, so that many empty ones are not free.
_DOCUMENT_BYTES = 500

UNKNOWN = "There is no collection of that name. GET /v1/collections lists them."


@dataclass(frozen=True)
class Collection:
    """The reader knows a collection's index by its documents, so this one tuple serves each time.

    One that is `fixed` was loaded from a folder, whose `unread` files could not be opened.
    """

    name: str
    documents: tuple[Document, ...]
    fixed: bool = False
    unread: tuple[str, ...] = ()

    @cached_property
    def characters(self) -> int:
        return sum(len(document.text) for document in self.documents)

    @cached_property
    def nbytes(self) -> int:
        return sum(map(_nbytes, self.documents))

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "documents": len(self.documents),
            "characters": self.characters,
            "bytes": self.nbytes,
            "fixed": self.fixed,
            "unread": list(self.unread),
        }


class Collections:
    """Any thread may look a collection up. Only one at a time may add or delete."""

    def __init__(self, reader: BaseReader, limits: Limits, fixed: Sequence[Collection]) -> None:
        self._reader, self._limits = reader, limits
        self._all: dict[str, Collection] = {}
        # A question with no context is about this one.
        self.default = fixed[0] if len(fixed) == 1 else None
        for collection in fixed:
            if problem := self.put(collection):
                logger.warning("A trial question about %s failed: %s", collection.name, problem)

    def get(self, name: str) -> Collection | None:
        return self._all.get(name)

    def all(self) -> list[Collection]:
        return sorted(self._all.values(), key=lambda collection: collection.name)

    def put(self, collection: Collection) -> str | None:
        """Index a collection and then offer it. Returns the error of a trial question, if any."""
        others = self._without(collection.name)
        if len(others) >= MOST_COLLECTIONS:
            raise Refusal(413, f"A server holds {MOST_COLLECTIONS:,} collections. Delete one.")
        if (
            sum(one.nbytes for one in [collection, *others.values()])
            > self._limits.collections_bytes
        ):
            raise Refusal(
                413,
                f"The collections would hold more than {self._limits.collections_mb:,} MB of text, "
                "this server's limit. Delete one, or start it with a higher --max-collections-mb.",
            )
        problem = self._index(collection)
        self._all = others | {collection.name: collection}
        return problem

    def delete(self, name: str) -> None:
        if name not in self._all:
            raise Refusal(404, UNKNOWN)
        self._all = self._without(name)

    def _without(self, name: str) -> dict[str, Collection]:
        if name in self._all and self._all[name].fixed:
            raise Refusal(409, "That collection is from --documents, and cannot be changed.")
        return {key: one for key, one in self._all.items() if key != name}

    def _index(self, collection: Collection) -> str | None:
        """The reader builds its index at the first question. This one is in the text's language."""
        if not uses_index(self._reader, self._reader.options):
            return None
        opening = next(filter(None, (one.text.strip()[:60] for one in collection.documents)), "?")
        trial = Example(question=opening, documents=collection.documents)
        try:
            # The second is a field, which is asked of every document whichever one its words name.
            trials = [trial, replace(trial, name="trial")]
            _, prediction = self._reader.predict(trials, always_answer=True, top_k=1)
        except SpanreadError as error:
            return str(error)
        return prediction.error


def uses_index(reader: BaseReader, options: ReadOptions) -> bool:
    """Whether a question reads only the passages that an index finds, and not every word."""
    one_span_model = reader.head == "span" and len(reader.folders) == 1
    return one_span_model and not (options.exact or options.all_answers)


def parse(name: str, body: bytearray) -> Collection:
    """The collection in a request. A document with no name is named by its position."""
    _check_name(name)
    if not isinstance(value := schemas.parse_json(body), dict):
        raise DataError('The body is not an object. Send {"documents": ["...", "..."]}.')
    documents = []
    for number, one in enumerate(schemas.checked(schemas.NewCollection, value).documents):
        try:
            documents.append(_document(one, number))
        except DataError as error:
            raise DataError(f"Document {number}: {error}") from None
    return Collection(name, tuple(documents))


def _document(item: Any, number: int) -> Document:
    if not isinstance(item, str | dict):
        raise DataError('it is not text, or an object with "text".')
    given = schemas.checked(schemas.Document, {"text": item} if isinstance(item, str) else item)
    meta = plain(given.meta or {})
    if len(schemas.to_json(meta)) > MOST_META_BYTES:
        raise DataError(f"its meta is over {MOST_META_BYTES:,} bytes. Send less of it.")
    return Document(as_text(given.text, "text"), given.name or number, title=given.title, meta=meta)


def load_folders(folders: Iterable[tuple[str, Path]], limits: Limits) -> list[Collection]:
    """A collection for each name and path. A document is named by its path within the folder."""
    loaded: dict[str, Collection] = {}
    room = limits.collections_bytes
    for name, folder in folders:
        _check_name(name)
        if name in loaded:
            raise DataError(f"Two collections are called {name}. Give --documents NAME=FOLDER.")
        documents, unread = [], []
        for path in find_documents(folder):
            shown = path.relative_to(folder).as_posix() if folder.is_dir() else path.name
            try:
                documents.append(read_document(path, shown))
            except DataError as error:
                logger.warning("Left out of %s: %s", name, error)
                unread.append(shown)
                continue
            if (room := room - _nbytes(documents[-1])) < 0:
                raise DataError(
                    f"With {folder}, the documents have more than {limits.collections_mb:,} MB of "
                    "text. Give fewer, or a higher --max-collections-mb."
                )
        if not documents:
            raise DataError(f"No document in {folder} can be read.")
        logger.info("Documents in the collection %s: %d.", name, len(documents))
        loaded[name] = Collection(name, tuple(documents), True, tuple(unread))
    return list(loaded.values())


def _check_name(name: str) -> None:
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()) or "/" in name:
        raise DataError(
            f"A collection's name has 1 to {LONGEST_NAME} printable characters, and no slash."
        )


def _nbytes(document: Document) -> int:
    described = schemas.to_json([document.name, document.title, document.meta])
    return len(document.text.encode(errors="replace")) + len(described) + _DOCUMENT_BYTES
