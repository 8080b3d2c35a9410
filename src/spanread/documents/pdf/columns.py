"""Reading order on a page whose text is set in columns."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise

from spanread.documents.pdf.words import CJK, Box, Line, lines_of


def regions(lines: list[Line], frame: Box) -> Iterator[list[Line]]:
    """The page in parts of one column each, in the order in which they are read."""
    for x in _gutters(lines):
        at = 0
        for crosses, group in groupby(lines, key=lambda line: _crosses(line, x)):
            band = list(group)
            start, end = (0, 0) if crosses or len(band) < 3 else _trimmed(band, x, frame)
            # A few lines among the rows of a table are a row with long cells.
            rows = (line for line in band[:start] + band[end:] if len(line.segments) > 1)
            is_row = end - start < 16 and any(not frame.in_margin(line.y) for line in rows)
            if not is_row and _are_columns(sides := _sides(band[start:end], x), x):
                for part in (lines[: at + start], *sides, lines[at + end :]):
                    yield from regions(part, frame)
                return
            at += len(band)
    if lines:
        yield lines


def _gutters(lines: list[Line]) -> list[int]:
    """Places just left of where several lines of text begin, well inside the page."""
    margin = min((line.x0 for line in lines), default=0)
    starts = Counter(
        round(segment.x0 - 0.3 * segment.size)
        for line in lines
        for segment in line.segments
        if segment.x0 > margin + 6 * segment.size and segment.x1 - segment.x0 > 5 * segment.size
    )
    most = max(starts.values(), default=0)
    return sorted(starts, key=lambda x: (3 * starts[x] < most, starts[x] < 2, x))[:12]


def _crosses(line: Line, x: float) -> bool:
    return any(word.x0 < x and word.x1 > x - 0.4 * word.size for word in line.words)


def _sides(lines: list[Line], x: float) -> tuple[list[Line], list[Line]]:
    words = [word for line in lines for word in line.words]
    return lines_of(w for w in words if w.x0 < x), lines_of(w for w in words if w.x0 >= x)


def _trimmed(band: list[Line], x: float, frame: Box) -> tuple[int, int]:
    """The band without what stands apart at its ends: a header, a footer, or a table's rows."""
    cuts = [n for n, (a, b) in enumerate(pairwise(band), 1) if b.top - a.bottom > 0.7 * b.size]
    parts = list(pairwise([0, *cuts, len(band)]))

    def is_apart(start: int, end: int) -> bool:
        left, right = _sides(band[start:end], x)
        at_edge = frame.in_margin(band[start].y)
        headed = len(left) == len(right) == 1 and left[0].bold and len(band[start].segments) == 2
        return not _flow(left) and not _flow(right) and (at_edge or bool(right and not headed))

    while parts and is_apart(*parts[0]):
        del parts[0]
    while parts and is_apart(*parts[-1]):
        del parts[-1]
    return (parts[0][0], parts[-1][1]) if parts else (0, 0)


def _flow(lines: list[Line]) -> int:
    """How many of the lines are prose that runs on into the next."""
    count = 0
    for line, following in pairwise(lines):
        first = line.segments[0]
        start = following.text[0]
        runs_on = start.islower() or (CJK.match(start) and len(first.text) > 11)
        wide = first.x1 - first.x0 > 9 * first.size
        close = following.top - line.bottom < 1.3 * line.size
        count += bool(runs_on and wide and close and following.x0 < first.x0 + 3 * line.size)
    return count


def _are_columns(sides: tuple[list[Line], list[Line]], x: float) -> bool:
    """Whether two sides are columns of text, and not the two halves of a table or a form."""
    flows = [_flow(side) for side in sides]
    if not all(sides) or max(flows) < 2:
        return False
    # Columns are usually drawn one after the other, and a table row by row.
    drawn = sorted([*sides[0], *sides[1]], key=lambda line: line.order)
    switches = sum((a.x0 < x) != (b.x0 < x) for a, b in pairwise(drawn))
    shares = [flow / len(side) for flow, side in zip(flows, sides, strict=True)]
    whole = [sum(len(line.segments) == 1 for line in side) / len(side) for side in sides]
    if switches <= 1 + len(drawn) // 30:
        # A number that hangs beside its paragraph is no column.
        return all(max(line.x1 - line.x0 for line in side) > 5 * side[0].size for side in sides)
    if switches < 0.7 * min(map(len, sides)) and switches > 4:
        return False  # It was drawn cell by cell.
    widths = [max(line.segments[0].x1 - line.x0 for line in side) for side in sides]
    return min(shares) > 0.3 and whole[0] > 0.7 and 0.75 < widths[0] / widths[1] < 1.33
