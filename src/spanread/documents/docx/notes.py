"""Footnotes and endnotes, which are numbered in the order in which the text cites them."""

from collections import Counter
from xml.etree.ElementTree import Element

from spanread.documents.docx.package import Package, integer, value
from spanread.documents.numerals import numeral
from spanread.documents.raised import note_mark

_FORMATS = {"footnote": "decimal", "endnote": "lowerRoman"}


class Notes:
    def __init__(self, package: Package, settings: Element) -> None:
        self._notes = {
            (kind, note.get("id")): note
            for kind in _FORMATS
            for note in package.part(f"{kind}s").findall(kind)
            if note.get("type", "normal") == "normal"  # The others are the rules above the notes.
        }
        self._settings = [*package.document.findall("body/sectPr"), settings]
        self._counts: Counter[str] = Counter()
        # A note whose reference is deleted, hidden or struck out never gets a label.
        self._labels: dict[Element, str] = {}
        cited = {
            (kind, reference.get("id"))
            for kind in _FORMATS
            for reference in package.document.iter(f"{kind}Reference")
        }
        self._uncited = [note for key, note in self._notes.items() if key not in cited]

    def cite(self, reference: Element, shown: bool) -> tuple[Element | None, str]:
        """The note, if it is to be read, and its mark, unless the author typed one."""
        kind, mark = reference.tag.removesuffix("Reference"), ""
        if reference.get("customMarkFollows") not in ("1", "true", "on"):
            number = integer(self._setting(kind, "numStart"), 1) + self._counts[kind]
            mark = numeral(number, self._setting(kind, "numFmt") or _FORMATS[kind])
            self._counts[kind] += 1
        note = self._notes.pop((kind, reference.get("id")), None)
        if note is None or not shown:
            return None, mark
        self._labels[note] = mark and f"{note_mark(mark, '')} "
        return note, mark

    def take(self, note: Element) -> str:
        """The label to write before a note, which then counts as read."""
        return self._labels.pop(note, "")

    def remaining(self) -> list[Element]:
        return [*self._labels, *self._uncited]

    def _setting(self, kind: str, name: str) -> str:
        return next(filter(None, (value(s, f"{kind}Pr/{name}") for s in self._settings)), "")
