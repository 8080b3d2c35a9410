"""The pages of a PDF or an image, each from its text layer or by OCR. This runs in the worker."""

import io
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from typing import Any

import pypdfium2 as pdfium

from spanread.documents.pdf import ocr
from spanread.documents.pdf.cells import Interval
from spanread.documents.pdf.characters import words_of
from spanread.documents.pdf.forms import annotations_of, with_fields
from spanread.documents.pdf.graphics import Graphics, graphics_of, render
from spanread.documents.pdf.layout import blocks_of, last_table, mend_table
from spanread.documents.pdf.words import Box, PageBlock, Word
from spanread.documents.pdf.worker import Source
from spanread.errors import DataError

# A context manager that applies the limits for OCR, or None if OCR is not installed.
Recognising = Callable[[], AbstractContextManager[None]] | None
PageContent = tuple[list[PageBlock], Source]

_FEW_CHARACTERS = 200  # A stamp, a page number or a footer has no more than this.


def pdf_pages(content: bytes, name: str, recognising: Recognising) -> Iterator[PageContent]:
    """A page's last table may still change when the next page is read."""
    try:
        with pdfium.PdfDocument(content) as pdf:
            pdf.init_forms()
            before: list[PageBlock] = []
            for page in pdf:
                table = last_table(before)
                with closing(page):
                    blocks, source = _read(page, recognising, table.columns if table else [])
                mend_table(before, blocks)
                yield blocks, source
                before = blocks
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise DataError(f"{name} is an encrypted PDF. Save a copy with no password.") from None
        raise DataError(
            f"{name} is damaged or is not a PDF. Download or export it again."
        ) from None


def image_pages(content: bytes, name: str, recognising: Recognising) -> Iterator[PageContent]:
    assert recognising
    for pixels in _frames(content, name):
        scale = max(pixels.shape) / 792
        frame = Box(0, 0, pixels.shape[1] / scale, pixels.shape[0] / scale)
        with recognising():
            words = ocr.recognise(pixels, scale, frame)
        yield blocks_of(words, [], frame, _direction(words), []), "ocr" if words else "text"


def _frames(content: bytes, name: str) -> Iterator[Any]:
    """An image's pixels in grey, upright and on white. Only a TIFF file has several pages."""
    import numpy as np
    from PIL import Image, ImageOps, ImageSequence

    try:
        with Image.open(
            io.BytesIO(content), formats=["PNG", "JPEG", "TIFF", "BMP", "WEBP"]
        ) as file:
            for frame in ImageSequence.Iterator(file) if file.format == "TIFF" else [file]:
                image = ImageOps.exif_transpose(frame)
                if image.mode.startswith("I;16"):
                    image = Image.fromarray((np.asarray(image) >> 8).astype("uint8"))
                if image.has_transparency_data:
                    white = Image.new("RGBA", image.size, "white")
                    image = Image.alpha_composite(white, image.convert("RGBA"))
                image = image.convert("L")
                image.thumbnail((ocr.LONGEST_SIDE, ocr.LONGEST_SIDE))
                # RapidOCR enlarges a narrow picture until its short side is long, so pad it.
                side = max(max(image.size) // 3, 64)
                canvas = Image.new("L", (max(image.width, side), max(image.height, side)), "white")
                canvas.paste(image)
                yield np.asarray(canvas)
    except Image.DecompressionBombError:
        raise DataError(f"{name} has too many pixels. Scan it at a lower resolution.") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise DataError(f"{name} is damaged or is not an image. Save it again.") from None


def _read(page: Any, recognising: Recognising, columns: list[Interval]) -> PageContent:
    left, bottom, right, top = page.get_bbox()
    frame = Box(left, -top, right, -bottom)
    graphics = graphics_of(page)
    fields, strikes = annotations_of(page)
    graphics.rules += strikes
    words, hidden = words_of(page, frame, graphics)
    source: Source = "text"
    if layer := _ocr_layer(words, hidden, graphics, frame):
        words, source = words + layer, "ocr"
    elif _is_illegible(words) or (_is_scan(words, graphics, frame) and _has_ink(page, graphics)):
        kept, undrawn = ([], []) if _is_illegible(words) else (words, graphics.texts)
        if not recognising:
            source = "pictured" if _length(_body(kept, frame)) > 40 else "unread"
        else:
            with recognising():
                scale = min(4, ocr.LONGEST_SIDE / max(page.get_size()))
                found = ocr.recognise(*render(page, scale, undrawn), frame, page.get_rotation())
            if found:
                words, source = kept + found, "ocr"
    angle = _direction(words, page.get_rotation())
    words = with_fields(words, fields, angle)
    return blocks_of(words, graphics.rules, frame, angle, columns), source


def _length(words: list[Word]) -> int:
    return sum(len(word.text) for word in words)


def _direction(words: list[Word], default: int = 0) -> int:
    lengths: Counter[int] = Counter()
    for word in words:
        lengths[word.angle] += len(word.text)
    return max(lengths, key=lambda angle: lengths[angle], default=default)


def _body(words: list[Word], frame: Box) -> list[Word]:
    return [word for word in words if not frame.turned(word.angle).in_margin(word.y)]


def _over(words: list[Word], pictures: list[Box]) -> list[Word]:
    return [w for w in words if any(map(w.box.turned(-w.angle).overlaps, pictures))]


def _ocr_layer(words: list[Word], hidden: list[Word], graphics: Graphics, frame: Box) -> list[Word]:
    """Hidden text that lies on a picture which has next to no visible text."""
    layer = _over(hidden, graphics.pictures)
    if not layer or sum(picture.area for picture in graphics.pictures) < 0.1 * frame.area:
        return []
    visible = _over(_body(words, frame), graphics.pictures)
    return layer if _length(layer) > 3 * _length(visible) else []


def _is_illegible(words: list[Word]) -> bool:
    """Whether the page's fonts fail to say which characters they draw."""
    return 3 * sum(word.text.count("\ufffd") for word in words) > _length(words)


def _is_scan(words: list[Word], graphics: Graphics, frame: Box) -> bool:
    """Whether the page may show text that its text layer lacks."""
    if not graphics.pictures and graphics.curves <= 10:
        return False
    body = _length(_body(words, frame))
    covered = sum(picture.area for picture in graphics.pictures) / (frame.area or 1)
    if not body and (covered > (0.08 if words else 0) or graphics.curves > 10):
        return True
    return covered > 0.25 and body < _FEW_CHARACTERS


def _has_ink(page: Any, graphics: Graphics) -> bool:
    pixels, _ = render(page, 1, graphics.texts)
    return int(pixels.max()) - int(pixels.min()) > 40
