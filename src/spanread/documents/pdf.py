"""The text of a PDF file."""

import logging
import re
import threading
import zlib
from contextlib import suppress
from itertools import accumulate
from typing import Any

from spanread.documents import limits
from spanread.errors import DataError
from spanread.records import Document

logger = logging.getLogger(__name__)

_BREAK = "\n\n"
# PDFium may be used by one thread at a time, even on different files.
_PDFIUM = threading.Lock()
_PDF_STREAM = re.compile(rb">>\s{0,9}stream\r?\n")
_PDF_UNREAD = re.compile(rb"/Subtype\s*/Image|/EmbeddedFile")


def from_pdf(content: bytes, name: str) -> Document:
    """The text layer, page by page."""
    import pypdfium2 as pdfium

    _check_streams(content, name)
    pages, size = [], 0
    try:
        with _PDFIUM, pdfium.PdfDocument(content) as pdf:
            for page in pdf:
                pages.append(_page_text(page))
                limits.DOCUMENT_TEXT.check(size := size + len(pages[-1]), f"The text of {name}")
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise DataError(f"{name} is an encrypted PDF. Save a copy with no password.") from None
        raise DataError(
            f"{name} is damaged or is not a PDF. Download or export it again."
        ) from None
    advice = "If it is a scan, run OCR on it first, for example with ocrmypdf."
    blank = [str(number) for number, page in enumerate(pages, 1) if not page]
    if len(blank) == len(pages):
        raise DataError(f"{name} is a PDF with no text layer. {advice}")
    if blank:
        logger.warning("%s has no text to read on page %s. %s", name, ", ".join(blank), advice)
    starts = accumulate((len(page + _BREAK) for page in pages[:-1]), initial=0)
    return Document(_BREAK.join(pages), name, tuple(starts))


def _check_streams(content: bytes, name: str) -> None:
    """PDFium would unpack a page whole, however large. Pictures and attachments stay packed."""
    total = end = 0
    for stream in _PDF_STREAM.finditer(content):
        start, at = stream.span()
        if start < end or _PDF_UNREAD.search(content[end:start].rpartition(b"obj")[2]):
            end = max(end, at)
            continue
        inflater, size = zlib.decompressobj(), 0
        with suppress(zlib.error):  # It is stored in some other way.
            while not inflater.eof and at < len(content):
                size += len(inflater.decompress(content[at : at + 4096]))
                at += 4096
                limits.MARKUP.check(size, f"A page of {name}, unpacked,")
        end = at - len(inflater.unused_data) if inflater.eof else stream.end()
        limits.UNPACKED.check(total := total + size, f"{name}, unpacked,")


def _page_text(page: Any) -> str:
    text: str = page.get_textpage().get_text_bounded(errors="replace")
    page.close()
    # PDFium gives a hyphen at the end of a line, and that line's break, as U+0002.
    return text.replace("\r\n", "\n").replace("\x02", "-\n").strip()
