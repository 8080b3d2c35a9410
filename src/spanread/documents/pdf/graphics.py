"""What a page draws besides its text, and which text that leaves unseen."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from ctypes import c_float, c_int, c_uint, c_ulong
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from pypdfium2 import PdfMatrix, raw

from spanread.documents.pdf.words import Box, Word

_THIN = 3  # A filled shape up to this thick is a rule.
_MOST_PATHS = 30_000  # A page with more is a map or a drawing, and the rest are not examined.
_MOST_PIXELS = 12e6


@dataclass
class Graphics:
    rules: list[Box] = field(default_factory=list)
    pictures: list[Box] = field(default_factory=list)
    curves: int = 0
    texts: list[Any] = field(default_factory=list)
    # The addresses of text objects that may be hidden. `unseen` renders the page to find out.
    doubtful: set[bytes] = field(default_factory=set)


class _Strips:
    """Things filed by their height on the page, so that few need testing for an overlap."""

    def __init__(self) -> None:
        self.strips: dict[int, list[tuple[Box, Any]]] = defaultdict(list)

    @staticmethod
    def _numbers(box: Box) -> range:
        return range(int(max(box.top, -2e4) // 16), int(min(box.bottom, 2e4) // 16) + 1)

    def add(self, box: Box, item: Any) -> None:
        for number in self._numbers(box):
            self.strips[number].append((box, item))

    def overlapping(self, box: Box) -> list[Any]:
        near = (pair for number in self._numbers(box) for pair in self.strips.get(number, ()))
        return [item for other, item in near if box.overlaps(other)]


def graphics_of(page: Any) -> Graphics:
    found, texts, dark, paths = Graphics(), _Strips(), _Strips(), 0
    for item, kind, matrix, optional in _objects(page.raw, None, False):
        paths += kind == raw.FPDF_PAGEOBJ_PATH
        if kind == raw.FPDF_PAGEOBJ_PATH and paths > _MOST_PATHS:
            continue
        box = _bounds(item, matrix)
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            found.texts.append(item)
            light = min(colour(item)[:3]) > 225
            if optional or light or dark.overlapping(box) or _is_clipped(item, box, matrix):
                found.doubtful.add(bytes(item))
            else:
                texts.add(box, item)
            continue
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            found.pictures.append(box)
        elif kind != raw.FPDF_PAGEOBJ_PATH or not _add_path(found, item, matrix):
            continue
        if min(box.x1 - box.x0, box.bottom - box.top) > _THIN:
            found.doubtful.update(map(bytes, texts.overlapping(box)))
            if kind == raw.FPDF_PAGEOBJ_PATH and max(colour(item)[:3]) < 100:
                dark.add(box, item)
    return found


def colour(item: Any) -> list[int]:
    """The red, green, blue and opacity of an object's fill."""
    parts = [c_uint(), c_uint(), c_uint(), c_uint(255)]
    raw.FPDFPageObj_GetFillColor(item, *parts)
    return [part.value for part in parts]


def render(page: Any, scale: float, without: Sequence[Any] = ()) -> tuple[Any, float]:
    """The page's pixels in grey, before its own rotation, and their number per point."""
    width, height = page.get_size()
    scale = min(scale, math.sqrt(_MOST_PIXELS / max(width * height, 1)))
    for item in without:
        raw.FPDFPageObj_SetIsActive(item, False)
    rotation = -page.get_rotation() % 360
    bitmap = page.render(scale, rotation, grayscale=True, draw_annots=False, may_draw_forms=False)
    for item in without:
        raw.FPDFPageObj_SetIsActive(item, True)
    return bitmap.to_numpy().copy(), scale


def unseen(page: Any, frame: Box, doubtful: list[tuple[Word, Any]]) -> list[Word]:
    """The words whose text objects can be taken away with no change to the page's look."""
    if not doubtful:
        return []
    before, scale = render(page, 1.5)
    after, _ = render(page, 1.5, [item for _, item in doubtful])
    changed = abs(before.astype("int16") - after) > 8

    def shows(word: Word) -> bool:
        box, edge = word.box, min(0.3 * word.size, (word.x1 - word.x0) / 4)
        # Marks such as the underscore lie at the edge, where a neighbour's ink may also be.
        rise = 0.2 * word.size if any(map(str.isalnum, word.text)) else 0
        box = Box(box.x0 + edge, box.top + rise, box.x1 - edge, box.bottom - rise)
        box = box.turned(-word.angle)
        x0, x1 = (max(0, int((x - frame.x0) * scale)) for x in (box.x0, box.x1))
        y0, y1 = (max(0, int((y - frame.top) * scale)) for y in (box.top, box.bottom))
        return bool(changed[y0 : y1 + 1, x0 : x1 + 1].any())

    return [word for word, _ in doubtful if not shows(word)]


def _objects(parent: Any, matrix: Any, optional: bool) -> Iterator[tuple[Any, int, Any, bool]]:
    """Each object in drawing order, with the matrix of the forms that it is in."""
    count, get = (
        (raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject)
        if matrix is None
        else (raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject)
    )
    for index in range(count(parent)):
        item = get(parent, index)
        kind, layered = raw.FPDFPageObj_GetType(item), optional or _is_in_layer(item)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            yield from _objects(item, _matrix(item, matrix), layered)
        else:
            yield item, kind, matrix, layered


def _matrix(item: Any, outer: Any) -> Any:
    raw.FPDFPageObj_GetMatrix(item, own := raw.FS_MATRIX())
    return PdfMatrix.from_raw(own).multiply(outer or PdfMatrix())


def _is_in_layer(item: Any) -> bool:
    for index in range(raw.FPDFPageObj_CountMarks(item)):
        name = (raw.FPDF_WCHAR * 4)()
        raw.FPDFPageObjMark_GetName(raw.FPDFPageObj_GetMark(item, index), name, 8, c_ulong())
        if bytes(name).startswith(b"O\0C\0\0"):
            return True
    return False


def _bounds(item: Any, matrix: Any) -> Box:
    a, b, c, d = c_float(), c_float(), c_float(), c_float()
    raw.FPDFPageObj_GetBounds(item, a, b, c, d)
    edges = a.value, b.value, c.value, d.value
    left, bottom, right, top = matrix.on_rect(*edges) if matrix else edges
    return Box(left, -top, right, -bottom)


def _point(segment: Any, matrix: Any) -> tuple[float, float]:
    raw.FPDFPathSegment_GetPoint(segment, a := c_float(), b := c_float())
    x, y = matrix.on_point(a.value, b.value) if matrix else (a.value, b.value)
    return x, -y


def _is_clipped(item: Any, box: Box, matrix: Any) -> bool:
    """Whether the object lies wholly outside its clipping path."""
    clip = raw.FPDFPageObj_GetClipPath(item)
    for path in range(raw.FPDFClipPath_CountPaths(clip)):
        if 0 < (count := raw.FPDFClipPath_CountPathSegments(clip, path)) <= 5:
            corners = (raw.FPDFClipPath_GetPathSegment(clip, path, n) for n in range(count))
            if not Box.around(_point(corner, matrix) for corner in corners).overlaps(box):
                return True
    return False


def _add_path(found: Graphics, item: Any, outer: Any) -> bool:
    """Collect a path's level and upright strokes and its thin shapes. Say if it is filled."""
    raw.FPDFPath_GetDrawMode(item, filled := c_int(), stroked := c_int())
    matrix = _matrix(item, outer)
    shapes: list[list[tuple[float, float]]] = []
    for index in range(raw.FPDFPath_CountSegments(item)):
        segment = raw.FPDFPath_GetPathSegment(item, index)
        kind = raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_BEZIERTO:
            found.curves += 1
            return bool(filled.value)
        if kind == raw.FPDF_SEGMENT_MOVETO or not shapes:
            shapes.append([])
        shapes[-1].append(_point(segment, matrix))
    for shape in shapes:
        for box in map(Box.around, pairwise(shape) if stroked.value else [shape]):
            thickness, length = sorted((box.x1 - box.x0, box.bottom - box.top))
            if thickness <= _THIN < length:
                found.rules.append(box)
    return bool(filled.value)
