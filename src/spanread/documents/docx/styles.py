"""The formatting that changes what Word text says: hidden, struck out, raised, or in symbols."""

import re
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from spanread.documents.blocks import TICKS, UNREADABLE
from spanread.documents.docx.package import integer, is_on, value

_SYMBOL_FONTS = {
    f.lower(): f for f in ("Symbol", "Webdings", "Wingdings", "Wingdings 2", "Wingdings 3")
}
_BOXES = {
    **{("Wingdings", code): TICKS[True] for code in (0x78, 0xFD, 0xFE)},
    **{("Wingdings", code): TICKS[False] for code in (0x6F, 0x70, 0x71, 0x72, 0xA8)},
    **{("Wingdings 2", code): TICKS[True] for code in (0x51, 0x52, 0x53, 0x54)},
    **{("Wingdings 2", code): TICKS[False] for code in (0x2A, 0x30, 0xA3)},
}
# Word stores a symbol font's characters at these private code points, or as Latin-1.
_PRIVATE = re.compile("[\uf020-\uf0ff]")
_SYMBOLS = re.compile("[!-~\xa1-\xff\uf020-\uf0ff]")
_SHIFTS = {"superscript": 1, "subscript": -1}


class Format(NamedTuple):
    hidden: bool = False
    struck: bool = False
    shift: int = 0
    font: str = ""


class Styles:
    def __init__(self, part: Element) -> None:
        self._styles = {style.get("styleId", ""): style for style in part.findall("style")}
        paragraphs = part.findall("style[@type='paragraph']")
        defaults = (style for style in paragraphs if style.get("default") in ("1", "true", "on"))
        self._normal = next((style.get("styleId", "") for style in defaults), "")
        self.lineage = cache(self._lineage)
        self._properties = cache(self._run_properties)

    def of(self, paragraph: Element) -> str:
        """The id of a paragraph's style."""
        return value(paragraph, "pPr/pStyle", self._normal)

    def setting(self, paragraph: Element, path: str) -> Element | None:
        """A paragraph's own property, or else that of its style."""
        for source in paragraph, *self.lineage(self.of(paragraph)):
            properties = source.find("pPr")
            if properties is not None and (found := properties.find(path)) is not None:
                return found
        return None

    def is_heading(self, paragraph: Element) -> bool:
        if (level := self.setting(paragraph, "outlineLvl")) is not None:
            return integer(level.get("val"), 9) < 9
        style = self.of(paragraph)
        names = [value(ancestor, "name") for ancestor in self.lineage(style)] or [style]
        return any(re.fullmatch(r"heading ?[1-9]|title", name.lower()) for name in names)

    def format(self, own: Element | None, paragraph_style: str, text: str = "") -> Format:
        """The format of a run of `text` whose properties are `own`."""
        direct = {} if own is None else {setting.tag: setting for setting in own}
        outer = self._properties(paragraph_style)
        inner = self._properties(direct["rStyle"].get("val", "")) if "rStyle" in direct else {}
        merged = outer | inner | direct

        def toggled(tag: str) -> bool:  # A character style switches what the paragraph's has set.
            if tag in direct:
                return is_on(direct[tag])
            return is_on(outer.get(tag)) != is_on(inner.get(tag))

        shift = _SHIFTS.get(merged["vertAlign"].get("val", ""), 0) if "vertAlign" in merged else 0
        # Whole phrases are also moved up or down, to line them up with a picture.
        if not shift and "position" in direct and len(text) <= 4 and re.search("[0-9]", text):
            half_points = integer(direct["position"].get("val"))
            shift = (half_points >= 4) - (half_points <= -4)
        fonts = [layer["rFonts"] for layer in (direct, inner, outer) if "rFonts" in layer]
        names = (f.get(slot) for f in fonts for slot in ("asciiTheme", "ascii", "hAnsi"))
        struck = toggled("strike") or is_on(merged.get("dstrike"))
        return Format(toggled("vanish"), struck, shift, next(filter(None, names), ""))

    def _lineage(self, name: str) -> list[Element]:
        """A style and those that it is based on, nearest first."""
        found: dict[str, Element] = {}
        while name in self._styles and name not in found:
            found[name] = self._styles[name]
            name = value(found[name], "basedOn")
        return list(found.values())

    def _run_properties(self, name: str) -> dict[str, Element]:
        layers = [style.findall("rPr/*") for style in reversed(self.lineage(name))]
        return {setting.tag: setting for layer in layers for setting in layer}


def in_font(text: str, font: str) -> str:
    """The Unicode characters that `text` shows when it is set in `font`."""
    coded = _SYMBOLS if font.lower() in _SYMBOL_FONTS else _PRIVATE
    return coded.sub(lambda found: symbol(ord(found[0]), font), text)


def symbol(code: int, font: str) -> str:
    """The character at `code` in a font, or a mark if the font's characters are not known."""
    from mammoth.docx.dingbats import dingbats

    private = code >> 8 == 0xF0
    if font.lower() in _SYMBOL_FONTS and (private or code < 0x100):
        key = _SYMBOL_FONTS[font.lower()], code & 0xFF
        return _BOXES.get(key) or chr(dingbats.get(key, ord(UNREADABLE)))
    return chr(code) if 0 < code < 0x110000 and chr(code).isprintable() else UNREADABLE
