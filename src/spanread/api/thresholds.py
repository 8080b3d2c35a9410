"""Measuring what each threshold would score with a reader, while its model reads the data once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from spanread.heads.registry import head_of
from spanread.metrics.base import Array, Metric
from spanread.metrics.pairing import ScoringNotes, predicted
from spanread.metrics.threshold import Sweep, filtered_totals, fold_totals, thresholds_between
from spanread.reading.cache import CachingRuntime
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader
from spanread.records import Example, Prediction
from spanread.text.inputs import Floats

_Progress = Callable[[Iterable[Prediction], int], Iterable[Prediction]]

# The thresholds that are tried where each one needs its own decoding.
GRID = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# The model's outputs are kept for this much text at a time.
_CHUNK_CHARACTERS = 100_000


def sweep_reader(
    reader: BaseReader,
    options: ReadOptions,
    metric: Metric,
    examples: Sequence[Example],
    folds: np.ndarray,
    progress: _Progress,
) -> tuple[list[Prediction], Sweep]:
    """A span or tag reader's predictions with `options`, and its scores at other thresholds.

    The other thresholds are measured without `always_answer`. The model reads the data once.
    """
    several = options.top_k > 1 and any(map(metric.wants_all, examples))
    every = head_of(reader.settings).gives_all_answers or options.all_answers
    if every or several or any(e.multi for e in examples):
        return _decode_again(reader, options, metric, examples, folds, progress)
    # A span's score does not depend on the threshold, so every threshold is a filter on these.
    lowest = options if options.always_answer else replace(options, threshold=0.0)
    found = list(progress(reader.predict_with(examples, lowest), len(examples)))
    own = [reader.own_threshold(example) for example in examples]
    given = 0.0 if options.always_answer else options.threshold
    least = own if given is None else [given] * len(examples)
    sweep = _sweep_filters(metric, examples, found, folds)
    if max(given or 0, sweep.best().value) > min(own, default=0):
        # A reader stops at an answer above its own threshold. At a higher one it would read on.
        stopped = [at for at, p in enumerate(found) if p.answers and (p.read or 1) < 1]
        to_the_end = replace(options, threshold=1.0, always_answer=True)
        again = reader.predict_with([examples[at] for at in stopped], to_the_end)
        for at, whole in zip(stopped, again, strict=True):
            first = found[at].answers[0].score or 0
            better = [answer for answer in whole.answers if (answer.score or 0) > first]
            found[at] = replace(found[at], answers=found[at].answers + better)
        sweep = _sweep_filters(metric, examples, found, folds)
    kept = (
        [a for a in p.answers if (a.score or 0) >= floor][: options.top_k]
        for p, floor in zip(found, least, strict=True)
    )
    return [replace(p, answers=a) for p, a in zip(found, kept, strict=True)], sweep


def _sweep_filters(
    metric: Metric, examples: Sequence[Example], found: list[Prediction], folds: np.ndarray
) -> Sweep:
    answers = predicted(examples, found, metric, ScoringNotes())
    thresholds = thresholds_between([a.score or 0 for one in answers for a in one or ()], 0.0)
    totals = filtered_totals(metric, examples, answers, thresholds, folds)
    return Sweep(metric, thresholds, totals, "reader", answers)


def _decode_again(
    reader: BaseReader,
    options: ReadOptions,
    metric: Metric,
    examples: Sequence[Example],
    folds: np.ndarray,
    progress: _Progress,
) -> tuple[list[Prediction], Sweep]:
    """Decode at each threshold of a grid. A tag model's threshold moves the edges of answers."""
    outputs: dict[object, Floats] = {}
    reader = reader.with_runtimes(lambda runtime: CachingRuntime(runtime, outputs))
    own = options.threshold_for(reader.settings)
    counts: dict[float, list[Array]] = {value: [] for value in sorted({*GRID, float(own)})}

    def read() -> Iterator[Prediction]:
        for chunk in _chunks(examples):
            yield from reader.predict_with(chunk, options)
            for value, rows in counts.items():
                found = reader.predict_with(
                    chunk, replace(options, threshold=value, always_answer=False)
                )
                rows.append(
                    metric.counts(chunk, predicted(chunk, list(found), metric, ScoringNotes()))
                )
            outputs.clear()

    predictions = list(progress(read(), len(examples)))
    totals = np.stack([fold_totals(np.concatenate(rows), folds) for rows in counts.values()], 1)
    return predictions, Sweep(metric, list(counts), totals, "reader")


def _chunks(examples: Sequence[Example]) -> Iterator[Sequence[Example]]:
    start = size = 0
    for stop, example in enumerate(examples, 1):
        size += sum(len(document.text) for document in example.sources)
        if size >= _CHUNK_CHARACTERS or stop == len(examples):
            yield examples[start:stop]
            start, size = stop, 0
