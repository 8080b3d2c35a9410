"""A system's scored answers, with their threshold sweep and error analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spanread.metrics.base import Array, Metric, Predicted
from spanread.metrics.evaluation import System
from spanread.metrics.mistakes import ErrorType, Mistake, find_mistakes
from spanread.metrics.pairing import ScoringNotes
from spanread.metrics.threshold import Sweep, sweep_predictions
from spanread.records import Example


@dataclass(frozen=True)
class Scored:
    """One system's answers to the examples, and the metric's counts for them."""

    system: System
    metric: Metric
    examples: Sequence[Example]
    answers: Sequence[Predicted]
    counts: Array
    notes: ScoringNotes
    unlocated: int
    folds: np.ndarray
    reader_sweep: Sweep | None
    # The rows whose reader stopped before the end of the text.
    partly_read: Sequence[int]

    @cached_property
    def sweep(self) -> Sweep | None:
        """The scores at other thresholds: from the reader, or else by filtering the answers."""
        if self.reader_sweep or not self.metric.has_threshold:
            return self.reader_sweep
        # At a threshold above such an answer's score, the reader would have read on.
        early = (a.score for at in self.partly_read for a in self.answers[at] or ())
        highest = min((score for score in early if score is not None), default=None)
        return sweep_predictions(self.metric, self.examples, self.answers, self.folds, highest)

    @cached_property
    def mistakes(self) -> dict[int, Mistake]:
        return find_mistakes(self.metric, self.examples, self.answers, self.counts)

    @cached_property
    def kinds(self) -> list[ErrorType]:
        """The kinds of error that suit the data, and any other that occurs."""
        usual = {ErrorType.MISSED, ErrorType.SPURIOUS, ErrorType.WRONG_EDGE}
        if self.examples[0].choices:
            usual = {ErrorType.WRONG_OPTION}
        found = usual.union(*(mistake.kinds for mistake in self.mistakes.values()))
        return [kind for kind in ErrorType if kind in found]

    @cached_property
    def verdicts(self) -> tuple[Array, Array]:
        """Each predicted answer's score, where it has one, and 1 if the answer is right."""
        pairs = [
            (answer.score, at not in self.mistakes or self.mistakes[at].predicted[n] is None)
            for at, answers in enumerate(self.answers)
            for n, answer in enumerate(answers or ())
            if answer.score is not None
        ]
        scores, right = np.array(pairs, dtype=np.float64).reshape(-1, 2).T
        return scores, right

    @cached_property
    def without_confidence(self) -> str | None:
        """Why the scores cannot be read as confidence, if they cannot."""
        scores = self.verdicts[0]
        if not scores.size:
            return "No predicted answer has a score."
        if not ((scores >= 0) & (scores <= 1)).all():
            return "Some scores are not between 0 and 1."
        return None
