"""Reading a window again with some of its tokens hidden from the model.

Barring a span is not enough if the model has put its probability there, as it then gives the rest
of the window very little.
"""

from dataclasses import replace

import numpy as np

from spanread.heads.span.decoding import END, START, SpanSearch
from spanread.reading.batching import ReadingTask
from spanread.text.inputs import DROPPED, Floats, Window


def read_without(window: Window, hidden: list[range], int8: bool) -> ReadingTask[Floats]:
    """A window's logits when some runs of the text's tokens are left out of its input."""
    inputs, kept = window.inputs, ~_marked(window, hidden)
    [found] = yield [replace(inputs, ids=inputs.ids[kept], types=inputs.types[kept], int8=int8)]
    logits = np.full((len(kept), found.shape[1]), DROPPED, np.float32)
    logits[kept] = found
    return logits


def past_headings(
    search: SpanSearch, window: Window, logits: Floats, int8: bool
) -> ReadingTask[Floats]:
    """The same logits or, if their best span is in a barred heading, those without the headings."""
    headings = search.barred(window) + [window.heading] * bool(window.heading)
    if not headings:
        return logits
    context = window.inputs.context
    text = slice(context.start - len(window.heading), context.stop)
    best = logits[text, [START, END]].argmax(axis=0)
    if logits[text].max() > DROPPED and _marked(window, headings)[text][best].any():
        return (yield from read_without(window, headings, int8))
    return logits


def _marked(window: Window, runs: list[range]) -> np.ndarray:
    """Which positions of a window's input hold tokens of the runs."""
    shown = np.array([*window.heading, *window.stretch])
    marked, stop = np.zeros(len(window.inputs.ids), bool), window.inputs.context.stop
    for run in runs:
        marked[stop - len(shown) : stop] |= (shown >= run.start) & (shown < run.stop)
    return marked
