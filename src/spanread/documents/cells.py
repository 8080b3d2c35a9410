"""A table as lines of tab-separated cells, or as paragraphs if it only lays out a page."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from spanread.documents import limits
from spanread.documents.blocks import NEW_PAGE, Block
from spanread.text.tables import LIST_MARK

_MOST_HEADER_ROWS = 5


@dataclass(eq=False)
class Cell:
    """A cell that spans some columns and rows. `header` is set if the file marks it as one."""

    blocks: list[Block]
    columns: int = 1
    rows: int = 1
    header: bool = False
    text: str = field(init=False)

    def __post_init__(self) -> None:
        texts = (b.text.replace("\n", "; ") if b.table else b.text for b in self.blocks)
        self.text = " ".join(" ".join(texts).split())


Rows = list[list[Cell]]


def table_blocks(rows: Rows, name: str) -> list[Block]:
    """The blocks for a table, whose rows list each cell once, in the row where it starts."""
    grid = _without_spacers(_grid(rows, name))
    if not grid or _is_layout(grid):
        return [block for row in rows for cell in row for block in cell.blocks]
    if all(len(row) == 2 and LIST_MARK.fullmatch(row[0].text.strip(NEW_PAGE)) for row in grid):
        return [Block(" ".join(c.text for c in row if c.text)) for row in rows if _filled(row)]
    titles = 0
    while len(grid) - titles > 2 and _is_title(grid[titles]):
        titles += 1
    blocks = [
        block for cell in dict.fromkeys(row[0] for row in grid[:titles]) for block in cell.blocks
    ]
    grid = grid[titles:]
    if _is_form(grid):
        return blocks + [_labelled(*pair) for row in grid for pair in _pairs(row)]
    depth = header_depth(grid)
    _join_signs(grid[depth - 1], grid[depth:])
    grid = _without_spacers(grid)
    size = sum(len(cell.text) for row in grid for cell in row)
    limits.DOCUMENT_TEXT.check(size, f"The text of {name}")
    return [*blocks, Block(table_text(grid, depth), table=True)]


def _grid(rows: Rows, name: str) -> Rows:
    """A rectangle in which a merged cell stands at every place that it covers."""
    places: list[dict[int, Cell]] = [{} for _ in rows]
    width = covered = 0
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while left in places[top]:
                left += 1
            below = places[top : top + cell.rows]
            width, covered = max(width, left + cell.columns), covered + len(below) * cell.columns
            limits.TABLE_CELLS.check(max(covered, width * len(rows)), f"A table in {name}")
            for taken in below:
                taken.update(dict.fromkeys(range(left, left + cell.columns), cell))
            left += cell.columns
    empty = Cell([])
    return [[taken.get(column, empty) for column in range(width)] for taken in places]


def _without_spacers(grid: Rows) -> Rows:
    """The grid without the rows and columns in which no text starts."""
    seen, rows, columns = set(), set(), set()
    for y, row in enumerate(grid):
        for x, cell in enumerate(row):
            if cell.text and cell not in seen:
                seen.add(cell)
                rows.add(y)
                columns.add(x)
    kept = sorted(columns)
    return [[grid[y][x] for x in kept] for y in sorted(rows)]


def _filled(row: list[Cell]) -> set[Cell]:
    return {cell for cell in row if cell.text}


def _is_banner(row: list[Cell]) -> bool:
    """Whether one cell runs across the table, as a title or the name of a section does."""
    return len(_filled(row)) == 1 and bool(row[0].text) and row[0] is row[1]


def _is_title(row: list[Cell]) -> bool:
    return _is_banner(row) or (len(row) > 2 and _filled(row) == {row[0]})


def _is_form(grid: Rows) -> bool:
    """Whether the cells are pairs of a label and its value, with no header above them."""

    def is_label(cell: Cell) -> bool:
        return cell.text.endswith((":", "：")) or (cell.header and len(grid[0]) == 2)

    return all(cell.rows == 1 for row in grid for cell in row) and all(
        is_label(label) and not is_label(value) for row in grid for label, value in _pairs(row)
    )


def _pairs(row: list[Cell]) -> list[tuple[Cell, Cell]]:
    """A row's cells two by two, each of them once."""
    cells = [cell for x, cell in enumerate(row) if not (x and cell.text and cell is row[x - 1])]
    pairs = zip_longest(cells[::2], cells[1::2], fillvalue=Cell([]))
    return [(label, value) for label, value in pairs if label.text or value.text]


def _labelled(label: Cell, value: Cell) -> Block:
    colon = ":" if label.text[-1:].isalnum() else ""
    return Block(f"{label.text}{colon} {value.text}".strip())


def _is_layout(grid: Rows) -> bool:
    """Whether cells hold parts of a page, and there are too few full rows to hold records."""
    nested = (b.text for row in grid for cell in row for b in cell.blocks if b.table)
    if len(grid[0]) == 1 or any(table.count("\n") >= len(grid) for table in nested):
        return True
    if len(grid) > 1 and any(cell.header for row in grid for cell in row):
        return False
    body = grid[1:] or grid
    return sum(len(_filled(row)) > 1 for row in grid) < 3 and any(
        len(cell.blocks) > (1 if len(grid) == 1 else 3)
        or len(cell.text) > 500
        or any(block.table or block.heading for block in cell.blocks)
        for row in body
        for cell in row
    )


def header_depth(grid: Rows) -> int:
    """How many rows make the header: those marked as such, and those under a group's name."""
    marked = [all(cell.header for cell in _filled(row)) for row in grid]
    depth = 1
    while depth < min(len(grid) - 1, _MOST_HEADER_ROWS) and not _is_banner(grid[depth]):
        above, row, below = grid[depth - 1 : depth + 2]
        divides = any(
            left is right and left.text and a is not b and a.text and b.text
            for (left, right), (a, b) in zip(pairwise(above), pairwise(row), strict=True)
        )
        reaches_down = any(a is b and a.text for a, b in zip(above, row, strict=True))
        own, following = (count_numbers(cell.text for cell in cells) for cells in (row, below))
        has_names = not own and (following or not above[0].text)
        if not (
            (marked[depth] and not all(marked))
            or (reaches_down and (divides or marked[depth - 1]))
            or (divides and (has_names or not row[0].text))
        ):
            break
        depth += 1
    return depth


def count_numbers(texts: Iterable[str]) -> int:
    """How many cells begin with a number. Years do not count, as they often head columns."""
    return sum(bool(re.match(r"\W*(?!(?:19|20)\d\d$)\d", text)) for text in texts)


def _join_signs(header: list[Cell], body: Rows) -> None:
    """Financial tables give `$`, `%` and `)` columns of their own, which join their numbers'."""

    def signed(left: Cell, right: Cell) -> bool:
        return left.text in ("$", "€", "£", "¥") or right.text in ("%", ")", ")%")

    for x, (first, second) in enumerate(pairwise(header)):
        shared = first is second or not second.text or (x > 0 and not first.text)
        if not (shared and any(signed(*row[x : x + 2]) for row in body)):
            continue
        for row in body:
            left, right = row[x : x + 2]
            if left is not right and (signed(left, right) or not (left.text and right.text)):
                joined = Cell([Block(left.text + right.text)])
                row[:] = [joined if cell.text and cell in (left, right) else cell for cell in row]
                row[x : x + 2] = joined, joined


def table_text(grid: Rows, depth: int) -> str:
    """One line for the first `depth` rows, which are the header, and one for each other row."""
    seen: set[Cell] = set()

    def text(cell: Cell) -> str:
        repeated = cell in seen
        seen.add(cell)
        return cell.text.replace(NEW_PAGE, "") if repeated else cell.text

    columns = zip(*grid[:depth], strict=True)
    lines = [[" ".join(text(c) for c in dict.fromkeys(column) if c.text) for column in columns]]
    for row in grid[depth:]:
        # A value holds for each column that it spans, but a row's name is given once.
        lines.append(["" if x and c is row[0] else text(c) for x, c in enumerate(row)])
    return "\n".join(map("\t".join, lines))
