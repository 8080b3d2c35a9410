"""Reading a question's windows best first, and no more of them than its answers need.

There are two shortcuts: stopping early and skimming. Before an answer that is not confident is
accepted, every window that the reading order offers is read, and the likeliest ones without
skimming. Confidence is measured against the model's own threshold, so no score depends on a
threshold that the user gives.
"""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from spanread.heads.span import decoding as span
from spanread.heads.span.decoding import SpanCandidate, SpanSearch
from spanread.heads.span.hiding import past_headings
from spanread.models.settings import Settings
from spanread.reading.batching import ReadingTask
from spanread.reading.ranking import FEW_WINDOWS, ReadingOrder
from spanread.skimming.features import word_features
from spanread.skimming.pruning import Skim, SkimmingReader
from spanread.text.inputs import Inputs

# Windows are read in rounds whose size does not depend on the machine, and so nor do results.
_FIRST_ROUND, _LARGEST_ROUND = FEW_WINDOWS, 16
# Skimming seldom lowers the margin of a one-window text by more than this.
_FALL = 2.0
# For every so many skimmed windows, one more is read again in full.
_WINDOWS_PER_REREADING = 24


def confident_margin(settings: Settings) -> float:
    """The margin from which a model's answer is taken to be one, whatever the user's threshold."""
    return max(span.threshold_margin(settings), 0.0 if settings.abstains else span.IDLE_MARGIN)


class BestFirst:
    """The state of one question while its windows are read in order of their retrieval scores."""

    def __init__(
        self, reader: SkimmingReader, question: str, windows: ReadingOrder, search: SpanSearch
    ) -> None:
        self._question, self.windows, self._search = question, windows, search
        self._reader, self._confident = reader, confident_margin(reader.settings)
        self._unread: deque[int] = deque()
        # Unread windows that may hold all of a span cut by a neighbour's edge, and its margin.
        self._cut_spans: dict[int, float] = {}
        self._skimmed: dict[int, Skim] = {}
        self.read: set[int] = set()

    def n_best(self, count: int, wanted: float) -> ReadingTask[list[SpanCandidate]]:
        """The best `count` spans. If the first lacks the margin `wanted`, reading goes on.

        Each is settled before the next is looked for, so `count` does not change the leaders. A
        runner-up is looked for in the documents that have given no span yet.
        """
        yield from self._settle()
        if self._search.margin < wanted:
            yield from self._read_on(math.inf)
        found: list[SpanCandidate] = []
        while candidate := self._search.best():
            found.append(replace(candidate, cost=max(p.cost for p in [*found[-1:], candidate])))
            if len(found) == count:
                break
            self._search.take()
            self._leave(candidate.document)
            yield from self._settle()
        return found

    def _leave(self, document: int) -> None:
        def others(windows: Iterable[int]) -> list[int]:
            return [w for w in windows if self.windows.document_of(w) != document]

        self.windows.leave_document(document)
        self._unread = deque(others(self._unread))
        self._skimmed = {w: self._skimmed[w] for w in others(sorted(self._skimmed))}

    def _settle(self) -> ReadingTask[None]:
        """Read until the best span is confident, or the likeliest windows were read in full."""
        yield from self._read_on(self._confident)
        margin = self._search.margin
        if not self._skimmed or margin >= self._confident:
            return
        close_call = self._reader.settings.abstains and margin >= self._confident - _FALL
        if len(self.windows) == 1 and not close_call:
            return
        count = 1 + len(self._skimmed) // _WINDOWS_PER_REREADING
        by_words = sorted(self._skimmed, key=lambda w: -self.windows.scores[w])[:count]
        by_probes = sorted(self._skimmed, key=lambda w: -self._skimmed[w].odds)[:count]
        best = self._search.best()
        leading = [w for w in self._skimmed if best and self.windows[w] is best.window]
        yield from self._read(sorted({*by_words, *by_probes, *leading}), skim=False)
        yield from self._read_on(self._confident)

    def _read_on(self, wanted: float) -> ReadingTask[None]:
        """Read until a span has the margin `wanted`, and more would hardly change the result."""
        while True:
            margin = self._search.margin
            neighbours = [w for w, cut in self._cut_spans.items() if cut > max(margin, wanted)]
            chosen, self._cut_spans = [w for w in neighbours if w not in self.read], {}
            size = min(_LARGEST_ROUND, max(_FIRST_ROUND, len(self.read) // 8 * 2))
            if not self._unread and margin < wanted:
                self._unread.extend(self.windows.next_round())
            while self._unread and len(chosen) < size:
                if (window := self._unread[0]) not in self.read and window not in chosen:
                    if not chosen and margin >= self.windows.settled_at(window, wanted):
                        break
                    chosen.append(window)
                self._unread.popleft()
            if not chosen:
                return
            yield from self._read(chosen, skim=True)

    def _read(self, chosen: list[int], skim: bool) -> ReadingTask[None]:
        outputs = yield [self._inputs(at, skim) for at in chosen]
        for at, logits in zip(chosen, outputs, strict=True):
            if at in self.read:
                self._search.forget(self.windows[at])
            self.read.add(at)
            window, reader = self.windows[at], self._reader
            seen = yield from past_headings(
                self._search, window, reader.finite(logits), reader.int8
            )
            for side, cut in self._search.add(window, seen):
                self._cut_spans[at + side] = max(cut, self._cut_spans.get(at + side, cut))

    def _inputs(self, at: int, skim: bool) -> Inputs:
        window, skimmer = self.windows[at], self._reader.skimmer
        inputs = replace(window.inputs, int8=self._reader.int8)
        # Skimming was learned on prose, and would drop the wrong rows of a table.
        cells = window.cells(window.stretch)
        in_table = cells is not None and cells[0] != cells[-1]
        if in_table or not (skim and skimmer and window.asks):
            self._skimmed.pop(at, None)
            return inputs
        # Skimming stops no window early until there is a span to fall back on.
        may_leave = self._search.margin > -math.inf
        words = word_features(self._question, window, window.clauses)
        self._skimmed[at] = Skim(skimmer, inputs, window.clauses, words, may_leave)
        return replace(inputs, between_layers=self._skimmed[at])
