"""Reading with a span model."""

import math
from collections.abc import Collection
from itertools import groupby

import numpy as np

from spanread.heads.span import decoding as span
from spanread.heads.span.best_first import BestFirst
from spanread.heads.span.decoding import SpanSearch
from spanread.heads.span.scores import SpanScores, null_margin, span_answers
from spanread.models.settings import Settings
from spanread.reading.batching import ReadingTask
from spanread.reading.options import ReadOptions
from spanread.reading.prompt import prompt
from spanread.records import Answer, Example, Prediction
from spanread.skimming.reader import SkimmingReader
from spanread.text.inputs import Floats, Window, Windowing, as_slice
from spanread.text.tokens import Tokens

# Raw scores hold this many candidates and, with `all_answers`, all within this of the threshold.
_FEWEST_PASSAGES, _NEAR_MISS = 10, 6.0


class SpanReader(SkimmingReader):
    def _answer(
        self, example: Example, texts: list[Tokens], windowing: Windowing, options: ReadOptions
    ) -> ReadingTask[Prediction]:
        windows = windowing.windows(prompt(example), texts, look_up=True)
        search = SpanSearch(windowing.longest_answer, options.whole_words_for(self.settings))
        if options.exact or options.all_answers or example.multi:
            yield from self._read_all(windows, windowing, search)
            answers = span_answers(search.passages(), example, self.settings, options)
            return Prediction(example.id, answers, 1.0)
        reading = BestFirst(
            example.question, windows, search, self.settings, self.skimmer, self.int8, self.finite
        )
        wanted = (
            -np.inf
            if options.threshold is None
            else span.threshold_margin(self.settings, options.threshold)
        )
        passages = yield from reading.passages(options.top_k, wanted)
        answers = span_answers(iter(passages), example, self.settings, options)
        share, unread = coverage(windows, reading.read)
        return Prediction(example.id, answers, share, unread=unread)

    def _answered(self, prediction: Prediction) -> bool:
        return any((answer.score or 0) >= self.settings.threshold for answer in prediction.answers)

    def _raw_scores(
        self, example: Example, texts: list[Tokens], windowing: Windowing, options: ReadOptions
    ) -> ReadingTask[SpanScores]:
        windows = windowing.windows(prompt(example), texts, look_up=True)
        search = SpanSearch(windowing.longest_answer, options.whole_words_for(self.settings))
        yield from self._read_all(windows, windowing, search)
        margin = np.inf
        if options.all_answers or example.multi:
            margin = min(0.0, span.threshold_margin(self.settings))
            if options.threshold is not None:
                margin = span.threshold_margin(Settings(), options.threshold)
        found = search.candidates(max(options.top_k, _FEWEST_PASSAGES), margin - _NEAR_MISS)
        return SpanScores.of(found, null_margin(self.settings))

    def _read_all(
        self, windows: list[Window], windowing: Windowing, search: SpanSearch
    ) -> ReadingTask[None]:
        for batch in self.batches(windows, windowing):
            outputs = yield [window.inputs for window in batch]
            for window, logits in zip(batch, outputs, strict=True):
                search.add(window, self.finite(logits))

    def span_margins(self, window: Window, logits: Floats) -> tuple[Floats, float]:
        margins = span.margins(window, logits, self.settings.max_answer_tokens)
        return margins, span.threshold_margin(self.settings)

    def preference(self, example: Example, others: list[Answer]) -> float:
        gap = self._margin(example, example.answers or []) - self._margin(example, others)
        return math.tanh(gap / span.TEMPERATURE / 2)

    def _margin(self, example: Example, answers: list[Answer]) -> float:
        """The margin that the model gives an answer; for none, that of its threshold."""
        if not answers:
            return span.threshold_margin(self.settings)
        answer, (start, end) = answers[0], answers[0].spans[0]
        named = (d for d in example.sources if d.name == answer.document)
        [tokens] = self.tokens(
            [next(d for d in named if answer.text.startswith(d.text[start:end]))]
        )
        run, best = tokens.covering(start, answer.spans[-1][1]), -100.0
        for window in self.folder.windowing().windows(example.question, [tokens]) if run else ():
            if run[0] in window.stretch and run[-1] in window.stretch:
                [logits] = self.runtime.run([window.inputs])
                margins = span.margins(window, logits, len(run))
                best = max(best, margins[run[0] - window.stretch.start, -1])
        return float(best)


def coverage(
    windows: list[Window], read: Collection[int]
) -> tuple[float, tuple[tuple[int, int, int], ...]]:
    """The share of the tokens that the windows at the positions `read` hold, and the text left."""
    if len(read) == len(windows):
        return 1.0, ()
    total = missed = 0
    unread = []
    for (number, tokens), group in groupby(
        enumerate(windows), lambda w: (w[1].document, w[1].tokens)
    ):
        wanted, seen = np.zeros((2, len(tokens)), bool)
        for at, window in group:
            wanted[as_slice(window.stretch)] = True
            seen[as_slice(window.stretch)] |= at in read
        left = wanted & ~seen
        total, missed = total + int(wanted.sum()), missed + int(left.sum())
        for first, stop in np.flatnonzero(np.diff(left, prepend=False, append=False)).reshape(
            -1, 2
        ):
            unread.append((number, int(tokens.starts[first]), int(tokens.ends[stop - 1])))
    return 1 - missed / total, tuple(unread)
