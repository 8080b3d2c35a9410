"""Cutting a text into windows, and laying each out with its question as an encoder input."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanread.errors import DataError
from spanread.text.tokens import Ints, Tokenizer, Tokens
from spanread.text.windows import windows

Floats = NDArray[np.float32]

# Added to an attention logit, this hides a token. It is finite in float16 too.
HIDDEN = -1e4
# The output of a token that skimming dropped.
DROPPED = -np.inf


def as_slice(tokens: range) -> slice:
    return slice(tokens.start, tokens.stop)


class States(NamedTuple):
    """A layer's input hidden states and their projections, with a row for each token."""

    x: Floats
    queries: Floats
    keys: Floats
    values: Floats


@dataclass(frozen=True, eq=False)
class Inputs:
    """One sequence for the encoder, which gives back one row of numbers for each token.

    Several `options` all start at the same position, and none attends to another.
    """

    ids: Ints
    types: Ints
    question: slice
    context: slice
    options: tuple[slice, ...] = ()
    # If this is given, the rows are the hidden states after that many layers, and not logits.
    hidden_layer: int | None = None
    # Only the onnx runtime uses these two. `between_layers` takes the number of finished layers
    # and the states, and returns the rows to keep, or None to keep all.
    int8: bool = False
    between_layers: Callable[[int, States], np.ndarray | None] | None = None

    @property
    def positions(self) -> Ints:
        positions = np.arange(len(self.ids), dtype=np.int32)
        for option in self.options[1:]:
            positions[option] -= option.start - self.options[0].start
        return positions

    @property
    def attention_bias(self) -> Floats:
        """What is added to the attention logits, as [tokens, tokens]."""
        bias = np.zeros((len(self.ids), len(self.ids)), np.float32)
        for option in self.options:
            bias[option, self.options[0].start :] = HIDDEN
            bias[option, option] = 0
        return bias


@dataclass(frozen=True, eq=False)
class Window:
    """A range of a document's tokens, with the question's token ids if the model reads them.

    The fields after `document` are for a passage that was ranked by relevance.
    """

    tokenizer: Tokenizer
    question: Ints | None
    tokens: Tokens
    stretch: range
    document: int
    # Whether its start and its end are inside a sentence. None: wherever the text goes on.
    cut: tuple[bool, ...] | None = None
    # Earlier tokens that the model is shown before the stretch, and that cannot be answers.
    heading: range = range(0)
    # A span's margin counts as `weight * (margin + prior)`.
    prior: float = 0.0
    weight: float = 1.0

    @property
    def cut_edges(self) -> tuple[bool, ...]:
        """Whether a span may go on before its start, and after its end."""
        return self.cut or (self.stretch.start > 0, self.stretch.stop < len(self.tokens))

    @property
    def ids(self) -> Ints:
        return self.tokens.ids[as_slice(self.stretch)]

    @property
    def solid(self) -> NDArray[np.bool_]:
        return self.tokens.solid[as_slice(self.stretch)]

    @property
    def quotable(self) -> NDArray[np.bool_]:
        return self.tokens.quotable[as_slice(self.stretch)]

    @property
    def clauses(self) -> Ints:
        return self.tokens.shown.clauses[as_slice(self.stretch)]

    def cells(self, tokens: range) -> Ints | None:
        return None if self.tokens.cells is None else self.tokens.cells[as_slice(tokens)]

    @property
    def asks(self) -> bool:
        """Whether it has a question of at least one token."""
        return self.question is not None and len(self.question) > 0

    @cached_property
    def inputs(self) -> Inputs:
        if self.question is None:
            ids, types, [context] = self.tokenizer.single.fill(self.ids)
            return Inputs(ids, types, slice(0, 0), context)
        text = np.concatenate([self.tokens.ids[as_slice(self.heading)], self.ids])
        if self.tokenizer.context_first:
            ids, types, (context, question) = self.tokenizer.pair.fill(text, self.question)
        else:
            ids, types, (question, context) = self.tokenizer.pair.fill(self.question, text)
        return Inputs(ids, types, question, slice(context.start + len(self.heading), context.stop))


@dataclass(frozen=True)
class Windowing:
    """Cuts documents into windows of `window` tokens; a long question may take up to `limit`."""

    tokenizer: Tokenizer
    window: int
    overlap: int
    limit: int
    longest_answer: int

    def windows(
        self, question: str | None, documents: list[Tokens], spare: int = 0, look_up: bool = False
    ) -> list[Window]:
        """Each document's windows in order, each leaving `spare` positions free.

        With `look_up`, only the rows that the question names are read of a table.
        """
        question_ids, taken = None, self.tokenizer.single.size
        if question is not None:
            question_ids = self.tokenizer(question.strip()).ids
            taken = self.tokenizer.pair.size + len(question_ids) + spare
        room = min(max(self.window - taken, 2 * self.overlap), self.limit - taken)
        found = []
        texts = [
            (number, tokens)
            for number, whole in enumerate(documents)
            for tokens in (
                self.tokenizer.looked_up(question, whole) if look_up and question else [whole]
            )
        ]
        for number, tokens in texts:
            if not tokens.solid.any():
                continue
            if room < min(len(tokens), self.overlap + min(1 + taken // 8, 32)):
                subject = (
                    "The question and its longest option take" if spare else "The question takes"
                )
                raise DataError(
                    f"{subject} {taken} tokens of a window of {self.limit}, which leaves "
                    f"{max(room, 0)} for the text; windows need well over their overlap of "
                    f"{self.overlap}. Shorten the question, the longest answer or the overlap."
                )
            for stretch in windows(len(tokens), room, self.overlap):
                window = Window(self.tokenizer, question_ids, tokens, stretch, number)
                if not look_up or window.quotable.any():
                    found.append(window)
        return found
