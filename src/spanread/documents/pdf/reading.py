"""A PDF or an image as a Document."""

import logging
from collections import Counter
from itertools import groupby

from spanread.documents.pdf.worker import Page, read_pages
from spanread.errors import DataError, SpanreadError, require
from spanread.records import Document

logger = logging.getLogger(__name__)

_PAGE_BREAK, _BLOCK_BREAK = "\n\f", "\n\n"


def missing_ocr() -> str:
    """How to install OCR, or nothing if it is installed."""
    try:
        require("ocr", "Reading a scan", "rapidocr")
    except SpanreadError as error:
        return str(error)
    return ""


def from_pdf(content: bytes, name: str) -> Document:
    """What a reader of the pages sees. Scanned pages are read by OCR, or else named."""
    advice = missing_ocr()
    pages = read_pages("pdf", content, name, ocr=not advice)
    scans = [n for n, page in enumerate(pages, 1) if page.source in ("pictured", "unread")]
    if all(page.source == "unread" or not page.blocks for page in pages):
        cause = advice if scans else "Its pages show no text."
        raise DataError(f"{name} is a PDF with no text layer. {cause}")
    if scans:
        logger.warning("%s has a scan that was not read on %s. %s", name, _ranges(scans), advice)
    if blank := [n for n, p in enumerate(pages, 1) if not p.blocks and p.source == "text"]:
        logger.warning("%s has no text to read on %s.", name, _ranges(blank))
    return _document(pages, name)


def from_image(content: bytes, name: str) -> Document:
    if advice := missing_ocr():
        raise DataError(f"{name} is an image. {advice}")
    return _document(read_pages("image", content, name, ocr=True), name)


def _ranges(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    names = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    more = f" and {sum(map(len, runs[20:])):,} more" if len(runs) > 20 else ""
    return f"page{'s' * (len(numbers) > 1)} {', '.join(names[:20])}{more}"


def _document(pages: list[Page], name: str) -> Document:
    styles: Counter[tuple[float, bool]] = Counter()
    for text, size, bold in (block for page in pages for block in page.blocks):
        if size:
            styles[size, bold] += len(text)
    body_size, body_is_bold = max(styles, key=lambda style: styles[style], default=(0, False))
    texts, starts, headings, at = [], [], [], 0
    for page in pages:
        starts.append(start := at)
        for text, size, bold in page.blocks:
            least_size = (0.95 if bold and not body_is_bold else 1.14) * body_size
            if size > least_size and _may_be_heading(text):
                headings.append((start, start + len(text)))
            start += len(text + _BLOCK_BREAK)
        texts.append(_BLOCK_BREAK.join(block[0] for block in page.blocks))
        at += len(texts[-1] + _PAGE_BREAK)
    scanned = frozenset(n for n, page in enumerate(pages, 1) if page.source == "ocr")
    text = _PAGE_BREAK.join(texts)
    return Document(text, name, tuple(starts), tuple(headings), ocr_pages=scanned)


def _may_be_heading(text: str) -> bool:
    is_sentence = text.endswith((".", "。", ",", ";")) and len(text) > 50
    is_short = len(text) < 200 and text.count("\n") < 3
    return is_short and any(map(str.isalpha, text)) and not is_sentence
