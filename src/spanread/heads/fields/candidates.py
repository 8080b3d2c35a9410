"""The places in a document that could give a field's value, and their features.

A candidate's score is linear in two kinds of features. The mean hidden states of a few regions,
such as its first token and the text before it, start with zero weight. A few scalars, such as the
ordinary reader's margin, start with weights that already give sensible answers.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from spanread.heads.fields.encoding import Encoded
from spanread.heads.span.decoding import TEMPERATURE
from spanread.records import Answer
from spanread.text.inputs import Floats
from spanread.text.lexical import content_words, shared_words
from spanread.text.phrases import NEGATION
from spanread.text.running import around_running
from spanread.text.scripts import WORD
from spanread.text.values import ValueType, day_first

Indices = NDArray[np.intp]
# A feature's values, and the mean and standard deviation of its weight before any row is seen.
Scalar = tuple[np.ndarray, float, float]

# In tokens. A candidate that is well over `SHORT` must end where a clause does.
SHORT, _CONTEXT, _LONGEST_SENTENCE = 16, 16, 96
# With fewer candidates than this, their own features are cheaper than a pass over all tokens.
_FEW, _BLOCK = 100, 256


class Candidates(ABC):
    """Spans of tokens, from `first` to `last`. "No answer" always scores 0."""

    # The standard deviation that one region's states add to a score before any row is seen.
    state_deviation: float

    def __init__(
        self,
        encoded: Encoded,
        standard: Floats,
        spans: tuple[Indices, Indices],
        regions: Sequence[tuple[Indices, Indices]],
        scalars: Sequence[Scalar],
    ) -> None:
        """`standard` holds the mean and the standard deviation of the states."""
        self.encoded, (self.first, self.last) = encoded, spans
        self._regions = np.array(regions, np.int32)
        values, means, deviations = (
            np.array(one, np.float32) for one in zip(*scalars, strict=True)
        )
        # Features are scaled so that every learned weight has a standard normal prior.
        self.prior, self._scalars = means @ values, values.T * deviations
        scale = self.state_deviation / len(encoded.low) ** 0.5 / standard[1]
        self._low, self._step = (encoded.low - standard[0]) * scale, encoded.step * scale
        self.width = len(regions) * len(encoded.low) + len(scalars)
        self._features: dict[int, Floats] = {}

    def __len__(self) -> int:
        return len(self.first)

    def features(self, chosen: Sequence[int]) -> Floats:
        levels = self.encoded.levels
        for at in set(chosen) - self._features.keys():
            means = [
                levels[a:b].sum(0, dtype=np.uint16) * (self._step / (b - a)) + self._low
                for a, b in self._regions[:, :, at].tolist()
            ]
            self._features[at] = np.concatenate([*means, self._scalars[at]])
        return np.array([self._features[at] for at in chosen], np.float32).reshape(-1, self.width)

    def scores(self, weights: Floats) -> Floats:
        """Every candidate's logit, as [models, candidates], for weights as [models, features]."""
        if len(self) < _FEW:
            return self.prior + weights @ self.features(range(len(self))).T
        levels, split = self.encoded.levels, self.width - self._scalars.shape[1]
        by_region = weights[:, :split].reshape(-1, levels.shape[1])
        scaled = (by_region * self._step).T
        blocks = (levels[at : at + _BLOCK] for at in range(0, len(levels), _BLOCK))
        by_token = np.concatenate([block.astype(np.float32) @ scaled for block in blocks])
        sums = np.pad((by_token + by_region @ self._low).T, [(0, 0), (1, 0)]).cumsum(1, np.float64)
        scores: Floats = self.prior + weights[:, split:] @ self._scalars.T
        for number, (starts, stops) in enumerate(self._regions):
            region = sums[number :: len(self._regions)]
            scores += (region.take(stops, 1) - region.take(starts, 1)) / (stops - starts)
        return scores

    def overlapping(self, these: Indices, others: Indices) -> NDArray[np.bool_]:
        """Which of these candidates share a token with one of the others."""
        first, last = self.first[these, None], self.last[these, None]
        return np.asarray(((first <= self.last[others]) & (last >= self.first[others])).any(1))

    def quote(self, at: int) -> Answer:
        return self._quote(self.first[at], self.last[at])

    def _quote(self, first: int, last: int) -> Answer:
        document, span = self.encoded.document, self.encoded.tokens.characters(first, last)
        return Answer.quote(document, around_running(document.text, [span]))

    @abstractmethod
    def correct(self, labels: Sequence[Answer]) -> list[Indices]:
        """For each value that a cell asks for, the candidates that give it. There may be none."""


class Values(Candidates):
    """Every mention of a date, duration, number or sum; for other types, every run of words."""

    state_deviation = 3.7

    def __init__(
        self, encoded: Encoded, standard: Floats, question: str, kind: ValueType, longest: int
    ) -> None:
        self._kind, self._shown = kind, encoded.tokens.shown
        opinion, count = encoded.opinions[question], len(encoded.tokens)
        breaks = [found.start() for found in re.finditer("[\n\r\f\t]", encoded.document.text)]
        line = np.searchsorted(breaks, encoded.tokens.starts)
        self._new_line = np.diff(line, prepend=-1, append=len(breaks) + 1) > 0
        self._values: list[str | None] | None = None
        if kind.parsed:
            first, last, self._values = encoded.search(kind, lambda: self._mentions(encoded))
        else:
            first, last = self._runs(encoded, longest)
        length, after = last - first + 1, last + 1
        margin = np.minimum(opinion.margin[first], opinion.margin[last]) / TEMPERATURE
        # A parser knows the boundaries of a value better than the reader does.
        boundary = 0.1 if kind.parsed else 0.6
        scalars: list[Scalar] = [
            (margin + 3, 1, 0.5),
            (opinion.boundaries[first, 0] + 4, boundary, 0.2),
            (opinion.boundaries[last, 1] + 4, boundary, 0.2),
            (opinion.relevance[first], 1, 1),
            *((np.exp(-first / reach), 0, 2) for reach in (30, 200, 1500)),
            (self._new_line[first], 0, 1.5),
            (self._new_line[after], 0, 1.5),
            (np.log(length), 0, 1),
            (length == 1, 0, 1),
            (length / (longest / 2), 0, 1),
            (np.ones(len(first)), -4 - 8 * boundary, 3),
        ]
        regions = [
            (first, first + 1),
            (last, after),
            (first, after),
            (np.maximum(0, first - _CONTEXT), np.maximum(1, first)),
            (np.minimum(after, count - 1), np.minimum(after + _CONTEXT, count)),
        ]
        super().__init__(encoded, standard, (first, last), regions, scalars)

    def _mentions(self, encoded: Encoded) -> tuple[Indices, Indices, list[str | None]]:
        text, quotable = self._shown.text, encoded.tokens.quotable
        order = day_first(text) if self._kind.kind == "date" else None
        found = [
            (run[0], run[-1], mention.value(order))
            for mention in self._kind.mentions(text)
            if (run := self._shown.covering(*mention[:2])) and quotable[run[0]] & quotable[run[-1]]
        ]
        first, last = np.array([one[:2] for one in found], np.intp).reshape(-1, 2).T
        return first, last, [one[2] for one in found]

    def _runs(self, encoded: Encoded, longest: int) -> tuple[Indices, Indices]:
        shown, quotable = self._shown, encoded.tokens.quotable
        words = np.array([one.span() for one in WORD.finditer(shown.text)], np.intp).reshape(-1, 2)
        starts = np.flatnonzero(quotable & np.isin(shown.starts, words[:, 0]))
        ends = quotable & np.isin(shown.ends, words[:, 1])
        clause_ends = self._new_line[1:] | ~np.isin(np.roll(shown.starts, -1), words[:, 0])
        first, more = starts.repeat(longest), np.tile(np.arange(longest), len(starts))
        last = np.minimum(first + more, len(ends) - 1)
        short = more < np.clip(0.6 * longest, SHORT, 2 * SHORT)
        kept = (last == first + more) & ends[last] & (short | clause_ends[last])
        if (cells := encoded.tokens.cells) is not None:
            kept &= cells[first] == cells[last]
        return first[kept], last[kept]

    def key(self, at: int) -> str:
        """What the candidates that give one value have in common."""
        words = self._shown.text[slice(*self._shown.characters(self.first[at], self.last[at]))]
        value = words if self._values is None else self._values[at]
        return words if value is None else self._kind.key(value)

    def answer(self, at: int) -> Answer:
        found = self.quote(at)
        if self._values is not None:
            return replace(found, value=self._values[at])
        (start, _), (_, end) = found.spans[0], found.spans[-1]
        if closing := _closing(self.encoded.document.text, start, end):
            spans = [*found.spans[:-1], (found.spans[-1][0], end + closing)]
            found = Answer.quote(self.encoded.document, spans)
        return replace(found, value=self._kind.value(found.text))

    def correct(self, labels: Sequence[Answer]) -> list[Indices]:
        starts, ends = self._shown.starts[self.first], self._shown.ends[self.last]
        found = []
        for label in labels:
            matches = []
            value = label.value or label.text
            locate = partial(self._kind.locate, self._shown.text, value)
            for a, b in self.encoded.search((self._kind, value), locate)[1]:
                shared = np.minimum(ends, b) - np.maximum(starts, a)
                overlap = shared / (np.maximum(ends, b) - np.minimum(starts, a))
                if overlap.max(initial=0) >= (0.01 if self._kind.parsed else 0.6):
                    matches.append(overlap.argmax())
            found.append(np.unique(np.array(matches, np.intp)))
        return found


def _closing(text: str, start: int, end: int) -> int:
    """How many marks after a run of words belong to it, as in "Inc.", "5%" and "(UK)"."""
    words, mark = text[start:end], text[end : end + 1]
    opening = {")": "(", "）": "（", "]": "[", "》": "《"}.get(mark)
    if opening:
        return int(words.count(opening) > words.count(mark))
    abbreviated = mark == "." and re.search(r"(?i)(\.\w|\b(inc|ltd|co|corp|jr|sr))$", words)
    return int(bool(abbreviated) or mark in ("%", "+"))


class Sentences(Candidates):
    """Every sentence, as evidence that a verdict or an option holds.

    A label does not say which sentence decides it, so any of them counts as correct.
    """

    state_deviation = 3.0

    def __init__(self, encoded: Encoded, standard: Floats, question: str, option: str) -> None:
        shown, self._option = encoded.tokens.shown, option
        edges = np.flatnonzero(np.diff(shown.clauses[:, 1], prepend=-1, append=-1)).tolist()
        cuts = [
            np.linspace(a, b, 1 - (a - b) // _LONGEST_SENTENCE, dtype=np.intp)[1:]
            for a, b in pairwise(edges)
        ]
        stops = np.concatenate([np.zeros(0, np.intp), *cuts])
        starts = stops - np.diff(stops, prepend=0)
        self._offsets, self._text = shown.starts[starts], shown.text
        asked = encoded.search(question, lambda: self._holding(" ".join(content_words(question))))
        rarity = np.log((len(starts) + 20) / (asked.sum(0) + 1))
        negated = np.zeros(len(starts))
        negations = (one.start() for one in NEGATION.finditer(shown.text))
        negated[encoded.search(NEGATION, lambda: self._sentence_at(list(negations)))] = 1
        coverage = asked @ rarity / (rarity.sum() or 1)
        verdict = option in ("yes", "no")
        named = np.zeros(len(starts)) if verdict else self._holding(option).all(1)
        scalars: list[Scalar] = [
            (coverage, 6 if option == "yes" else 2, 2),
            *((column, 0, 1) for column in asked.T),
            (np.asarray(named), 4, 2),
            (negated * coverage, 4 if option == "no" else 0, 3),
            (negated * asked.any(1), 2 if option == "no" else 0, 1.5),
            (np.exp(-starts / 50), 0, 1),
            (np.ones(len(starts)), -5, 3),
        ]
        super().__init__(encoded, standard, (starts, stops - 1), [(starts, stops)], scalars)

    def _sentence_at(self, offsets: Sequence[int] | np.ndarray) -> Indices:
        return np.asarray(np.maximum(0, self._offsets.searchsorted(offsets, "right") - 1))

    def _holding(self, words: str) -> NDArray[np.bool_]:
        """Which of some words each sentence has, as [sentences, words]."""
        offsets, numbers = shared_words(words, self._text, 0, len(self._text)).T
        found = np.zeros((len(self._offsets), len(WORD.findall(words))), bool)
        found[self._sentence_at(offsets), numbers] = True
        return found

    def quote(self, at: int) -> Answer:
        first, solid = self.first[at], self.encoded.tokens.solid
        own = first + np.flatnonzero(solid[first : self.last[at] + 1])
        return self._quote(own[0], own[-1]) if len(own) else Answer("")

    def correct(self, labels: Sequence[Answer]) -> list[Indices]:
        return [np.arange(len(self))] if any(one.value == self._option for one in labels) else []
