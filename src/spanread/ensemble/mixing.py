"""Several readers' evidence for one example, set side by side so that it can be mixed.

A row is a candidate passage, a stretch of characters or an option. A column is a reader.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from spanread.heads.span.decoding import TEMPERATURE
from spanread.heads.tag.characters import NO_SCORES, SURE, CharacterScores, Grid, expit
from spanread.metrics.base import Array
from spanread.reading.evidence import ChoiceScores, RawScores, SpanScores, TagScores
from spanread.records import Example

# A reader's best candidates share its vote. Later ones, which depend on the options, move nothing.
_VOTING = 10
_TINY = 1e-300
# To a stacker, all that is less likely than this is alike.
_FAINT = -5.0


class Table(ABC):
    example: Example
    probabilities: Array

    @abstractmethod
    def mixed(self, weights: Array) -> RawScores:
        """The weighted mean. The weights add up to 1."""

    @abstractmethod
    def features(self) -> Array:
        """For a stacker, what is known of each row. The first column is the plain mean's logit."""

    @abstractmethod
    def scored(self, logits: Array) -> RawScores:
        """The evidence that has these logits for its rows."""

    @property
    def equal(self) -> Array:
        return np.full(self.probabilities.shape[1], 1 / self.probabilities.shape[1])


def side_by_side(example: Example, found: Sequence[Any]) -> Table:
    """The table of some evidence that is all of one kind."""
    kinds = {SpanScores: SpanTable, TagScores: TagTable, ChoiceScores: ChoiceTable}
    table: Table = kinds[type(found[0])](example, found)
    return table


class SpanTable(Table):
    """Which passage is the answer, and whether there is one, are averaged apart.

    So a reader that is sure of itself cannot outvote the rest, and disagreement lowers the margin.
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
        shares = np.logaddexp.reduce(self._logs + np.log(weights + _TINY), axis=1)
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
        # How far each passage shares its characters with those that the readers like best.
        best, lengths = np.argsort(-mean, kind="stable")[: 2 * _VOTING], ends - starts
        shared = np.minimum(ends[:, None], ends[best]) - np.maximum(starts[:, None], starts[best])
        shared = shared.clip(0) * (documents[:, None] == documents[best])
        support = 2 * shared / (lengths[:, None] + lengths[best]) @ self.probabilities[best]
        texts = [self.example.sources[d].text[a:b] for d, a, b in self.places.tolist()]
        return np.column_stack(
            [
                mean,
                mean - mean.max(initial=-np.inf),
                self._logs.clip(2 * _FAINT),
                support,
                support.mean(axis=1),
                np.broadcast_to(self._totals, self._logs.shape),
                lengths,
                _shapes(texts),
            ]
        )


class TagTable(Table):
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


def _cell_features(grid: Grid, mean: CharacterScores) -> Array:
    """A cell's own logits, its neighbours', and those of the run of likely cells that holds it."""
    logits = np.column_stack([mean.rows[:, 2].clip(-SURE), grid.logits.clip(_FAINT)])
    before = np.where(grid.touching[:, None], np.roll(logits, 1, axis=0), _FAINT)
    after = np.where(np.roll(grid.touching, -1)[:, None], np.roll(logits, -1, axis=0), _FAINT)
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
            _shapes([grid.text[start:end] for start, end in spans]),
        ]
    )


def _shapes(texts: list[str]) -> Array:
    """Whether each text begins with a capital, a letter or a digit, and how it ends."""
    kinds = [
        (t[0].isupper(), t[0].isalpha(), t[0].isdigit(), t[-1].isalpha(), t[-1].isdigit())
        for t in texts
    ]
    return np.array(kinds, np.float64).reshape(-1, 5)


class ChoiceTable(Table):
    def __init__(self, example: Example, found: Sequence[ChoiceScores]) -> None:
        self.example = example
        self.probabilities = np.column_stack([one.probabilities for one in found])

    def mixed(self, weights: Array) -> ChoiceScores:
        return ChoiceScores(self.probabilities @ weights)

    def scored(self, logits: Array) -> ChoiceScores:
        probabilities = expit(logits)
        return ChoiceScores(probabilities / probabilities.sum())

    def features(self) -> Array:
        probabilities = np.column_stack([self.probabilities @ self.equal, self.probabilities]).clip(
            1e-12, 1 - 1e-12
        )
        return np.column_stack(
            [
                np.log(probabilities / (1 - probabilities)),
                probabilities - probabilities.max(axis=0, initial=0),
                np.full(len(probabilities), len(probabilities)),
            ]
        )
