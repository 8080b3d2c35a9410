"""Tables whose cells are only aligned."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from spanread.documents.pdf.words import Block, Box, Line, lines_of, unwrap

Span = tuple[float, float]
Row = dict[int, list[Line]]

# What begins an item of a list, a clause or a note.
_MARKER = re.compile(
    r"[^\w\s]|o|[(\[（]?(?:\d{1,3}|[A-Za-z]|[a-z]{2}|[ivxlIVXL]+|[一二三四五六七八九十]+)[.)\]）、]"
    r"|\d+(?:\.\d+)+\.?|(?i:section|article|§) ?[\dIVX.]+|第.{1,5}[条章]|[⁰¹²³⁴-⁹]+"
)
_RULE = re.compile(r"[-=_─+ ]{3,}")  # As a typewriter draws it.
_NUMBER = re.compile(r"[\W\d]*\d[\W\d]*")


def with_tables(lines: list[Line], frame: Box, earlier: list[Span]) -> Iterator[Line | Block]:
    """The lines, with tables in place of theirs. `earlier` has the last page's last columns."""
    done = at = 0
    while at < len(lines):
        if len(lines[at].segments) < 2 or _is_labelled(lines[at]):
            at += 1
            continue
        start, end = _extent(lines, at, done, frame)
        # The page may begin with the rest of a cell from the page before.
        rest = start
        while rest > done and _is_within(lines[rest - 1], earlier[1:]):
            rest -= 1
        opens_page = earlier and all(frame.in_margin(line.y, 0.12) for line in lines[:rest])
        if opens_page:
            start = next(
                (n for n in range(rest, start) if not frame.in_margin(lines[n].y, 0.07)), start
            )
        if table := _table(lines[start:end], frame, earlier if opens_page else []):
            yield from lines[done:start]
            yield table
            done = at = end
        else:
            # A table may yet begin at a later line that has more cells.
            count = len(lines[at].segments)
            wider = (n for n in range(at + 1, end) if len(lines[n].segments) > count)
            at = next(wider, end - 1) if end - at > 3 else at + 1
    yield from lines[done:]


def _is_labelled(line: Line) -> bool:
    """Whether a line begins with a label and its value, as in `Date: 3 May`."""
    labels = [s for s in line.segments if any(w.text.endswith((":", "：")) for w in s.words)]
    return labels[:1] == line.segments[:1] and not line.text.endswith((":", "："))


def _overlapped(segment: Line, spans: list[Span]) -> list[int]:
    return [n for n, (x0, x1) in enumerate(spans) if x0 < segment.x1 and segment.x0 < x1]


def _is_within(line: Line, columns: list[Span]) -> bool:
    return any(x0 - 2 < line.x0 and line.x1 < x1 + 2 * line.size for x0, x1 in columns)


def _spans(line: Line) -> list[Span]:
    return [(segment.x0, segment.x1) for segment in line.segments]


def _extent(lines: list[Line], first: int, floor: int, frame: Box) -> tuple[int, int]:
    """The range of lines around `first` that may be one table."""
    spans, last = _spans(lines[first]), first
    gaps: list[float] = []
    reach = first
    for n in range(first + 1, len(lines)):
        above, line = lines[n - 1], lines[n]
        gap, size, single = line.top - above.bottom, line.size, len(line.segments) < 2
        most = max(gaps) + (0.5 if single else 1.2) * size if len(gaps) > 1 else 2.8 * size
        smaller = min(above, line, key=lambda line: line.size)
        unlike = abs(size - above.size) > 0.08 * size and gap > 0.3 * size
        if gap > max(most, 0.9 * size) or (unlike and frame.in_margin(smaller.y, 0.07)):
            break
        if gaps and gap > max(gaps) + 0.3 * size and n > len(lines) - 3 and frame.in_margin(line.y):
            break
        if single and len(_overlapped(line, spans)) > 1 and last > first:
            break
        if single and line.x0 < spans[0][1] and line.x1 > spans[1][0]:
            break
        if not single:
            if line.bold and gap > 0 and not lines[last].bold and len(line.segments) > len(spans):
                break  # This is the header of a table of its own.
            if len(gaps) == 1 and gaps[0] > 2 * max(gap, 0) + 1.2 * size:
                return first, first + 1  # The first line stands apart from those that follow.
            spans = _spans(line) if len(line.segments) >= len(spans) else spans
            last = n
        gaps.append(gap)
        reach = n
    row_gap = max(gaps[: last - first], default=0)
    apart = (
        len(gaps) > 2
        and gaps[0] > max(gaps[1:]) + 0.5 * lines[first].size > 1.3 * lines[first].size
    )
    if apart and frame.in_margin(lines[first].y):
        return first, first + 1
    orders = [word.order for word in (*lines[first].words, *lines[last].words)]

    def is_wrapped(line: Line, neighbour: Line) -> bool:
        """Whether a line of one segment, beyond the others, is part of a cell."""
        gap = max(line.top - neighbour.bottom, neighbour.top - line.bottom)
        if gap > 1.3 * line.size or len(line.segments) > 1 or len(_overlapped(line, spans)) > 1:
            return False
        if min(orders) < line.order < max(orders) or gap < -0.1 * line.size:
            return True
        if gap > 0.6 * line.size and not (line.text[0].islower() and line.y > neighbour.y):
            return False
        if abs(line.size - neighbour.size) > 0.5 or line.x1 < spans[0][0]:
            return False
        tight = gap < row_gap - 0.12 * line.size
        if line.x0 > spans[0][1]:
            return tight or line.y > neighbour.y
        if line.y < neighbour.y:
            return tight and abs(line.x0 - neighbour.x0) < 1 and line.bold == neighbour.bold
        return tight and line.text[0].islower()

    start, end = first, last + 1
    while end <= reach and is_wrapped(lines[end], lines[end - 1]):
        end += 1
    while start > floor and is_wrapped(lines[start - 1], lines[start]):
        start -= 1
    return start, end


def _columns(lines: list[Line]) -> list[Span]:
    """The ranges that the segments cover, leaving out segments that span columns."""
    parted = [line for line in lines if len(line.segments) > 1]
    sample = [_spans(line) for line in parted[:: len(parted) // 12 + 1]]
    spans = []
    for segment in (segment for line in lines for segment in line.segments):
        counts = [len(_overlapped(segment, other)) for other in sample]
        if sum(count > 1 for count in counts) < max(1, counts.count(1)):
            spans.append((segment.x0, segment.x1))
    columns: list[Span] = []
    for x0, x1 in sorted(spans):
        if columns and x0 < columns[-1][1]:
            columns[-1] = (columns[-1][0], max(x1, columns[-1][1]))
        else:
            columns.append((x0, x1))
    return columns


def _nearest(x0: float, x1: float, columns: list[Span]) -> int:
    return max(range(len(columns)), key=lambda n: min(x1, columns[n][1]) - max(x0, columns[n][0]))


def _cells(line: Line, columns: list[Span]) -> Iterator[tuple[int, Line]]:
    """A line's segments by column. One that runs into the next column is cut at the gap."""
    for segment in line.segments:
        covered = _overlapped(segment, columns)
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


def _rows(lines: list[Line], columns: list[Span]) -> list[Row]:
    """Lines as rows, of which one may wrap over several lines."""
    by_line: list[Row] = []
    for line in lines:
        by_line.append({})
        for column, cell in _cells(line, columns):
            by_line[-1].setdefault(column, []).append(cell)
    # Most programs draw a table cell by cell, which shows the rows however their text is aligned.
    drawn: list[Row] = []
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


def _top(row: Row) -> float:
    return min(line.top for cell in row.values() for line in cell)


def _bottom(row: Row) -> float:
    return max(line.bottom for cell in row.values() for line in cell)


def _continues(row: Row, above: Row, gap: float, usual_gap: float) -> bool:
    """Whether a line is the rest of wrapped cells, in a table that is drawn line by line."""
    cells = [cell[0] for cell in row.values()]
    size = cells[0].size
    if gap < -0.2 * size or (list(above) == [0] and gap < min(0.3 * size, usual_gap - 0.3 * size)):
        return True
    if gap > 0.7 * size or len(row) >= len(above) or not row.keys() <= above.keys():
        return False
    if gap < usual_gap - 0.15 * size:
        return True
    if any(_NUMBER.fullmatch(cell.text) for cell in cells):
        return False
    return all(cell.text[0].islower() for cell in cells) or (len(row) == 1 and 0 not in row)


def _with_headers_joined(lines: list[Line], columns: list[Span]) -> list[Span]:
    """Join a column that has only a header to a neighbour that has none.

    This happens where a header is set to the left and its numbers to the right.
    """
    rows = _rows(lines, columns)
    head, body = set(rows[0]), {column for row in rows[1:] for column in row}
    joined: list[Span] = []
    free = False
    for n, column in enumerate(columns):
        pair = {n - 1, n}
        if free and pair & (head - body) and pair & (body - head):
            joined[-1], free = (joined[-1][0], column[1]), False
        else:
            joined.append(column)
            free = n in head or n > 0
    return joined


def _group_headers(line: Line, columns: list[Span]) -> list[str]:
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


def _is_upper_header(lines: list[Line]) -> bool:
    """Whether the first line names groups of the columns that the second line names."""
    if len(lines) < 4 or lines[1].top < lines[0].bottom - 0.1 * lines[0].size:
        return False
    upper, lower, body = (line.segments for line in lines[:3])
    if len(upper) >= len(lower) or max(s.order for s in upper) > lines[1].order > 0:
        return False

    def numbers(segments: list[Line]) -> int:
        texts = (s.text for s in segments if not re.fullmatch(r"(19|20)\d\d", s.text))
        return sum(bool(_NUMBER.fullmatch(text)) for text in texts)

    return not numbers(upper) and not numbers(lower) and numbers(body) > 1


def _table(lines: list[Line], frame: Box, earlier: list[Span]) -> Block | None:
    if len(lines) == 1 and frame.in_margin(lines[0].y, 0.05):
        return None
    if any(word.is_field for line in lines[:2] for word in line.words):
        return None
    lines = [line for line in lines if not _RULE.fullmatch(line.text)]
    if sum(len(line.segments) > 1 for line in lines) < (1 if earlier else 2):
        return None
    upper = lines[0] if _is_upper_header(lines) else None
    body = lines[1:] if upper else lines
    if len(columns := _columns(body)) < 2:
        return None
    columns = _with_headers_joined(body, columns)
    goes_on = _fits(columns, earlier)
    if goes_on and len(columns) < len(earlier):
        columns = earlier
    rows = _rows(body, columns)
    texts = [
        [unwrap(lines_of(w for c in row.get(n, []) for w in c.words)) for n in range(len(columns))]
        for row in rows
    ]
    if not _is_aligned(rows, columns) or _is_untidy(body, columns) or _is_justified(body):
        return None
    if not (goes_on or _is_tabular(texts, lines[0].bold)):
        return None
    if upper:
        pairs = zip(_group_headers(upper, columns), texts[0], strict=True)
        texts[0] = [f"{group} {name}".strip() for group, name in pairs]
    box = Box(columns[0][0], lines[0].top, columns[-1][1], lines[-1].bottom)
    return Block("\n".join(map("\t".join, texts)), box, columns=columns)


def _fits(columns: list[Span], earlier: list[Span]) -> bool:
    """Whether each column lies under its own column of the table on the page before."""
    under = [[n for n, (a, b) in enumerate(earlier) if a < x1 and x0 < b] for x0, x1 in columns]
    return all(len(found) == 1 for found in under) and len({n for (n,) in under}) == len(columns)


def _is_untidy(lines: list[Line], columns: list[Span]) -> bool:
    """Whether many lines have a gap within a column, or have text across two."""
    untidy = 0
    for line in lines:
        places = [_overlapped(segment, columns) for segment in line.segments]
        shared = any(a[-1:] == b[:1] for a, b in pairwise(places))
        untidy += shared or any(len(place) > 1 for place in places)
    return untidy > 0.3 * len(lines)


def _is_justified(lines: list[Line]) -> bool:
    """Whether the gaps are the stretched spaces of a narrow column of prose."""
    parted = [line for line in lines if len(line.segments) > 1]
    segments = [segment for line in parted for segment in line.segments]
    flush = max(line.x1 for line in parted) - min(line.x1 for line in parted) < 2
    lower = sum(segment.text[0].islower() for segment in segments) / len(segments)
    return flush and lower > 0.3 and not any(w.detached for s in parted for w in s.words[1:])


def _is_aligned(rows: list[Row], columns: list[Span]) -> bool:
    """Whether most cells share a left edge, a right edge or a centre with others of their column."""
    aligned = total = 0
    for column in range(1, len(columns)):
        # A header is often aligned in its own way.
        cells = [row[column][0] for row in rows[len(rows) > 2 :] if column in row]
        if len(cells) > 1:
            edges = [c.x0 for c in cells], [c.x1 for c in cells], [(c.x0 + c.x1) / 2 for c in cells]
            if all(_NUMBER.fullmatch(cell.text) for cell in cells) and len(cells) > 2:
                aligned += len(cells) - 1  # Numbers may be aligned on their decimal points.
            else:
                middles = ((xs, sorted(xs)[len(xs) // 2]) for xs in edges)
                slack = 0.4 * cells[0].size
                aligned += max(sum(abs(x - at) < slack for x in xs) for xs, at in middles) - 1
            total += len(cells) - 1
    return aligned >= 0.7 * total and (total > 0 or len(rows) < 3)


def _is_tabular(texts: list[list[str]], has_bold_header: bool) -> bool:
    """Whether aligned text is a table, and not prose, a list, or labels with their values."""
    filled = [[cell for cell in row if cell] for row in texts]
    full = [row for row in filled if len(row) > 1]
    if len(full) < (2 if has_bold_header or len(filled[0]) > 2 else 3) or len(filled[0]) < 2:
        return False
    if len(full) < 0.6 * len(filled):
        return False
    if sum(row[0].endswith((":", "：")) or row[1] in ":：" for row in full) >= 0.6 * len(full):
        return False
    items = sum(any(map(_MARKER.fullmatch, (row[0], row[0].split()[0]))) for row in full)
    opens_list = _MARKER.fullmatch(filled[0][0]) or filled[0][0].isdigit()
    if max(map(len, filled[0])) > 60:  # This is no header, so it may be the start of a clause.
        return not items and not opens_list and len(full) > 2 and len(texts[0][0]) < 40
    if 2 * sum(len(row) == 2 for row in full) > len(full) < 2 * items and not all(texts[0]):
        return False
    has_prose = any(len(cell) > 60 for row in filled for cell in row)
    if opens_list:
        return not has_prose and (len(texts[0]) > 2 or 2 * items < len(full))
    return not (has_prose and 2 * items >= len(full) and (len(filled[0]) < 3 or not all(texts[0])))
