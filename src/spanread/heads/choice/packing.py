"""Training on several questions about one passage in one sequence, which encodes the passage once.

Each question, with its options, has the positions and the view of the passage that it would have
alone, and sees no other question. Only the passage's tokens differ: they see all the questions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spanread.heads.choice.inputs import sequence
from spanread.text.inputs import HIDDEN, Floats, Inputs, Windowing
from spanread.text.tokens import Ints, Tokens


@dataclass(frozen=True, eq=False)
class PackedInputs(Inputs):
    """The `parts`, which begin with the same passage, joined into one sequence."""

    parts: tuple[Inputs, ...] = ()

    @classmethod
    def of(cls, parts: Sequence[Inputs]) -> "PackedInputs":
        first, shared = parts[0], parts[0].question.start
        options, shift = [], 0
        for part in parts:
            options += [slice(at.start + shift, at.stop + shift) for at in part.options]
            shift += len(part.ids) - shared
        return cls(
            _joined([part.ids for part in parts], shared),
            _joined([part.types for part in parts], shared),
            slice(shared, shared + shift),
            first.context,
            tuple(options),
            parts=tuple(parts),
        )

    @property
    def positions(self) -> Ints:
        return _joined([part.positions for part in self.parts], self.question.start)

    @property
    def attention_bias(self) -> Floats:
        shared = start = self.question.start
        bias = np.zeros((len(self.ids), len(self.ids)), np.float32)
        bias[shared:, shared:] = HIDDEN
        for part in self.parts:
            own = slice(start, start + len(part.ids) - shared)
            bias[own, own], start = part.attention_bias[shared:, shared:], own.stop
        # Together the questions draw as much of the passage's attention as one does in reading.
        bias[:shared, shared:] = -np.log(len(self.parts))
        return bias


def _joined(rows: Sequence[Ints], shared: int) -> Ints:
    return np.concatenate([rows[0][:shared], *(row[shared:] for row in rows)])


class Question(NamedTuple):
    """A question's text and tokens, its options' tokens, and each option's target probability."""

    text: str
    ids: Ints
    options: list[Ints]
    target: np.ndarray


def packs(questions: Sequence[Question], limit: int) -> Iterator[list[Question]]:
    """Groups that take at most `limit` tokens with their options. A longer question is alone."""
    group: list[Question] = []
    total = 0
    for question in questions:
        size = len(question.ids) + sum(map(len, question.options))
        if group and total + size > limit:
            yield group
            group, total = [], 0
        group.append(question)
        total += size
    yield group


def packed_sequences(
    windowing: Windowing, questions: Sequence[Question], passage: Tokens
) -> list[Inputs]:
    """A sequence for each window. The question that takes most positions sets the windows' size."""
    widest = max(questions, key=lambda q: len(q.ids) + max(map(len, q.options)))
    return [
        PackedInputs.of([sequence(replace(window, question=q.ids), q.options) for q in questions])
        for window in windowing.windows(widest.text, [passage], max(map(len, widest.options)))
    ]
