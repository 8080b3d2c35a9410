import random

import numpy as np
import tiny

from spanread.text.tokens import Tokenizer


def test_english_and_chinese_divide_at_their_own_punctuation():
    text = "the kiln stands in filler, the key is brass. Old red gate. 仓库位于青石镇东侧。青石镇"
    tokens = Tokenizer(tiny.backend("wordpiece"))(text)
    numbers = tokens.clauses
    begins = [
        [text[at] for at in tokens.starts[np.unique(column, return_index=True)[1]]]
        for column in numbers.T
    ]
    assert begins == [["t", "t", "O", "仓", "青"], ["t", "O", "仓", "青"]]


def test_clauses_are_short_and_lie_within_sentences(kind):
    tokenizer, rng = Tokenizer(tiny.backend(kind)), random.Random(0)
    for _ in range(200):
        text = " ".join(rng.choices([*tiny.WORDS, ".", ",", "\n\n", "。"], k=rng.randint(1, 150)))
        numbers = tokenizer(text).clauses
        steps = np.diff(numbers, axis=0)
        assert np.bincount(numbers[:, 0]).max(initial=0) <= 24
        assert ((steps[:, 1] >= 0) & (steps[:, 1] <= steps[:, 0]) & (steps[:, 0] <= 1)).all()
