import json
import tracemalloc
from itertools import count, islice

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread import Answer, DataError, Example, load, stream
from spanread.data.identity import document_keys
from spanread.data.jsonl import example_from_dict, example_to_dict
from spanread.documents import decoding
from spanread.records import BadRecord

ROW = {"question": "What?", "context": "red cap"}
LINE = json.dumps(ROW)
CAP = [Answer("cap", [(4, 7)])]


@pytest.mark.parametrize(
    "row",
    [
        ROW | {"answers": []},
        ROW | {"multi": True, "answers": [{"text": "r cap", "spans": [[0, 1], [4, 7]]}]},
        ROW | {"choices": ["a", "b"], "label": 0, "group": "g", "title": "T", "case": "0"},
        ROW | {"context": ["a", "b"], "answers": [{"text": "b"}], "meta": {"n": [1.5]}},
    ],
)
def test_our_record_survives_a_round_trip(row):
    assert example_to_dict(example_from_dict(row, "x")) == row | {"id": "x"}


def test_no_answers_key_is_unlabelled_and_a_list_of_contexts_is_documents():
    example = example_from_dict(ROW | {"context": ["a", "b"]})
    assert not example.labelled
    assert [(d.name, d.text) for d in example.documents] == [(0, "a"), (1, "b")]


@pytest.mark.parametrize(
    "fields",
    [
        {"answers": {"text": ["cap"], "answer_start": [4]}},
        {"answers": "{'text': array(['cap'], dtype=object), 'answer_start': array([4])}"},
        {"answers": '[{"text": "cap", "start": 4, "end": 7}]'},
        {"answers": ["cap"]},
        {"Answer": "cap", "answer_start": "4.0"},
    ],
)
def test_the_usual_spellings_of_an_answer(fields):
    assert example_from_dict(ROW | fields).answers == CAP


def test_a_bracketed_answer_that_is_in_the_context_is_text():
    assert example_from_dict(ROW | {"context": "see [1]", "answer": "[1]"}).answers[0].text == "[1]"


@pytest.mark.parametrize(
    ("fields", "label"),
    [
        ({"choices": ["tea", "milk"], "label": "1"}, 1),
        ({"choices": "['tea' 'milk']", "answer": "milk"}, 1),
        ({"options": ["tea", "milk"], "answer": "B"}, 1),
        ({"choices": ["1", "2"], "answer": "1"}, 0),
        ({"choices": ["1", "2"], "label": 1}, 1),
        ({"choices": ["tea", "milk"], "label": -1}, None),
    ],
)
def test_the_usual_spellings_of_a_choice(fields, label):
    example = example_from_dict(ROW | fields)
    assert (len(example.choices), example.label) == (2, label)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"question": "What?", "cont', "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        (json.dumps(ROW | {"meta": json.loads("[" * 99 + "]" * 99), "x": 1}), "limit of 50 levels"),
        ("7", "must be an object"),
        ('{"question": "What?", "passage": "x"}', "--column context=NAME"),
        (json.dumps(ROW | {"question": " "}), "question is blank"),
        (json.dumps(ROW | {"context": "a\ud83d"}), "broken character at offset 1"),
        (json.dumps(ROW | {"answers": [{"spans": [4, 7]}]}), "must be a pair"),
        (json.dumps(ROW | {"answers": "[__import__('os').getpid()]"}), "a complete list"),
        (json.dumps(ROW | {"choices": ["a", "b"], "label": 2}), "counted from 0"),
    ],
    ids=range(10),
)
def test_a_bad_record_is_named_and_the_rest_go_on(tmp_path, line, message):
    path = tmp_path / "a.jsonl"
    path.write_text(f"{LINE}\n\n{line}\n{LINE}\n")
    first, bad, last = stream(path)
    assert (first.id, bad.id, last.id) == ("a-1", "a-2", "a-3")
    assert bad.error.startswith(f"{path}, line 3: ")
    assert message in bad.error
    with pytest.raises(DataError, match="line 3"):
        load(path)


def test_a_broken_first_line_costs_only_itself(tmp_path):
    (tmp_path / "a.jsonl").write_text(f"{LINE[:-5]}\n{LINE}\n")
    assert [type(item) for item in stream(tmp_path / "a.jsonl")] == [BadRecord, Example]


def test_what_a_folder_of_data_leaves_unread_is_named(tmp_path, caplog):
    (tmp_path / "a.jsonl").write_text(json.dumps(ROW))
    (tmp_path / "lease.txt").write_text("The tenant pays.")
    (tmp_path / "older").mkdir()
    assert len(load(tmp_path)) == 1
    assert "lease.txt" in caplog.text and "older" in caplog.text


def test_a_damaged_byte_costs_only_its_line(tmp_path):
    line = json.dumps(ROW | {"context": "仓库位于青石镇"}, ensure_ascii=False).encode() + b"\n"
    (tmp_path / "a.jsonl").write_bytes(line + line.replace("镇".encode(), b"\xe9") + line)
    first, bad, last = stream(tmp_path / "a.jsonl")
    assert first.context == last.context == "仓库位于青石镇"
    assert "line 2: context has a broken character" in bad.error


def test_a_faulty_label_does_not_stop_a_prediction():
    (example,) = load([ROW | {"answers": [{"spans": "oops"}]}], for_prediction=True)
    assert example.context == "red cap"


def test_jsonl_streams_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "_SAMPLE", 2**16)
    (tmp_path / "a.jsonl").write_text((json.dumps(ROW | {"context": "x" * 10_000}) + "\n") * 1000)
    tracemalloc.start()
    assert sum(1 for _ in stream(tmp_path / "a.jsonl")) == 1000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


def test_rows_in_memory_are_read_lazily():
    assert [example.id for example in islice(stream(ROW for _ in count()), 2)] == ["0", "1"]


def test_a_dataframe_with_gaps():
    frame = pd.DataFrame([ROW | {"id": 7, "answer": "cap", "answer_start": 4}, ROW])
    assert [(e.id, e.answers) for e in load(frame)] == [("7", CAP), ("1", None)]


def test_generated_ids_are_unique_across_files(tmp_path):
    paths = [tmp_path / name for name in ("a/dev.jsonl", "b/dev.jsonl", "b/train.jsonl")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text(LINE)
    ids = ["a/dev.jsonl-1", "b/dev.jsonl-1", "train-1"]
    assert [example.id for example in load(paths)] == ids
    assert [example.id for example in load([tmp_path / "a", tmp_path / "b"])] == ids


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        (b"\n", "has no records"),
        (b'{"data": [\n{"title": \n', "line 3: not valid JSON"),
        (b"\x1f\x8b\x08\0", "gzip"),
        (b"PK\3\4broken", "not a readable xlsx"),
        (b"PAR1broken", "not a readable Parquet"),
        (b"just some words\n", "no header row"),
        (b"question,passage\nWhat?,red cap\n", "--column context=NAME"),
    ],
)
def test_an_unreadable_file_stops_the_stream(tmp_path, content, message):
    if content is not None:
        (tmp_path / "a.dat").write_bytes(content)
    with pytest.raises(DataError, match=message):
        list(stream(tmp_path / "a.dat"))


def test_documents_are_joined_through_groups_and_contexts():
    pairs = [("a", "g"), ("b", None), ("c", "h"), ("c", "g"), ("d", "h"), ("g", None)]
    examples = [Example(question="?", context=text, group=group) for text, group in pairs]
    assert document_keys(examples) == [0, 1, 0, 0, 0, 2]


NAMES = """id question context answers text spans answer_start choices label meta data paragraphs
qas context_text paper_text dataset_descriptions entities annotations result value labels start end
pn_num feature_num case_num pn_history feature_text location annotation"""
KEYS = st.sampled_from(NAMES.split())
VALUES = st.recursive(
    st.sampled_from([None, True, -1, 0, 3, 1.5, "", "red cap", "0 3", "[", "['0 3']", "²"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
SHAPES = st.sampled_from(
    [
        ROW,
        ROW | {"choices": ["a", "b"]},
        {"data": {"text": "red cap"}},
        {"text": "red cap", "label": [[0, 3, "X"]]},
        {"paper_text": "red cap"},
        {"context_text": "red cap", "qas": []},
        {"pn_num": 1, "feature_num": 1, "case_num": 0, "pn_history": "red", "feature_text": "X"},
    ]
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(SHAPES, st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_record_gives_an_example_or_a_data_error(shape, changes):
    try:
        items = list(stream([shape | changes]))
    except DataError as error:
        assert str(error).endswith(".")
    else:
        for item in items:
            assert item.error if isinstance(item, BadRecord) else json.dumps(example_to_dict(item))


def test_several_frames_with_blank_rows():
    frames = [pd.DataFrame([ROW, dict.fromkeys(ROW)]), pd.DataFrame([ROW | {"context": "tin"}])]
    assert [example.context for example in load(frames)] == ["red cap", "tin"]


def test_what_is_not_data_is_refused():
    with pytest.raises(DataError, match="must be a path, several paths, or rows"):
        load(5)


def test_an_empty_corrections_file_is_named(tmp_path, caplog):
    (tmp_path / "fixes.csv").write_text("id,answer\n")
    assert load([ROW], corrections=tmp_path / "fixes.csv") == load([ROW])
    assert "fixes.csv has no corrections" in caplog.text


def test_corrections_apply_to_examples_that_are_already_loaded(tmp_path):
    (tmp_path / "fixes.csv").write_text("id,answer\nb,cap\n")
    rows = [ROW | {"id": id, "answer": "red", "group": "hats"} for id in "ab"]
    corrected = load(load(rows), corrections=tmp_path / "fixes.csv")
    assert corrected == load(rows, corrections=tmp_path / "fixes.csv")
    assert corrected[1].answers == CAP


def test_an_answer_with_an_end_but_no_start_or_text_is_not_taken_for_no_answer():
    with pytest.raises(DataError, match="each answer must be an object with text or spans"):
        load([ROW | {"answers": [{"begin": 4, "end": 7}]}])


def test_the_guessed_encoding_of_a_json_document_is_named_once(tmp_path, caplog):
    row = ROW | {"context": "仓库位于青石镇东侧，他每天早上都去那里喝茶。" * 5}
    (tmp_path / "a.json").write_bytes(json.dumps([row], indent=1, ensure_ascii=False).encode("gbk"))
    assert load(tmp_path / "a.json")[0].context == row["context"]
    assert caplog.text.count("is not UTF-8") == 1
