import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread.text.sentences import sentence_around, sentence_spans


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        (
            "🙂 It weighs 3.5 kg,\nsays Dr. X.  Next.",
            ["🙂 It weighs 3.5 kg,\nsays Dr. X.", "Next."],
        ),
        ("仓库在东侧。已关门！", ["仓库在东侧。", "已关门！"]),
        ("# Title\r\n\r\nText \ud800 here.", ["# Title", "Text \ud800 here."]),
        (" \n", []),
    ],
    ids=["english", "chinese", "paragraphs", "blank"],
)
def test_sentences_are_slices(text, sentences):
    assert [text[start:end] for start, end in sentence_spans(text)] == sentences


def test_fragments_take_all_their_sentences_and_no_more():
    text = "One here. Two here. Three here. Four here."
    assert text[slice(*sentence_around(text, [(10, 13), (20, 25)]))] == "Two here. Three here."


@pytest.mark.parametrize("word", ["longer", "wordy", "lengthiest"])
def test_a_text_without_stops_gives_a_bounded_passage_of_whole_words(word):
    text = f"{word} " * 5000 + "key" + f" {word}" * 5000
    passage = text[slice(*sentence_around(text, [(text.index("key"), text.index("key") + 3)]))]
    assert len(passage) < 1000
    assert set(passage.split()) == {word, "key"}


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters() | st.sampled_from(' .。"\n'), min_size=1), st.data())
def test_the_sentence_always_holds_the_answer(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    end = data.draw(st.integers(start + 1, len(text)))
    first, last = sentence_around(text, [(start, end)])
    assert 0 <= first <= start < end <= last <= len(text)
