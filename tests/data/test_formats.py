import json

import pytest

from spanread import Answer, DataError, load, stream
from spanread.data.outputs.answer_table import COLUMNS
from spanread.data.outputs.spreadsheets import write_csv, write_xlsx
from spanread.data.predictions import load_predictions
from spanread.metrics import choose_metric


@pytest.fixture
def saved(tmp_path):
    def save(value, indent=None):
        (tmp_path / "data").write_text(json.dumps(value, indent=indent))
        return tmp_path / "data"

    return save


def texts(examples):
    return [(e.question, e.answers and [answer.text for answer in e.answers]) for e in examples]


@pytest.mark.parametrize("indent", [None, 0, 2])
def test_squad(saved, indent):
    wrong = [{"text": "red", "answer_start": 0}]
    questions = [
        {"id": "a", "question": "What?", "answers": [{"text": "cap", "answer_start": 4}]},
        {"id": "b", "question": "Who?", "is_impossible": True, "plausible_answers": wrong},
        {"id": "c"},
        {"id": 4, "question": "Why?"},
    ]
    article = {"title": "Hats", "paragraphs": [{"context": "red cap", "qas": questions}]}
    a, b, c, d = stream(saved({"version": "v2.0", "data": [article]}, indent))
    assert (a.id, a.title, a.answers) == ("a", "Hats", [Answer("cap", [(4, 7)])])
    assert (b.answers, b.meta) == ([], {"plausible_answers": wrong})
    assert "article 1, paragraph 1, question 3: it has no question" in c.error
    assert (d.id, d.answers) == ("4", None)


def test_c3_as_published_and_as_rows(saved):
    lines = ["男：喝什么?", "女：茶。"]
    question = {"question": "她喝什么?", "choice": ["水", "茶"], "answer": "茶"}
    (published,) = load(saved([[lines, [question], "47-275"]], 1))
    (row,) = load([question | {"context": lines}])
    for example in (published, row):
        assert (example.context, example.label) == ("男：喝什么?\n女：茶。", 1)
        assert not example.documents


def test_papers_are_matched_across_line_breaks(saved):
    text = "Intro. We train on the Tin cor-\npus of  maps. End."
    paper = {"title": "Maps", "paper_text": text}
    passages = [["We train on the Tin corpus of maps."], [], None]
    marked, negative, unlabelled = load(
        saved([paper | {"dataset_descriptions": p} for p in passages])
    )
    assert (marked.title, marked.multi) == ("Maps", True)
    assert marked.answers == [Answer(text[7:45], [(7, 45)])]
    assert (negative.answers, unlabelled.answers) == ([], None)


def test_brat(tmp_path):
    files = {
        "a.txt": "no fever\r\nor chills",
        "a.ann": "T1\tAbsent 0 2;13 19\tno chills\r\nT2\tSign 3 8\tfever\r\nE1\tSign:T2\r\n",
        "b.txt": "well",
        "b.ann": "",
        "c.txt": "not yet read",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content.encode())
    examples = load(tmp_path)
    assert examples[0].answers == [Answer("no chills", [(0, 2), (13, 19)])]
    assert texts(examples)[1:] == [
        ("Sign", ["fever"]),
        *[("Absent", []), ("Sign", [])],
        *[("Absent", None), ("Sign", None)],
    ]
    (tmp_path / "b.ann").write_text("T1\tSign four\twell")
    with pytest.raises(DataError, match=r"b\.ann: line 1 must be an annotation"):
        load(tmp_path)


@pytest.mark.parametrize(
    "marks",
    [
        {"label": [[4, 7, "Hat"]]},
        {"labels": [[4, 7, "Hat "]]},
        {"entities": [{"start_offset": 4, "end_offset": 7, "label": "Hat"}], "relations": []},
    ],
)
def test_doccano(marks):
    examples = load([{"text": "red cap"} | marks, {"text": "tin", "label": [[0, 3, "Ore"]]}])
    assert texts(examples) == [("Hat", ["cap"]), ("Ore", []), ("Hat", []), ("Ore", ["tin"])]
    assert all(example.multi for example in examples)


REGION = {"start": 3, "end": 10, "text": "red\\ncap", "labels": ["Hat"]}
DONE = {"result": [{"type": "labels", "value": REGION}]}


@pytest.mark.parametrize(
    ("annotations", "found"),
    [
        ([DONE], [["red\ncap"]]),
        ([{"result": []}], [[]]),
        ([], [None]),
        ([DONE | {"was_cancelled": True}], [None]),
        ([DONE, {"result": []}], [["red\ncap"], []]),
        ([DONE, {"result": [], "ground_truth": True}], [[]]),
    ],
)
def test_label_studio(saved, annotations, found):
    tasks = [{"data": {"body": "🙂 red\ncap"}, "annotations": a} for a in ([DONE], annotations)]
    assert texts(load(saved(tasks)))[1:] == [("Hat", answers) for answers in found]


def test_label_studio_minimal_export_with_its_own_question():
    task = {"text": "🙂 red\ncap", "question": "What?", "answer": [REGION], "annotation_id": 1}
    assert texts(load([task])) == [("What?", ["red\ncap"])]


@pytest.mark.parametrize("write", [write_csv, write_xlsx])
@pytest.mark.parametrize(
    ("rows", "spans"),
    [
        ([{"correction": " "}], None),
        ([{"correction": "ok "}], [[(4, 6)]]),
        ([{"correction": "NONE"}], []),
        ([{"correction": "OK", "answer": None, "start": None, "end": None}], []),
        ([{"correction": "in  march"}], [[(20, 28)]]),
        ([{"correction": "5"}], [[(5, 6)]]),
        (
            [{"correction": "OK", "answer": "Pay later", "start": 0, "end": 19}],
            [[(0, 3), (14, 19)]],
        ),
        (
            [{"correction": "OK"}, {"correction": "NONE"}, {"correction": "now"}],
            [[(4, 6)], [(7, 10)]],
        ),
    ],
)
def test_a_reviewed_answer_table(tmp_path, write, rows, spans):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.txt").write_text("Pay -5 now, 5 later in March.")
    shown = {"document": "docs/a.txt", "question": "=Sum?", "answer": "-5", "start": 4, "end": 6}
    write(tmp_path / "table", COLUMNS, [shown | row for row in rows])
    (example,) = load(tmp_path / "table")
    assert example.question == "=Sum?"
    assert (example.answers and [answer.spans for answer in example.answers]) == spans


def test_the_labels_of_one_document_are_a_fixed_question_set():
    examples = load([{"text": "red cap", "label": [[0, 3, "Colour"], [4, 7, "Hat"]]}])
    assert [example.case for example in examples] == ["labels", "labels"]
    assert choose_metric(examples) == "char"
    task = {"text": "🙂 red\ncap", "question": "What?", "answer": [REGION], "annotation_id": 1}
    assert load([task])[0].case is None


def test_brat_files_named_one_by_one_are_pointed_to_their_folder(tmp_path, caplog):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("red cap")
        (tmp_path / f"{name}.ann").write_text(f"T1\t{name} 4 7\tcap")
    assert texts(load(sorted(tmp_path.glob("*.ann")))) == [("a", ["cap"]), ("b", ["cap"])]
    assert "Give their folder" in caplog.text


@pytest.mark.parametrize("cell", ["['男：你好' '女：好']", '["男：你好", "女：好"]'])
def test_c3_rows_saved_as_a_table(cell):
    row = {"context": cell, "question": "谁？", "choice": "['男' '女']", "answer": "女"}
    (example,) = load([row])
    assert (example.context, example.label) == ("男：你好\n女：好", 1)


def test_one_label_in_two_unicode_forms_is_one_question():
    rows = [{"text": "red cap", "label": [[0, 3, name]]} for name in ("Caf\xe9", "Cafe\u0301")]
    assert [(e.question, e.answers[0].text) for e in load(rows)] == [("Caf\xe9", "red")] * 2


def test_a_document_that_failed_does_not_block_the_rest_of_a_review(tmp_path, caplog):
    (tmp_path / "a.txt").write_text("Pay now.")
    (tmp_path / "bad.pdf").write_text("not a PDF")
    good = {"document": "a.txt", "question": "When?", "correction": "now"}
    failed = {"document": "bad.pdf", "question": "When?", "error": "damaged"}
    write_csv(tmp_path / "table.csv", COLUMNS, [failed, good])
    assert texts(load(tmp_path / "table.csv")) == [("When?", ["now"])]
    assert "left out: 1 ('bad.pdf')" in caplog.text
    for change in {"correction": "now"}, {"error": None}:
        write_csv(tmp_path / "table.csv", COLUMNS, [failed | change, good])
        with pytest.raises(DataError, match=r"bad\.pdf is damaged"):
            load(tmp_path / "table.csv")


def test_a_submission_may_be_in_a_markdown_fence(tmp_path):
    (tmp_path / "s.csv").write_text("```csv\nid,location\na,0 8\n```\n")
    assert [prediction.id for prediction in load_predictions(tmp_path / "s.csv")] == ["a"]


@pytest.mark.parametrize("given", ["", "A.ANN"])
def test_brat_suffixes_may_be_in_upper_case(tmp_path, given):
    (tmp_path / "A.TXT").write_text("aspirin helps")
    (tmp_path / "A.ANN").write_text("T1\tDrug 0 7\taspirin\n")
    assert [example.answers[0].text for example in load(tmp_path / given)] == ["aspirin"]


def test_a_brat_folder_skips_hidden_folders_and_names_its_other_data_files(tmp_path, caplog):
    for folder in tmp_path / "notes", tmp_path / ".ipynb_checkpoints":
        folder.mkdir()
        (folder / "a.txt").write_text("red cap")
        (folder / "a.ann").write_text("T1\tHat 4 7\tcap")
    (tmp_path / "more.jsonl").write_text('{"question": "Hue?", "context": "red"}')
    assert texts(load(tmp_path)) == [("Hat", ["cap"])]
    assert "Not read" in caplog.text and "more.jsonl" in caplog.text
