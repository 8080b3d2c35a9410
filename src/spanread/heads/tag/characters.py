"""A tag model's scores for one document, on characters, so that no tokenizer is involved.

A cell is a stretch of characters with one probability. Text in no cell is taken to be outside
every mention. Where several tokens share a character, as the bytes of a Chinese one do, each has a
fraction of it, so the edges of cells need not be whole numbers.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanread.heads.tag import decoding as tag
from spanread.metrics.base import Array
from spanread.reading.calibration import expit
from spanread.reading.scores import SURE
from spanread.records import Span
from spanread.text.edges import widen
from spanread.text.tokens import Tokens

_LEAST_LINK = -3.0
_SOLID = re.compile(r"[^\s\ufeff\u200b]+")


@dataclass(frozen=True, eq=False)
class CharacterScores:
    """`rows` are in order, and each holds a start, an end, the logit of being inside a mention
    and the probability of beginning a piece. Each of `links` holds the end of a cell, the start of
    a later one, and the probability that pieces with those edges belong to one mention."""

    rows: Array
    links: Array

    @classmethod
    def of(
        cls, rows: Iterable[Sequence[float]] = (), links: Iterable[Sequence[float]] = ()
    ) -> Self:
        return cls(
            np.array(list(rows), np.float64).reshape(-1, 4),
            np.array(list(links), np.float64).reshape(-1, 3),
        )

    @classmethod
    def certain(cls, text: str, mentions: Iterable[Sequence[Span]]) -> Self:
        """The scores of a model that is sure of these mentions, and of no others."""
        words = np.array([m.span() for m in _SOLID.finditer(text)], np.int32).reshape(-1, 2)
        tokens = Tokens(text, np.zeros(len(words), np.int32), *words.T)
        pieces, links = tag.pieces(tokens, mentions)
        spans = [
            (words[p.tokens[0], 0] + p.trim_start, words[p.tokens[-1], 1] - p.trim_end)
            for p in pieces
        ]
        rows = [
            (*word.span(), SURE, word.start() == start)
            for start, end in spans
            for word in _SOLID.finditer(text, start, end)
        ]
        return cls.of(rows, [(spans[a][1], spans[b][0], 1) for a, b in sorted(links)])

    def characters(self, length: int) -> tuple[Array, Array]:
        """Each character's probability of being inside a mention, and of beginning a piece."""
        inside, begins = np.zeros(length), np.zeros(length)
        probabilities = expit(self.rows[:, 2])
        for (start, end, _, begin), probability in zip(self.rows, probabilities, strict=True):
            first, stop = math.floor(start), math.ceil(end)
            inside[first:stop] = np.maximum(inside[first:stop], probability)
            begins[first] = max(begins[first], begin)
        return inside, begins

    def linked(self) -> dict[Span, float]:
        """The probability of each likely link, by the end of a piece and the start of the next."""
        return {
            (math.ceil(a), math.floor(b)): probability for a, b, probability in self.links.tolist()
        }

    @property
    def peak(self) -> float:
        return float(self.rows[:, 2].max(initial=-np.inf))

    def mentions(
        self, text: str, floor: float, whole_words: bool
    ) -> Iterator[tuple[list[Span], float]]:
        """The fragments and mean logit of each mention whose cells' logits reach `floor`."""
        starts, ends, inside, begins = self.rows.T
        marked = np.flatnonzero(inside >= floor)
        cuts = (begins[marked] > 0.5) | ~touching(text, starts[marked], ends[marked])

        def characters(first: int, last: int) -> Span:
            start, end = math.floor(starts[first]), math.ceil(ends[last])
            return widen(text, start, end) if whole_words else (start, end)

        runs, spans = tag.cut_pieces(marked, cuts, characters)
        closing = {ends[run[-1]]: at for at, run in enumerate(runs)}
        opening = {starts[run[0]]: at for at, run in enumerate(runs)}
        likely = self.links[self.links[:, 2] > 0.5].tolist()
        links = {(closing[a], opening[b]) for a, b, _ in likely if a in closing and b in opening}
        return tag.join_pieces(text, inside, runs, spans, links)


NO_SCORES = CharacterScores.of()


def touching(text: str, starts: Array, ends: Array) -> np.ndarray:
    """For each cell, whether only white space separates it from the one before."""
    gaps = zip(ends.tolist(), starts[1:].tolist(), strict=False)
    near = [a >= b or not _SOLID.search(text, math.floor(a), math.ceil(b)) for a, b in gaps]
    return np.array([False, *near][: len(starts)], bool)


def from_token_logits(
    logits: tag.TokenLogits, question: int, floor: float, usual: float
) -> CharacterScores:
    """The cells of the tokens that reach `floor`. At any higher one they give the same mentions.

    Where a token's trims contradict each other, that holds only at the `usual` floor.
    """
    kept = np.flatnonzero(logits.output(question, tag.INSIDE) >= floor)
    inside = logits.output(question, tag.INSIDE)[kept]
    begins = expit(logits.output(question, tag.BEGINS)[kept])
    joined = ~logits.apart(kept) & (begins <= 0.5)
    spans = logits.shares(kept, joined & (np.roll(inside, 1) >= np.minimum(inside, usual)))
    rows: list[tuple[float, ...]] = []
    for at, (start, end) in enumerate(spans.tolist()):
        if joined[at] and (gap := rows[-1][1]) < start:
            # What a piece would trim from its edge is inside if the piece goes on.
            between = _SOLID.finditer(logits.text, math.floor(gap), math.ceil(start))
            least = min(inside[at - 1], inside[at])
            rows += [(max(m.start(), gap), min(m.end(), start), least, 0) for m in between]
        rows.append((start, end, inside[at], begins[at]))
    # Only where the probability rises or falls can some threshold put the edge of a piece.
    rise = np.diff(inside, prepend=0)
    opens = np.flatnonzero(~joined | (rise > 0))
    closes = np.flatnonzero(np.append(~joined | (rise < 0), True)[1:])
    links = [
        (spans[closes[a], 1], spans[opens[b], 0], 1 / (1 + math.exp(-logit)))
        for a, b, logit in logits.link_logits(question, kept[closes], kept[opens])
        if logit > _LEAST_LINK
    ]
    return CharacterScores.of(rows, links)
