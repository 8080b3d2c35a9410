"""The numbers that Word puts before the items of a list, which the file does not store."""

import re
from xml.etree.ElementTree import Element

from spanread.documents.blocks import TICKS
from spanread.documents.docx.package import integer, is_on, value
from spanread.documents.docx.styles import Styles, in_font
from spanread.documents.numerals import numeral


class Numbering:
    def __init__(self, part: Element, styles: Styles) -> None:
        self._styles = styles
        self._lists = {item.get("numId"): item for item in part.findall("num")}
        self._definitions = {d.get("abstractNumId"): d for d in part.findall("abstractNum")}
        self._by_style = {value(d, "styleLink"): d for d in self._definitions.values()}
        # Lists that share a definition count on from each other.
        self._counts: dict[Element, dict[int, int]] = {}
        self._restarted: set[Element] = set()

    def next_label(self, paragraph: Element) -> str:
        """Count the paragraph, and give its number with a space after it. Bullets give nothing."""
        link = self._styles.setting(paragraph, "numPr/numId")
        instance = None if link is None else self._lists.get(link.get("val"))
        if instance is None:
            return ""
        definition = self._definitions.get(value(instance, "abstractNumId"), instance)
        if linked := value(definition, "numStyleLink"):
            definition = self._by_style.get(linked, definition)
        found = definition.findall("lvl") + instance.findall("lvlOverride/lvl")
        levels = {integer(level.get("ilvl")): level for level in found}
        depth = self._depth(paragraph, levels)
        if depth not in levels:
            return ""
        counts = self._count(self._counts.setdefault(definition, {}), instance, levels, depth)
        level = levels[depth]
        pattern = value(level, "lvlText")
        if value(level, "numFmt") == "bullet":
            font = level.find("rPr/rFonts")
            bullet = in_font(pattern, "" if font is None else font.get("ascii", ""))
            return f"{bullet} " if bullet in TICKS.values() else ""

        def number(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            form = value(levels.get(at, level), ".//numFmt")
            legal = is_on(level.find("isLgl")) and form != "decimalZero"
            return numeral(counts.get(at, 1), "decimal" if legal else form)

        label = re.sub("%([1-9])", number, pattern).strip()
        return label and f"{label} "

    def _depth(self, paragraph: Element, levels: dict[int, Element]) -> int:
        if (stated := self._styles.setting(paragraph, "numPr/ilvl")) is not None:
            return integer(stated.get("val"))
        style = self._styles.of(paragraph)
        return next((at for at, level in levels.items() if value(level, "pStyle", "?") == style), 0)

    def _count(
        self, counts: dict[int, int], instance: Element, levels: dict[int, Element], depth: int
    ) -> dict[int, int]:
        starts = {at: integer(value(level, "start")) for at, level in levels.items()}
        for override in instance.findall("lvlOverride[startOverride]"):
            at = integer(override.get("ilvl"))
            starts[at] = integer(value(override, "startOverride"))
            if at == depth and override not in self._restarted:
                self._restarted.add(override)
                counts.pop(at, None)
        counts[depth] = counts.get(depth, starts[depth] - 1) + 1
        for at, level in levels.items():
            if at < depth:
                counts.setdefault(at, starts[at])
            elif at > depth and depth < integer(value(level, "lvlRestart"), at):
                counts.pop(at, None)
        return counts
