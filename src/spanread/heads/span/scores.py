"""The span head's raw scores: their answers, their stored form, and how a blend mixes them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spanread.heads.span import decoding as span
from spanread.heads.span.decoding import TEMPERATURE, SpanCandidate
from spanread.metrics.base import Array, Metric
from spanread.models.settings import Settings
from spanread.reading.options import ReadOptions
from spanread.reading.scores import LOWEST_LOGIT, SURE, RawScores, ScoreTable, placed, word_shapes
from spanread.records import Answer, Example
from spanread.text.running import around_running

# Only a model's best candidates share its vote, since the later ones depend on the options.
_VOTING = 10


@dataclass(frozen=True, eq=False)
class SpanScores(RawScores):
    """Span candidates, best first, which may overlap.

    Each row of `places` is a document's position, a start and an end. The reader answers if the
    first of `margins` reaches `null`.
    """

    places: NDArray[np.int64]
    margins: Array
    null: float
    stored_key = "places"

    @classmethod
    def of(cls, candidates: Sequence[SpanCandidate], null: float) -> Self:
        """Of candidates at one place, the best is kept."""
        best = {(p.document, p.start, p.end): p for p in sorted(candidates, reverse=True)}
        candidates = sorted(best.values())
        places = np.array([(p.document, p.start, p.end) for p in candidates], np.int64)
        return cls(places.reshape(-1, 3), np.array([p.margin for p in candidates]), null)

    def probabilities(self) -> tuple[Array, float]:
        """The probability of each candidate, and of no answer. They add up to 1."""
        if not len(self.margins):
            return self.margins, 1.0
        # This undoes the penalty that a runner-up's margin has for its distance to the best.
        logits = np.append((self.margins + self.margins[0]) / 2, self.null)
        probabilities = np.exp(logits - np.logaddexp.reduce(logits))
        return probabilities[:-1], float(probabilities[-1])

    def n_best(self) -> Iterator[SpanCandidate]:
        """The candidates in order, without those that overlap an earlier one."""
        free = np.ones(len(self.margins), bool)
        documents, starts, ends = self.places.T
        for at, (document, start, end) in enumerate(self.places.tolist()):
            if free[at]:
                yield SpanCandidate(-float(self.margins[at]), document, start, end)
                free &= (documents != document) | (ends <= start) | (starts >= end)

    def answers(self, example: Example, settings: Settings, options: ReadOptions) -> list[Answer]:
        return span_answers(self.n_best(), example, settings, options)

    @classmethod
    def table(cls, example: Example, members: Sequence[Self]) -> ScoreTable:
        return SpanTable(example, members)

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
    candidates: Iterator[SpanCandidate], example: Example, settings: Settings, options: ReadOptions
) -> list[Answer]:
    """The answers that the options ask for, from candidates that come best first."""
    answers = (
        Answer.quote(
            example.sources[p.document],
            around_running(example.sources[p.document].text, [(p.start, p.end)]),
            settings.score(p.margin / span.TEMPERATURE),
        )
        for p in candidates
    )

    def good(answer: Answer) -> bool:
        return (answer.score or 0) >= options.threshold_for(settings)

    best = next(answers, None)
    if best is None or (_may_abstain(settings, options) and not good(best)):
        return []
    if options.all_answers or example.multi:
        return [best, *takewhile(good, answers)]
    return [best, *islice(answers, options.top_k - 1)]


class SpanTable(ScoreTable):
    """Which span is the answer, and whether there is one, are averaged separately.

    An overconfident model thus cannot outvote the rest, and disagreement lowers the margin.
    """

    def __init__(self, example: Example, found: Sequence[SpanScores]) -> None:
        self.example = example
        self.places, rows = np.unique(
            np.concatenate([one.places for one in found]), axis=0, return_inverse=True
        )
        columns = np.repeat(np.arange(len(found)), [len(one.margins) for one in found])
        halves = np.full((len(self.places), len(found)), -np.inf)
        halves[rows.ravel(), columns] = np.concatenate([one.margins for one in found]) / 2
        self._totals = np.array(
            [np.logaddexp.reduce(one.margins[:_VOTING] / 2) for one in found]
        ).clip(-1e4)
        self._logs = halves - self._totals
        self.probabilities = np.exp(self._logs)

    def _margins(self, weights: Array) -> Array:
        shares = np.logaddexp.reduce(self._logs + np.log(weights + 1e-300), axis=1)
        margins: Array = 2 * (shares + self._totals @ weights)
        return margins

    def mixed(self, weights: Array) -> SpanScores:
        return self.scored(self._margins(weights) / TEMPERATURE)

    def scored(self, logits: Array) -> SpanScores:
        order = np.argsort(-logits, kind="stable")
        return SpanScores(self.places[order], TEMPERATURE * logits[order], 0.0)

    def features(self) -> Array:
        mean = self._margins(self.equal) / TEMPERATURE
        documents, starts, ends = self.places.T
        # How far each span shares its characters with the best ones.
        best, lengths = np.argsort(-mean, kind="stable")[: 2 * _VOTING], ends - starts
        shared = np.minimum(ends[:, None], ends[best]) - np.maximum(starts[:, None], starts[best])
        shared = shared.clip(0) * (documents[:, None] == documents[best])
        support = 2 * shared / (lengths[:, None] + lengths[best]) @ self.probabilities[best]
        return np.column_stack(
            [
                mean,
                mean - mean.max(initial=-np.inf),
                self._logs.clip(2 * LOWEST_LOGIT),
                support,
                support.mean(axis=1),
                np.broadcast_to(self._totals, self._logs.shape),
                lengths,
                word_shapes(self._texts()),
            ]
        )

    def targets(self, metric: Metric) -> tuple[Array, Array]:
        answers = [[Answer(text)] for text in self._texts()]
        counts = metric.counts([replace(self.example, multi=False)] * len(answers), answers)
        scores = metric.summarise(counts.T)
        return (scores["exact_match"] + scores["f1"]) / 200, np.ones(len(answers))

    def mixing_targets(self, metric: Metric) -> tuple[Array, Array]:
        """The probabilities assume that one candidate is correct, so other examples count 0."""
        correct, sizes = self.targets(metric)
        return correct == 1, sizes * (correct == 1).any()

    def _texts(self) -> list[str]:
        return [self.example.sources[d].text[a:b] for d, a, b in self.places.tolist()]
