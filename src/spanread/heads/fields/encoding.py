"""What the frozen model makes of a document, whatever the labels are.

The bare document is read once, through half of the layers, for its hidden states. For each question
the whole model also reads a few short passages, which gives the ordinary reader's opinion.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from spanread.errors import ModelError
from spanread.heads.span import decoding as span
from spanread.heads.span.reader import SpanReader
from spanread.reading.reader import BaseReader
from spanread.reading.stopping import stop_if_abandoned
from spanread.records import Document
from spanread.text.inputs import Floats, Window, as_slice
from spanread.text.lexical import content_words, match
from spanread.text.tokens import Tokens

T = TypeVar("T")

# All lengths are in tokens. Short windows are quicker, and the states need little context.
_WINDOW, _OVERLAP = 256, 24
# The question's words are matched in stretches. The best are read, with some text on each side.
_STRETCH, _STRIDE, _SIDE, _PASSAGES = 48, 16, 40, 2
# The opening is read too, since it usually says what a document is.
_OPENING = 192
# An answer of the ordinary reader may reach this far beyond the value in it.
_SLACK = 12
# The margin of text that the reader did not see, and the most that a boundary's logit can trail.
LOWEST_MARGIN, _WORST_BOUNDARY = -24.0, -8.0


@dataclass(frozen=True)
class Opinion:
    """For each token, what the ordinary reader and a word match say about one question."""

    # The margin over "no answer" of the best answer that holds the token.
    margin: Floats
    # How far its start and end logits trail the best nearby, as [tokens, 2].
    boundaries: Floats
    # The BM25 score of the text around it, from 0 to 1.
    relevance: Floats


@dataclass(eq=False)
class Encoded:
    """A document's hidden states, in one byte each: a state is `low + step * levels`."""

    document: Document
    tokens: Tokens
    levels: NDArray[np.uint8]
    low: Floats
    step: Floats
    opinions: dict[str, Opinion] = field(default_factory=dict)
    searches: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        per_token: int = self.levels.shape[1] + 16 * len(self.opinions) + len(self.searches)
        return len(self.tokens) * per_token + 28 * len(self.document.text)

    def search(self, key: Hashable, find: Callable[[], T]) -> T:
        """What `find` finds in the text. It is kept, so that learning again need not repeat it."""
        if key not in self.searches:
            self.searches[key] = find()
        found: T = self.searches[key]
        return found

    @cached_property
    def moments(self) -> Floats:
        """The mean of the states and of their squares, from a sample of the tokens."""
        states = self.low + self.step * self.levels[:: 1 + len(self.levels) // 1000]
        return np.stack([states.mean(0), (states**2).mean(0)])


class Encoder:
    def __init__(self, reader: BaseReader) -> None:
        if not isinstance(reader, SpanReader):
            raise ModelError(
                "Fields are learned on top of one span model, and this reader is not one. Leave "
                "out the model, or name an extractive question-answering checkpoint."
            )
        self.reader, self.width = reader, reader.folder.width
        self._layer = reader.folder.layers // 2
        self._windowing = reader.folder.windowing()

    def encode(self, document: Document) -> Encoded:
        [tokens] = self.reader.tokens([document])
        size = min(_WINDOW, self._windowing.window)
        windowing = replace(self._windowing, window=size, overlap=min(_OVERLAP, size // 4))
        states = np.zeros((len(tokens), self.width), np.float32)
        for window, rows in self._run(windowing.windows(None, [tokens]), self._layer):
            skip = windowing.overlap // 2 if window.stretch.start else 0
            states[as_slice(window.stretch[skip:])] = rows[window.inputs.context][skip:]
        low = states.min(0, initial=0)
        step = (states.max(0, initial=0) - low) / 255 + 1e-9
        states -= low - step / 2
        states /= step
        return Encoded(document, tokens, states.astype(np.uint8), low, step)

    def consult(self, encoded: Encoded, questions: Iterable[str]) -> None:
        """Add the ordinary reader's opinion on each question that does not have it yet."""
        tokens, tokenizer = encoded.tokens, self._windowing.tokenizer
        opinions, asked = {}, {}
        for question in dict.fromkeys(q for q in questions if q not in encoded.opinions):
            relevance, passages = _retrieve(question, tokens)
            margin = np.full(len(tokens), LOWEST_MARGIN, np.float32)
            boundaries = np.full((len(tokens), 2), _WORST_BOUNDARY, np.float32)
            opinions[question] = Opinion(margin, boundaries, relevance)
            ids = tokenizer(question).ids
            room = self._windowing.limit - tokenizer.pair.size - len(ids)
            for passage in passages if room > 0 else ():
                for at in range(0, len(passage), room):
                    asked[Window(tokenizer, ids, tokens, passage[at : at + room], 0)] = question
        for window, logits in self._run(list(asked), None):
            _add_window(opinions[asked[window]], window, logits)
        encoded.opinions |= opinions

    def _run(self, windows: list[Window], layer: int | None) -> Iterator[tuple[Window, Floats]]:
        reader = self.reader
        int8 = reader.int8 and not reader.options.exact
        for batch in reader.batches(windows, self._windowing):
            stop_if_abandoned()
            inputs = [replace(one.inputs, int8=int8, hidden_layer=layer) for one in batch]
            yield from zip(batch, map(reader.finite, reader.runtime.run(inputs)), strict=True)


def _retrieve(question: str, tokens: Tokens) -> tuple[Floats, list[range]]:
    """Each token's relevance to a question, and the passages that the reader should see."""
    shown, count = tokens.shown, len(tokens)
    if not count:
        return np.zeros(0, np.float32), []
    starts = np.arange(0, max(1, count - _STRETCH + _STRIDE), _STRIDE)
    stops = np.minimum(starts + _STRETCH, count)
    stretches = shown.words, shown.starts[starts], shown.ends[stops - 1]
    scores = match(" ".join(content_words(question)), [stretches]).astype(np.float32)
    centred = np.clip(np.arange(count) // _STRIDE - 1, 0, len(scores) - 1)
    relevance = scores[centred] / (scores.max() or 1)
    if count <= 2 * _OPENING:
        return relevance, [range(count)]
    passages = [range(_OPENING)]
    for at in np.argsort(-scores, kind="stable"):
        if not any(starts[at] + _STRIDE in one and stops[at] - _STRIDE in one for one in passages):
            passages.append(range(max(0, starts[at] - _SIDE), min(count, stops[at] + _SIDE)))
        if len(passages) > _PASSAGES:
            break
    return relevance, passages


def _add_window(opinion: Opinion, window: Window, logits: Floats) -> None:
    """Where windows overlap, the one that gives a token the higher margin counts."""
    rows, null = logits[window.inputs.context, :2], span.null_logit(window, logits)
    near = sliding_window_view(np.pad(rows, [(_SLACK,), (0,)], "edge"), _SLACK + 1, axis=0).max(2)
    before, after = near[:-_SLACK], near[_SLACK:]
    start, end = before[:, span.START], after[:, span.END]
    # The best answer of the window may be longer than the slack allows.
    pairs = span.pair_logits(rows, len(rows))
    first, more = divmod(int(pairs.argmax()), pairs.shape[1])
    holding = start + end
    holding[first : first + more + 1] = pairs.max()
    margin = 2 * holding - pairs.max() - null
    better = margin > opinion.margin[as_slice(window.stretch)]
    places = window.stretch.start + np.flatnonzero(better)
    opinion.margin[places] = margin[better]
    opinion.boundaries[places] = np.maximum(rows - np.maximum(before, after), _WORST_BOUNDARY)[
        better
    ]
