import pandas as pd
import pytest

from spanread import Answer, DataError, Prediction
from spanread.data.predictions import load_predictions


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "predictions"
    path.write_bytes(text.encode(encoding))
    return load_predictions(path)


def test_our_records_come_back_as_written(tmp_path):
    assert read(
        tmp_path,
        '{"id": "a", "answers": [{"text": "no chills", "spans": [[0, 2], [12, 18]], "score": 1}]}\n'
        '{"id": 2, "answers": [{"text": "milk", "choice": 1, "score": 0.5}], "read": 1.0}\n\n'
        '{"id": "c", "answers": []}\n{"id": "d", "error": "too long"}\n',
    ) == [
        Prediction("a", [Answer("no chills", [(0, 2), (12, 18)], 1.0)]),
        Prediction("2", [Answer("milk", score=0.5, choice=1)], read=1.0),
        Prediction("c"),
        Prediction("d", error="too long"),
    ]


def test_a_score_may_be_written_as_text():
    (prediction,) = load_predictions([{"id": "a", "answers": [{"text": "x", "score": "0.5"}]}])
    assert prediction.answers[0].score == 0.5


def test_one_record_is_not_taken_for_a_mapping(tmp_path):
    assert read(tmp_path, '{"id": "a", "answers": ["tin"]}') == [Prediction("a", [Answer("tin")])]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_id_to_text_or_list(tmp_path, encoding):
    text = (
        '{\r\n"a": "青石镇", "b": "", "c": null, "d": ["x", "y"], "e": 4.50,\r\n'
        '"f": [{"text": "x", "probability": 0.25}]}'
    )
    assert {p.id: p.answers for p in read(tmp_path, text, encoding)} == {
        "a": [Answer("青石镇")],
        "b": [],
        "c": [],
        "d": [Answer("x"), Answer("y")],
        "e": [Answer("4.50")],
        "f": [Answer("x", score=0.25)],
    }


@pytest.mark.parametrize(
    "text",
    [
        "id,location\n00016_000,0 3;5 9\n00016_001,\n",
        'My entry\r\n\r\n ID ;Location\r\n00016_000;"0 3; 5 9"\r\n;\r\n00016_001;\r\n',
        "id,location\n00016_000,\"['0 3', '5 9']\"\n00016_001,[]\n",
    ],
)
def test_submission(tmp_path, text):
    assert read(tmp_path, text) == [
        Prediction("00016_000", [Answer("", [(0, 3)]), Answer("", [(5, 9)])]),
        Prediction("00016_001"),
    ]


def test_objects_in_memory():
    expected = [Prediction("a", [Answer("tin")]), Prediction("b")]
    assert load_predictions(iter(expected)) == expected
    assert load_predictions({"a": "tin", "b": ""}) == expected
    assert load_predictions([p.to_dict() for p in expected]) == expected
    assert load_predictions([{"id": "a", "prediction_text": "tin"}]) == expected[:1]
    table = pd.DataFrame({"id": ["a", "b"], "location": ["0 3", None]})
    assert load_predictions(table) == [Prediction("a", [Answer("", [(0, 3)])]), Prediction("b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"id": "a", "answers": []}\n{"id": "b", "ans', "line 2: not valid JSON"),
        ('{"id": "a", "answer": "tin"}', "answers is missing"),
        ('{"id": "a", "answers": [{"spans": [[5, 2]]}]}', "a span must be"),
        ('{"id": "a", "answers": [{"spans": [0, 2]}]}', "must be a pair"),
        ('{"id": "a", "answers": [{"text": "x", "score": "high"}]}', "score must be a number"),
        ('{"version": "2.0", "data": [{"paragraphs": []}]}', "for the id 'data'"),
        ('["tin", "lead"]', "record 1"),
        ("id,location\na,three five\n", "line 2"),
        ("id,answer\na,tin\n", "no column location"),
    ],
)
def test_faults_name_their_place(tmp_path, text, message):
    with pytest.raises(DataError, match=message) as caught:
        read(tmp_path, text)
    assert str(tmp_path) in str(caught.value)


def test_an_answer_table_is_gold_data_and_not_predictions(tmp_path):
    (tmp_path / "a.csv").write_text("document,question,answer,correction\na.txt,Who?,Ann,OK\n")
    with pytest.raises(DataError, match="is an answer table"):
        load_predictions(tmp_path / "a.csv")
