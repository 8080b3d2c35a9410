"""Examples with a type, answered with no training."""

import pytest
import tiny

from spanread.records import Example
from spanread.text.phrases import list_items


def answers(tmp_path, text, kind, strengths, question="what", **options):
    reader = tiny.scripted_reader(tmp_path, tiny.finder("wordpiece", strengths), **options)
    [found] = reader.predict([Example(question=question, context=text, type=kind)])
    assert found.error is None
    for answer in found.answers:
        assert answer.text == " ".join(text[a:b] for a, b in answer.spans)
    return [(answer.text, answer.value) for answer in found.answers]


def test_a_candidate_of_another_type_is_passed_over(tmp_path):
    text = "the kiln stands 90 days in Old Low"
    assert answers(tmp_path, text, "duration", {"kiln": 9, "90 days": 8}) == [
        ("90 days", "90 days")
    ]
    assert answers(tmp_path, text, "date", {"kiln": 9, "90 days": 8}) == []


def test_an_unlikely_runner_up_is_no_answer(tmp_path):
    text = "the kiln stands 90 days in Old Low"
    assert answers(tmp_path, text, "duration", {"kiln": 9, "90 days": -5}) == []


def test_part_of_a_value_gives_the_whole_value(tmp_path):
    found = answers(tmp_path, "the gate is 5 March 2024 or red", "date", {"2024": 9})
    assert found == [("5 March 2024", "2024-03-05")]


@pytest.mark.parametrize(("other", "value"), [("", None), ("25/12/2023", "2024-04-03")])
def test_the_document_settles_day_and_month_or_nothing_does(tmp_path, other, value):
    found = answers(tmp_path, f"key 3/4/2024 the kiln {other}", "date", {"key 3": 9})
    assert found == [("3/4/2024", value)]


def test_reading_goes_on_after_a_confident_candidate_of_another_type(tmp_path):
    text = "brass key in the box filler 2 days " + "filler 1 day " * 400 + "gate 90 days"
    found = answers(tmp_path, text, "duration", {"brass key": 60, "gate 90 days": 8})
    assert found == [("90 days", "90 days")]


def test_a_list_gives_each_item_once(tmp_path):
    text = "tea and milk stands in the kiln where Tea holds"
    found = answers(tmp_path, text, "list", {"tea and milk": 9, "Tea": 8.9})
    assert [words.lower() for words, _ in found] == ["tea", "milk"]


def test_a_span_model_gives_the_option_that_it_quotes(tmp_path):
    found = answers(tmp_path, "the gate is blue", "red|blue", {"blue": 9})
    assert found == [("the gate is blue", "blue")]


@pytest.mark.parametrize(("text", "value"), [("no fever", "no"), ("the fever stands", "yes")])
def test_a_span_model_gives_a_verdict_from_its_sentence(tmp_path, text, value):
    assert answers(tmp_path, text, "yes/no", {"fever": 9}) == [(text, value)]


def test_an_unknown_type_fails_its_own_example_only(tmp_path):
    reader = tiny.scripted_reader(tmp_path, tiny.finder("wordpiece", {"tea": 9}))
    asked = [Example(question="what", context="tea", type=one) for one in ("colour", None, "text")]
    bad, plain, typed = reader.predict(asked)
    assert "'colour' is not a type" in bad.error
    assert (plain.answers[0].value, typed.answers[0].value) == (None, "tea")


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("fever, a cough and chills", ["fever", "a cough", "chills"]),
        ("Acme, Inc. (the seller) and Bo Li, Jr.", ["Acme, Inc.", "Bo Li, Jr."]),
        ("Ann Roe, a nurse at Low, Kent, and Bo Li", ["Ann Roe", "Bo Li"]),
        ("Acme (UK) Limited; 1,200 bolts", ["Acme (UK) Limited", "1,200 bolts"]),
        ("苹果、梨以及香蕉", ["苹果", "梨", "香蕉"]),
    ],
)
def test_the_items_of_an_enumeration(text, items):
    assert [text[a:b] for a, b in list_items(text, 0, len(text))] == items
