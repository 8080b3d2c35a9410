"""Cutting a long text into passages."""

import random

import numpy as np
import pytest
import tiny

from spanread.text.passages import LONGEST_PASSAGE, OVERLAP, passages_of, sentence_edges
from spanread.text.tokens import Tokenizer


def made_text(seed):
    chance = random.Random(seed)
    parts = []
    for _ in range(chance.randint(1, 30)):
        words = chance.choices(tiny.WORDS, k=chance.choice([2, 9, 30, 70, 400]))
        parts.append("Box " + " ".join(words) + chance.choice([". ", ".\n\n", "\n- ", " "]))
    return "".join(parts)


@pytest.mark.parametrize("seed", range(12))
def test_passages_cover_the_text_and_are_cut_only_between_sentences_or_with_overlap(kind, seed):
    tokens = Tokenizer(tiny.backend(kind))(made_text(seed))
    found, edges = passages_of(tokens), sentence_edges(tokens)
    starts, stops = found.bounds.T
    assert (starts[0], stops[-1]) == (0, len(tokens))
    assert (np.diff(starts) >= 0).all() and (np.diff(stops) > 0).all()
    assert (starts[1:] <= stops[:-1]).all()
    assert (stops - starts + np.diff(found.headings)[:, 0]).max() <= LONGEST_PASSAGE
    assert np.isin(found.bounds[~found.cut], edges).all()
    assert (found.cut[1:, 0] == found.cut[:-1, 1]).all()
    assert ((stops[:-1] - starts[1:])[found.cut[1:, 0]] >= OVERLAP).all()


def test_a_passage_begins_at_a_heading_and_later_ones_know_it():
    section = "The brass key stands in the north gate. " * 30
    text = f"# Old Pier\n\n{section}\n\n# Red Kiln\n\n{section}"
    known = [(2, 10), (text.index("Red Kiln"), text.index("Red Kiln") + 8)]
    tokens = Tokenizer(tiny.backend("wordpiece"))(text)
    found = passages_of(tokens, known)
    for bounds, heading in zip(found.bounds, found.headings, strict=True):
        own = "Red Kiln" if tokens.ends[bounds[1] - 1] > known[1][0] else "Old Pier"
        shown = tokens.shown_text(range(*heading)) + tokens.shown_text(range(*bounds))
        assert shown.lstrip("# ").startswith(own) and shown.count("#") <= 1
    assert len(found) > 4
