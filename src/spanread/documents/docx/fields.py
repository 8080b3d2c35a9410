"""Fields, whose codes are not shown, and the values of the legacy form fields among them."""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from spanread.documents.blocks import TICKS, UNREADABLE
from spanread.documents.docx.package import integer, is_on, value
from spanread.documents.docx.styles import symbol


@dataclass
class Field:
    """A field that has begun. Its code runs up to a separator, and its stored result follows."""

    begin: Element
    code: str = ""
    separated: bool = False
    has_result: bool = False

    def computed(self, font: str) -> str:
        """What Word shows for a field that has no stored result."""
        if (box := self.begin.find("ffData/checkBox")) is not None:
            state = box.find("checked")
            return TICKS[is_on(box.find("default") if state is None else state)]
        if (menu := self.begin.find("ffData/ddList")) is not None:
            entries = dict(enumerate(entry.get("val", "") for entry in menu.findall("listEntry")))
            return entries.get(integer(value(menu, "result", value(menu, "default"))), "")
        if found := re.match(r"\s*SYMBOL\s+(0x[0-9a-f]{1,4}|[1-9][0-9]{0,5})", self.code, re.I):
            named = re.search(r'\\f\s*(?:"([^"]*)"|(\w+))', self.code)
            return symbol(int(found[1], 0), (named[1] or named[2] or "") if named else font)
        if found := re.match(r"\s*MACROBUTTON\s+\S+\s+(.*)", self.code, re.I):
            return found[1].strip()
        if found := re.match(r"\s*EQ\s+\\f\s*\((\w+)[,;]\s*(\w+)\)\s*$", self.code, re.I):
            return f"{found[1]}/{found[2]}"
        if re.match(r"\s*(EQ|AUTONUM\w*|LISTNUM)\b", self.code, re.I):
            return UNREADABLE
        return value(self.begin, "ffData/textInput/default")
