"""What probes are told beside the states."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread.models.folder import ModelFolder
from spanread.skimming.features import all_features, word_features
from spanread.text.inputs import Inputs, States, as_slice

OWN_WORD, SENTENCE = 0, 4


@pytest.fixture(scope="module")
def folder(tiny_model):
    return ModelFolder.open(tiny_model)


def features_of(folder, question, text):
    tokens = folder.tokenizer(text)
    clauses = tokens.clauses
    for window in folder.windowing().windows(question, [tokens]):
        yield window, word_features(question, window, clauses[as_slice(window.stretch)])


@pytest.mark.parametrize(
    ("question", "text", "word"),
    [
        ("Who fired the kilns?", "The wall is old. Ann lit the Kiln. The end came.", "Kiln"),
        ("谁点了窑？", "墙很旧。安点燃它。后来结束。", "点"),
    ],
)
def test_a_rare_word_of_the_question_marks_itself_and_its_sentence(folder, question, text, word):
    [(window, features)] = features_of(folder, question, text)
    at = window.tokens.covering(text.index(word), text.index(word) + 1)[0]
    assert features[:, OWN_WORD].argmax() == at
    assert features[at, SENTENCE] == 1 > max(features[0, SENTENCE], features[-1, SENTENCE])


@settings(max_examples=60, deadline=None)
@given(st.text("ab 点。.\n😀\u0301?", max_size=8), st.text("ab 点。.A\n😀\u0301", max_size=900))
def test_every_token_of_any_window_has_finite_features(folder, question, text):
    for window, features in features_of(folder, question, text):
        assert len(features) == len(window.stretch) and np.isfinite(features).all()


def test_the_attention_features_are_each_heads_own():
    heads, tokens = 3, 9
    states = States(*np.random.default_rng(0).normal(size=(4, tokens, 12)).astype(np.float32))
    inputs = Inputs(np.zeros(tokens), np.zeros(tokens), slice(1, 4), slice(5, 8))
    features = all_features(np.empty((3, 0), np.float32), inputs, states, heads).reshape(
        3, heads, 3
    )
    for head in range(heads):
        own = slice(4 * head, 4 * head + 4)
        paid = np.exp(states.queries[:, own] @ states.keys[:, own].T / 2)
        paid = (paid / paid.sum(axis=1, keepdims=True))[:, inputs.context]
        wanted = np.log([paid[0], paid[1:4].sum(axis=0), paid[1:3].sum(axis=0)]).T
        assert np.corrcoef(features[:, head].ravel(), wanted.ravel())[0, 1] > 0.9999
