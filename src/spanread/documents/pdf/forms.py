"""What was filled in or added to a page: form fields, typed notes and strikes."""

from collections.abc import Callable, Iterator
from ctypes import c_ushort
from typing import Any, NamedTuple

from pypdfium2 import raw

from spanread.documents.pdf.words import Box, Word, lines_of

_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_TICKS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_PASSWORD = 1 << 13


class FilledField(NamedTuple):
    value: str
    box: Box


def annotations_of(page: Any) -> tuple[list[FilledField], list[Box]]:
    """A page's values, and the lines of its strike-out annotations."""
    fields: list[FilledField] = []
    strikes: list[Box] = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind, value = raw.FPDFAnnot_GetSubtype(annotation), ""
        if not raw.FPDFAnnot_GetFlags(annotation) & _NOT_SHOWN:
            if kind == raw.FPDF_ANNOT_WIDGET:
                value = _value(page.formenv, annotation)
            elif kind == raw.FPDF_ANNOT_FREETEXT:
                value = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
            elif kind == raw.FPDF_ANNOT_STRIKEOUT:
                strikes += _strikes(annotation)
        if value := " ".join(value.split()):
            raw.FPDFAnnot_GetRect(annotation, r := raw.FS_RECTF())
            fields.append(FilledField(value, Box.around([(r.left, -r.top), (r.right, -r.bottom)])))
        raw.FPDFPage_CloseAnnot(annotation)
    return fields, strikes


def with_fields(words: list[Word], fields: list[FilledField], angle: int) -> list[Word]:
    """The words, with each value on the line of its label: the text beside it, or else above it."""
    labels = [word for word in words if word.angle == angle]
    values = []
    for value, box in ((field.value, field.box.turned(angle)) for field in fields):
        for word in labels:
            if "__" in word.text and word.box.overlaps(box):  # The line that is there to write on.
                word.text, word.x1 = word.text.replace("_", ""), min(word.x1, box.x0)
        labels = [word for word in labels if word.text]
        size = min(10, max(4, box.bottom - box.top))
        middle = min((box.top + box.bottom) / 2, box.top + 12)
        end = min(box.x1, box.x0 + 0.5 * size * len(value))
        placed = Word(value, box.x0, end, middle + 0.3 * size, size, angle=angle, is_field=True)
        level = [w for w in labels if box.top - 2 < w.centre[1] < box.bottom + 2]
        left = [w for w in level if w.x1 < box.x0 + w.size]
        beside = min(
            level if value in "☒☐" else left,
            key=lambda w: max(box.x0 - w.x1, w.x0 - box.x1) + 3 * abs(w.centre[1] - middle),
            default=None,
        )
        above = None if value in "☒☐" else _label_above(labels, box)
        if above and (not beside or (box.x0 - beside.x1 > 100 and not beside.text.endswith(":"))):
            beside, placed.x0, placed.x1 = above, above.x1 + 1, above.x1 + 2
        if beside:
            placed.y, placed.size, placed.order = beside.y, beside.size, beside.order + 0.5
        values.append(placed)
    return [word for word in words if word.text] + values


def _label_above(words: list[Word], box: Box) -> Word | None:
    """The last word of the text that begins just over a field's left end."""
    near = [word for word in words if box.top - 1.6 * word.size < word.y < box.top + 4]
    for line in reversed(lines_of(near)):
        for segment in line.segments:
            if abs(segment.x0 - box.x0) < 2 * segment.size:
                return segment.words[-1]
    return None


def _value(form: Any, widget: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget) if form else -1
    if kind < 0:  # The file does not list this field, but viewers still draw it.
        state = _string(raw.FPDFAnnot_GetStringValue, widget, b"AS")
        tick = "☐" if state == "Off" else "☒"
        return tick if state else _string(raw.FPDFAnnot_GetStringValue, widget, b"V")
    if kind in _TICKS:
        return "☒" if raw.FPDFAnnot_IsChecked(form, widget) else "☐"
    if kind in _CHOICES:
        chosen = [
            _string(raw.FPDFAnnot_GetOptionLabel, form, widget, index)
            for index in range(raw.FPDFAnnot_GetOptionCount(form, widget))
            if raw.FPDFAnnot_IsOptionSelected(form, widget, index)
        ]
        if chosen:
            return ", ".join(chosen)
    elif kind != raw.FPDF_FORMFIELD_TEXTFIELD:
        return ""
    if raw.FPDFAnnot_GetFormFieldFlags(form, widget) & _PASSWORD:
        return ""
    return _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)


def _strikes(annotation: Any) -> Iterator[Box]:
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, q := raw.FS_QUADPOINTSF())
        box = Box.around([(q.x1, -q.y1), (q.x2, -q.y2), (q.x3, -q.y3), (q.x4, -q.y4)])
        middle = (box.top + box.bottom) / 2
        yield Box(box.x0, middle, box.x1, middle)


def _string(get: Callable[..., int], *arguments: Any) -> str:
    size = get(*arguments, None, 0)
    get(*arguments, buffer := (c_ushort * (size // 2))(), size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")
