"""Short crops in place of a text's windows."""

import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from spanread.heads.span.crops import crops


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.scripted_folder(tmp_path_factory.mktemp("crops"), window=200, max_answer_tokens=20)


def windows_of(folder, words):
    return folder.windowing().windows("brass key", [folder.tokenizer(" ".join(words))])


@given(st.integers(0, 400), st.integers(1, 20), st.integers(0, 400), st.integers(1, 300), st.data())
def test_one_crop_holds_the_answer_and_any_other_avoids_its_words(
    folder, before, length, after, size, data
):
    words = ["the"] * before + ["tea"] * length + ["the"] * after + ["tea"] * length
    windows, answer = windows_of(folder, words), range(before, before + length)
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    first, *others = crops(windows, [answer], size, random)
    assert answer[0] in first.stretch and answer[-1] in first.stretch
    assert all(words[at] != "tea" for crop in others for at in crop.stretch)
    for crop in first, *others:
        assert 0 <= crop.stretch.start < crop.stretch.stop <= len(words)
        assert len(crop.inputs.ids) <= 200


def test_an_unanswerable_question_gets_the_crop_most_like_it(folder):
    windows = windows_of(folder, ["the"] * 300 + ["brass", "key"] + ["the"] * 300)
    [crop] = crops(windows, [], 40, np.random.default_rng(0))
    assert len(crop.stretch) == 40 and 300 in crop.stretch and 301 in crop.stretch
