"""Reading with a span model."""

import math
from dataclasses import replace

import numpy as np

from spanread.heads.span import decoding as span
from spanread.heads.span.best_first import BestFirst
from spanread.heads.span.decoding import SpanSearch
from spanread.heads.span.scores import SpanScores, null_margin, span_answers
from spanread.models.settings import Settings
from spanread.reading.batching import ReadingTask
from spanread.reading.model import Query
from spanread.reading.prompt import prompt
from spanread.reading.ranking import coverage
from spanread.records import Answer, Example, Prediction
from spanread.skimming.pruning import SkimmingReader
from spanread.text.inputs import Floats, Window
from spanread.text.values import ValueType

# Raw scores hold this many candidates and, with `all_answers`, all within this of the threshold.
_FEWEST_CANDIDATES, _NEAR_MISS = 10, 6.0


class SpanReader(SkimmingReader):
    def _answer(self, query: Query) -> ReadingTask[Prediction]:
        example, options = query.example, query.options
        if options.exact or options.all_answers or example.multi:
            search = yield from self._read_all(query)
            answers = span_answers(search.n_best(), example, self.settings, options)
            return Prediction(example.id, answers, 1.0)
        # A field is often stated in a document's opening, and not in its question's words.
        reading = BestFirst(self, example.question, *self._start(query), bool(example.type))
        wanted = -np.inf
        if options.threshold is not None:
            wanted = span.threshold_margin(self.settings, options.threshold)
        candidates = yield from reading.n_best(options.top_k, wanted)
        answers = span_answers(iter(candidates), example, self.settings, options)
        share, unread = coverage(reading.windows, reading.read)
        return Prediction(example.id, answers, share, unread=unread)

    def _answered(self, prediction: Prediction) -> bool:
        return any((answer.score or 0) >= self.settings.threshold for answer in prediction.answers)

    def _raw_scores(self, query: Query) -> ReadingTask[SpanScores]:
        search, options = (yield from self._read_all(query)), query.options
        margin = np.inf
        if options.all_answers or query.example.multi:
            margin = min(0.0, span.threshold_margin(self.settings))
            if options.threshold is not None:
                margin = span.threshold_margin(Settings(), options.threshold)
        found = search.candidates(max(options.top_k, _FEWEST_CANDIDATES), margin - _NEAR_MISS)
        return SpanScores.of(found, null_margin(self.settings))

    def _start(self, query: Query) -> tuple[list[Window], SpanSearch]:
        """The question's windows, and an empty search."""
        example, texts, windowing, options = query
        search = SpanSearch(windowing.longest_answer, options.whole_words_for(self.settings))
        windows = windowing.windows(prompt(example), texts, look_up=True)
        if example.type and (kind := ValueType.parse(example.type)).parsed:
            windows = [window for window in windows if _mentions(kind, window)]
        return windows, search

    def _read_all(self, query: Query) -> ReadingTask[SpanSearch]:
        windows, search = self._start(query)
        int8 = self.int8 and bool(query.example.type) and not query.options.exact
        for batch in self.batches(windows, query.windowing):
            outputs = yield [replace(window.inputs, int8=int8) for window in batch]
            for window, logits in zip(batch, outputs, strict=True):
                search.add(window, self.finite(logits))
        return search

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
        answer, start = answers[0], answers[0].spans[0][0]
        named = (d for d in example.sources if d.name == answer.document)
        document = next(
            d for d in named if " ".join(d.text[a:b] for a, b in answer.spans) == answer.text
        )
        [tokens] = self.tokens([document])
        run, best = tokens.covering(start, answer.spans[-1][1]), -100.0
        for window in self.folder.windowing().windows(example.question, [tokens]) if run else ():
            if run[0] in window.stretch and run[-1] in window.stretch:
                [logits] = self.runtime.run([window.inputs])
                margins = span.margins(window, logits, len(run))
                best = max(best, margins[run[0] - window.stretch.start, -1])
        return float(best)


def _mentions(kind: ValueType, window: Window) -> bool:
    """Whether a window holds any value of a type. If not, it need not be read."""
    shown = window.tokens.shown
    start, end = shown.starts[window.stretch[0]], shown.ends[window.stretch[-1]]
    return any(start < one.end and one.start < end for one in kind.mentions(shown.text))
