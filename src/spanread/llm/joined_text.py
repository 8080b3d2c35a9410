"""Parts of documents joined into the one text that the LLM reads."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np
import regex

from spanread.text.scripts import UNSPACED
from spanread.text.sentences import sentence_around
from spanread.text.spans import Span, merge_spans
from spanread.text.windows import windows

_BREAK = "\n\n* * *\n\n"
_MARGIN = 100
# The model's tokenizer is unknown, so a token is a word, a number, a mark or a Chinese character.
TOKEN = regex.compile(
    rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{1,30}}|\d(?:[.,]?\d){{0,15}}|\S", regex.V1
)


class JoinedText:
    """Joins `pieces`, each of which is an index into `sources`, a start and an end."""

    def __init__(self, sources: Sequence[str], pieces: list[tuple[int, int, int]]) -> None:
        self._sources, self._pieces = sources, pieces
        self.text = _BREAK.join(sources[n][start:end] for n, start, end in pieces)
        self._starts = [0, *accumulate(end - start + len(_BREAK) for _, start, end in pieces)]

    @classmethod
    def whole(cls, sources: Sequence[str]) -> "JoinedText":
        return cls(sources, [(n, 0, len(text)) for n, text in enumerate(sources) if text.strip()])

    def excerpts(self, places: Iterable[tuple[int, Span]]) -> "JoinedText":
        """The sentences at and around each span of a document."""
        around: dict[int, list[Span]] = {}
        for n, (start, end) in places:
            text = self._sources[n]
            wider = max(0, start - _MARGIN), min(len(text), end + _MARGIN)
            around.setdefault(n, []).append(sentence_around(text, [wider]))
        pieces = [(n, *span) for n in sorted(around) for span in merge_spans(around[n])]
        return JoinedText(self._sources, pieces)

    def windows(self, within: Span, size: int, overlap: int) -> list[Span]:
        found = (token.span() for token in TOKEN.finditer(self.text, *within))
        tokens = np.fromiter(found, np.dtype((np.int64, 2)))
        return [
            (int(tokens[one.start, 0]), int(tokens[one.stop - 1, 1]))
            for one in windows(len(tokens), size, overlap)
        ]

    def origin(self, spans: list[Span]) -> tuple[int, list[Span]] | None:
        """The document that `spans` lie in, and their offsets there; None if they cross a break."""
        at = bisect_right(self._starts, spans[0][0]) - 1
        number, start, end = self._pieces[at]
        shift = start - self._starts[at]
        if spans[-1][1] + shift > end:
            return None
        return number, [(first + shift, last + shift) for first, last in spans]
