"""Tables whose cells are ruled."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby, pairwise

from spanread.documents.blocks import Block
from spanread.documents.cells import Cell, header_depth, table_text
from spanread.documents.pdf.words import Box, Line, PageBlock, Word, lines_of, unwrap

_SNAP = 3.5  # Rules this close are one rule.
_MOST_RULES = 1000  # More than this, once joined, are a drawing.
_LONGEST_CELL = 300  # In words. A longer cell is a frame around a page's text.

Place = tuple[int, int]  # A row and a column.
Rule = tuple[float, float, float]  # Its place across its direction, its start and its end.


def ruled_tables(words: list[Word], rules: list[Box]) -> tuple[list[PageBlock], list[Word]]:
    """The tables, and the words that are in none."""
    level = _joined((r.top, r.x0, r.x1) for r in rules if r.x1 - r.x0 > r.bottom - r.top)
    upright = _joined((r.x0, r.top, r.bottom) for r in rules if r.x1 - r.x0 <= r.bottom - r.top)
    tables: list[PageBlock] = []
    if len(level) + len(upright) <= _MOST_RULES:
        for grid in sorted(_grids(level, upright), key=lambda grid: grid.box.area):
            if found := grid.blocks([word for word in words if grid.box.holds(*word.centre)]):
                tables += found
                words = [word for word in words if not grid.box.holds(*word.centre)]
    return tables, words


def _snapped(places: Iterable[float]) -> list[float]:
    ordered = sorted(places)
    return ordered[:1] + [b for a, b in pairwise(ordered) if b - a > _SNAP]


def _joined(pieces: Iterable[Rule]) -> list[Rule]:
    pieces = list(pieces)
    places = _snapped(piece[0] for piece in pieces)
    rules: list[Rule] = []
    for at, start, end in sorted((places[bisect_right(places, p) - 1], a, b) for p, a, b in pieces):
        if rules and rules[-1][0] == at and start <= rules[-1][2] + _SNAP:
            rules[-1] = (at, rules[-1][1], max(end, rules[-1][2]))
        else:
            rules.append((at, start, end))
    return rules


def _grids(level: list[Rule], upright: list[Rule]) -> list["_Grid"]:
    """Each set of rules that touch one another."""
    groups: list[tuple[set[Rule], list[Rule]]] = []
    reach = 1.5 * _SNAP
    for rule in upright:
        x, top, bottom = rule
        crossed = {
            r
            for r in level
            if r[1] - reach < x < r[2] + reach and top - reach < r[0] < bottom + reach
        }
        touching = [group for group in groups if group[0] & crossed]
        groups = [group for group in groups if not group[0] & crossed]
        others = [other for group in touching for other in group[1]]
        groups.append((crossed.union(*(group[0] for group in touching)), [*others, rule]))
    return [_Grid(list(level), upright) for level, upright in groups if level]


class _Grid:
    def __init__(self, level: list[Rule], upright: list[Rule]) -> None:
        self.level, self.upright = level, upright
        self.xs, self.ys = self._edges(upright, level), self._edges(level, upright)
        self.box = Box(self.xs[0], self.ys[0], self.xs[-1], self.ys[-1])

    @staticmethod
    def _edges(rules: list[Rule], crossing: list[Rule]) -> list[float]:
        """Where the rules lie. A table with no frame ends where the crossing rules end."""
        places = sorted({rule[0] for rule in rules})
        start, end = min(rule[1] for rule in crossing), max(rule[2] for rule in crossing)
        return [start] * (start < places[0] - 8) + places + [end] * (end > places[-1] + 8)

    def owners(self) -> dict[Place, Place]:
        """For each row and column, the first row and column of the cell that covers it."""
        owners: dict[Place, Place] = {}
        over = [[rule for rule in self.level if rule[0] == y] for y in self.ys]
        before = [[rule for rule in self.upright if rule[0] == x] for x in self.xs]
        for row, (top, bottom) in enumerate(pairwise(self.ys)):
            for column, (left, right) in enumerate(pairwise(self.xs)):
                x, y, owner = (left + right) / 2, (top + bottom) / 2, (row, column)
                if column and not any(start < y < end for _, start, end in before[column]):
                    owner = owners[row, column - 1]
                elif row and not any(start < x < end for _, start, end in over[row]):
                    owner = owners[row - 1, column]
                owners[row, column] = owner
        return owners

    def blocks(self, words: list[Word]) -> list[PageBlock]:
        """The table and its title, or nothing if the rules do not part its rows and columns."""
        if len(self.xs) < 3 or len(self.ys) < 2 or len(words) < 2:
            return []
        owners = self.owners()
        held: dict[Place, list[Word]] = defaultdict(list)
        for word in words:
            x, y = word.centre
            row = bisect_right(self.ys, y, hi=len(self.ys) - 1) - 1
            column = bisect_right(self.xs, x, hi=len(self.xs) - 1) - 1
            held[owners[row, column]].append(word)
        cells = {cell: lines_of(inside) for cell, inside in held.items()}
        rows = sorted({row for row, _ in cells})
        columns = sorted({column for _, column in cells})
        if len(columns) < 2 or max(map(len, held.values())) > _LONGEST_CELL or _is_coarse(cells):
            return []
        # A column that is empty on this page is still a column, unless it is a mere gap.
        columns = [n for n, (a, b) in enumerate(pairwise(self.xs)) if n in columns or b - a > 20]
        table = [[owners[row, column] for column in columns] for row in rows]
        blocks = []
        if len(table) > 1 and len(set(table[0])) == 1:
            title = cells[table.pop(0)[0]]
            box = self.box._replace(top=self.box.top - 1, bottom=self.box.top)
            blocks.append(PageBlock(unwrap(title), box, title[0].size, title[0].bold))
        shared = {at: Cell([Block(unwrap(cells.get(at, [])))]) for at in owners.values()}
        grid = [[shared[place] for place in row] for row in table]
        spans = [(self.xs[column], self.xs[column + 1]) for column in columns]
        return [*blocks, PageBlock(table_text(grid, header_depth(grid)), self.box, columns=spans)]


def _is_coarse(cells: dict[Place, list[Line]]) -> bool:
    """Whether the ruled cells hold further rows or columns, which only alignment shows."""
    lines = [line for cell in cells.values() for line in cell]
    parted = sum(
        any(b.x0 - a.x1 > 1.5 * a.size for a, b in pairwise(line.words))
        for line in lines
        if len(line.segments) > 1 and not line.words[-1].is_field
    )
    if 5 * parted > len(lines):
        return True
    for _, group in groupby(sorted(cells), key=lambda cell: cell[0]):
        row = [cells[cell] for cell in group]
        # The lines of wrapped text run on in lower case, and those of separate rows do not.
        starts = sorted(sum(not line.text[0].islower() for line in cell) for cell in row)
        if len(row) > 1 and starts[-2] >= 3 and 2 * sum(map(len, row)) > len(lines):
            return True
    return False
