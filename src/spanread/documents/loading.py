"""Files and folders as Documents."""

import codecs
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal

from spanread.documents import limits
from spanread.documents.decoding import decode, read_bytes, using_encoding
from spanread.documents.docx import from_docx
from spanread.documents.html import from_html
from spanread.documents.markdown import from_markdown
from spanread.documents.pdf.reading import from_image, from_pdf, missing_ocr
from spanread.errors import DataError, named
from spanread.records import Document

logger = logging.getLogger(__name__)

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def _from_text(content: bytes, name: str) -> Document:
    return Document(decode(content, name), name)


def _from_unknown(content: bytes, name: str) -> Document:
    """A file whose name does not give its kind, such as `Apache-2.0` or `2301.00001`."""
    if content.startswith(b"%PDF-"):
        return from_pdf(content, name)
    if content.count(0, 0, 8192) > 1 and not content.startswith((codecs.BOM_LE, codecs.BOM_BE)):
        raise _not_a_document(name, f"Save it as one of {_LISTED}.")
    return _from_text(content, name)


def _not_a_document(name: str, way_out: str) -> DataError:
    return DataError(f"{name} is not a kind of document that can be read. {way_out}")


_IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
_KINDS: dict[str, tuple[Callable[[bytes, str], Document], limits.Limit]] = {
    ".txt": (_from_text, limits.TEXT_FILE),
    ".md": (from_markdown, limits.TEXT_FILE),
    ".pdf": (from_pdf, limits.DOCUMENT_FILE),
    ".docx": (from_docx, limits.DOCUMENT_FILE),
    ".html": (from_html, limits.TEXT_FILE),
    ".htm": (from_html, limits.TEXT_FILE),
    **dict.fromkeys(_IMAGES, (from_image, limits.DOCUMENT_FILE)),
}
SUFFIXES = tuple(_KINDS)
_LISTED = ", ".join(SUFFIXES)
# Formats that are not plain text, even where their bytes could pass for it.
_OTHER_FORMATS = {
    **dict.fromkeys((".doc", ".rtf", ".odt", ".pages", ".wps"), "Save it as .docx or .pdf."),
    **dict.fromkeys((".xls", ".xlsx", ".ods", ".numbers"), "Save it as .csv or .pdf."),
    **dict.fromkeys((".ppt", ".pptx", ".odp", ".epub", ".ps"), f"Save it as one of {_LISTED}."),
    **dict.fromkeys((".eml", ".msg", ".mht", ".mhtml"), "Save it as .txt, .html or .pdf."),
    **dict.fromkeys((".gif", ".heic", ".svg"), "Save it as .png or .pdf."),
    **dict.fromkeys((".zip", ".gz", ".7z", ".rar", ".tar"), "Unpack it first."),
}


def read_document(path: str | os.PathLike[str], name: str | None = None) -> Document:
    """One file's text, named by its path unless `name` is given."""
    try:
        with Path(path).open("rb") as file:
            return read_stream(file, name or str(path), Path(path).suffix)
    except OSError as error:
        raise DataError(f"{name or path} cannot be read: {error.strerror}.") from None


def read_stream(stream: BinaryIO, name: str, suffix: str | None = None) -> Document:
    """The text of an upload or a pipe, whose kind is given by `suffix` or the end of `name`."""
    kind = (Path(name).suffix if suffix is None else suffix).lower()
    if kind in _OTHER_FORMATS:
        raise _not_a_document(name, _OTHER_FORMATS[kind])
    extract, limit = _KINDS.get(kind, (_from_unknown, limits.TEXT_FILE))
    document = extract(read_bytes(stream, limit, name), name)
    limits.DOCUMENT_TEXT.check(len(document.text), f"The text of {name}")
    if not document.text.strip():
        logger.warning("%s has no text in it.", name)
    return document


def find_documents(paths: Paths, ignore: Iterable[Path] = ()) -> list[Path]:
    """The files named, and the documents anywhere under the folders named, each once.

    A folder's documents are sorted, and its other files are named in a warning. Hidden files,
    Office's lock files and those in `ignore` are passed over. Images count as documents if OCR
    is installed.
    """
    ignored = {path.resolve() for path in ignore}
    found: dict[Path, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.exists():
            raise DataError(f"{path} does not exist. Give a file or a folder.")
        for file in _documents_in(path, ignored) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def load_documents(
    paths: Paths, *, encoding: str | None = None, on_error: Literal["raise", "skip"] = "raise"
) -> list[Document]:
    """Read files and folders. `encoding` is that of any text files that are not UTF-8.

    The first document that cannot be read raises DataError. With `on_error="skip"` it is named in a
    warning and the others are returned, unless none can be read.
    """
    if on_error not in ("raise", "skip"):
        raise DataError(f'on_error is {on_error!r}. Give "raise" or "skip".')
    files = find_documents(paths)
    documents: list[Document] = []
    with using_encoding(encoding):
        for number, path in enumerate(files, 1):
            try:
                documents.append(read_document(path))
            except DataError as error:
                if on_error == "raise" and len(files) > 1:
                    error.add_note('To go on past such files, pass on_error="skip".')
                if on_error == "raise" or (number == len(files) and not documents):
                    raise
                logger.warning("Skipped: %s", error)
    return documents


def _documents_in(folder: Path, ignored: set[Path]) -> list[Path]:
    files = [file for file in _walk(folder, frozenset()) if file.resolve() not in ignored]
    if others := [str(file) for file in files if file.suffix.lower() not in _KINDS]:
        logger.warning("Not read, as only %s are documents: %s", _LISTED, named(others, 20))
    if len(others) == len(files):
        raise DataError(f"{folder} has no documents in it. They end in {_LISTED}.")
    documents = [file for file in files if file.suffix.lower() in _KINDS]
    images = [str(file) for file in documents if file.suffix.lower() in _IMAGES]
    if not images or not (advice := missing_ocr()):
        return documents
    if len(images) == len(documents):
        raise DataError(f"{folder} has only images in it. {advice}")
    logger.warning("Images not read: %s. %s", named(images, 20), advice)
    return [file for file in documents if file.suffix.lower() not in _IMAGES]


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    # Unlike rglob, this follows links to folders and fails on a folder that may not be listed.
    if (real := folder.resolve()) in above:
        return
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "~$")):
            yield from _walk(path, above | {real}) if path.is_dir() else [path]
