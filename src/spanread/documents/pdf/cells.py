"""The columns, rows and headers of lines that may be a table."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from spanread.documents.cells import count_numbers
from spanread.documents.pdf.words import Line

Interval = tuple[float, float]
RowLines = dict[int, list[Line]]

NUMBER = re.compile(r"[\W\d]*\d[\W\d]*")


def spans_of(line: Line) -> list[Interval]:
    return [(segment.x0, segment.x1) for segment in line.segments]


def overlapped(segment: Line, spans: list[Interval]) -> list[int]:
    return [n for n, (x0, x1) in enumerate(spans) if x0 < segment.x1 and segment.x0 < x1]


def columns_of(lines: list[Line]) -> list[Interval]:
    """The ranges that the segments cover, leaving out segments that span columns."""
    parted = [line for line in lines if len(line.segments) > 1]
    sample = [spans_of(line) for line in parted[:: len(parted) // 12 + 1]]
    spans = []
    for segment in (segment for line in lines for segment in line.segments):
        counts = [len(overlapped(segment, other)) for other in sample]
        if sum(count > 1 for count in counts) < max(1, counts.count(1)):
            spans.append((segment.x0, segment.x1))
    columns: list[Interval] = []
    for x0, x1 in sorted(spans):
        if columns and x0 < columns[-1][1]:
            columns[-1] = (columns[-1][0], max(x1, columns[-1][1]))
        else:
            columns.append((x0, x1))
    return columns


def _nearest(x0: float, x1: float, columns: list[Interval]) -> int:
    return max(range(len(columns)), key=lambda n: min(x1, columns[n][1]) - max(x0, columns[n][0]))


def _cells(line: Line, columns: list[Interval]) -> Iterator[tuple[int, Line]]:
    """A line's segments by column. One that runs into the next column is cut at the gap."""
    for segment in line.segments:
        covered = overlapped(segment, columns)
        if len(covered) < 2:
            yield _nearest(segment.x0, segment.x1, columns), segment
            continue
        column, words = covered[0], segment.words[:1]
        for before, word in pairwise(segment.words):
            here = _nearest(word.x0, word.x1, columns)
            edges = abs(word.x0 - columns[here][0]), abs(segment.x1 - columns[here][1])
            if here > column and before.x1 < columns[here][0] + 1 and min(edges) < 1.5:
                yield column, Line(words)
                column, words = here, []
            words.append(word)
        yield column, Line(words)


def rows_of(lines: list[Line], columns: list[Interval]) -> list[RowLines]:
    """Lines as rows, of which one may wrap over several lines."""
    by_line: list[RowLines] = []
    for line in lines:
        by_line.append({})
        for column, cell in _cells(line, columns):
            by_line[-1].setdefault(column, []).append(cell)
    # Most programs draw a table cell by cell, which shows the rows however their text is aligned.
    drawn: list[RowLines] = []
    last: tuple[int, Line] | None = None
    cells = [(column, cell) for row in by_line for column in row for cell in row[column]]
    for column, cell in sorted(cells, key=lambda pair: pair[1].order):
        if not last or column < last[0]:
            drawn.append({})
        elif column == last[0]:  # The lines of one cell lie close together.
            drawn += [{}] * (cell.top - last[1].bottom > (1.3 if column else 0.7) * cell.size)
        else:  # The cells of one row lie side by side.
            drawn += [{}] * (cell.top - _bottom(drawn[-1]) > 0.3 * cell.size)
        drawn[-1].setdefault(column, []).append(cell)
        last = column, cell
    for n in reversed(range(len(drawn) - 1)):  # A first cell's lines may be widely spaced.
        if list(drawn[n]) == [0] and _top(drawn[n + 1]) < _bottom(drawn[n]):
            drawn[n + 1][0] = drawn[n][0] + drawn[n + 1].get(0, [])
            del drawn[n]
    stacked = all(_bottom(a) < _top(b) + 0.3 * lines[0].size for a, b in pairwise(drawn))
    # A cell that is a stack of labels has its values beside it, line for line.
    labels = (sum(c.text.endswith(":") for c in cell) for row in drawn for cell in row.values())
    found = drawn if stacked and len(drawn) > 1 and max(labels) < 2 else by_line
    gaps = [_top(b) - _bottom(a) for a, b in pairwise(found)]
    full = [gap for gap, row in zip(gaps, found[1:], strict=True) if 0 in row and len(row) > 1]
    rows = found[:1]
    for gap, row in zip(gaps, found[1:], strict=True):
        if _continues(row, rows[-1], gap, median(full or [0])):
            for column, more in row.items():
                rows[-1].setdefault(column, []).extend(more)
        else:
            rows.append(row)
    return rows


def _top(row: RowLines) -> float:
    return min(line.top for cell in row.values() for line in cell)


def _bottom(row: RowLines) -> float:
    return max(line.bottom for cell in row.values() for line in cell)


def _continues(row: RowLines, above: RowLines, gap: float, usual_gap: float) -> bool:
    """Whether a line is the rest of wrapped cells, in a table that is drawn line by line."""
    cells = [cell[0] for cell in row.values()]
    size = cells[0].size
    if gap < -0.2 * size or (list(above) == [0] and gap < min(0.3 * size, usual_gap - 0.3 * size)):
        return True
    if gap > 0.7 * size or len(row) >= len(above) or not row.keys() <= above.keys():
        return False
    if gap < usual_gap - 0.15 * size:
        return True
    if any(NUMBER.fullmatch(cell.text) for cell in cells):
        return False
    return all(cell.text[0].islower() for cell in cells) or (len(row) == 1 and 0 not in row)


def with_headers_joined(lines: list[Line], columns: list[Interval]) -> list[Interval]:
    """Join a column that has only a header to a neighbour that has none.

    This happens where a header is set to the left and its numbers to the right.
    """
    rows = rows_of(lines, columns)
    head, body = set(rows[0]), {column for row in rows[1:] for column in row}
    joined: list[Interval] = []
    free = False
    for n, column in enumerate(columns):
        pair = {n - 1, n}
        if free and pair & (head - body) and pair & (body - head):
            joined[-1], free = (joined[-1][0], column[1]), False
        else:
            joined.append(column)
            free = n in head or n > 0
    return joined


def group_headers(line: Line, columns: list[Interval]) -> list[str]:
    """For each column, the text of the upper header that spans it."""
    names = [""] * len(columns)
    groups = line.segments
    for group, following in zip(groups, [*groups[1:], None], strict=True):
        limit = following.x0 if following else columns[-1][1] + 1
        free = [n for n, name in enumerate(names) if not name and columns[n][0] < limit - 1]
        own = _nearest(group.x0, group.x1, columns)
        if group.x0 < columns[0][1] or not free:
            first = last = own
        elif abs(group.x0 - columns[own][0]) < 1 and own in free:
            first, last = own, free[-1]
        else:
            ranges = [(a, b) for a in free for b in free if 0 < a < b] or [(own, own)]
            middle = group.x0 + group.x1
            taken = max((n for n, name in enumerate(names) if name), default=0)
            ranges = [r for r in ranges if r[0] > taken] or ranges
            first, last = min(
                ranges,
                key=lambda r: (
                    abs(columns[r[0]][0] + columns[r[1]][1] - middle) + line.size * (r[0] - taken)
                ),
            )
        names[first : last + 1] = [group.text] * (last + 1 - first)
    return names


def is_upper_header(lines: list[Line]) -> bool:
    """Whether the first line names groups of the columns that the second line names."""
    if len(lines) < 4 or lines[1].top < lines[0].bottom - 0.1 * lines[0].size:
        return False
    upper, lower, body = (line.segments for line in lines[:3])
    if len(upper) >= len(lower) or max(s.order for s in upper) > lines[1].order > 0:
        return False
    counts = [count_numbers(s.text for s in segments) for segments in (upper, lower, body)]
    return counts[:2] == [0, 0] and counts[2] > 1
