"""The walk through the elements of a page."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from spanread.documents.blocks import UNREADABLE, Block, Writer
from spanread.documents.cells import Cell, table_blocks
from spanread.documents.html import forms, styles
from spanread.documents.html.mathml import from_mathml
from spanread.documents.html.styles import Style, Styles
from spanread.documents.numerals import numeral
from spanread.documents.raised import note_mark

_UNSEEN = {"head", "title", "script", "style", "template", "noscript", "datalist", "rt", "rp"}
_PICTURES = {"img", "svg", "canvas", "iframe", "embed", "video", "audio"}
_LIST_TYPES = {
    **dict.fromkeys(("a", "lower-alpha", "lower-latin"), "lowerAlpha"),
    **dict.fromkeys(("A", "upper-alpha", "upper-latin"), "upperAlpha"),
    **dict.fromkeys(("i", "lower-roman"), "lowerRoman"),
    **dict.fromkeys(("I", "upper-roman"), "upperRoman"),
    **dict.fromkeys(("none", "disc", "circle", "square"), "none"),
    "decimal": "decimal",
}
# The part that an element plays, by its ARIA role, its tag or its `display`.
_ROLES = {
    **dict.fromkeys(("table", "grid", "treegrid", "inline-table"), "table"),
    **dict.fromkeys(("tr", "row", "table-row"), "row"),
    **dict.fromkeys(("td", "cell", "gridcell", "rowheader", "table-cell"), "cell"),
    **dict.fromkeys(("th", "columnheader"), "header cell"),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6", "heading"), "heading"),
    **dict.fromkeys(("nav", "navigation"), "navigation"),
    **dict.fromkeys(("header", "footer", "banner", "contentinfo"), "margin"),
    **dict.fromkeys(("main", "article", "section", "aside"), "section"),
}


# The rows of each `thead`, `tbody` or `tfoot` of a table, under that element's tag and id.
_Table = dict[tuple[str, int], list[list[Cell]]]


class _Context(NamedTuple):
    """What an element inherits from those around it."""

    invisible: bool = False
    sizeless: bool = False
    struck: bool = False
    shift: int = 0
    white_space: str = "normal"
    in_flex: bool = False
    in_section: bool = False
    label: str | None = None  # The id of the control that the text names.
    table: _Table | None = None
    row: list[Cell] | None = None
    numbers: Iterator[str] | None = None


# A step yields the steps to take before it goes on. Pages can be too deep for recursion.
_Step = Iterator["_Step"]


class Content:
    def __init__(self, page: Any, tags: int, name: str) -> None:
        self._page, self._name = page, name
        self._styles = Styles(page, tags, name)
        self._writer = Writer()
        self._has_main = page.css_first("main, [role=main]") is not None
        self._labelled = {label.attributes["for"] for label in page.css("label[for]")}
        self._last_label: str | None = None
        self._last_tick: str | None = None
        # Typeset mathematics comes twice: as hidden MathML, and then as a picture or styled text.
        self._typeset: dict[int, Any] = {}
        for math in page.css("math"):
            for holder in math, math.parent:
                twin = holder.next
                if twin and twin.is_element_node and twin.attributes.get("aria-hidden") == "true":
                    self._typeset |= {holder.mem_id: math, twin.mem_id: None}

    def blocks(self) -> list[Block]:
        steps = [self._element(self._page.root, _Context())]
        while steps:
            if (step := next(steps[-1], None)) is None:
                steps.pop()
            else:
                steps.append(step)
        self._writer.end()
        return self._writer.blocks

    def _children(self, node: Any, context: _Context) -> _Step:
        for child in node.iter(include_text=True):
            if child.is_text_node:
                self._text(child.text_content, context)
            elif child.is_element_node and child.tag not in _UNSEEN:
                yield self._element(child, context)

    def _text(self, text: str, context: _Context) -> None:
        writer = self._writer
        if context.invisible or context.sizeless or context.struck:
            # Invisible text keeps its room on the line.
            writer.leave_out(" " if context.invisible else "" if context.sizeless else text)
            return
        if text.strip():
            if context.label and context.label == self._last_tick:
                writer.resume()
                writer.gap()
            self._last_label, self._last_tick = context.label, None
        if context.white_space.startswith(("pre", "break-spaces")):
            writer.write(text.replace("\f", "\n").expandtabs(4), context.shift)
            return
        words = re.sub(r"[ \t\r\n\f]+", " ", text)
        if context.shift:  # The spaces within a raised run must not split it.
            writer.write(words, context.shift)
            return
        if words.startswith(" "):
            writer.space()
        writer.write(words.strip(" "))
        if words.endswith(" "):
            writer.space()

    def _element(self, node: Any, outer: _Context) -> _Step:
        tag, attributes, writer = node.tag, node.attributes, self._writer
        if node.mem_id in self._typeset:
            if math := self._typeset[node.mem_id]:
                self._set_apart(from_mathml(math), outer)
            return
        style = self._styles.of(node, attributes)
        if tag in ("html", "body"):  # A page that hides all of itself waits for a script.
            style = {"display": "block"}
        display = style.get("display", "inline")
        # A restyled tick box is drawn by CSS, with the real one out of sight.
        if display == "none" or (styles.is_out_of_sight(style) and not forms.is_tick(node)):
            return
        inline = display.startswith("inline") or display in ("contents", "initial", "unset")
        context = _inherit(outer, tag, style, inline)
        role = _ROLES.get(attributes.get("role") or "") or _ROLES.get(tag) or _ROLES.get(display)
        if tag == "label":
            context = context._replace(label=attributes.get("for") or "")
        elif tag in ("ol", "ul", "menu"):
            context = context._replace(numbers=_numbers(node, style) if tag == "ol" else None)
        elif role == "section":
            context = context._replace(in_section=True)

        if tag == "br":
            writer.write("\n")
        elif tag == "math":
            self._set_apart(from_mathml(node), context)
        elif tag in forms.CONTROLS:
            self._control(node, context)
        elif tag in _PICTURES:
            self._picture(attributes, context)
        elif role == "table":
            yield self._table(node, context)
        elif role == "row" and context.table is not None:
            group = context.table.setdefault(_group(node), [])
            group.append([])
            yield self._children(node, context._replace(row=group[-1]))
        elif role in ("cell", "header cell") and context.row is not None:
            yield self._cell(node, context, context.row, role == "header cell")
        elif inline and role != "heading":
            yield self._inline(node, context, outer.in_flex or styles.stands_apart(style))
        else:
            yield self._block(node, context, role)

    def _inline(self, node: Any, context: _Context, apart: bool) -> _Step:
        apart = (apart and not context.shift) or node.tag in ("button", "label")
        if apart:
            self._writer.gap()
        if context.shift > 0 and _is_note_link(node):
            mark = note_mark(node.text(strip=True), self._writer.before())
            self._text(mark, context._replace(shift=0))
        elif node.tag == "q":
            self._text("“", context)
            yield self._children(node, context)
            self._text("”", context)
        else:
            yield self._children(node, context)
        if apart:
            self._writer.gap()

    def _block(self, node: Any, context: _Context, role: str | None) -> _Step:
        writer = self._writer
        writer.end()
        first = len(writer.blocks)
        numbers = context.numbers if node.tag == "li" else None
        if numbers:
            writer.label = next(numbers, "")
        yield self._children(node, context)
        writer.end()
        if numbers:
            writer.label = ""
        is_page_margin = role == "margin" and self._has_main and not context.in_section
        running = is_page_margin or role == "navigation"
        if running or role == "heading":
            writer.blocks[first:] = [
                block._replace(running=running, heading=not running)
                for block in writer.blocks[first:]
            ]

    def _table(self, node: Any, context: _Context) -> _Step:
        if node.attributes.get("role") in ("presentation", "none"):
            yield self._block(node, context._replace(table=None, row=None), None)
            return
        table: _Table = {}
        # The caption, and any other text outside the cells, comes before the table.
        yield self._block(node, context._replace(table=table, row=None), None)
        rows = []
        for key in sorted(table, key=lambda key: {"thead": 0, "tfoot": 2}.get(key[0], 1)):
            group = table[key]
            for at, row in enumerate(group):
                for cell in row:
                    cell.header |= key[0] == "thead"
                    cell.rows = min(cell.rows or len(group), len(group) - at)
            rows += group
        self._writer.add(table_blocks(rows, self._name))

    def _cell(self, node: Any, context: _Context, row: list[Cell], header: bool) -> _Step:
        outer, self._writer = self._writer, Writer()
        self._last_label = self._last_tick = None
        yield self._children(node, context._replace(table=None, row=None))
        self._writer.end()
        columns = min(max(_number(node, "colspan", 1), 1), 1000)  # The HTML standard's bounds.
        rows = max(_number(node, "rowspan", 1), 0)
        row.append(Cell(self._writer.blocks, columns, rows, header))
        self._writer = outer

    def _set_apart(self, text: str, context: _Context) -> None:
        self._writer.keep_apart(text[:1])
        self._text(text, context)
        self._writer.keep_apart(text[-1:])

    def _control(self, node: Any, context: _Context) -> None:
        """Write the value on its label's line, even if the page stacks the two."""
        writer, attributes, tick = self._writer, node.attributes, forms.is_tick(node)
        if not (text := forms.shown_value(node)) or context.invisible:
            writer.gap()
            return
        # A label with no `for` goes with the next control, but a tick stands before its label.
        own_label = self._last_label and self._last_label == attributes.get("id")
        if own_label or (self._last_label == "" and not tick):
            writer.resume()
            writer.write(":" if not tick and writer.before()[-1:].isalnum() else "")
        elif attributes.get("aria-label") and attributes.get("id") not in self._labelled:
            text = text if writer.before() or tick else f"{attributes['aria-label']}: {text}"
        writer.gap()
        self._text(text, context._replace(label=None))
        writer.gap()
        self._last_tick = attributes.get("id") if tick else None

    def _picture(self, attributes: dict[str, str | None], context: _Context) -> None:
        """A picture that stands for a sign or a short word, such as ✓ or Yes, is read as that."""
        alternative = (attributes.get("alt") or "").strip()
        if 0 < len(alternative) <= 3:
            self._set_apart(alternative, context)
        elif attributes.get("aria-hidden") == "true" or attributes.get("alt") == "":  # An ornament.
            self._writer.gap()
        else:
            self._writer.gap(UNREADABLE)


def _inherit(outer: _Context, tag: str, style: Style, inline: bool) -> _Context:
    visibility, size = style.get("visibility", "inherit"), style.get("font-size")
    return outer._replace(
        invisible=outer.invisible if visibility == "inherit" else visibility != "visible",
        sizeless=outer.sizeless if size is None else styles.pixels(size) == 0,
        struck=outer.struck or tag == "del" or "line-through" in style.get("text-decoration", ""),
        shift=(styles.shift(tag, style) or outer.shift) if inline else 0,
        white_space=style.get("white-space", outer.white_space),
        in_flex=style.get("display", "").endswith(("flex", "grid")),
    )


def _group(row: Any) -> tuple[str, int]:
    parent = row.parent
    return (parent.tag, parent.mem_id) if row.tag == "tr" else ("", 0)


def _is_note_link(node: Any) -> bool:
    """Whether raised text links to a place in the page, as a note mark does and no exponent."""
    link = node if node.tag == "a" else node.parent
    return (
        link.tag == "a"
        and "#" in (link.attributes.get("href") or "")
        and 0 < len(node.text(strip=True)) < 8
    )


def _number(node: Any, attribute: str, default: int) -> int:
    found = re.match(r"\s*(-?[0-9]{1,9})", node.attributes.get(attribute) or "")
    return int(found[1]) if found else default


def _numbers(ordered: Any, style: Style) -> Iterator[str]:
    """The labels of an ordered list's items."""
    items = [child for child in ordered.iter() if child.tag == "li"]
    step = -1 if "reversed" in ordered.attributes else 1
    number = _number(ordered, "start", len(items) if step < 0 else 1) - step
    kinds = [*style.get("list-style", "").split(), ordered.attributes.get("type")]
    form = next((_LIST_TYPES[kind] for kind in kinds if kind in _LIST_TYPES), "decimal")
    for item in items if form != "none" else ():
        number = _number(item, "value", number + step)
        yield f"{numeral(number, form)}. "
