"""Windows, decoding and reading order, on logits that the tests dictate."""

import random

import numpy as np
import pytest
import tiny

from spanread import DataError, Document, Example, ModelError, Reader

SMALL = {"window": 40, "max_answer_tokens": 6, "overlap": 8}


def given(starts, ends, null=0.0, question=-50.0):
    def logits(inputs):
        rows = np.full((len(inputs.ids), 2), question)
        rows[0] = null / 2
        rows[inputs.context] = np.transpose([starts, ends])
        return rows

    return logits


def noise(inputs):
    return np.random.default_rng(inputs.ids.tolist()).normal(0, 3, (len(inputs.ids), 2))


def texts(answers):
    return [answer.text for answer in answers]


def test_the_end_never_comes_before_the_start(tmp_path):
    reader = tiny.scripted_reader(tmp_path, given([0, 1, 5], [6, 0, 2]))
    assert reader.ask("what", "north pier gate")[0].spans == [(11, 15)]


def test_the_answer_is_never_in_the_question_or_on_a_control_token(tmp_path):
    reader = tiny.scripted_reader(tmp_path, given([1, 0, 0], [1, 0, 0], question=90.0))
    assert texts(reader.ask("what code", "north pier gate")) == ["north"]


def test_the_first_token_is_not_taken_for_no_answer(tmp_path, kind):
    reader = tiny.scripted_reader(
        tmp_path, lambda i: np.minimum(np.arange(len(i.ids)), 1)[:, None] * [1, 1], kind
    )
    assert reader.ask("what", "Tin")[0].spans == [(0, 3)]


def test_a_repeated_string_keeps_its_own_offsets(tmp_path):
    reader = tiny.scripted_reader(tmp_path, given([0, 0, 5], [0, 0, 5]))
    assert reader.ask("what", "5, 5")[0].spans == [(3, 4)]


def test_the_search_is_exact(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(20):
        starts, ends = rng.normal(size=(2, 30))
        reader = tiny.scripted_reader(
            tmp_path, given(starts, ends), max_answer_tokens=4, always_answer=True
        )
        pairs = [(i, j) for i in range(30) for j in range(i, min(i + 4, 30))]
        expected = []
        for i, j in sorted(pairs, key=lambda pair: -starts[pair[0]] - ends[pair[1]]):
            if all(j < a or i > b for a, b in expected):
                expected.append((i, j))
        found = [answer.spans[0] for answer in reader.ask("what", "key " * 30, top_k=30)]
        assert found == [(4 * i, 4 * j + 3) for i, j in expected]


@pytest.mark.parametrize("sign", ["$", "%", "🙂", "7", "仓"])
def test_a_runner_up_may_be_a_sign_but_not_punctuation_alone(tmp_path, sign):
    logits = [9, 8, 7, 6, 5]
    reader = tiny.scripted_reader(tmp_path, given(logits, logits), max_answer_tokens=1)
    assert texts(reader.ask("what", f"key . 。 ( {sign}", top_k=5)) == ["key", sign]
    assert texts(reader.ask("what", f"? . 。 ( {sign}", top_k=5)) == ["?", sign]


def test_scores_compare_across_windows(tmp_path):
    strengths = {"north": 9, "pier": 8.9, "brass": -2, "key": -9}
    reader = tiny.scripted_reader(
        tmp_path, tiny.finder("wordpiece", strengths), max_answer_tokens=1
    )
    answers = reader.ask("what", ["brass key", "north pier"], top_k=4)
    assert [(a.text, a.document) for a in answers] == [
        ("north", 1),
        ("pier", 1),
        ("brass", 0),
        ("key", 0),
    ]
    assert 1 >= answers[0].score > answers[1].score > 0.5 > answers[2].score >= 0


@pytest.mark.parametrize("exact", [True, False])
def test_a_phrase_is_found_whole_and_once_at_every_position(tmp_path, kind, exact):
    logits = tiny.finder(kind, {"north pier gate": 30})
    reader = tiny.scripted_reader(tmp_path, logits, kind, SMALL, exact=exact)
    for before in range(120):
        text = "key" + " filler" * before + " north pier gate" + " filler" * (119 - before)
        answers = [a for a in reader.ask("where", text, top_k=3) if a.score > 0.5]
        assert [a.spans for a in answers] == [[(7 * before + 4, 7 * before + 19)]]


@pytest.mark.parametrize("exact", [True, False])
def test_top_k_is_a_prefix_without_overlaps_and_reads_the_same(tmp_path, kind, exact):
    reader, rng = tiny.scripted_reader(tmp_path, noise, kind, SMALL, exact=exact), random.Random(0)
    for _ in range(25):
        text = " ".join(rng.choices([*tiny.WORDS, "𠮷田", "Café", "\n"], k=rng.randint(1, 150)))
        example = Example(question="what code", context=text)
        [two], [five] = reader.predict([example], top_k=2), reader.predict([example], top_k=5)
        assert (two.answers, two.read) == (five.answers[:2], five.read)
        spans = sorted(answer.spans[0] for answer in five.answers)
        assert np.all(np.diff(np.ravel(spans)) >= 0)
        assert all(a.text == text[slice(*a.spans[0])] == a.text.strip() for a in five.answers)
        assert [a.score for a in five.answers] == sorted(
            (a.score for a in five.answers), reverse=True
        )


def test_it_abstains_unless_told_or_never_taught_to(tmp_path):
    logits = given([1, 0], [1, 0], null=5)
    reader = tiny.scripted_reader(tmp_path, logits)
    assert reader.ask("what", "brass key", top_k=5) == []
    assert texts(reader.ask("what", "brass key", always_answer=True)) == ["brass"]
    assert texts(reader.ask("what", "brass key", threshold=0.1)) == ["brass"]
    untaught = tiny.scripted_reader(tmp_path, logits, settings={"abstains": False})
    assert texts(untaught.ask("what", "brass key")) == ["brass"]


def test_all_gives_every_answer_above_the_threshold(tmp_path):
    logits = tiny.finder("wordpiece", {"brass key": 40, "north pier": 4, "Old": -3})
    reader = tiny.scripted_reader(tmp_path, logits, settings=SMALL, all_answers=True)
    text = ("filler " * 100).join(["brass key ", "Old ", "north pier ", ""])
    assert texts(reader.ask("brass key", text)) == ["brass key", "north pier"]


def test_empty_contexts_have_no_answer_and_break_nothing(tmp_path, kind):
    reader = tiny.scripted_reader(tmp_path, noise, kind, always_answer=True)
    rows = [{"question": "what", "context": context} for context in ["Tin.", "", " \n"]]
    assert [(len(p.answers), p.error) for p in reader.predict(rows)] == [
        (1, None),
        (0, None),
        (0, None),
    ]
    assert reader.ask("what", []) == []


def test_a_question_that_fills_the_window_is_an_error_with_the_numbers(tmp_path):
    reader = tiny.scripted_reader(tmp_path, noise)
    with pytest.raises(DataError, match=r"603 tokens .* 512.* 80"):
        reader.ask("what " * 600, "north pier gate")
    assert reader.ask("what " * 380, "key " * 300, always_answer=True)


def test_a_window_longer_than_the_model_is_refused_at_load(tiny_model):
    with pytest.raises(ModelError, match=r"2000 .* 512"):
        Reader.load(tiny_model, window=2000)


def test_a_bad_example_fails_alone(tmp_path):
    reader = tiny.scripted_reader(tmp_path, noise)
    rows = [{"id": "a", "context": "key"}, {"question": "what " * 600, "context": "key"}]
    predictions = list(reader.predict([*rows, {"id": "c", "question": "what", "context": "key"}]))
    assert [(p.id, p.error is None) for p in predictions] == [
        ("a", False),
        ("1", False),
        ("c", True),
    ]


def test_a_huge_document_is_read_in_bounded_batches(tmp_path):
    def logits(inputs):
        four = tiny_four == inputs.ids
        return np.where(four, 9.0, -9.0 * (np.arange(len(four)) > 0))[:, None] * [1, 1]

    tiny_four = tiny.backend("wordpiece").token_to_id("4")
    reader = tiny.scripted_reader(tmp_path, logits, exact=True)
    text = "the filler " * 190_000 + "The code is 42."
    assert reader.ask("what", text)[0].spans == [(len(text) - 3, len(text) - 1)]
    assert max(map(sum, reader.runtime.batches)) <= 2 * reader.runtime.batch_tokens


@pytest.mark.parametrize(
    ("filler", "sentence", "question"),
    [
        ("filler ", "the code is brass key ", "what is the code"),
        ("东侧。", "仓库位于 brass key ", "仓库位于"),
    ],
)
def test_a_confident_answer_among_matching_words_ends_the_reading(
    tmp_path, filler, sentence, question
):
    reader = tiny.scripted_reader(
        tmp_path, tiny.finder("wordpiece", {"brass key": 12}), settings=SMALL
    )
    [found] = reader.predict(
        [Example(question=question, context=filler * 900 + sentence + filler * 300)]
    )
    assert texts(found.answers) == ["brass key"]
    assert found.read < 0.1


@pytest.mark.parametrize("always_answer", [False, True])
def test_reading_goes_on_while_nothing_confident_is_found(tmp_path, always_answer):
    logits = tiny.finder("wordpiece", {"brass key": 12, "code": -12})
    reader = tiny.scripted_reader(tmp_path, logits, settings=SMALL, always_answer=always_answer)
    decoys = "what is the code " * 50 + "filler " * 900
    examples = [
        Example(question="what is the code", context=c) for c in (decoys + "brass key", decoys)
    ]
    found, absent = reader.predict(examples)
    assert texts(found.answers) == ["brass key"]
    assert absent.read == 1


def test_a_document_is_tokenized_once(tmp_path):
    reader = tiny.scripted_reader(tmp_path, noise)
    first = reader.tokens([Document("north pier " * 500)])[0]
    reader.ask("what", "north pier " * 500)
    assert reader.tokens([Document("north pier " * 500)])[0] is first


def test_answers_name_their_document_and_page(tmp_path):
    reader = tiny.scripted_reader(tmp_path, tiny.finder("wordpiece", {"key": 9}))
    [answer] = reader.ask(
        "what", [Document("filler", "a.txt"), Document("Old\nkey", "b.pdf", (0, 4))]
    )
    assert (answer.document, answer.page, answer.spans) == ("b.pdf", 2, [(4, 7)])


def test_predict_is_lazy_and_keeps_the_order(tmp_path):
    drawn = []

    def endless():
        while True:
            drawn.append(n := len(drawn))
            yield Example(id=str(n), question="what", context="key " * (900 if n % 7 == 0 else 3))

    predictions = tiny.scripted_reader(tmp_path, noise).predict(endless())
    assert [next(predictions).id for _ in range(50)] == [str(n) for n in range(50)]
    assert len(drawn) < 400


def test_nan_is_an_error_and_not_an_answer(tmp_path):
    with pytest.raises(ModelError, match="NaN"):
        tiny.scripted_reader(tmp_path, given([np.nan], [0])).ask("what", "key")
