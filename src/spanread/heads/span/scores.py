"""The span head's raw scores, and the answers that follow from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spanread.heads.span import decoding as span
from spanread.heads.span.decoding import SpanCandidate
from spanread.metrics.base import Array
from spanread.models.settings import Settings
from spanread.reading.options import ReadOptions
from spanread.reading.scores import SURE, RawScores, placed
from spanread.records import Answer, Example
from spanread.text.running import around_running


@dataclass(frozen=True, eq=False)
class SpanScores(RawScores):
    """Candidate passages, best first, which may overlap.

    Each row of `places` is a document's position, a start and an end. The reader answers if the
    first of `margins` reaches `null`.
    """

    places: NDArray[np.int64]
    margins: Array
    null: float
    stored_key = "places"

    @classmethod
    def of(cls, passages: Sequence[SpanCandidate], null: float) -> Self:
        passages = sorted(passages)
        places = np.array([(p.document, p.start, p.end) for p in passages], np.int64)
        return cls(places.reshape(-1, 3), np.array([p.margin for p in passages]), null)

    def probabilities(self) -> tuple[Array, float]:
        """The probability of each candidate, and of no answer. They add up to 1."""
        if not len(self.margins):
            return self.margins, 1.0
        # A runner-up's margin counts twice what it trails by.
        logits = np.append((self.margins + self.margins[0]) / 2, self.null)
        probabilities = np.exp(logits - np.logaddexp.reduce(logits))
        return probabilities[:-1], float(probabilities[-1])

    def passages(self) -> Iterator[SpanCandidate]:
        """The candidates that overlap no better one that is given."""
        free = np.ones(len(self.margins), bool)
        documents, starts, ends = self.places.T
        for at, (document, start, end) in enumerate(self.places.tolist()):
            if free[at]:
                yield SpanCandidate(-float(self.margins[at]), document, start, end)
                free &= (documents != document) | (ends <= start) | (starts >= end)

    def answers(self, example: Example, settings: Settings, options: ReadOptions) -> list[Answer]:
        return span_answers(self.passages(), example, settings, options)

    def to_dict(self) -> dict[str, Any]:
        null = self.null if np.isfinite(self.null) else None
        return {"places": self.places.tolist(), "margins": self.margins.tolist(), "null": null}

    @classmethod
    def from_dict(cls, row: dict[str, Any]) -> Self:
        places = zip(row["margins"], row["places"], strict=True)
        null = -np.inf if row["null"] is None else row["null"]
        return cls.of([SpanCandidate(-margin, *place) for margin, place in places], null)

    @classmethod
    def certain(cls, example: Example, answers: Sequence[Answer]) -> Self:
        wanted = placed(example, answers if example.multi else answers[:1])
        return cls.of([SpanCandidate(-SURE, at, min(s)[0], max(s)[1]) for at, s in wanted], 0.0)

    def under(self, settings: Settings) -> Self:
        return replace(self, null=null_margin(settings))

    @staticmethod
    def raw_threshold(settings: Settings, threshold: float) -> float:
        return Settings().score(settings.log_odds(threshold))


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
        return (answer.score or 0) >= options.threshold_for(settings)

    best = next(answers, None)
    if best is None or (_may_abstain(settings, options) and not good(best)):
        return []
    if options.all_answers or example.multi:
        return [best, *takewhile(good, answers)]
    return [best, *islice(answers, options.top_k - 1)]
