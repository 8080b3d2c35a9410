"""Decoding the span head: the best spans, by the logits of their first and last tokens.

A span's margin is its logit minus the null ("no answer") logit of the same window. Margins can be
compared across windows and documents, unlike probabilities from a softmax per window. In a window
that holds an answer the null logit is very low, which would flatter every other span there, so a
runner-up's margin also loses its distance to the window's best span.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import regex
from numpy.lib.stride_tricks import sliding_window_view

from spanread.heads.span.widening import widened
from spanread.models.settings import IDLE_LOG_ODDS, Settings
from spanread.text.inputs import DROPPED, Floats, Window, as_slice
from spanread.text.tokens import Ints, Tokens

# Margins are overconfident as log-odds. Dividing by this spreads scores over 0 to 1.
TEMPERATURE = 4.0
# A model that never saw an unanswerable question gives unrelated text margins up to about this.
IDLE_MARGIN = TEMPERATURE * IDLE_LOG_ODDS

# A token's outputs. In a joint model a span also gains the product of AS_START at its first
# token and AS_END at its last, so that the start can change which end is best.
START, END, AS_START, AS_END = 0, 1, slice(2, 34), slice(34, 66)

# How many overlapping candidates the raw scores keep, and from how many windows.
_OVERLAPPING, _OVERLAPPING_WINDOWS = 24, 4
# A runner-up needs a letter, a digit or a sign. Unicode counts a few signs as punctuation.
_CONTENT = regex.compile(r"[^\p{P}\p{Z}\p{M}\p{Cc}\p{Cf}]|[%％‰#＃&＆@§]")


def outputs(settings: Settings) -> int:
    return AS_END.stop if settings.joint else 2


def threshold_margin(settings: Settings, threshold: float | None = None) -> float:
    """The margin that scores `threshold`, by default the model's own."""
    return TEMPERATURE * settings.log_odds(settings.threshold if threshold is None else threshold)


def null_token(window: Window) -> int:
    """The special token that stands for "no answer"."""
    return len(window.inputs.ids) - 1 if window.tokenizer.context_first else 0


def targets(window: Window, answers: Iterable[range]) -> list[tuple[int, int]]:
    """The first and last input position of each answer that the window holds whole, or the null."""
    shift = window.inputs.context.start - window.stretch.start
    whole = [run for run in answers if run[0] in window.stretch and run[-1] in window.stretch]
    null = null_token(window)
    return sorted({(run[0] + shift, run[-1] + shift) for run in whole}) or [(null, null)]


def null_logit(window: Window, logits: Floats) -> float:
    return float(pair_logits(logits[[null_token(window)]], 1)[0, 0]) - window.tokens.prior


def candidate_rows(window: Window, logits: Floats) -> Floats:
    """The context's outputs. No span starts or ends at a blank, added or pruned token."""
    rows = logits[window.inputs.context].copy()
    barred = ~window.quotable | (rows[:, START] == DROPPED)
    rows[barred, : END + 1], rows[barred, END + 1 :] = -np.inf, 0
    return rows


def margins(window: Window, logits: Floats, longest: int) -> Floats:
    """The margin of every span of a window's text, laid out as by `pair_logits`."""
    pairs = pair_logits(candidate_rows(window, logits), longest, window.cells(window.stretch))
    # A window that skimming stopped early has no null logit either.
    return pairs - null_logit(window, logits) if pairs.max() > -math.inf else pairs


def pair_logits(rows: Floats, longest: int, cells: Ints | None = None) -> Floats:
    """The logit of every span: `[i, n]` is that of the tokens from i to i + n.

    Spans that run past the last row, or from one of `cells` into another, get -inf.
    """
    longest = min(longest, len(rows))
    padded = np.concatenate([rows, np.zeros((longest - 1, rows.shape[1]), np.float32)])
    padded[len(rows) :, END] = -np.inf
    ends = sliding_window_view(padded, longest, axis=0)
    logits: Floats = rows[:, START, None] + ends[:, END]
    if rows.shape[1] > 2:
        logits += np.einsum("id,idn->in", rows[:, AS_START], ends[:, AS_END])
    if cells is not None:
        room = cells.searchsorted(cells, "right") - np.arange(len(cells))
        logits[np.arange(longest) >= room[:, None]] = -np.inf
    return logits


@dataclass(frozen=True, order=True)
class SpanCandidate:
    """A span of a document. Its cost is minus its margin, so that the best sorts first."""

    cost: float
    document: int
    start: int
    end: int
    window: Window | None = field(default=None, compare=False, repr=False)

    @property
    def margin(self) -> float:
        return -self.cost

    def overlaps(self, other: "SpanCandidate") -> bool:
        return self.document == other.document and self.start < other.end and other.start < self.end


@dataclass(frozen=True, eq=False)
class _ScoredWindow:
    window: Window
    rows: Floats
    null: float
    top: float

    def margin(self, logit: float) -> float:
        return self.window.weight * (logit - self.null - (self.top - logit) + self.window.prior)


@dataclass(frozen=True, order=True)
class _Stretch:
    """Some tokens of a window, and the best span among them."""

    candidate: SpanCandidate
    serial: int
    scored: _ScoredWindow = field(compare=False)
    tokens: range = field(compare=False)
    best: range = field(compare=False)


class SpanSearch:
    """An exact search for the best spans that do not overlap, over the windows added so far.

    A span that touches the edge where a window was cut may be part of a longer one. It is left
    to the neighbouring window, which holds it whole.
    """

    def __init__(self, longest: int, whole_words: bool) -> None:
        self.longest, self._whole_words = longest, whole_words
        # It gives the tokens of a window that cannot begin or end a span.
        self.barred: Callable[[Window], list[range]] = lambda window: []
        # Whether a span whose edges are uncertain is `widened`.
        self.widens = False
        self._heap: list[_Stretch] = []
        self._serials = count()
        # For each text, which of its tokens belong to spans that were taken.
        self._used: dict[Tokens, np.ndarray] = {}

    def anew(self, barred: list[range]) -> "SpanSearch":
        """An empty search with the same rules, in which more tokens are barred."""
        search = SpanSearch(self.longest, self._whole_words)
        search.barred = lambda window: self.barred(window) + barred
        return search

    @property
    def margin(self) -> float:
        """The margin of the best span that is not yet taken."""
        return best.margin if (best := self.best()) else -math.inf

    def add(self, window: Window, logits: Floats) -> list[tuple[int, float]]:
        """Take in one window's logits.

        Returns the side (-1 or 1) and margin of each span that was left to a neighbour.
        """
        rows = candidate_rows(window, logits)
        for run in self.barred(window):
            first, stop = (max(0, edge - window.stretch.start) for edge in (run.start, run.stop))
            rows[first:stop, : END + 1] = -np.inf
        pairs = pair_logits(rows, self.longest, window.cells(window.stretch))
        if (top := float(pairs.max())) == -math.inf:
            return []
        scored = _ScoredWindow(window, rows, null_logit(window, logits), top)
        return self._push(scored, window.stretch, pairs)

    def forget(self, window: Window) -> None:
        """Drop a skimmed window's logits, so that those of a full reading can be added."""
        self._heap = [stretch for stretch in self._heap if stretch.scored.window is not window]
        heapq.heapify(self._heap)

    def take(self) -> SpanCandidate | None:
        """The best span that overlaps none taken before."""
        if best := self.best():
            self._pop()
        return best

    def n_best(self) -> Iterator[SpanCandidate]:
        """Take spans, best first. The search goes only as far as the caller does."""
        return iter(self.take, None)

    def best(self) -> SpanCandidate | None:
        """The span that `take` would give."""
        while self._heap:
            candidate, tokens = self._heap[0].candidate, self._heap[0].scored.window.tokens
            if not self._used:
                return candidate
            used = self._used.get(tokens, np.empty(0))
            free = not used[as_slice(tokens.covering(candidate.start, candidate.end))].any()
            if free and _CONTENT.search(tokens.text, candidate.start, candidate.end):
                return candidate
            self._pop()
        return None

    def _pop(self) -> None:
        """Mark the best span's tokens as used, and search what is left of its stretch."""
        stretch = heapq.heappop(self._heap)
        candidate, tokens = stretch.candidate, stretch.scored.window.tokens
        if tokens not in self._used:
            self._used[tokens] = np.zeros(len(tokens), bool)
        used, best = self._used[tokens], as_slice(stretch.best)
        covered = as_slice(tokens.covering(candidate.start, candidate.end))
        if not used[covered].any():
            used[covered] = used[best] = True
        elif not used[best].any():  # It overlaps an earlier span once it is widened or mapped.
            used[best] = True
        free = np.concatenate([[0], ~used[as_slice(stretch.tokens)], [0]])
        edges = stretch.tokens.start + np.flatnonzero(np.diff(free))
        for start, stop in edges.reshape(-1, 2).tolist():
            self._push(stretch.scored, range(start, stop))

    def candidates(self, least: int, margin: float) -> list[SpanCandidate]:
        """The first `least` spans and all that reach `margin`, and the best that overlap them.

        Choosing among these, best first and without overlap, gives those spans again.
        """
        windows = [stretch.scored for stretch in heapq.nsmallest(_OVERLAPPING_WINDOWS, self._heap)]
        found: list[SpanCandidate] = []
        for candidate in self.n_best():
            if len(found) >= least and candidate.margin < margin:
                break
            found.append(candidate)
        rivals = sorted(rival for scored in windows for rival in self._best_of(scored))
        places = {(p.document, p.start, p.end): p for p in found}
        for rival in rivals[:_OVERLAPPING]:
            if any(p < rival and p.overlaps(rival) for p in found):
                places.setdefault((rival.document, rival.start, rival.end), rival)
        return list(places.values())

    def _best_of(self, scored: _ScoredWindow) -> Iterator[SpanCandidate]:
        window = scored.window
        pairs = pair_logits(scored.rows, self.longest, window.cells(window.stretch))
        for at in np.argpartition(-pairs, min(_OVERLAPPING, pairs.size - 1), None)[
            :_OVERLAPPING
        ].tolist():
            first, more = divmod(at, pairs.shape[1])
            if (logit := float(pairs[first, more])) > -math.inf:
                first += window.stretch.start
                span = window.tokens.characters(first, first + more, self._whole_words)
                if _CONTENT.search(window.tokens.text, *span):
                    yield SpanCandidate(-scored.margin(logit), window.document, *span)

    def _push(
        self, scored: _ScoredWindow, tokens: range, logits: Floats | None = None
    ) -> list[tuple[int, float]]:
        window, left_out = scored.window, []
        first_token = window.stretch.start
        while tokens:
            if logits is None:
                rows = scored.rows[tokens.start - first_token : tokens.stop - first_token]
                logits = pair_logits(rows, self.longest, window.cells(tokens))
            first, more = divmod(int(logits.argmax()), logits.shape[1])
            if (logit := float(logits[first, more])) == -math.inf:
                break
            margin, best = scored.margin(logit), tokens[first : first + more + 1]
            pairs, logits = logits, None
            if best.start == first_token and window.cut_edges[0]:
                left_out.append((-1, margin))
                tokens = range(best.stop, tokens.stop)
            elif best.stop == window.stretch.stop and window.cut_edges[1]:
                left_out.append((1, margin))
                tokens = range(tokens.start, best.start)
            else:
                if self.widens:
                    best = widened(window.tokens, tokens, pairs, best)
                start, end = window.tokens.characters(best[0], best[-1], self._whole_words)
                candidate = SpanCandidate(-margin, window.document, start, end, window)
                heapq.heappush(
                    self._heap, _Stretch(candidate, next(self._serials), scored, tokens, best)
                )
                break
        return left_out
