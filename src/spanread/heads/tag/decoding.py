"""Decoding the tag head: every mention that answers, each of one or more fragments.

Mentions are cut into pieces at each other's edges, so that `no fever` and `no ... chills` make the
pieces `no`, `fever` and `chills`. The model marks the tokens inside pieces, those that begin one,
and the links from a piece to the next of the same mention. A mention is a path along the links.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

import numpy as np

from spanread.models.settings import Settings
from spanread.records import Span
from spanread.text.edges import widen
from spanread.text.inputs import Floats, Window
from spanread.text.spans import merge_spans
from spanread.text.tokens import Ints, Tokens

# A token's outputs. A link's logit is the product of LINK_FROM at the last token of one piece and
# LINK_TO at the first token of the next, plus the question's own LINKS_OUT and LINKS_IN there.
# TRIM_START and TRIM_END say how many of a token's characters lie outside a piece that it bounds.
LINK_FROM, LINK_TO, TRIM_START, TRIM_END = slice(0, 16), slice(16, 32), slice(32, 44), slice(44, 56)
SHARED = 56
INSIDE, BEGINS, LINKS_OUT, LINKS_IN = range(PER_QUESTION := 4)
LONGEST_TRIM = 11

_MOST_PATHS_FROM_A_PIECE = 16

# The numbers of a piece and of the next piece of the same mention.
Link = tuple[int, int]


def outputs(settings: Settings) -> int:
    return SHARED + PER_QUESTION * len(settings.questions or [None])


def column(question: int, output: int) -> int:
    return SHARED + PER_QUESTION * question + output


@dataclass(frozen=True)
class Piece:
    """A run of tokens, with some characters trimmed from the first and the last."""

    tokens: range
    trim_start: int
    trim_end: int


def pieces(tokens: Tokens, mentions: Iterable[Sequence[Span]]) -> tuple[list[Piece], set[Link]]:
    """The targets for one question: its pieces in order, and which link to which."""
    mentions = [merge_spans(mention) for mention in mentions]
    fragments = [span for mention in mentions for span in mention]
    found: list[Piece] = []
    holds: list[list[int]] = [[] for _ in mentions]
    for start, end in pairwise(sorted({edge for span in fragments for edge in span})):
        owners = [n for n, m in enumerate(mentions) if any(a <= start < b for a, b in m)]
        if owners and (run := tokens.covering(start, end)):
            trims = start - int(tokens.starts[run[0]]), int(tokens.ends[run[-1]]) - end
            for owner in owners:
                holds[owner].append(len(found))
            found.append(Piece(run, *(max(0, trim) for trim in trims)))
    return found, {link for held in holds for link in pairwise(held)}


def own_tokens(windows: Sequence[Window], at: int) -> range:
    """The tokens for which window `at` has the most context. Overlaps are split in the middle."""
    start, stop = windows[at].stretch.start, windows[at].stretch.stop
    start = (start + windows[at - 1].stretch.stop) // 2 if at else 0
    if at + 1 < len(windows):
        stop = (stop + windows[at + 1].stretch.start) // 2
    return range(start, stop)


def likely_tokens(
    windows: Sequence[Window], at: int, outputs: Floats, floor: float
) -> tuple[Ints, Floats]:
    """Those of a window's own tokens that reach `floor`, or score best, and their outputs."""
    window, own = windows[at], own_tokens(windows, at)
    places = own.start + np.flatnonzero(window.tokens.solid[own.start : own.stop]).astype(np.int32)
    rows = outputs[window.inputs.context][places - window.stretch.start]
    inside = rows[:, column(0, INSIDE) :: PER_QUESTION]
    keep = (inside >= np.minimum(floor, inside.max(axis=0, initial=-np.inf))).any(axis=1)
    return places[keep], rows[keep]


class TokenLogits:
    """The outputs for one document, joined over its windows."""

    def __init__(
        self, tokens: Tokens, parts: Sequence[tuple[Ints, Floats]], settings: Settings
    ) -> None:
        self._tokens, self._settings, self.text = tokens, settings, tokens.text
        self._places = np.concatenate([places for places, _ in parts])
        self._rows = np.concatenate([rows for _, rows in parts])
        self._starts, self._ends = tokens.starts[tokens.solid], tokens.ends[tokens.solid]
        self._ranks = np.cumsum(tokens.solid)[self._places]
        # For each question, the highest logit of any token.
        self.peaks: list[float] = (
            self._rows[:, column(0, INSIDE) :: PER_QUESTION].max(axis=0).tolist()
        )

    def output(self, question: int, output: int) -> Floats:
        return self._rows[:, column(question, output)]

    def apart(self, marked: np.ndarray) -> np.ndarray:
        """For each marked token, whether unmarked text lies between it and the one before."""
        return np.asarray(np.diff(self._ranks[marked], prepend=-1) > 1)

    def mentions(
        self, question: int, floor: float, whole_words: bool
    ) -> Iterator[tuple[list[Span], float]]:
        """The fragments and mean logit of each mention whose tokens' logits reach `floor`."""
        inside = self.output(question, INSIDE)
        marked = np.flatnonzero(inside >= floor)
        cuts = (self.output(question, BEGINS)[marked] > 0) | self.apart(marked)
        runs, spans = cut_pieces(marked, cuts, partial(self._characters, whole_words=whole_words))
        lasts, firsts = [run[-1] for run in runs], [run[0] for run in runs]
        links = {(a, b) for a, b, logit in self.link_logits(question, lasts, firsts) if logit > 0}
        return join_pieces(self.text, inside, runs, spans, links)

    def shares(self, marked: np.ndarray, joined: np.ndarray) -> np.ndarray:
        """The start and end of some tokens, trimmed. Tokens that share a character divide it.

        If trimming both edges would leave nothing, a token that is `joined` to the one before is
        trimmed only at its end, and any other token only at its start.
        """
        spans = np.array([self._characters(at, at, False) for at in marked]).reshape(-1, 2)
        for n in np.flatnonzero(joined) if self._settings.trims else ():
            if (end := self._characters(marked[n - 1], marked[n], False)[1]) <= spans[n, 0]:
                spans[n] = self._tokens.starts[self._places[marked[n]]], end
        edges = spans - [0, 1]
        first = self._ends.searchsorted(edges, "right")
        sharing = self._starts.searchsorted(edges, "right") - first
        shares: np.ndarray = edges + (self._ranks[marked, None] - first - [1, 0]) / sharing
        shares[1:, 0] = np.maximum(shares[1:, 0], shares[:-1, 1])
        return shares

    def _characters(self, first: int, last: int, whole_words: bool) -> Span:
        tokens, opening, closing = self._tokens, self._places[first], self._places[last]
        start, end = int(tokens.starts[opening]), int(tokens.ends[closing])
        if self._settings.trims:
            start += int(self._rows[first, TRIM_START][: tokens.ends[opening] - start].argmax())
            end -= int(
                self._rows[last, TRIM_END][: end - max(start, tokens.starts[closing])].argmax()
            )
        return widen(tokens.text, start, end) if whole_words else (start, end)

    def link_logits(
        self, question: int, lasts: Sequence[int] | np.ndarray, firsts: Sequence[int] | np.ndarray
    ) -> Iterator[tuple[int, int, float]]:
        """The logit of each link within reach, after its positions in `lasts` and in `firsts`."""
        if (reach := self._settings.link_reach) is None or len(firsts) < 2:
            return
        places = self._places[firsts]
        for a, last in enumerate(lasts):
            near = self._places[last] + 1, self._places[last] + reach + 2
            start, stop = places.searchsorted(near).tolist()
            if start < stop:
                row, rows = self._rows[last], self._rows[firsts[start:stop]]
                own = row[column(question, LINKS_OUT)] + rows[:, column(question, LINKS_IN)]
                for b, logit in enumerate(
                    (rows[:, LINK_TO] @ row[LINK_FROM] + own).tolist(), start
                ):
                    yield a, b, logit


def cut_pieces(
    marked: np.ndarray, cuts: np.ndarray, characters: Callable[[int, int], Span]
) -> tuple[list[np.ndarray], list[Span]]:
    """The runs of marked tokens or cells that begin at the `cuts`, and their `characters`."""
    runs: list[np.ndarray] = []
    spans: list[Span] = []
    for run in (marked[a:b] for a, b in pairwise([*np.flatnonzero(cuts).tolist(), len(marked)])):
        start, end = characters(run[0], run[-1])
        if spans and start < spans[-1][1]:  # Parts of one word, or of one character.
            runs[-1], spans[-1] = np.append(runs[-1], run), (spans[-1][0], max(end, spans[-1][1]))
        else:
            runs.append(run)
            spans.append((start, end))
    return runs, spans


def join_pieces(
    text: str, inside: np.ndarray, runs: list[np.ndarray], spans: list[Span], links: set[Link]
) -> Iterator[tuple[list[Span], float]]:
    """The fragments and mean logit of each mention that the links make of the pieces."""
    following: list[list[int]] = [[] for _ in runs]
    for a, b in sorted(links):
        following[a].append(b)
    for path in _paths(following):
        fragments = [spans[path[0]]]
        for start, end in (spans[at] for at in path[1:]):
            if text[fragments[-1][1] : start].strip():
                fragments.append((start, end))
            else:
                fragments[-1] = (fragments[-1][0], end)
        logits = inside[np.concatenate([runs[at] for at in path])]
        yield fragments, float(logits.sum()) / len(logits)


def _paths(links: list[list[int]]) -> Iterator[list[int]]:
    """Whole paths along the links. Where they are too many to list, every piece is still in one."""
    covered: set[int] = set()

    def starting_at(piece: int) -> Iterator[list[int]]:
        path: list[int] = []
        forks = [(0, piece)]
        while forks:
            depth, piece = forks.pop()
            path[depth:] = [piece]
            forks += [(depth + 1, following) for following in reversed(links[piece])]
            if not links[piece]:
                yield list(path)

    for piece in range(len(links)):
        if piece not in covered:
            for path in islice(starting_at(piece), _MOST_PATHS_FROM_A_PIECE):
                covered.update(path)
                yield path
