"""The tag head's raw scores: their answers, their stored form, and how a blend mixes them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from spanread.heads.tag.characters import NO_SCORES, CharacterScores, touching
from spanread.metrics.base import Array, Metric
from spanread.models.settings import Settings, logit
from spanread.reading.calibration import expit
from spanread.reading.options import ReadOptions
from spanread.reading.scores import LOWEST_LOGIT, SURE, RawScores, ScoreTable, placed, word_shapes
from spanread.records import Answer, Document, Example, Span
from spanread.text.locate import locate
from spanread.text.running import around_running

_Mentions = Callable[[float, bool], Iterable[tuple[list[Span], float]]]


@dataclass(frozen=True, eq=False)
class TagScores(RawScores):
    """The character scores of each of an example's documents."""

    documents: list[CharacterScores]
    stored_key = "documents"

    def answers(self, example: Example, settings: Settings, options: ReadOptions) -> list[Answer]:
        found = [
            (document, scores.peak, partial(scores.mentions, document.text))
            for document, scores in zip(example.sources, self.documents, strict=True)
            if len(scores.rows)
        ]
        return tag_answers(found, settings, options)

    @classmethod
    def table(cls, example: Example, members: Sequence[Self]) -> ScoreTable:
        return TagTable(example, members)

    def to_dict(self) -> dict[str, Any]:
        return {"documents": [[one.rows.tolist(), one.links.tolist()] for one in self.documents]}

    @classmethod
    def from_dict(cls, row: dict[str, Any]) -> Self:
        return cls([CharacterScores.of(*stored) for stored in row["documents"]])

    @classmethod
    def certain(cls, example: Example, answers: Sequence[Answer]) -> Self:
        mentions = placed(example, answers)
        return cls(
            [
                CharacterScores.certain(one.text, [spans for at, spans in mentions if at == number])
                for number, one in enumerate(example.sources)
            ]
        )


def tag_answers(
    found: Sequence[tuple[Document, float, _Mentions]], settings: Settings, options: ReadOptions
) -> list[Answer]:
    """The answers, best first, from each document's highest logit and its mentions."""
    floor = logit(options.threshold_for(settings))
    if options.always_answer and found:
        floor = min(floor, max(peak for _, peak, _ in found))
    answers = [
        Answer.quote(document, around_running(document.text, spans), settings.score(mean))
        for document, peak, mentions in found
        if peak >= floor
        for spans, mean in mentions(floor, options.whole_words_for(settings))
    ]
    return sorted(answers, key=lambda a: -(a.score or 0))


class Grid:
    """Several models' cells for one text, cut at each other's edges.

    `logits` and `begins` have a row for each of the cut cells, and a column for each model.
    """

    def __init__(self, text: str, members: Sequence[CharacterScores]) -> None:
        self.text, self._members = text, members
        edges = np.unique(np.concatenate([cells.rows[:, :2].ravel() for cells in members]))
        starts, ends = edges[:-1], edges[1:]
        logits = np.full((len(starts), len(members)), -np.inf)
        begins = np.zeros_like(logits)
        for column, cells in enumerate(members):
            if len(rows := cells.rows):
                holder = rows[rows[:, 0].searchsorted(starts, "right") - 1]
                held = (holder[:, 0] <= starts) & (starts < holder[:, 1])
                logits[held, column] = holder[held, 2]
                begins[:, column] = holder[:, 3] * (holder[:, 0] == starts)
        used = (logits > -np.inf).any(axis=1)
        self.starts, self.ends = starts[used], ends[used]
        self.logits, self.begins = logits[used], begins[used]
        self.touching = touching(text, self.starts, self.ends)

    def mixed(self, weights: Array) -> CharacterScores:
        """The weighted mean. On a cut or a link, a model counts as far as it marks both sides."""
        probabilities = expit(self.logits)
        inside = np.log(probabilities @ weights + 1e-300) - np.log(
            expit(-self.logits) @ weights + 1e-300
        )
        both = np.minimum(probabilities, np.roll(probabilities, 1, axis=0)) * self.touching[:, None]
        say = weights * (both + 1e-3 * probabilities) + 1e-300
        begins = (say * self.begins).sum(axis=1) / say.sum(axis=1)
        rows = np.column_stack([self.starts, self.ends, inside, begins])
        going_on = both * (self.begins <= 0.5)
        closing = probabilities - np.roll(going_on, -1, axis=0)
        return CharacterScores(rows, self._links(weights * closing, probabilities - going_on))

    def _links(self, closing: Array, opening: Array) -> Array:
        links = np.concatenate([cells.links for cells in self._members])
        if not len(links):
            return links
        models = np.repeat(np.arange(len(self._members)), [len(c.links) for c in self._members])
        pairs = self.ends.searchsorted(links[:, 0]) * len(self.starts)
        pairs, which = np.unique(pairs + self.starts.searchsorted(links[:, 1]), return_inverse=True)
        votes = np.zeros((len(pairs), len(self._members)))
        votes[which, models] = links[:, 2]
        first, second = np.divmod(pairs, len(self.starts))
        say = closing[first] * opening[second] + 1e-300
        probabilities = (say * votes).sum(axis=1) / say.sum(axis=1)
        return np.column_stack([self.ends[first], self.starts[second], probabilities])


class TagTable(ScoreTable):
    def __init__(self, example: Example, found: Sequence[TagScores]) -> None:
        self.example = example
        columns = zip(example.sources, *(one.documents for one in found), strict=True)
        self.grids = [
            Grid(document.text, members) if any(len(cells.rows) for cells in members) else None
            for document, *members in columns
        ]
        logits = [grid.logits for grid in self.grids if grid]
        self.probabilities = expit(np.concatenate([np.empty((0, len(found))), *logits]))

    def mixed(self, weights: Array) -> TagScores:
        return TagScores([grid.mixed(weights) if grid else NO_SCORES for grid in self.grids])

    def scored(self, logits: Array) -> TagScores:
        found, at = self.mixed(self.equal), 0
        for cells in found.documents:
            cells.rows[:, 2] = logits[at : (at := at + len(cells.rows))]
        return found

    def features(self) -> Array:
        parts = [_cell_features(grid, grid.mixed(self.equal)) for grid in self.grids if grid]
        return np.concatenate(parts) if parts else np.empty((0, 1))

    def targets(self, metric: Metric) -> tuple[Array, Array]:
        """The share of each cell that gold answers cover, and its length."""
        answers, shares, sizes = self.example.answers or [], [], []
        for grid in filter(None, self.grids):
            gold = np.zeros(len(grid.text) + 1)
            for answer in answers:
                for start, end in answer.spans or locate(grid.text, answer.text):
                    gold[start + 1 : end + 1] = 1
            covered = np.interp([grid.starts, grid.ends], np.arange(len(gold)), gold.cumsum())
            sizes.append(grid.ends - grid.starts)
            shares.append(((covered[1] - covered[0]) / sizes[-1]).clip(0, 1))
        return np.concatenate(shares), np.concatenate(sizes)


def _cell_features(grid: Grid, mean: CharacterScores) -> Array:
    """A cell's own logits, its neighbours', and those of the run of likely cells that holds it."""
    logits = np.column_stack([mean.rows[:, 2].clip(-SURE), grid.logits.clip(LOWEST_LOGIT)])
    before = np.where(grid.touching[:, None], np.roll(logits, 1, axis=0), LOWEST_LOGIT)
    after = np.where(np.roll(grid.touching, -1)[:, None], np.roll(logits, -1, axis=0), LOWEST_LOGIT)
    likely = logits[:, 0] > -1
    firsts = np.flatnonzero(~grid.touching | (likely != np.roll(likely, 1)))
    sizes = np.diff(firsts, append=len(likely))
    run = np.repeat(np.arange(len(firsts)), sizes)
    run_start, run_end = grid.starts[firsts][run], grid.ends[firsts + sizes - 1][run]
    spans = zip(np.floor(grid.starts).astype(int), np.ceil(grid.ends).astype(int), strict=True)
    return np.column_stack(
        [
            logits,
            before,
            after,
            (np.add.reduceat(logits, firsts) / sizes[:, None])[run],
            np.maximum.reduceat(logits[:, 0], firsts)[run],
            logits[:, 0] - logits[:, 0].max(),
            mean.rows[:, 3],
            grid.starts - run_start,
            run_end - grid.ends,
            run_end - run_start,
            grid.starts / len(grid.text),
            word_shapes([grid.text[start:end] for start, end in spans]),
        ]
    )
