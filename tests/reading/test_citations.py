"""Each answer's sentence, from every kind of reader and in every output."""

import json
from pathlib import Path

import pytest
import tasks
from click.testing import CliRunner
from fake_llm import fake_llm, quoting
from hypothesis import given
from hypothesis import strategies as st
from servers import Dictated

from spanread import Answer, Document, Prediction, Reader
from spanread.cli.display import show_answers
from spanread.cli.main import cli
from spanread.data.predictions import load_predictions

TEXT = "🙂 It is old. The kiln stands in Old Lowick. It is shut."
STORED = Path(__file__).parents[1] / "stored/models"


def cited(text, *mentions):
    answers = [Answer(" ", spans) for spans in mentions]
    return Dictated(lambda one: Prediction(one.id, answers)).ask("what", text)


@pytest.mark.parametrize("model", ["span", "tag-free", "folds"])
def test_stored_models_cite_their_sentences(model):
    reader = Reader.load(STORED / model, always_answer=True)
    answers = reader.ask("what", ["It is old. No fever or chills.", TEXT])
    assert answers
    for one in answers:
        start, end = one.sentence_span
        assert one.sentence == ["It is old. No fever or chills.", TEXT][one.document][start:end]
        assert start <= one.spans[0][0] < one.spans[-1][1] <= end


def test_an_llm_cites_its_sentence():
    with fake_llm(quoting("Old Lowick")) as fake:
        [answer] = Reader.load("m", llm=fake.url).ask("Where?", TEXT)
    assert (answer.sentence, answer.sentence_span) == ("The kiln stands in Old Lowick.", (13, 43))


def test_an_option_without_evidence_has_no_sentence_and_no_other_documents_metadata():
    documents = [Document("a", meta={"n": 0}), Document("b", "b", meta={"n": 1})]
    [answer] = Dictated().ask("which", documents, choices=["tea", "milk"])
    assert (answer.sentence, answer.meta) == (None, {})
    assert Dictated().ask("which", documents[0], choices=["tea", "milk"])[0].meta == {"n": 0}


def test_an_answer_that_stretches_far_cites_its_first_sentence():
    text = "The kiln is old. " + "It is shut. " * 1000
    for answer in cited(text, [(4, 8), (9000, 9002)], [(4, 9000)]):
        assert answer.sentence == "The kiln is old."


@given(st.text('ab .。"\n🙂', min_size=1, max_size=40), st.integers(1, 300), st.data())
def test_a_sentence_is_a_bounded_slice_that_holds_the_answers_start(piece, copies, data):
    text = piece * copies
    start = data.draw(st.integers(0, len(text) - 1))
    end = data.draw(st.integers(start + 1, len(text)))
    [answer] = cited([Document(text)], [(start, end)])
    first, last = answer.sentence_span
    assert answer.sentence == text[first:last]
    assert first <= start < last <= first + 2000
    assert last >= end or end - start > 1200


def test_predict_writes_sentences_and_still_knows_its_own_output(tmp_path):
    data, output = tmp_path / "asked.jsonl", tmp_path / "out.jsonl"
    tasks.write(data, [{"id": "a", "question": "where", "context": TEXT}])
    words = ["predict", data, "-o", output, "--model", STORED / "span", "--always-answer"]
    assert [CliRunner().invoke(cli, list(map(str, words))).exit_code for _ in "12"] == [0, 0]
    written = json.loads(output.read_text("utf-8"))
    [answer] = written["answers"]
    assert answer["sentence"] == TEXT[slice(*answer["sentence_span"])]
    assert [one.to_dict() for one in load_predictions(output)] == [written]
    output.write_text(json.dumps(written | {"note": "checked"}))
    assert CliRunner().invoke(cli, list(map(str, words))).exit_code == 2


def test_rivals_and_metadata_are_read_back_and_other_uses_of_their_keys_are_ignored():
    ours = {"text": "tin", "rival": True, "meta": {"n": 1}}
    theirs = {"text": "tin", "sentence": 3, "meta": "x", "rival": "lead"}
    [prediction] = load_predictions([{"id": "a", "answers": [ours, theirs]}])
    assert prediction.to_dict()["answers"] == [ours, {"text": "tin"}]


def test_the_terminal_shows_both_rivals():
    text = "Rent is $5. It is amended to $7."
    answers = [Answer("$7", [(29, 31)], 0.5, rival=True), Answer("$5", [(8, 10)], 0.4, rival=True)]
    shown = show_answers(Prediction("1", answers), [Document(text)])
    assert shown.count("the text also gives a different answer") == 2
    assert "[[$7]]" in shown
    assert "[[$5]]" in shown
