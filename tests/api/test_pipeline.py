import json

import pytest

import spanread

QUESTION, CONTEXT = "where is the kiln", "The kiln stands in Old Lowick by the north pier gate."
ROW = {"question": QUESTION, "context": CONTEXT}


@pytest.fixture(scope="module")
def qa(tiny_model):
    return spanread.pipeline("question-answering", model=tiny_model, device=-1, batch_size=8)


def test_a_devices_number_means_the_cpu_where_there_is_no_accelerator(qa, tiny_model, monkeypatch):
    monkeypatch.setattr("spanread.runtimes.devices.accelerator_type", lambda: "cpu")
    assert spanread.pipeline(model=tiny_model, device=0)(**ROW) == qa(**ROW)


def test_one_question_gives_a_plain_dict(qa):
    result = qa(**ROW)
    assert list(result) == ["score", "start", "end", "answer"]
    assert result["answer"] == CONTEXT[result["start"] : result["end"]] != ""
    assert json.loads(json.dumps(result)) == result


def test_every_call_form_agrees(qa):
    one = qa(**ROW)
    assert qa(QUESTION, CONTEXT) == qa(ROW) == qa([ROW]) == qa(X=ROW) == qa(data=[ROW]) == one
    assert qa([ROW, ROW]) == qa(ROW, ROW) == list(qa(row for row in [ROW, ROW])) == [one, one]
    assert qa(question=[QUESTION] * 2, context=CONTEXT) == [one, one]
    assert qa(question=[QUESTION] * 2, context=[CONTEXT] * 2) == [one, one]


def test_top_k_nests_as_transformers_does(qa):
    three = qa(**ROW, top_k=3, max_answer_len=1)
    assert [len(result["answer"].split()) for result in three] == [1, 1, 1]
    assert qa([ROW, ROW], topk=3, max_answer_len=1) == [three, three]


def test_windows_follow_the_options(qa):
    long = {"question": QUESTION, "context": CONTEXT * 40}
    assert qa(long, max_seq_len=64, doc_stride=20, exact=True) != qa(long, exact=True)


@pytest.mark.parametrize(
    "arguments",
    [{}, ROW | {"context": ""}, ROW | {"top_k": 0}, {"question": ["a", "b"], "context": ["c"]}],
)
def test_bad_calls_raise_value_error(qa, arguments):
    with pytest.raises(ValueError, match=r"\w"):
        qa(**arguments)


def test_it_abstains_only_on_request(default_reader):
    qa = spanread.pipeline("question-answering", model="deepset/tinyroberta-squad2")
    row = {"question": "Who won the election?", "context": "The kiln stands in Old Lowick."}
    assert qa(row)["answer"]
    none = qa(row, handle_impossible_answer=True)
    assert (none["answer"], none["start"], none["end"]) == ("", 0, 0)
    assert none["score"] > 0.5


def test_top_k_gives_a_list_even_where_the_text_holds_one_answer(qa):
    [only] = qa(question=QUESTION, context="kiln", top_k=3)
    assert only["answer"] == "kiln"


def test_only_a_generator_is_answered_lazily(qa):
    assert qa(map(dict, [ROW, ROW])) == qa.predict([ROW, ROW]) == [qa(ROW)] * 2
    assert next(qa(row for row in [ROW])) == qa(ROW)


def test_arguments_that_change_nothing_are_accepted(qa, tiny_model, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_set")
    idle = {"config": tiny_model, "token": "hf_set", "model_kwargs": {}, "image_processor": None}
    same = spanread.pipeline("question-answering", tiny_model, **idle)
    assert same(ROW, truncation=True, max_length=512, doc_stride=0) == qa(ROW)
    for name, value in {"token": "hf_other", "config": "other", "top_kk": 2}.items():
        with pytest.raises(ValueError, match=name):
            spanread.pipeline("question-answering", tiny_model, **{name: value})


def test_an_answer_that_crosses_a_footer_is_still_a_slice(qa):
    pages = ["the kiln stands in old", "lowick by the north", "pier gate"]
    context = "\f".join(f"{page}\nHarbour guide, page {n}\n" for n, page in enumerate(pages, 1))
    rows = [{"question": f"where is {word}", "context": context} for word in CONTEXT.split()]
    results = [one for several in qa(rows, top_k=5) for one in several]
    assert any("\f" in one["answer"] for one in results)
    assert all(one["answer"] == context[one["start"] : one["end"]] for one in results)
