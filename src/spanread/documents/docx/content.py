"""The walk through a Word file's paragraphs, runs, tables, notes, headers and footers."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from xml.etree.ElementTree import Element

from spanread.documents.blocks import NEW_PAGE, TICKS, UNREADABLE, Block, Writer
from spanread.documents.cells import Cell, table_blocks
from spanread.documents.docx.fields import Field
from spanread.documents.docx.notes import Notes
from spanread.documents.docx.numbering import Numbering
from spanread.documents.docx.omml import from_omml
from spanread.documents.docx.package import Package, integer, is_on, value
from spanread.documents.docx.pages import Pages
from spanread.documents.docx.styles import Format, Styles, in_font, symbol
from spanread.documents.raised import note_mark
from spanread.errors import DataError

# Properties, tracked deletions, and ruby glosses.
_UNSEEN = {"pPr", "rPr", "sdtPr", "tcPr", "sectPr", "del", "moveFrom", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


class Content:
    """What the stories of one file share. A story is the body, a note, a header or a text box."""

    def __init__(self, package: Package) -> None:
        self.package = package
        self.styles = Styles(package.part("styles"))
        self.numbering = Numbering(package.part("numbering"), self.styles)
        self.settings = package.part("settings")
        self.notes = Notes(package, self.settings)
        self._sections = package.document.findall(".//pPr/sectPr")
        self._sections += package.document.findall("body/sectPr")
        self.next_section = dict(pairwise(self._sections))

    def blocks(self) -> Iterator[Block]:
        """Footnotes come at the foot of their page, so that an answer in one has that page."""
        body = _Story(self, self.package.document, Pages())
        waiting: list[Block] = []
        for at, block in enumerate(body.read()):
            if NEW_PAGE in block.text:
                yield from waiting
                waiting = []
            yield block
            waiting += self._notes(body.footnotes.pop(at, []))
        yield from waiting
        yield from self._notes(self.notes.remaining())
        margins = (block for part in self._margins() for block in _Story(self, part).read())
        yield from dict.fromkeys(block._replace(running=True) for block in margins)

    def _notes(self, notes: Iterable[Element]) -> Iterator[Block]:
        for note in notes:
            yield from _Story(self, note).read(self.notes.take(note))

    def _margins(self) -> Iterator[Element]:
        """The headers and footers that some page shows."""
        shown = {"default": True, "even": is_on(self.settings.find("evenAndOddHeaders"))}
        shown["first"] = any(is_on(section.find("titlePg")) for section in self._sections)
        links = (
            link.get("id")
            for kind in ("headerReference", "footerReference")
            for section in self._sections
            for link in section.findall(kind)
            if shown.get(link.get("type", "default"))
        )
        return map(self.package.part, dict.fromkeys(links))


class _Story:
    def __init__(self, content: Content, root: Element, pages: Pages | None = None) -> None:
        self.footnotes: dict[int, list[Element]] = {}  # By the index of the block that cites them.
        self._content, self._root, self._pages = content, root, pages
        self._writer = self._outermost = Writer()
        self._style = ""
        self._fields: list[Field] = []
        self._floating: list[Block] = []
        kinds = [mark.get("fldCharType") for mark in root.iter("fldChar")]
        self._fields_close = kinds.count("begin") == kinds.count("end")

    def read(self, label: str = "") -> list[Block]:
        for control in filter(_is_prompt, self._root.iter("sdt")):
            for text in control.iter("t"):
                text.text = " "
        self._writer.label = label
        self._children(self._root)
        self._writer.add(self._floating)
        return self._writer.blocks

    def _children(self, element: Element) -> None:
        for child in element:
            match child.tag:
                case "p":
                    self._paragraph(child)
                case "r":
                    self._run(child)
                case "tbl":
                    self._table(child)
                case "oMath":
                    self._set_apart(from_omml(child))
                case "sdt" if child.find("sdtPr/checkbox") is not None and _is_inline(child):
                    self._set_apart(TICKS[is_on(child.find("sdtPr/checkbox/checked"))])
                case "fldSimple" if child.find(".//t") is None:
                    self._write(Field(child, child.get("instr", "")).computed(""))
                case "AlternateContent":
                    self._children(_alternative(child))
                case "altChunk":
                    raise DataError(
                        f"{self._content.package.name} keeps some of its text in an embedded "
                        "file. Open it in Word and save it again."
                    )
                case tag if tag not in _UNSEEN:
                    self._children(child)

    def _paragraph(self, paragraph: Element) -> None:
        styles, writer, pages = self._content.styles, self._writer, self._pages
        self._style = styles.of(paragraph)
        mark = paragraph.find("pPr/rPr")
        deleted = mark is not None and any(change.tag in ("del", "moveFrom") for change in mark)
        gone = deleted or styles.format(mark, self._style).hidden
        formats = (styles.format(run.find("rPr"), self._style) for run in _within(paragraph, "r"))
        shows = not gone or not all(form.hidden for form in formats)
        label = ""
        if shows and not writer.before():
            label = self._content.numbering.next_label(paragraph)
            writer.label += label
        if pages and shows and is_on(styles.setting(paragraph, "pageBreakBefore")):
            pages.explicit = max(pages.explicit, bool(self._outermost.blocks or writer.blocks))
        self._children(paragraph)
        if not self._fields_close:  # A field that never ends must not hide the rest of the file.
            self._fields.clear()
        if not deleted:  # Deleting a paragraph's mark joins it to the next.
            writer.end(styles.is_heading(paragraph))
            writer.add(self._floating)
            self._floating = []
        writer.label = writer.label.removesuffix(label)
        section = paragraph.find("pPr/sectPr")
        if pages and section in self._content.next_section:
            broken = pages.explicit > 0 and paragraph.find("r/br[@type='page']") is not None
            pages.start_section(self._content.next_section[section], broken)

    def _run(self, run: Element, form: Format | None = None) -> None:
        styles = self._content.styles
        form = form or styles.format(run.find("rPr"), self._style, run.findtext("t", ""))
        for item in run:
            if item.tag == "fldChar":
                self._field_mark(item, form)
            elif item.tag == "instrText" and self._fields:
                self._fields[-1].code += item.text or ""
            elif form.hidden or self._in_code() or item.tag in _UNSEEN:
                continue
            elif item.tag == "AlternateContent":
                self._run(_alternative(item), form)
            else:
                self._item(item, form)

    def _item(self, item: Element, form: Format) -> None:
        match item.tag:
            case "t":
                self._write(in_font(item.text or "", form.font), form)
            case "sym":
                code = int(item.get("char") or "0", 16)
                self._write(symbol(code, item.get("font", form.font)), form)
            case "lastRenderedPageBreak" if self._pages:
                self._pages.rendered += 1
            case "footnoteReference" | "endnoteReference":
                self._cite(item, form)
            case "drawing" | "pict" | "object" if not form.struck:
                self._picture(item)
            case "ruby":
                self._children(item)
            case tag if tag in _CHARACTERS:
                self._write(_CHARACTERS[tag], form if tag == "noBreakHyphen" else None)
                if self._pages and item.get("type") == "page":
                    self._pages.explicit += 1

    def _write(self, text: str, form: Format | None = None) -> None:
        if self._in_code():
            return
        for field in self._fields:
            field.has_result |= bool(text)
        if form and form.struck:
            self._writer.leave_out(text)
            return
        if self._pages and text.strip() and (pages := self._pages.take()):
            self._writer.before()  # Raised text that is still waiting belongs to the old page.
            self._writer.new_pages += pages
        self._writer.write(text, form.shift if form else 0)

    def _set_apart(self, text: str, form: Format | None = None) -> None:
        """Write a value that must not fuse with a word or a number beside it."""
        self._writer.keep_apart(text[:1])
        self._write(text, form)
        self._writer.keep_apart(text[-1:])

    def _in_code(self) -> bool:
        return bool(self._fields) and not all(field.separated for field in self._fields)

    def _field_mark(self, mark: Element, form: Format) -> None:
        kind = mark.get("fldCharType")
        if kind == "begin":
            self._fields.append(Field(mark))
        elif kind == "separate" and self._fields:
            self._fields[-1].separated = True
        elif kind == "end" and self._fields:
            field = self._fields.pop()
            if not field.has_result and not form.hidden:
                self._set_apart(field.computed(form.font), form)

    def _cite(self, reference: Element, form: Format) -> None:
        note, mark = self._content.notes.cite(reference, shown=not form.struck)
        if mark:
            self._write(note_mark(mark, self._writer.before()), form._replace(shift=0))
        if note is not None and note.tag == "footnote":
            self.footnotes.setdefault(len(self._outermost.blocks), []).append(note)

    def _picture(self, picture: Element) -> None:
        """The text of a text box or a diagram follows the paragraph that it is anchored in."""
        stories = list(_within(picture, "txbxContent"))
        if self._pages:  # Only the body's ids refer to the main part's relationships.
            stories += [self._content.package.part(ids.get("dm")) for ids in picture.iter("relIds")]
        for story in stories:
            self._floating += _Story(self._content, story).read()
        if picture.tag == "object":  # Most often an equation from an older editor.
            self._write(UNREADABLE)
        elif not stories and picture.find("anchor") is None:
            self._writer.gap(UNREADABLE)

    def _table(self, table: Element) -> None:
        outer, pages = self._writer, self._pages or Pages()
        outer.end()
        rows: list[list[Cell]] = []
        above: dict[int, Cell] = {}
        for row in _within(table, "tr"):
            if row.find("trPr/del") is not None:
                continue
            column = max(0, integer(value(row, "trPr/gridBefore")))
            cells = [Cell([], column)] if column else []
            starts: dict[int, Cell] = {}
            first_page, repeats = pages.page, pages.repeats
            for source in _within(row, "tc"):
                self._writer = Writer()
                pages.repeats = repeats + pages.page - first_page
                self._children(source)
                self._writer.end()
                width = max(1, integer(value(source, "tcPr/gridSpan")))
                cell = Cell(self._writer.blocks, width, header=is_on(row.find("trPr/tblHeader")))
                if _continues(source, "vMerge") and column in above and not cell.text:
                    cell = above[column]
                    cell.rows += 1
                elif _continues(source, "hMerge") and cells and not cell.text:
                    cells[-1].columns += width
                else:
                    cells.append(cell)
                starts[column] = cell
                column += width
            if pages.page > first_page:  # The last cells may have had no text to take the break.
                pages.rendered = 0
            pages.repeats, above = repeats, starts
            rows.append(cells)
        self._writer = outer
        outer.add(table_blocks(rows, self._content.package.name))


def _within(element: Element, tag: str) -> Iterator[Element]:
    """The outermost elements of a kind, through the content controls and the like around them."""
    for child in element:
        if child.tag == tag:
            yield child
        elif child.tag not in _UNSEEN:
            inner = _alternative(child) if child.tag == "AlternateContent" else child
            yield from _within(inner, tag)


def _alternative(alternatives: Element) -> Element:
    """Word stores newer content twice. The older form is the one to read, unless it lacks text."""
    has_text = alternatives.find("Choice//t") is not None
    older = alternatives.find("Fallback")
    if older is not None and not has_text and alternatives.find("Choice/drawing") is None:
        return older
    return next(iter(alternatives), alternatives)


def _is_inline(control: Element) -> bool:
    return control.find(".//p") is None


def _is_prompt(control: Element) -> bool:
    """Whether a content control holds only its prompt, and no other control or table."""
    unfilled = is_on(control.find("sdtPr/showingPlcHdr"))
    return unfilled and control.find(".//sdt") is None and control.find(".//tbl") is None


def _continues(cell: Element, merge: str) -> bool:
    found = cell.find(f"tcPr/{merge}")
    return found is not None and found.get("val") != "restart"
