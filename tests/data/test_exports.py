"""Exports of labelling tools, and the layouts of published data sets."""

import csv
import gzip
import json

import pytest
from click.testing import CliRunner

from spanread import Answer, DataError, check, load
from spanread.cli.main import cli
from spanread.data.findings import Kind

MILL, BARN = "Ann rents the mill.", "Bo rents the barn."


def jsonl(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def table(path, *rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def texts(examples):
    return [(e.question, e.answers and [answer.text for answer in e.answers]) for e in examples]


def doccano(path, mill, barn):
    return jsonl(
        path, {"id": 1, "text": MILL, "label": mill}, {"id": 2, "text": BARN, "label": barn}
    )


def test_doccano_annotators_are_merged(tmp_path):
    doccano(tmp_path / "a.jsonl", [[0, 3, "Who"]], [])
    doccano(tmp_path / "b.jsonl", [[0, 3, "Who"], [14, 18, "What"]], [[0, 2, "Who"]])
    doccano(tmp_path / "c.jsonl", [], [])
    expected = [("What", ["mill"]), ("Who", ["Ann"]), ("What", []), ("Who", ["Bo"])]
    assert texts(load(tmp_path)) == texts(load(tmp_path, empty_negatives=True)) == expected
    assert [finding.kind for finding in check(sorted(tmp_path.iterdir())).findings] == [Kind.SHARED]


def test_doccanos_unknown_file_is_unlabelled(tmp_path):
    jsonl(tmp_path / "admin.jsonl", {"id": 1, "data": MILL, "label": [[0, 3, "Who"]]})
    jsonl(tmp_path / "unknown.jsonl", {"id": 2, "data": BARN, "label": []})
    assert texts(load(tmp_path, empty_negatives=True)) == [("Who", ["Ann"]), ("Who", None)]


def test_a_text_with_no_label_is_a_negative_only_on_request(tmp_path, caplog):
    path, out = doccano(tmp_path / "a.jsonl", [[0, 3, "Who"]], []), tmp_path / "out.jsonl"
    assert load(path)[1].answers is None
    assert "left unlabelled: 1" in caplog.text
    CliRunner().invoke(cli, ["convert", str(path), "-o", str(out), "--empty-negatives"])
    assert load(out)[1].answers == []


@pytest.mark.parametrize(
    ("text", "span", "cuts"),
    [
        (MILL, [1, 3], True),
        (MILL, [0, 6], True),
        ("in 2019", [3, 6], True),
        (MILL, [0, 3], False),
        ("17yo male", [0, 2], False),
        ("仓库位于青石镇", [4, 6], False),
        ("型号是AB型", [3, 5], False),
    ],
)
def test_check_reports_a_span_that_cuts_a_word(text, span, cuts):
    report = check([{"text": text, "label": [[*span, "X"]]}])
    assert [finding.kind for finding in report.problems] == [Kind.CUT_WORD] * cuts


REGION = {"start": 0, "end": 3, "text": "Ann", "labels": ["Who"]}


def task(text, *regions):
    return {"data": {"text": text}, "annotations": [{"result": [{"value": r} for r in regions]}]}


@pytest.mark.parametrize(
    "path", ["/data/upload/3/a.txt", "/data/local-files/?d=my files/a.txt", "s3://texts/a.txt"]
)
def test_label_studio_paths_are_not_texts(path):
    with pytest.raises(DataError, match="path or URL of a file"):
        load([task(path, {"start": 0, "end": 3, "labels": ["Who"]})])


def test_label_studio_json_min_with_a_question_and_a_context():
    unread = {"id": 1, "context": MILL, "question": "Who?"}
    done = unread | {"annotator": 1, "annotation_id": 7}
    examples = load([unread, done | {"id": 2, "label": [REGION]}, done | {"id": 3}])
    assert texts(examples) == [("Who?", None), ("Who?", ["Ann"]), ("Who?", [])]
    assert [example.id for example in examples] == ["1", "2", "3"]


@pytest.mark.parametrize(("field", "more"), [("body", {}), ("context", {"question": "Who"})])
def test_label_studio_csv(tmp_path, field, more):
    row = {"annotation_id": 1, "annotator": "a@example.com", "label": "", field: MILL} | more
    rows = [row | {"label": json.dumps([REGION])}, row, row | {"annotation_id": ""}]
    found = texts(load(table(tmp_path / "a.csv", *rows)))
    assert found == [("Who", ["Ann"]), ("Who", []), ("Who", None)]


@pytest.mark.parametrize("key", ["labels", "hypertextlabels"])
def test_label_studio_html(key):
    html = "<h1>Ann &amp; Bo</h1>\n      <p>It is <b>Ann</b> who rents. Ann pays.</p>"
    region = {"start": "/p[1]/b[1]/text()[1]", "startOffset": 0, key: ["Who"]}
    region["globalOffsets"] = {"start": 21, "end": 24}
    marked, empty = load([task(html, region | {"text": "Ann"}), task("<p>Nobody.</p>")])
    at = marked.context.index("Ann who")
    assert (marked.answers, empty.context) == ([Answer("Ann", [(at, at + 3)])], "Nobody.")
    with pytest.raises(DataError, match="saveTextResult"):
        load([task(html, region)])


def test_haystack_csv(tmp_path):
    row = {"document_id": 7, "text": "Ann", "answer_start": 0, "answer_category": "SHORT"}
    row |= {"question": "Who?", "context": MILL}
    none = {"question": "Why?", "text": "", "answer_start": "", "answer_category": "NOT_GIVEN"}
    path = table(tmp_path / "a.csv", row, row | none, row | {"text": "Ann rents"})
    assert texts(load(path)) == [("Who?", ["Ann", "Ann rents"]), ("Why?", [])]


def test_mrqa_plain_and_gzipped(tmp_path):
    detected = [{"text": "mill", "char_spans": [[10, 13]], "token_spans": [[2, 2]]}]
    question = {"qid": "k", "question": "?", "answers": ["mill", "works"]}
    line = {"context": "mill, old Mill", "context_tokens": []}
    line["qas"] = [question | {"detected_answers": detected}]
    plain = jsonl(tmp_path / "a.jsonl", {"header": {"dataset": "Mills"}}, line)
    packed = tmp_path / "packed" / "a.jsonl.gz"
    packed.parent.mkdir()
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    for source in (plain, packed, packed.parent):
        (example,) = load(source)
        assert (example.id, example.meta) == ("k", {})
        assert example.answers == [Answer("Mill", [(10, 14)]), Answer("works")]
    packed.write_bytes(packed.read_bytes()[:-12])
    with pytest.raises(DataError, match="cannot be unpacked"):
        load(packed)


def test_multispanqa(tmp_path):
    row = {"question": ["who", "rents"], "context": ["Ann", "Lee", "Bo", "and", "Cy"]}
    path = jsonl(tmp_path / "a.json", {"data": [row | {"label": list("BIBOB")}, row]})
    assert texts(load(path)) == [("who rents", ["Ann Lee", "Bo", "Cy"]), ("who rents", None)]
    assert load(path)[0].multi
    with pytest.raises(DataError, match="5 words and 2 tags"):
        load([row | {"label": list("BI")}])


def test_quac(tmp_path):
    ann, none = {"text": "Ann", "answer_start": 0}, {"text": "CANNOTANSWER", "answer_start": 20}
    questions = [{"question": "?", "answers": a} for a in ([none], [ann, none], [ann, none, ann])]
    paragraph = {"context": f"{MILL} CANNOTANSWER", "qas": questions}
    examples = load(jsonl(tmp_path / "a.json", {"data": [{"paragraphs": [paragraph]}]}))
    assert texts(examples) == [("?", []), ("?", []), ("?", ["Ann", "Ann"])]
    assert examples[0].context == MILL
