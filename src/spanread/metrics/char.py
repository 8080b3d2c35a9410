"""Micro precision, recall and F1 over character positions, for answers that are spans.

All examples are laid end to end on one line and their spans are merged in one pass, so the work
grows with the number of spans and not with the length of the text.
"""

from collections.abc import Sequence
from itertools import compress, count

import numpy as np
from numpy.typing import NDArray

from spanread.metrics.base import Array, Metric, Predicted, percent
from spanread.records import Example

Ranges = NDArray[np.int64]  # three rows: the example's position, a start and an end


def _covered(ranges: Ranges, size: int) -> Array:
    """For each of `size` examples, how many positions lie in at least one of its ranges."""
    rows, starts, ends = ranges
    shift = rows * ends.max(initial=0)
    order = np.argsort(starts + shift, kind="stable")
    starts, ends = (starts + shift)[order], (ends + shift)[order]
    starts[1:] = np.maximum(starts[1:], np.maximum.accumulate(ends)[:-1])
    return np.bincount(rows[order], np.maximum(ends - starts, 0), size).astype(np.float64)


class Char(Metric):
    name = "char"
    headline = ("precision", "recall", "f1")
    positional = True
    settings = "average:micro"

    def in_units(self, examples: Sequence[Example], ranges: Ranges) -> Ranges:
        """Ranges of characters as ranges of the positions that are counted."""
        return ranges

    def length(self, text: str) -> int:
        """How many positions a text would cover."""
        return len(text.strip())

    def counts(self, examples: Sequence[Example], answers: Sequence[Predicted]) -> Array:
        """The positions that are shared, predicted and gold, for the best gold alternative."""
        counts = self._overlaps(examples, [example.answers for example in examples], answers)
        alternatives = [
            (at, [gold])
            for at, example in enumerate(examples)
            if not example.multi
            for gold in example.answers or ()
        ]
        if alternatives:
            rows, golds = zip(*alternatives, strict=True)
            each = self._overlaps(
                [examples[at] for at in rows], golds, [answers[at] for at in rows]
            )
            order = np.lexsort((-each[:, 0] / np.maximum(each[:, 1] + each[:, 2], 1), rows))
            places, first = np.unique(np.array(rows)[order], return_index=True)
            counts[places] = each[order[first]]
        return counts

    def _overlaps(
        self, examples: Sequence[Example], golds: Sequence[Predicted], answers: Sequence[Predicted]
    ) -> Array:
        (wanted, _), (found, lost) = self._ranges(examples, golds), self._ranges(examples, answers)
        gold, predicted, either = (
            _covered(ranges, len(examples))
            for ranges in (wanted, found, np.hstack([wanted, found]))
        )
        return np.column_stack([gold + predicted - either, predicted + lost, gold])

    def _ranges(
        self, examples: Sequence[Example], answers: Sequence[Predicted]
    ) -> tuple[Ranges, Array]:
        """The answers' ranges, and for each example the length of those that have no place."""
        flat: list[int] = []
        unplaced = np.zeros(len(examples))
        for at in compress(count(), answers):
            for answer in answers[at] or ():
                for start, end in answer.spans:
                    flat += at, start, end
                if not answer.spans:
                    unplaced[at] += self.length(answer.text)
        return self.in_units(examples, np.array(flat, dtype=np.int64).reshape(-1, 3).T), unplaced

    def losses(self, counts: Array) -> Array:
        return counts[:, 1] + counts[:, 2] - 2 * counts[:, 0]

    def summarise(self, totals: Array) -> dict[str, Array]:
        shared, predicted, gold = totals
        f1 = percent(2 * shared, predicted + gold)
        return {
            "precision": np.where(predicted > 0, percent(shared, predicted), f1),
            "recall": np.where(gold > 0, percent(shared, gold), f1),
            "f1": f1,
        }
