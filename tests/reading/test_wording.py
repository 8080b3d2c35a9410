"""Keywords, commands and lists, as a general span reader answers them."""

import pytest
import tiny

from spanread.reading.model import Query
from spanread.reading.options import ReadOptions
from spanread.reading.wording import answer_as_meant
from spanread.records import Answer, Document, Example, Prediction


def ask(question, text, by_opening, **options):
    """The answers' texts and the questions asked, where the first word decides the answer."""
    asked = []

    def answer(query):
        asked.append((query.example.question, query.options.all_answers))
        words, score = by_opening.get(query.example.question.split()[0], ("", 0))
        span = text.index(words), text.index(words) + len(words)
        return Prediction("", [Answer.quote(Document(text), [span], score)] if words else [])
        yield

    query = Query(Example(question=question, context=text), [], None, ReadOptions(**options))
    with pytest.raises(StopIteration) as done:
        next(answer_as_meant(answer, query))
    answers = done.value.value.answers
    assert all(one.text == text[slice(*one.spans[0])] for one in answers)
    return [one.text for one in answers], asked


TEXT = "The ship owner is Ann Roe of Low. It carries apples, pears and plums."


def test_the_surest_wording_wins():
    assert ask("ship owner", TEXT, {"Who": ("Low", 0.6), "What": ("Ann Roe", 0.8)})[0] == [
        "Ann Roe"
    ]


def test_a_sure_answer_ends_the_search():
    found, asked = ask("ship owner", TEXT, {"Who": ("Ann Roe", 0.99)})
    assert (found, asked) == (["Ann Roe"], [("Who is the ship owner?", False)])


def test_an_answer_that_repeats_the_keywords_is_none():
    echo = {"Who": ("The ship owner", 0.99)}
    assert ask("ship owner", TEXT, echo)[0] == []
    assert ask("ship owner", TEXT, echo, always_answer=True)[0] == ["The ship owner"]
    assert ask("ship owner", TEXT, echo | {"What": ("Ann Roe", 0.6)})[0] == ["Ann Roe"]


def test_a_question_is_asked_once_and_unchanged():
    found, asked = ask("what does it carry", TEXT, {"what": ("apples, pears and plums", 0.6)})
    assert (found, asked) == (["apples, pears and plums"], [("what does it carry", False)])


@pytest.mark.parametrize(
    ("question", "options"), [("What is carried?", {"all_answers": True}), ("list all goods", {})]
)
def test_all_answers_gives_the_items_apart(question, options):
    found, asked = ask(question, TEXT, {"What": ("apples, pears and plums", 0.9)}, **options)
    assert found == ["apples", "pears", "plums"]
    assert [every for _, every in asked] == [True]


@pytest.mark.parametrize(("general", "texts"), [(True, ["tea", "milk"]), (False, ["tea and milk"])])
def test_only_a_general_reader_takes_commands(tmp_path, general, texts):
    logits = tiny.finder("wordpiece", {"tea and milk": 9})
    reader = tiny.scripted_reader(tmp_path, logits, settings={"general": general})
    answers = reader.ask("list all goods", "the box holds tea and milk")
    assert [answer.text for answer in answers] == texts
