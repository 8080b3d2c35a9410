"""Keywords and commands become full questions, and questions stay as they are."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread.text.languages import is_chinese
from spanread.text.questions import asks_for_all, only_repeats, value_in, wordings


@pytest.mark.parametrize(
    ("typed", "likeliest"),
    [
        ("governing law", "What is the governing law?"),
        ("  Governing   law? ", "What is the Governing law?"),
        ("tesla birthplace", "Where is the tesla birthplace?"),
        ("invoice total:", "How much is the invoice total?"),
        ("date of delivery", "When is the date of delivery?"),
        ("notice period for repairs", "How long is the notice period for repairs?"),
        ("order number", "What is the order number?"),
        ("list price", "How much is the list price?"),
        ("state of incorporation", "What is the state of incorporation?"),
        ("name of the ship", "What is the name of the ship?"),
        ("side effects", "What are the side effects?"),
        ("church built", "When is the church built?"),
        ("documents required", "What are the documents required?"),
        ("party names", "Who are the parties?"),
        ("name of the tenant", "Who is the tenant?"),
        ("authors", "Who are the authors of this document?"),
        ("list all the drugs that she takes", "What are the drugs that she takes?"),
        ("Could you name the tenant?", "Who is the tenant of this document?"),
        ("Name a lake in Poland.", "What is a lake in Poland?"),
        ("please tell me who pays", "Who pays?"),
        ("付款期限", "付款期限是多久？"),
        ("适用法律", "适用法律是什么？"),
        ("请列出所有的申请材料", "申请材料有哪些？"),
    ],
)
def test_keywords_and_commands_become_questions(typed, likeliest):
    assert wordings(typed)[0] == likeliest


@pytest.mark.parametrize(
    "question",
    [
        "Who pays for water?",
        "when does the lease end",
        "whats the rent",
        "is smoking allowed",
        "may the tenant sublet",
        "tell me if smoking is allowed",
        "Can you tell me who pays?",
        "The church was built when?",
        "This network influenced later models of",
        "Tesla moved to ___ in 1884",
        "保修期多久",
        "这本书的作者是？",
        "1984",
        "list all",
        "?",
        "word " * 100,
    ],
)
def test_questions_are_left_as_they_are(question):
    assert wordings(question) == []


def test_keywords_are_about_what_the_text_calls_itself():
    text = "This Office Lease is made today. Rent under this Lease is due on the first."
    assert wordings("governing law", text) == [
        "Which law is governing this lease?",
        "What is the governing law of this lease?",
    ]
    assert wordings("renewal term", text) == ["How long is the renewal term of this lease?"]
    for typed in ("end of the lease", "lease end", "contract end", "the end of this lease"):
        assert wordings(typed, text)[0] == "When is the end of this lease?"


def test_a_type_decides_the_question_word():
    assert wordings("grace before eviction", kind="duration")[0].startswith("How long is ")


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        *(
            (one, True)
            for one in ("List all dates.", "list symptoms", "find every fee", "列出材料")
        ),
        *((one, False) for one in ("list price", "name the tenant", "Who made the list?")),
    ],
)
def test_commands_that_ask_for_every_answer(question, wanted):
    assert asks_for_all(question) is wanted


def test_an_answer_that_repeats_the_keywords_is_recognised():
    assert only_repeats("parties", "the Parties")
    assert only_repeats("governing law", "9.6 Governing Law; Jurisdiction")
    assert not only_repeats("dispute resolution", "arbitration")
    assert not only_repeats("notice period", "a notice period of 30 days")


@pytest.mark.parametrize(
    ("keywords", "answer", "value"),
    [
        ("renewal term", "successive terms of two years each", "two years each"),
        ("invoice total", "Total: $40", "$40"),
        ("governing law", "the laws of England and Wales, without regard", "England and Wales"),
        ("lender bank", "the Bank of Ireland", "the Bank of Ireland"),
        ("deposit", "two months of rent", "two months of rent"),
    ],
)
def test_a_restated_keyword_is_left_out_of_the_value(keywords, answer, value):
    assert answer[slice(*value_in(keywords, answer))] == value


WORDS = [
    "list",
    "all",
    "of",
    "the",
    "tell me",
    "who",
    "rent",
    "that",
    "请",
    "列出",
    "期限",
    "?",
    ":",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=6), st.sampled_from(["", " ", "\n"]))
def test_any_wording_is_a_question_that_needs_no_rewording(words, space):
    for form in wordings(space.join(words)):
        assert form.endswith(("?", "？"))
        assert is_chinese(form) or not wordings(form)
