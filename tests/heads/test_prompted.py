"""Options and yes/no questions with no training: a tiny model, and a few on the real one."""

import itertools
import json
import subprocess
import sys

import pytest
import tiny
import tiny_t5
from hypothesis import given, settings
from hypothesis import strategies as st

import spanread
from spanread import DataError, Document, Example, ModelError, Reader
from spanread.cli.display import show_answers
from spanread.heads.prompted import judge
from spanread.models.hub import OPTIONS_MODEL
from spanread.reading.default import DefaultReader
from spanread.reading.options import ReadOptions

FILLER = "The pier is old. " * 300


@pytest.fixture(scope="module")
def chooser(tmp_path_factory):
    tiny_t5.save(path := tmp_path_factory.mktemp("t5"))
    return Reader.load(path, threads=1)


@pytest.fixture
def english(tmp_path):
    return tiny.scripted_reader(tmp_path, tiny.finder("wordpiece", {"key": 9}))


def test_the_order_of_options_does_not_matter(chooser):
    results = set()
    for choices in itertools.permutations(["tea", "red milk", "the brass key"]):
        answers = chooser.ask("what?", "The key is red. No tea.", 3, choices=choices)
        assert all(choices[a.choice] == a.text for a in answers)
        results.add(tuple((a.text, a.score, tuple(a.spans)) for a in answers))
    assert len(results) == 1


def test_the_passage_is_encoded_once(chooser, monkeypatch):
    encode, calls = chooser.runtime.encode, []
    monkeypatch.setattr(chooser.runtime, "encode", lambda *a: calls.append(a) or encode(*a))
    answers = chooser.ask("what?", "The key is red.", choices=tiny.WORDS, all_answers=True)
    assert (len(calls), sum(a.score for a in answers)) == (1, pytest.approx(1))


def test_a_verdict_takes_one_prompt_whatever_the_capitals_and_question_mark(chooser, monkeypatch):
    encode, calls = chooser.runtime.encode, []
    monkeypatch.setattr(chooser.runtime, "encode", lambda *a: calls.append(a) or encode(*a))
    forms = ["Is the key red?", "is the key red", "IS THE KEY RED ?"]
    first, *others = (chooser.ask(form, "No tea.", always_answer=True) for form in forms)
    assert others == [first, first] and len(calls) == len(forms)


def test_later_passages_of_one_document_are_trusted_less(chooser, monkeypatch):
    monkeypatch.setattr(judge, "log_odds_of_saying", lambda *_: 0.5)
    assert len(chooser.ask("Is it old?", FILLER, all_answers=True)) == 1
    assert len(chooser.ask("Is it old?", ["The pier is old."] * 9, all_answers=True)) == 9


@pytest.mark.parametrize(
    ("question", "choices"), [("Is the kiln blue?", None), ("where kiln", ["Lowick", "north"])]
)
def test_the_relevant_part_of_long_documents_is_read(chooser, question, choices):
    text = FILLER * 4 + "The kiln in Lowick is blue. " + FILLER * 4
    documents = (Document(FILLER, "a"), Document(text, "b"))
    [found] = chooser.predict([Example(question=question, choices=choices, documents=documents)])
    assert 0 < found.read < 1
    assert not any(n == 1 and a <= text.index("kiln") < b for n, a, b in found.unread)


@settings(max_examples=40)
@given(st.lists(st.sampled_from([*tiny.WORDS, ". ", "\n\n", "\f", "-\n", " ", "é😀", "\t", "ﬁ"])))
def test_a_verdict_quotes_the_document(chooser, parts):
    text = " ".join(parts)
    answers = chooser.ask("Is it red?", [text], always_answer=True)
    assert len(answers) == bool(text.strip())
    for answer in answers:
        assert answer.text == " ".join(text[a:b] for a, b in answer.spans) == answer.text.strip()
        assert answer.value in ("yes", "no")


def test_a_whole_table_row_is_quoted(chooser):
    rows = ["name,team,salary", "Yara Novak,Legal,95211", "Omar Diaz,Sales,61000", "Li Wen,Legal,7"]
    [answer] = chooser.ask("Is Omar in Sales?", "\n".join(rows), always_answer=True)
    assert answer.text in rows


def test_top_k_does_not_change_the_first_verdict(chooser):
    texts = [f"The {word} is red." for word in tiny.WORDS]
    one, many = (chooser.ask("Is it red?", texts, k, always_answer=True) for k in (1, 9))
    assert one == many[:1]


@pytest.mark.parametrize(
    ("choices", "message"),
    [(["tea"], "from 2 to"), (["tea " * 2000, "milk"], "limit is"), (["😀", "😡"], "cannot tell")],
)
def test_bad_options_are_refused(chooser, choices, message):
    with pytest.raises(DataError, match=message):
        chooser.ask("what?", "The key is red.", choices=choices)


ROUTED = [
    Example(question="what", context="the key"),
    Example(question="is it a key", context="the key"),
    Example(question="Is it a key?", context="the key", type="text"),
    Example(question="Key present", context="the key", type="yes/no"),
    Example(question="what", context="the key", choices=["tea", "key"]),
]


def test_routing(english, chooser):
    reader = DefaultReader(english, {OPTIONS_MODEL: chooser}.get)
    answers = [p.answers[0] for p in reader.read(ROUTED, ReadOptions(always_answer=True))]
    assert [a.value is not None for a in answers] == [False, True, False, True, False]
    assert answers[-1].choice is not None


def test_without_the_model_a_yes_no_form_gets_a_quotation(english, caplog):
    def unavailable(name):
        raise ModelError(f"{name} could not be downloaded")

    found = list(DefaultReader(english, unavailable).read(ROUTED * 2, ReadOptions()))[:5]
    assert [p.answers[0].text for p in found[:3]] == ["key"] * 3
    assert all("flan-t5-base could not be downloaded" in p.error for p in found[3:])
    assert caplog.text.count("no verdict") == 1


def test_evaluate_keeps_an_option_whose_score_is_low(english, chooser):
    reader, choices = DefaultReader(english, lambda name: chooser), ["tea"] * 3
    gold = [Example(id="1", question="what", context="the key", choices=choices, label=0)]
    assert spanread.evaluate(gold, reader).scores["accuracy"] == 100


def test_chinese_options_get_the_command_that_trains_a_model(english):
    with pytest.raises(DataError, match=r"spanread train .* --base google-bert/bert-base-chinese"):
        DefaultReader(english, None).ask(
            "仓库位于哪里？", "仓库位于青石镇东侧。", choices=["东", "西"]
        )


def test_pipeline_and_named_models_give_no_verdict(tiny_model, monkeypatch):
    monkeypatch.setattr("spanread.integrations.pipeline._MODEL", str(tiny_model))
    pipeline = spanread.pipeline("question-answering")
    assert pipeline(question="Is it red?", context="The key is red.")["answer"]
    assert len(pipeline.reader.opened) == 1
    [answer] = Reader.load(tiny_model).ask("Is it red?", "The key is red.", always_answer=True)
    assert answer.value is None


def test_a_verdict_is_shown(chooser):
    example = Example(question="Is it red?", context="The key is red.")
    [found] = chooser.predict([example], always_answer=True)
    verdict = found.answers[0].value
    first, sentence, _ = show_answers(found, example.sources).splitlines()
    assert verdict in first and "key" not in first and "The key is red." in sentence
    assert f"<b>{verdict}</b>: The key is red." in found._repr_html_()


def test_the_real_model_answers_without_pytorch():
    program = """
import json, sys, spanread
reader = spanread.Reader.load(device="cpu")
text = "Rent is due monthly.\\fSmoking is banned. The landlord pays for water."
lease = spanread.Document(text, "lease", (0, 21))
for question, choices in [
    ("is smoking allowed", None),
    ("Does the building have a lift?", None),
    ("Can the landlord raise the rent?", None),
    ("Who pays for water?", ["the tenant", "the landlord"]),
]:
    answers = reader.ask(question, lease, choices=choices)
    print(json.dumps([[a.text, a.value, a.spans, a.page] for a in answers]))
print(int("torch" in sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert list(map(json.loads, output.splitlines())) == [
        [["Smoking is banned.", "no", [[21, 39]], 2]],
        [],
        [],
        [["the landlord", None, [[40, 68]], 2]],
        0,
    ]
