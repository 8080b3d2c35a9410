"""Finding tables whose cells are only aligned, and telling them from prose and lists."""

import re
from collections.abc import Iterator
from itertools import pairwise

from spanread.documents.pdf.cells import (
    NUMBER,
    Interval,
    RowLines,
    columns_of,
    group_headers,
    is_upper_header,
    overlapped,
    rows_of,
    spans_of,
    with_headers_joined,
)
from spanread.documents.pdf.words import Box, Line, PageBlock, lines_of, unwrap

# What begins an item of a list, a clause or a note.
_MARKER = re.compile(
    r"[^\w\s]|o|[(\[（]?(?:\d{1,3}|[A-Za-z]|[a-z]{2}|[ivxlIVXL]+|[一二三四五六七八九十]+)[-.)\]）、]"
    r"|\d+(?:\.\d+)+\.?|(?i:section|article|§) ?[\dIVX.]+|第.{1,5}[条章]|[⁰¹²³⁴-⁹]+"
)
_RULE = re.compile(r"[-=_─+ ]{3,}")  # As a typewriter draws it.


def with_tables(
    lines: list[Line], frame: Box, earlier: list[Interval]
) -> Iterator[list[Line] | PageBlock]:
    """The tables, and the lines around them. `earlier` has the last page's last columns."""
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
            below_header = (n for n in range(rest, start) if not frame.in_margin(lines[n].y, 0.07))
            start = next(below_header, start)
        if table := _table(lines[start:end], frame, earlier if opens_page else []):
            yield lines[done:start]
            yield table
            done = at = end
        else:
            # A table may yet begin at a later line that has more cells.
            count = len(lines[at].segments)
            wider = (n for n in range(at + 1, end) if len(lines[n].segments) > count)
            at = next(wider, end - 1) if end - at > 3 else at + 1
    yield lines[done:]


def _is_labelled(line: Line) -> bool:
    """Whether a line begins with a label and its value, as in `Date: 3 May`."""
    labels = [s for s in line.segments if any(w.text.endswith((":", "：")) for w in s.words)]
    return labels[:1] == line.segments[:1] and not line.text.endswith((":", "："))


def _is_within(line: Line, columns: list[Interval]) -> bool:
    return any(x0 - 2 < line.x0 and line.x1 < x1 + 2 * line.size for x0, x1 in columns)


def _extent(lines: list[Line], first: int, floor: int, frame: Box) -> tuple[int, int]:
    """The range of lines around `first` that may be one table."""
    spans, last = spans_of(lines[first]), first
    gaps: list[float] = []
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
        if single and len(overlapped(line, spans)) > 1 and last > first:
            break
        if single and line.x0 < spans[0][1] and line.x1 > spans[1][0]:
            break
        if not single:
            if line.bold and gap > 0 and not lines[last].bold and len(line.segments) > len(spans):
                break  # This is the header of a table of its own.
            if len(gaps) == 1 and gaps[0] > 2 * max(gap, 0) + 1.2 * size:
                return first, first + 1  # The first line stands apart from those that follow.
            spans = spans_of(line) if len(line.segments) >= len(spans) else spans
            last = n
        gaps.append(gap)
    row_gap = max(gaps[: last - first], default=0)
    size = lines[first].size
    apart = len(gaps) > 2 and gaps[0] > max(gaps[1:]) + 0.5 * size > 1.3 * size
    if apart and frame.in_margin(lines[first].y):
        return first, first + 1
    orders = [word.order for word in (*lines[first].words, *lines[last].words)]

    def is_wrapped(line: Line, neighbour: Line) -> bool:
        """Whether a line of one segment, beyond the others, is part of a cell."""
        gap = max(line.top - neighbour.bottom, neighbour.top - line.bottom)
        if gap > 1.3 * line.size or len(line.segments) > 1 or len(overlapped(line, spans)) > 1:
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
    while end <= first + len(gaps) and is_wrapped(lines[end], lines[end - 1]):
        end += 1
    while start > floor and is_wrapped(lines[start - 1], lines[start]):
        start -= 1
    return start, end


def _table(lines: list[Line], frame: Box, earlier: list[Interval]) -> PageBlock | None:
    if len(lines) == 1 and frame.in_margin(lines[0].y, 0.05):
        return None
    if any(word.is_field for line in lines[:2] for word in line.words):
        return None
    lines = [line for line in lines if not _RULE.fullmatch(line.text)]
    if sum(len(line.segments) > 1 for line in lines) < (1 if earlier else 2):
        return None
    upper = lines[0] if is_upper_header(lines) else None
    body = lines[1:] if upper else lines
    if len(columns := columns_of(body)) < 2:
        return None
    columns = with_headers_joined(body, columns)
    goes_on = _fits(columns, earlier)
    if goes_on and len(columns) < len(earlier):
        columns = earlier
    rows = rows_of(body, columns)
    texts = [
        [unwrap(lines_of(w for c in row.get(n, []) for w in c.words)) for n in range(len(columns))]
        for row in rows
    ]
    if not _is_aligned(rows, columns) or _is_untidy(body, columns) or _is_justified(body):
        return None
    if not (goes_on or _is_tabular(texts, lines[0].bold)):
        return None
    if upper:
        pairs = zip(group_headers(upper, columns), texts[0], strict=True)
        texts[0] = [f"{group} {name}".strip() for group, name in pairs]
    box = Box(columns[0][0], lines[0].top, columns[-1][1], lines[-1].bottom)
    return PageBlock("\n".join(map("\t".join, texts)), box, columns=columns)


def _fits(columns: list[Interval], earlier: list[Interval]) -> bool:
    """Whether each column lies under its own column of the table on the page before."""
    under = [[n for n, (a, b) in enumerate(earlier) if a < x1 and x0 < b] for x0, x1 in columns]
    return all(len(found) == 1 for found in under) and len({n for (n,) in under}) == len(columns)


def _is_untidy(lines: list[Line], columns: list[Interval]) -> bool:
    """Whether many lines have a gap within a column, or have text across two."""
    untidy = 0
    for line in lines:
        places = [overlapped(segment, columns) for segment in line.segments]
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


def _is_aligned(rows: list[RowLines], columns: list[Interval]) -> bool:
    """Whether most cells share a left edge, a right edge or a centre with their column."""
    aligned = total = 0
    for column in range(1, len(columns)):
        # A header is often aligned in its own way.
        cells = [row[column][0] for row in rows[len(rows) > 2 :] if column in row]
        if len(cells) > 1:
            edges = [c.x0 for c in cells], [c.x1 for c in cells], [(c.x0 + c.x1) / 2 for c in cells]
            if all(NUMBER.fullmatch(cell.text) for cell in cells) and len(cells) > 2:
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
