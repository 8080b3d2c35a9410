"""Cutting a long text into passages: a few whole sentences each, under one heading."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from spanread.text.headings import find_headings
from spanread.text.sentences import sentence_spans
from spanread.text.spans import Span
from spanread.text.tokens import Ints, Tokens
from spanread.text.windows import windows

# All lengths are in tokens. A sentence may be longer than a passage usually is.
_USUAL, _LONGEST, _LONGEST_HEADING, _MARK = 112, 240, 24, 6
LONGEST_PASSAGE = _LONGEST + _LONGEST_HEADING
# A longer sentence is cut into parts that share this much.
OVERLAP = 80
# A passage repeats the sentence before it if that is this short, and ends at a heading if longer.
_SHORT = 48
# The cleaned text has no line ends. A blank line, a bullet or a short line ends a sentence too.
_BREAK = re.compile(
    r"\n[ \t\r]*\n[ \t\r\n]*+(?![\fa-z])|\n(?=[ \t]*[-*•] )|^[^\n\f]{1,40}\n(?=[A-Z])", re.MULTILINE
)
_edges: WeakKeyDictionary[Tokens, Ints] = WeakKeyDictionary()
_headings: WeakKeyDictionary[Tokens, list[range]] = WeakKeyDictionary()
_passages: WeakKeyDictionary[Tokens, "Passages"] = WeakKeyDictionary()


def _body(tokens: Tokens) -> str:
    """The text whose layout applies to these tokens, which is none for an extract."""
    return "" if tokens.named_rows or tokens.margins else tokens.text


def sentence_edges(tokens: Tokens) -> Ints:
    """The first token of each sentence, and then the number of tokens."""
    shown = tokens.shown
    if shown not in _edges:
        starts = [start for start, _ in sentence_spans(shown.text)]
        breaks = [one.end() for one in _BREAK.finditer(_body(tokens))]
        cuts = [shown.ends.searchsorted(starts, "right"), tokens.ends.searchsorted(breaks, "right")]
        _edges[shown] = np.unique(np.concatenate([[0, len(tokens)], *cuts])).astype(np.int32)
    return _edges[shown]


def heading_tokens(tokens: Tokens, known: Sequence[Span]) -> list[range]:
    """The tokens of each heading, from those that the file marks and those that the text shows."""
    if tokens.shown not in _headings:
        spans = find_headings(tokens.text, known) if _body(tokens) else []
        _headings[tokens.shown] = [run for span in spans if (run := tokens.covering(*span))]
    return _headings[tokens.shown]


@dataclass(frozen=True)
class Passages:
    """A text's passages in order. Each array has a row of two items for each passage."""

    # Its first token, and the token after its last.
    bounds: Ints
    # Whether its start and its end fall inside a sentence.
    cut: NDArray[np.bool_]
    # The bounds of its heading if that lies before the passage, and otherwise an empty range.
    headings: Ints

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Passages":
        return Passages(self.bounds[rows], self.cut[rows], self.headings[rows])

    def holding(self, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which passages have any of the marked tokens."""
        return np.logical_or.reduceat(np.append(marked, False), self.bounds.ravel())[::2]


def passages_of(tokens: Tokens, known_headings: Sequence[Span] = ()) -> Passages:
    """The passages of a text. They are kept for as long as its tokens are."""
    if tokens.shown not in _passages:
        headings = [run[:_LONGEST_HEADING] for run in heading_tokens(tokens, known_headings)]
        edges = sentence_edges(tokens).tolist()
        starts = [run.start for run in headings]
        # A heading's sentence may open with a mark, as in Markdown.
        opens = (edges[bisect_right(edges, start) - 1] for start in starts)
        starts = [a if b - a <= _MARK else b for a, b in zip(opens, starts, strict=True)]
        # A heading stays with what follows it, even if that looks like another heading.
        cuts = {*edges, *starts} - {run.stop for run in headings} | {len(tokens)}
        rows = []
        for start, stop in _groups(sorted(cuts), set(starts)):
            above = bisect_right(starts, start)
            for part in windows(stop - start, _LONGEST, OVERLAP):
                first, last = start + part.start, start + part.stop
                heading = headings[above - 1] if above else range(0)
                heading = heading if heading.stop <= first else range(0)
                rows.append((first, last, first > start, last < stop, heading.start, heading.stop))
        table = np.array(rows, np.int32).reshape(-1, 6)
        _passages[tokens.shown] = Passages(table[:, :2], table[:, 2:4] > 0, table[:, 4:])
    return _passages[tokens.shown]


def _groups(edges: list[int], headings: set[int]) -> Iterator[tuple[int, int]]:
    """Runs of sentences that cover the text, as token bounds."""
    start = 0
    for before, edge, following in zip(edges, edges[1:], edges[2:], strict=False):
        if edge - start < _SHORT and following - start <= _LONGEST:
            continue
        if edge in headings or following - start > _USUAL:
            yield start, edge
            repeats = edge not in headings and before > start and edge - before <= _SHORT
            start = before if repeats else edge
    yield start, edges[-1]
