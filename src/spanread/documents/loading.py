"""Files and folders as Documents."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from spanread.documents import limits
from spanread.documents.decoding import decode, read_bytes
from spanread.documents.docx import from_docx
from spanread.documents.html import from_html
from spanread.documents.pdf import from_pdf
from spanread.errors import DataError, named
from spanread.records import Document

logger = logging.getLogger(__name__)

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def _from_text(content: bytes, name: str) -> Document:
    return Document(decode(content, name), name)


_KINDS: dict[str, tuple[Callable[[bytes, str], Document], limits.Limit]] = {
    ".txt": (_from_text, limits.TEXT_FILE),
    ".md": (_from_text, limits.TEXT_FILE),
    ".pdf": (from_pdf, limits.DOCUMENT_FILE),
    ".docx": (from_docx, limits.DOCUMENT_FILE),
    ".html": (from_html, limits.TEXT_FILE),
    ".htm": (from_html, limits.TEXT_FILE),
}
SUFFIXES = tuple(_KINDS)
_LISTED = ", ".join(SUFFIXES)


def read_document(path: str | os.PathLike[str], name: str | None = None) -> Document:
    """One file's text, named by its path unless `name` is given."""
    try:
        with Path(path).open("rb") as file:
            return read_stream(file, name or str(path), Path(path).suffix or ".txt")
    except OSError as error:
        raise DataError(f"{name or path} cannot be read: {error.strerror}.") from None


def read_stream(stream: BinaryIO, name: str, suffix: str | None = None) -> Document:
    """The text of an upload or a pipe, whose kind is given by `suffix` or the end of `name`."""
    kind = (suffix or Path(name).suffix).lower()
    if kind not in _KINDS:
        raise DataError(
            f"{name} is not a kind of document that can be read. Save it as one of {_LISTED}."
        )
    extract, limit = _KINDS[kind]
    document = extract(read_bytes(stream, limit, name), name)
    limits.DOCUMENT_TEXT.check(len(document.text), f"The text of {name}")
    if not document.text.strip():
        logger.warning("%s has no text in it.", name)
    return document


def find_documents(paths: Paths, ignore: Iterable[Path] = ()) -> list[Path]:
    """The files named, and the documents anywhere under the folders named, each once.

    A folder's documents are sorted, and its other files are named in a warning. Hidden files,
    Office's lock files and those in `ignore` are passed over.
    """
    ignored = {path.resolve() for path in ignore}
    found: dict[Path, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.exists():
            raise DataError(f"{path} does not exist. Give a file or a folder.")
        for file in _documents_in(path, ignored) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def load_documents(paths: Paths) -> list[Document]:
    """Read files and folders. The first document that cannot be read raises DataError."""
    return [read_document(path) for path in find_documents(paths)]


def _documents_in(folder: Path, ignored: set[Path]) -> list[Path]:
    files = [file for file in _walk(folder, frozenset()) if file.resolve() not in ignored]
    if others := [str(file) for file in files if file.suffix.lower() not in _KINDS]:
        logger.warning("Not read, as only %s are documents: %s", _LISTED, named(others, 20))
    if len(others) == len(files):
        raise DataError(f"{folder} has no documents in it. They end in {_LISTED}.")
    return [file for file in files if file.suffix.lower() in _KINDS]


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    # Unlike rglob, this follows links to folders and fails on a folder that may not be listed.
    if (real := folder.resolve()) in above:
        return
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "~$")):
            yield from _walk(path, above | {real}) if path.is_dir() else [path]
