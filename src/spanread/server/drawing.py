"""A document as HTML for the page, in blocks that are redrawn only when their marks change."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from spanread.records import Document, Span
from spanread.text.highlight import Mark, to_html
from spanread.text.spans import merge_spans

# A browser lays out only the blocks in view. They have at most twice this many characters.
_BLOCK = 5000
_BLOCK_ENDS = [re.compile(pattern) for pattern in (r"\n", r"\. |。", r"\s")]
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Drawing:
    """A block starts at each page, at each edge of a table, and within long stretches of text."""

    def __init__(self, document: Document) -> None:
        text = self._text = document.text
        self._headings = _page_headings(document)
        bounds = [*document.page_starts, len(text)]
        blank = [(bounds[first - 1], bounds[last]) for first, last in _blank_pages(document)]
        self._blank = {start for start, end in blank if start < end}
        self._table_edges = [edge for table in _tables(text) for edge in table]
        edges = sorted({0, *self._headings, *self._table_edges, len(text)})
        self._starts = [
            at
            for start, end in pairwise(edges)
            for at in ([start] if start in self._blank else _cuts(text, start, end))
        ]
        self._drawn: dict[int, list[Mark]] = {}

    def changes(self, marks: Sequence[Mark] = (), unread: Iterable[Span] = ()) -> dict[int, str]:
        """The HTML of each block that differs from the last call's, by its position.

        The page shades the spans that the selected question left `unread`. These differ between
        questions, so the text is cut at all their edges, and each piece's id is its start.
        """
        starts, inside = self._starts, defaultdict(list)
        if edges := {edge for stretch in unread for edge in stretch}:
            pieces = pairwise(sorted({*edges, *starts, len(self._text)}))
            marks = [*marks, *(Mark([piece], "unread", id=f"u{piece[0]}") for piece in pieces)]
        for mark in marks:
            if mark.spans:
                start, end = min(mark.spans)[0], max(end for _, end in mark.spans)
                for block in range(bisect_right(starts, start) - 1, bisect_left(starts, end)):
                    inside[block].append(mark)
        changed = {}
        for block, span in enumerate(pairwise([*starts, len(self._text)])):
            if self._drawn.get(block) != inside[block]:
                self._drawn[block] = inside[block]
                changed[block] = self._block(*span, inside[block])
        return changed

    def _block(self, start: int, end: int, marks: list[Mark]) -> str:
        table = bisect_right(self._table_edges, start) % 2 == 1
        html = to_html(self._text, marks, within=(start, end), table=table)
        kind = "block blank" if start in self._blank else "block"
        page = f' data-page="{self._headings[start]}"' if start in self._headings else ""
        return f'<div class="{kind}" data-start="{start}" data-end="{end}"{page}>{html}</div>'


def _blank_pages(document: Document) -> list[Span]:
    """The first and last number of each run of pages that have no text."""
    pages = enumerate(pairwise([*document.page_starts, len(document.text)]), 1)
    blank = [(n, n + 1) for n, (start, end) in pages if not document.text[start:end].strip()]
    return [(first, stop - 1) for first, stop in merge_spans(blank)]


def _page_headings(document: Document) -> dict[int, str]:
    """The heading of each page, by its start offset. A run of blank pages has one heading."""
    headings = {
        n: f"Page {n}" + ", from OCR" * (n in document.ocr_pages)
        for n in range(1, len(document.page_starts) + 1)
    }
    for first, last in _blank_pages(document):
        pages = f"page {first}" if first == last else f"pages {first}-{last}"
        headings[first] = f"No text on {pages}"
        for n in range(first + 1, last + 1):
            del headings[n]
    return {document.page_starts[n - 1]: heading for n, heading in headings.items()}


def _tables(text: str) -> Iterator[Span]:
    """Runs of two or more lines that have the same number of tabs, other than indented prose."""
    lines = _LINE.finditer(text) if "\t" in text else ()
    for tabs, run in groupby(lines, lambda line: line[0].count("\t")):
        rows = list(run) if tabs else []
        if len(rows) > 1 and any("\t" in row[0].strip() for row in rows):
            yield rows[0].start(), rows[-1].end()


def _cuts(text: str, at: int, end: int) -> Iterator[int]:
    """The starts of the blocks of one stretch: at line ends, or else between sentences or words."""
    yield at
    while end - at > 2 * _BLOCK:
        found = (each.search(text, at + _BLOCK, at + 2 * _BLOCK) for each in _BLOCK_ENDS)
        yield (at := next((match.end() for match in found if match), at + _BLOCK))
