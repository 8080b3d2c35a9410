"""Cutting documents into passages of whole sentences, and quoting the sentence that mattered."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest

import numpy as np

from spanread.records import Answer, Document
from spanread.text.inputs import Floats, Window
from spanread.text.passages import sentence_edges
from spanread.text.running import around_running
from spanread.text.tokens import CleanedTokens, Ints, Tokenizer, Tokens
from spanread.text.windows import windows

# A run of more tokens than this with no full stop is cut into parts.
_LONGEST_SENTENCE = 160


def _edges(tokens: Tokens) -> Ints:
    """The first token of each sentence or part of one, and then the number of tokens."""
    edges = sentence_edges(tokens)
    long = np.flatnonzero(np.diff(edges) > _LONGEST_SENTENCE)
    parts = (
        edges[n] + p.start
        for n in long
        for p in windows(edges[n + 1] - edges[n], _LONGEST_SENTENCE, 0)
    )
    return np.union1d(edges, np.fromiter(parts, np.int32))


def passages(tokenizer: Tokenizer, texts: list[Tokens], room: int, size: int) -> list[Window]:
    """Each text whole if it has at most `room` tokens, and otherwise in parts of about `size`."""
    found = (
        Window(tokenizer, None, tokens, stretch, number)
        for number, tokens in enumerate(texts)
        for stretch in ([range(len(tokens))] if len(tokens) <= room else _parts(tokens, size, room))
    )
    return [passage for passage in found if passage.quotable.any()]


def _parts(tokens: Tokens, size: int, room: int) -> Iterator[range]:
    start = 0
    edges: list[int] = _edges(tokens).tolist()[1:]
    for edge, following in zip_longest(edges, edges[1:], fillvalue=-1):
        if following < 0 or following - start > size:
            yield from (
                range(start + part.start, start + part.stop)
                for part in windows(edge - start, room, 0)
            )
            start = edge


def supporting_sentence(
    documents: Sequence[Document], read: Sequence[Window], attention: Floats
) -> Answer:
    """The sentence that drew the most `attention`, which has a number for each token read."""
    weighed, at = [], 0
    for passage in read:
        edges, stretch = _edges(passage.tokens), passage.stretch
        shown = passage.tokens.shown
        words = [
            any(map(str.isalnum, shown.text[shown.starts[n] : shown.ends[n]])) for n in stretch
        ]
        paid = attention[at : (at := at + len(stretch))] * words
        first = int(edges.searchsorted(stretch.start, "right")) - 1
        for start, stop in pairwise(edges[first : edges.searchsorted(stretch.stop) + 1].tolist()):
            if passage.tokens.quotable[start:stop].any():
                own = paid[max(0, start - stretch.start) : stop - stretch.start]
                weighed.append((own.sum(), passage, start, stop))
    _, passage, start, stop = max(weighed, key=lambda one: one[0])
    tokens, document = passage.tokens, documents[passage.document]
    assert isinstance(tokens, CleanedTokens)
    solid = start + np.flatnonzero(tokens.quotable[start:stop])
    spans = tokens.cleaned.to_document(tokens.places[solid[0], 0], tokens.places[solid[-1], 1])
    for row in tokens.cleaned.rows:  # A cell says little alone, so its whole row is quoted.
        cells = [*row.cells, *(row.headers or [])] if row.is_record else row.cells
        first, last = min(cells)[0], max(cells)[1]
        if first <= spans[0][0] < last:
            line = document.text[first:last]
            spans = [(last - len(line.lstrip()), first + len(line.rstrip()))]
            break
    return Answer.quote(document, around_running(document.text, spans))
