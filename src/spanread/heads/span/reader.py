"""Reading with a span model."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from spanread.heads.span import decoding as span
from spanread.heads.span.best_first import BestFirst, confident_margin
from spanread.heads.span.decoding import SpanSearch
from spanread.heads.span.hiding import past_headings
from spanread.heads.span.layout import lay_out
from spanread.heads.span.rivals import find_rival, with_rival
from spanread.heads.span.scores import SpanScores, null_margin, span_answers
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.reading.batching import ReadingTask
from spanread.reading.model import Query
from spanread.reading.options import ReadOptions
from spanread.reading.prompt import prompt
from spanread.reading.ranking import ReadingOrder
from spanread.reading.reranker import LazyReranker, Reranker
from spanread.reading.wording import answer_as_meant
from spanread.records import Answer, Example, Prediction
from spanread.runtimes.runtime import Runtime
from spanread.skimming.pruning import SkimmingReader
from spanread.text.inputs import Floats, Window

# Raw scores hold this many candidates and, with `all_answers`, all within this of the threshold.
_FEWEST_CANDIDATES, _NEAR_MISS = 10, 6.0


class SpanReader(SkimmingReader):
    def __init__(self, folder: ModelFolder, runtime: Runtime, options: ReadOptions) -> None:
        super().__init__(folder, runtime, options)
        self.reranker: Callable[[], Reranker | None] = LazyReranker()

    def _answer_anywhere(self, query: Query) -> ReadingTask[Prediction]:
        answer = super()._answer_anywhere
        return answer_as_meant(answer, query) if self.settings.general else answer(query)

    def _answer(self, query: Query) -> ReadingTask[Prediction]:
        example, options = query.example, query.options
        question, order, search = self._start(query)
        if options.all_answers or example.multi:
            yield from self._read_all(query, order, search)
            answers = span_answers(search.n_best(), example, self.settings, options)
            return Prediction(example.id, answers, 1.0)
        if options.exact:
            yield from self._read_all(query, order, search)
            found, read = list(islice(search.n_best(), options.top_k)), set(range(len(order)))
        else:
            reading, wanted = BestFirst(self, question, order, search), -np.inf
            if options.threshold is not None:
                wanted = span.threshold_margin(self.settings, options.threshold)
            found = yield from reading.n_best(options.top_k, wanted)
            read = reading.read
        rival, needed = None, confident_margin(self.settings)
        if self.settings.general and found and found[0].window and found[0].margin >= needed:
            peers = order.peers(found[0].window)
            int8 = self.int8 and not options.exact
            rival = yield from find_rival(question, found[0], peers, search, needed, int8)
        if rival:
            found = with_rival(found, rival, self.settings)
            options = replace(options, top_k=max(options.top_k, 2 * options.rivals))
        answers = span_answers(iter(found), example, self.settings, options)
        if rival:
            answers[:2] = [replace(answer, rival=True) for answer in answers[:2]]
        share, unread = order.coverage(read)
        return Prediction(example.id, answers, share, unread=unread)

    def _answered(self, prediction: Prediction) -> bool:
        return any((answer.score or 0) >= self.settings.threshold for answer in prediction.answers)

    def _raw_scores(self, query: Query) -> ReadingTask[SpanScores]:
        (_, order, search), options = self._start(query), query.options
        yield from self._read_all(query, order, search)
        margin = np.inf
        if options.all_answers or query.example.multi:
            margin = min(0.0, span.threshold_margin(self.settings))
            if options.threshold is not None:
                margin = span.threshold_margin(Settings(), options.threshold)
        found = search.candidates(max(options.top_k, _FEWEST_CANDIDATES), margin - _NEAR_MISS)
        return SpanScores.of(found, null_margin(self.settings))

    def _start(self, query: Query) -> tuple[str, ReadingOrder, SpanSearch]:
        """The question as the model is shown it, its windows, and an empty search."""
        question = prompt(query.example)
        return question, *lay_out(question, query, self.settings, self.reranker)

    def _read_all(self, query: Query, order: ReadingOrder, search: SpanSearch) -> ReadingTask[None]:
        int8 = self.int8 and bool(query.example.type) and not query.options.exact
        for batch in self.batches(order.all(), query.windowing):
            outputs = yield [replace(window.inputs, int8=int8) for window in batch]
            for window, logits in zip(batch, outputs, strict=True):
                seen = yield from past_headings(search, window, self.finite(logits), int8)
                search.add(window, seen)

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
