"""Reading with a span model."""

from collections.abc import Iterator
from itertools import islice, takewhile

import numpy as np

from spanread.heads.span import decoding as span
from spanread.heads.span.best_first import BestFirst
from spanread.heads.span.decoding import SpanCandidate, SpanSearch
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.reading.batching import ReadingTask
from spanread.reading.evidence import SpanScores
from spanread.reading.model import ModelReader, coverage, threshold, whole_words
from spanread.reading.options import ReadOptions
from spanread.reading.prompt import prompt
from spanread.records import Answer, Example, Prediction
from spanread.runtimes.runtime import Runtime
from spanread.skimming.pruning import Skimmer
from spanread.text.inputs import Window, Windowing
from spanread.text.running import around_running
from spanread.text.tokens import Tokens

# Evidence holds this many passages and, where all are wanted, all within this of the threshold.
_FEWEST_PASSAGES, _NEAR_MISS = 10, 6.0


class SpanReader(ModelReader):
    def __init__(self, folder: ModelFolder, runtime: Runtime, options: ReadOptions) -> None:
        super().__init__(folder, runtime, options)
        probes = folder.probes if runtime.name == "onnx" else None
        self.skimmer = Skimmer(probes, folder) if probes else None

    def _answer(
        self, example: Example, texts: list[Tokens], windowing: Windowing, options: ReadOptions
    ) -> ReadingTask[Prediction]:
        windows = windowing.windows(prompt(example), texts, look_up=True)
        search = SpanSearch(windowing.longest_answer, whole_words(self.settings, options))
        if options.exact or options.all_answers or example.multi:
            yield from self._read_all(windows, windowing, search)
            answers = span_answers(search.passages(), example, self.settings, options)
            return Prediction(example.id, answers, 1.0)
        reading = BestFirst(
            example.question, windows, search, self.settings, self.skimmer, self.int8, self.sound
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

    def _evidence(
        self, example: Example, texts: list[Tokens], windowing: Windowing, options: ReadOptions
    ) -> ReadingTask[SpanScores]:
        windows = windowing.windows(prompt(example), texts, look_up=True)
        search = SpanSearch(windowing.longest_answer, whole_words(self.settings, options))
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
                search.add(window, self.sound(logits))


def null_margin(settings: Settings) -> float:
    """The margin below which a reader with these settings gives no answer."""
    return span.threshold_margin(settings) if settings.abstains else -np.inf


def _may_abstain(settings: Settings, options: ReadOptions) -> bool:
    """A threshold that the user gives holds even for a model that would not abstain itself."""
    return not options.always_answer and (settings.abstains or options.threshold is not None)


def span_answers(
    passages: Iterator[SpanCandidate], example: Example, settings: Settings, options: ReadOptions
) -> list[Answer]:
    """Those of the passages, which come best first, that the options ask for."""
    answers = (
        Answer.quote(
            example.sources[p.document],
            around_running(example.sources[p.document].text, [(p.start, p.end)]),
            settings.score(p.margin / span.TEMPERATURE),
        )
        for p in passages
    )

    def good(answer: Answer) -> bool:
        return (answer.score or 0) >= threshold(settings, options)

    best = next(answers, None)
    if best is None or (_may_abstain(settings, options) and not good(best)):
        return []
    if options.all_answers or example.multi:
        return [best, *takewhile(good, answers)]
    return [best, *islice(answers, options.top_k - 1)]
