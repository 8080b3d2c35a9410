"""The base class of metrics, which give counts for each example and scores from summed counts.

A bootstrap resample or a breakdown is then a sum of rows, and reads no text again.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from spanread.records import Answer, Example

Array = NDArray[np.float64]
Counts = Sequence[float]

# An example's predicted answers. None stands for a missing or failed prediction, which earns
# nothing: it is not the same as predicting that there is no answer.
Predicted = list[Answer] | None


class Metric(ABC):
    """A metric, set up for one collection of gold examples."""

    name: ClassVar[str]
    headline: tuple[str, ...]  # the scores that are always given
    positional: ClassVar[bool] = False  # whether it compares spans, not text
    has_threshold: ClassVar[bool] = True  # whether one threshold on scores can be advised
    settings: str  # the settings that change the scores, as shown in the signature

    def __init__(self, examples: Sequence[Example]) -> None:  # noqa: B027
        """Fix the settings that depend on the data."""

    @abstractmethod
    def counts(self, examples: Sequence[Example], answers: Sequence[Predicted]) -> Array:
        """One row of counts for each example. The rows add up."""

    @abstractmethod
    def summarise(self, totals: Array) -> dict[str, Array]:
        """Scores from 0 to 100, NaN where undefined, for counts summed along the first axis.

        `totals` has one row for each count, and one column for each set of examples.
        """

    @abstractmethod
    def losses(self, counts: Array) -> Array:
        """How much each row of counts lowers the score, in any unit. A right answer gives 0."""

    def wants_all(self, example: Example) -> bool:
        """Whether the gold answers are all wanted, or are alternatives for the first predicted."""
        return example.multi

    def scores(self, counts: Array) -> dict[str, float]:
        """The scores of all rows together. An undefined one is 0 if headline, else left out."""
        summary = self.summarise(counts.sum(axis=0)[:, None])
        return {
            key: float(np.nan_to_num(value))
            for key, (value,) in summary.items()
            if key in self.headline or not np.isnan(value)
        }


class RowMetric(Metric):
    """A metric that counts one example at a time."""

    @abstractmethod
    def count(self, example: Example, answers: Predicted) -> Counts: ...

    def counts(self, examples: Sequence[Example], answers: Sequence[Predicted]) -> Array:
        return np.array(list(map(self.count, examples, answers)), dtype=np.float64)


def percent(part: Array, whole: Array, otherwise: float = np.nan) -> Array:
    result: Array = np.divide(100 * part, whole, np.full_like(part, otherwise), where=whole > 0)
    return result


def references(example: Example) -> list[str]:
    """The texts that count as right. Answers that are all wanted make one text."""
    answers = example.answers or []
    return [joined(answers)] if example.multi and answers else [a.text for a in answers]


def joined(answers: list[Answer]) -> str:
    """Several answers as one text, in the document's order where that is known."""
    if len(answers) > 1 and all(answer.spans for answer in answers):
        answers = sorted(answers, key=lambda answer: answer.spans)
    return " ".join([answer.text for answer in answers])
