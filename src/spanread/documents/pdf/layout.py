"""A page's words as paragraphs and tables, in reading order."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from spanread.documents.pdf.cells import Interval
from spanread.documents.pdf.columns import regions
from spanread.documents.pdf.grids import ruled_tables
from spanread.documents.pdf.tables import with_tables
from spanread.documents.pdf.words import Box, Line, PageBlock, Word, lines_of, split_between

_DIGIT = re.compile(r"\d")
_ENDINGS = tuple('.!?:;。！？：；”"')


def blocks_of(
    words: list[Word], rules: list[Box], frame: Box, angle: int, earlier: list[Interval]
) -> list[PageBlock]:
    """`angle` is the direction of the page's text, and `earlier` the last page's last columns."""
    upright = frame.turned(angle)
    level = [word for word in words if word.angle == angle]
    blocks = _blocks(level, [rule.turned(angle) for rule in rules], upright, earlier)
    # Text in other directions, such as a stamp in the margin, goes before the footer.
    at, below_header = len(blocks), upright.top + 100
    while at and upright.in_margin(top := blocks[at - 1].box.top) and top > below_header:
        at -= 1
    for other in sorted({word.angle for word in words} - {angle}):
        turned = [word for word in words if word.angle == other]
        blocks[at:at] = _blocks(turned, [r.turned(other) for r in rules], frame.turned(other), [])
    return blocks


def last_table(blocks: list[PageBlock]) -> PageBlock | None:
    """The table that ends a page, with no more after it than a footer."""
    for block in blocks[:-4:-1]:
        if block.columns or len(block.text) > 150:
            return block if block.columns else None
    return None


def mend_table(page: list[PageBlock], next_page: list[PageBlock]) -> None:
    """Undo what a page break did to a table: a header left on its own, or a row cut in two."""
    rest = next((block for block in next_page[:3] if block.columns), None)
    if rest and (table := last_table(page)):
        if len(rest.columns) == len(table.columns):
            for block in next_page[: next_page.index(rest)][-1:]:
                near = block.box.x1 < rest.columns[1][0] and rest.box.top - block.box.bottom < 20
                if near and block.text[0].islower():  # This is the rest of a first cell.
                    padded = block.text.replace("\n", " ") + "\t" * (len(rest.columns) - 1)
                    block.text, rest.text = "", f"{padded}\n{rest.text}"
            _finish_row(table, rest)
            next_page[:] = [block for block in next_page if block.text]
    elif rest and _DIGIT.search(rest.text.split("\n")[0]):
        for block in page[-3:]:
            header = block.as_rows.split("\n")[0]
            if header.count("\t") + 1 == len(rest.columns) and not _DIGIT.search(header):
                block.text, block.size, block.columns = block.as_rows, 0, rest.columns
                return


def _finish_row(table: PageBlock, rest: PageBlock) -> None:
    earlier = [row.split("\t") for row in table.text.split("\n")]
    rows = [row.split("\t") for row in rest.text.split("\n")]
    at = int(rows[0] == earlier[0] and len(rows) > 1)
    cells, others = rows.pop(at), earlier[1:] + rows[at:]
    # The rest of a row has few cells, and lacks the kind of first cell that the other rows have.
    unnamed = not cells[0] and all(row[0] for row in others)
    runs_on = cells[0][:1].islower() and not any(row[0][:1].islower() for row in others)
    if (unnamed or runs_on) and 2 * sum(map(bool, cells)) <= len(cells) + 1:
        earlier[-1] = [f"{a} {b}".strip() for a, b in zip(earlier[-1], cells, strict=True)]
        table.text, rest.text = ("\n".join(map("\t".join, part)) for part in (earlier, rows))


def _blocks(
    words: list[Word], rules: list[Box], frame: Box, earlier: list[Interval]
) -> list[PageBlock]:
    tables, words = ruled_tables(words, rules)
    blocks: list[PageBlock] = []
    for lines in regions(lines_of(words), frame):
        found: list[PageBlock] = []
        x0, x1 = min(line.x0 for line in lines), max(line.x1 for line in lines)
        tops = [t.box.top for t in tables if t.box.x0 < x1 and x0 < t.box.x1]
        for _, part in groupby(lines, key=lambda line: sum(top < line.y for top in tops)):
            for item in with_tables(list(part), frame, [] if found else earlier):
                found += [item] if isinstance(item, PageBlock) else _paragraphs(item, lines)
        if blocks and _runs_on(blocks[-1], found[0]):
            blocks[-1].text += "\n" + found.pop(0).text
        blocks += found
    for table in sorted(tables, key=lambda table: table.box.top):
        blocks.insert(_place(table.box, blocks), table)
    return blocks


def _place(box: Box, blocks: list[PageBlock]) -> int:
    """A ruled table follows the last block that is over it, or that is in a column to its left."""
    before = [
        n + 1
        for n, block in enumerate(blocks)
        if (block.box.top < box.top and (block.box.x0 < box.x1 or block.box.bottom < box.top))
        or (block.box.x1 < box.x0 and block.box.top < box.bottom)
    ]
    below = [
        n
        for n, block in enumerate(blocks)
        if block.box.top > box.top and block.box.x0 < box.x1 and box.x0 < block.box.x1
    ]
    return min(max(before, default=0), min(below, default=len(blocks)))


def _runs_on(last: PageBlock, following: PageBlock) -> bool:
    """Whether a paragraph goes on at the top of the next column."""
    alike = last.size and abs(last.size - following.size) < 0.5 and last.bold == following.bold
    return bool(alike and following.box.x0 > last.box.x1 and not last.text.endswith(_ENDINGS))


def _paragraphs(lines: list[Line], region: list[Line]) -> Iterator[PageBlock]:
    if not lines:
        return
    pitches = sorted((b.y - a.y) / b.size for a, b in pairwise(region) if b.y - a.y > 0.9 * b.size)
    usual = pitches[len(pitches) // 4] if pitches else 1.2
    right = max(line.x1 for line in region)
    for part in split_between(lines, lambda a, b: _ends_paragraph(a, b, usual, right)):
        x0, x1 = min(line.x0 for line in part), max(line.x1 for line in part)
        text = "\n".join(map(_one_field_to_a_line, part))
        box = Box(x0, part[0].top, x1, part[-1].bottom)
        block = PageBlock(text, box, part[0].size, all(line.bold for line in part))
        if len(part) < 3 and len(part[0].segments) == len(part[-1].segments) > 1:
            block.as_rows = "\n".join("\t".join(s.text for s in line.segments) for line in part)
        yield block


def _one_field_to_a_line(line: Line) -> str:
    """A line's text, broken after each value of a form, so that no label follows it."""
    parts = split_between(line.words, lambda word, _: word.is_field and word.text not in "☒☐")
    return "\n".join(Line(part).text for part in parts) if len(parts) > 1 else line.text


def _ends_paragraph(above: Line, line: Line, usual_pitch: float, right: float) -> bool:
    """Whether a paragraph ends between two lines."""
    size = max(above.size, line.size)
    pitch = (line.y - above.y) / size
    if pitch > min(max(usual_pitch, 1.1) + 0.35, 3) or abs(above.size - line.size) > 0.15 * size:
        return True
    if line.text[0].islower():
        return False
    first = line.words[0]
    ends_early = right - above.x1 > min(first.x1 - first.x0, 8 * size) + size
    ends_sentence = above.text.endswith(_ENDINGS)
    if ends_sentence and (pitch > 1.7 or 0.8 * size < line.x0 - above.x0 < 5 * size) and ends_early:
        return True
    return above.bold != line.bold and (ends_early or ends_sentence)
