"""Paragraphs written piece by piece, and the Document that they make. Word and HTML share this."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from spanread.documents import limits
from spanread.documents.raised import raised
from spanread.records import Document

UNREADABLE = "\ufffd"
TICKS = {True: "☒", False: "☐"}
# Stands before the first character of each new page until `assemble` takes it out. Neither an XML
# nor an HTML parser lets this character through.
NEW_PAGE = "\0"
_RECENT = 80
_CLOSING = re.compile(r"[.,](?![0-9])|[;:!?)\]%，。；：）]")


class Block(NamedTuple):
    """A paragraph, or a whole table."""

    text: str
    heading: bool = False
    running: bool = False
    table: bool = False


class Writer:
    """Collects text into blocks.

    `label`, a list item's number, and `new_pages` wait for the next visible character, so an
    empty paragraph takes neither.
    """

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.label = ""
        self.new_pages = 0
        self._pieces: list[str] = []
        self._recent = ""
        self._gap: str | None = None
        self._shifted: list[str] = []
        self._shift = 0

    def write(self, text: str, shift: int = 0) -> None:
        """Add text that is raised (`shift` is 1), lowered (-1) or on the line."""
        if not text:
            return
        if shift != self._shift:
            self._settle()
        if shift:  # Editors split one exponent over several runs.
            self._shift = shift
            self._shifted.append(text)
        else:
            self._append(text)

    def space(self) -> None:
        """Add a space, unless the line is empty or already ends in one."""
        if self.before()[-1:] not in " \n":
            self.write(" ")

    def gap(self, mark: str = " ") -> None:
        """Put a space, or another mark, between the text before and after, if there are both."""
        self._settle()
        self._gap = max(self._gap or "", mark)

    def keep_apart(self, edge: str) -> None:
        """Leave a gap if `edge`, a value's first or last character, could run into a word."""
        if (edge.isascii() and edge.isalnum()) or edge in TICKS.values():
            self.gap()

    def leave_out(self, text: str) -> None:
        """Skip struck-out or hidden text. The spaces in it and around it become a single one."""
        self.gap(" " if re.search(r"\s", text) else "")

    def before(self) -> str:
        """The last characters of the paragraph so far."""
        self._settle()
        return self._recent

    def end(self, heading: bool = False) -> None:
        """End the paragraph, if it has any text."""
        self._settle()
        lines = "\n".join(line.rstrip() for line in "".join(self._pieces).split("\n"))
        if text := re.sub(r"\n{3,}", "\n\n", lines).strip():
            self.blocks.append(Block(text, heading))
        self._pieces, self._recent, self._gap = [], "", None

    def add(self, blocks: Iterable[Block]) -> None:
        self.end()
        self.blocks += blocks

    def resume(self) -> None:
        """Go back to the end of the last text, undoing any line or paragraph end after it."""
        self._settle()
        text = "".join(self._pieces).rstrip()
        if not text and self.blocks and not (self.blocks[-1].table or self.blocks[-1].heading):
            text = self.blocks.pop().text
        self._pieces, self._recent, self._gap = [text], text[-_RECENT:], None

    def _settle(self) -> None:
        if self._shifted:
            text, lowered = "".join(self._shifted), self._shift < 0
            self._shifted, self._shift = [], 0
            before = self._recent.rpartition("\n")[2] + (self._gap or "")
            self._append(raised(text, before, lowered))

    def _append(self, text: str) -> None:
        if self._gap in ("", " ") and self._recent.endswith(" "):
            text = text.removeprefix(" ")
        if visible := text.lstrip():
            space = text[: len(text) - len(visible)]
            if self._gap == " ":
                last = self._recent[-1:].strip()
                if not (space or last in "([$€£¥（" or _CLOSING.match(visible)):
                    space = " "
            elif self._gap and self._recent.rpartition("\n")[2].strip() and "\n" not in space:
                space = self._gap + space
            text = space + NEW_PAGE * self.new_pages + self.label + visible
            self.label, self.new_pages, self._gap = "", 0, None
        self._pieces.append(text)
        self._recent = (self._recent + text[-_RECENT:].replace(NEW_PAGE, ""))[-_RECENT:]


def assemble(blocks: Iterable[Block], name: str) -> Document:
    """The blocks with a blank line between them. There are pages only if a new one is marked."""
    texts, pages, headings, running, start = [], [], [], [], 0
    for block in blocks:
        pieces = block.text.split(NEW_PAGE)
        end = start + len(pieces[0])
        for piece in pieces[1:]:
            pages.append(end)
            end += len(piece)
        limits.DOCUMENT_TEXT.check(end, f"The text of {name}")
        texts.append("".join(pieces))
        if block.running:
            running.append((start, end))
        elif block.heading:
            headings.append((start, end))
        start = end + 2
    page_starts = (0, *pages) if pages else ()
    return Document("\n\n".join(texts), name, page_starts, tuple(headings), tuple(running))
