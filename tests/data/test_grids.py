import csv
import datetime
import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from openpyxl import Workbook, load_workbook

import spanread
from spanread import Answer, DataError, Prediction
from spanread.cli.main import cli
from spanread.data.predictions import load_predictions
from spanread.data.questions import Field, read_questions

FIELDS = """name,question,type
who,Who came?,list
when,When was it?,date
stay,How long was the stay?,duration
paid,Was it paid?,yes/no
"""
TEXTS = {
    "a": "ANN LEE and Bo\nChen came on March 24, 2006, for twelve (12) months. It was paid.",
    "b": "=Cy came on 4 March 2006 and left on 3 April 2006.",
    "c": "Di; Ed came on 5/6/2007.",
}
# For each document and field: the words, their value and their score.
ANSWERS = {
    "a#who": [("ANN LEE", "ANN LEE", 0.9), ("Bo\nChen", "Bo Chen", 0.9)],
    "a#when": [("March 24, 2006", "2006-03-24", 0.9), ("2006", "2006", 0.1)],
    "a#stay": [("twelve (12) months", "12 months", 0.9)],
    "a#paid": [("It was paid.", "yes", 0.9)],
    "b#who": [("=Cy", "=Cy", 0.4)],
    "b#when": [("3 April 2006", "2006-04-03", 0.3)],
    "c#who": [("Di; Ed", "Di; Ed", 0.9)],
    "c#when": [("5/6/2007", None, 0.9)],
}
HEADER = "document,who,when,stay,paid"


class Scripted:
    fingerprint = "scripted"

    def __init__(self):
        self.fields, self.asked, self.stop_after = (), 0, None

    def predict(self, examples):
        for example in examples:
            if self.asked == self.stop_after:
                raise KeyboardInterrupt
            self.asked += 1
            if hasattr(example, "error"):
                yield Prediction(example.id, error=example.error)
                continue
            (source,) = example.sources
            yield Prediction(
                example.id,
                [
                    Answer(words, [(at, at + len(words))], score, None, source.name, 1, value=value)
                    for words, value, score in ANSWERS.get(
                        f"{Path(source.name).stem}#{example.name}", []
                    )
                    for at in [source.text.index(words)]
                ],
            )


@pytest.fixture(autouse=True)
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("docs").mkdir()
    for name, text in TEXTS.items():
        Path(f"docs/{name}.txt").write_text(text)
    Path("fields.csv").write_text(FIELDS)
    reader = Scripted()
    monkeypatch.setattr(spanread.Reader, "load", lambda *args, **options: reader)
    return reader


def run(command):
    return CliRunner().invoke(cli, command.split())


def predict(output="grid.csv"):
    return run(f"predict docs --questions fields.csv --grid -o {output}")


def rows(path="grid.csv"):
    return list(csv.reader(Path(path).read_text("utf-8-sig").splitlines()))


def load(*lines, path="filled.csv"):
    if lines:
        Path(path).write_text("\n".join(lines))
    examples = spanread.load(path, questions="fields.csv")
    return {
        e.id[5:]: e.answers and [(a.text, a.value, bool(a.spans)) for a in e.answers]
        for e in examples
    }


def test_typed_cells_are_located_by_value():
    assert load(HEADER, "docs/a.txt,Ann Lee; bo chen,3/24/06,successive 1 year,Yes") == {
        "a.txt#who": [("ANN LEE", "Ann Lee", True), ("Bo\nChen", "bo chen", True)],
        "a.txt#when": [("March 24, 2006", "2006-03-24", True)],
        "a.txt#stay": [("twelve (12) months", "1 year", True)],
        "a.txt#paid": [("Yes", "yes", False)],
    }


def test_a_cell_that_is_not_found_is_named_and_is_not_none(caplog):
    labels = load(HEADER, "docs/a.txt,Zed,N/A,,perhaps")
    assert list(labels.values()) == [[("Zed", "Zed", False)], [], [], None]
    assert "docs/a.txt#who: 'Zed' is not in docs/a.txt" in caplog.text
    assert "docs/a.txt#paid: 'perhaps' is not yes/no" in caplog.text


@pytest.mark.parametrize(
    ("other", "value"), [("3/24/06", "2006-03-04"), ("24/3/06", "2006-04-03"), ("", None)]
)
def test_the_column_settles_day_and_month(other, value, caplog):
    labels = load(HEADER, f"docs/a.txt,,{other},,", "docs/b.txt,,3/4/06,,")
    assert labels["b.txt#when"][0][1:] == (value, bool(value))
    assert ("may be 2006-03-04 or 2006-04-03" in caplog.text) == (value is None)


def test_only_ticked_rows_are_labels():
    labels = load(f"{HEADER},Reviewed", "docs/a.txt,,,,,✓", "docs/b.txt,Cy,,,,", "gone.txt,,,,,no")
    assert list(labels.values()) == [[]] * 4 + [None] * 4


@pytest.mark.parametrize("date", [datetime.date(2006, 3, 24), 38800])
def test_a_workbook_has_real_dates_and_flags(date):
    book = Workbook()
    for row in ["Visits"], ["Document", "When was it?", "PAID"], ["docs\\a.txt", date, False]:
        book.active.append(row)
    book.save("filled.xlsx")
    assert list(load(path="filled.xlsx").values()) == [
        None,
        [("March 24, 2006", "2006-03-24", True)],
        None,
        [("False", "no", False)],
    ]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, "a.txt,,,,"], "line 2: a.txt cannot be read.*table's own folder"),
        ([HEADER, "docs/a.txt,A,,,", "docs/a.txt,B,,,"], "line 3.*other values at.*line 2"),
        ([f"{HEADER},reviewed", "docs/a.txt,,,,,JS"], "its reviewed cell is 'JS'"),
        (["document,x", "docs/a.txt,1"], "a column for none of the fields"),
        (["file,who", "docs/a.txt,Ann"], "--column document=NAME"),
    ],
)
def test_a_faulty_grid_is_refused(lines, message):
    with pytest.raises(DataError, match=message):
        load(*lines)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("question,type\nWhen?,dat", "line 2: 'dat' is not a type"),
        ("question,name\nWhen?,A\nWho?,a", "line 3: two fields are named 'a'"),
        ("question,name\n,a", "line 2: the field 'a' has no question"),
        ("question,name\nChecked?,Reviewed", "cannot have a field named 'Reviewed'"),
    ],
)
def test_a_faulty_questions_table_is_refused(table, message):
    Path("fields.csv").write_text(table)
    result = predict()
    assert result.exit_code == 2 and message in result.output


def test_a_missing_type_is_inferred_from_the_cells():
    Path("filled.csv").write_text("document,when\ndocs/a.txt,3/24/06\ndocs/b.txt,n/a")
    examples = spanread.load("filled.csv", questions=[Field("When was it?", "when")])
    assert [example.type for example in examples] == ["date", "date"]


def test_predict_writes_a_row_for_each_document():
    Path("out").mkdir()
    assert "Wrote 3 rows" in predict("out/grid.csv").output
    assert rows("out/grid.csv") == [
        ["document", "who", "when", "stay", "paid", "reviewed"],
        ["../docs/a.txt", "ANN LEE; Bo Chen", "2006-03-24", "12 months", "yes", ""],
        ["../docs/b.txt", "'=Cy", "2006-04-03", "", "", ""],
        ["../docs/c.txt", "Di, Ed", "5/6/2007", "", "", ""],
    ]


def test_a_workbook_shows_what_to_review_and_reads_back():
    assert predict("grid.xlsx").exit_code == 0
    book = load_workbook("grid.xlsx")
    sheet = book["grid"]
    shaded = [c.coordinate for row in sheet for c in row if c.fill.fill_type]
    assert shaded == ["B3", "C3", "C4"]
    assert [cell.value for cell in sheet["G"]] == ["review first", None, 1, None]
    assert (sheet["B3"].value, sheet["B3"].data_type) == ("=Cy", "s")
    link = sheet["C3"].hyperlink
    assert link.tooltip == f"Page 1: {TEXTS['b']}"
    [source] = book["sources"][link.location.removeprefix("sources!")]
    assert [cell.value for cell in source][2:] == ["2006-04-03", 0.3, 1, "3 April 2006", TEXTS["b"]]

    sheet["C3"], sheet["F3"] = "4 Mar 2006", "x"
    book.save("grid.xlsx")
    labels = load(path="grid.xlsx")
    assert (labels["a.txt#when"], labels["b.txt#when"]) == (
        None,
        [("4 March 2006", "2006-03-04", True)],
    )
    assert "could erase someone's work" in predict("grid.xlsx").output


def test_a_stopped_grid_is_resumed(reader):
    predict("whole.csv")
    reader.asked, reader.stop_after = 0, 6
    assert predict().exit_code and not Path("grid.csv").exists()
    reader.stop_after = None
    assert predict().exit_code == 0
    assert (rows(), reader.asked) == (rows("whole.csv"), 12)


def test_a_document_that_failed_keeps_its_row_and_teaches_no_blanks():
    Path("docs/d.docx").write_bytes(b"PK\3\4")
    assert predict().exit_code == 2
    header, *_, last = rows()
    assert header[-1] == "reading error" and "d.docx" in last[-1]
    labels = load(",".join(header), "docs/a.txt,Ann Lee,,,,x,It failed.")
    assert list(labels.values()) == [[("ANN LEE", "Ann Lee", True)], None, None, None]


def test_a_model_that_knows_its_fields_needs_no_questions(reader):
    Path("filled.csv").write_text(f"{HEADER}\ndocs/a.txt,Ann Lee,3/24/06,1 year,Yes")
    commands = (
        "predict docs --model run --grid -o grid.csv",
        "evaluate filled.csv --model run --json",
    )
    assert all("--questions" in run(command).output for command in commands)
    reader.fields = read_questions("fields.csv")
    assert run(commands[0]).exit_code == 0 and rows()[0][:2] == ["document", "who"]
    scores = json.loads(run(commands[1]).stdout)["scores"]
    assert scores == pytest.approx({"precision": 75, "recall": 100, "f1": 600 / 7, "accuracy": 100})


GOLD = f"""{HEADER}
docs/a.txt,Ann Lee; Zed,3/24/06,1 year,Yes
docs/b.txt,the Cy,3/4/06,,No
docs/c.txt,,5/6/07,2 weeks,Yes
"""


@pytest.mark.parametrize("output", ["out/grid.csv", "out/grid.xlsx", "out/cells.jsonl", None])
def test_a_grid_is_scored_field_by_field(output, reader):
    Path("out").mkdir()
    Path("gold.csv").write_text(GOLD)
    if output:
        run(f"predict docs --questions fields.csv -o {output} {'--grid' * ('grid' in output)}")
    result = spanread.evaluate(
        "gold.csv", output or reader, questions="fields.csv", report="r.html"
    )
    assert (result.metric, result.by) == ("grid", "field")
    parts = {
        name: p.scores.get("f1", p.scores.get("accuracy")) for name, p in result.breakdown.items()
    }
    assert parts == pytest.approx(
        {"who": 400 / 7, "when": 200 / 3, "stay": 200 / 3, "paid": 200 / 3}
    )
    assert result["f1"] == pytest.approx(62.5)


def test_two_grids_are_compared_without_their_documents():
    Path("gold.csv").write_text(f"{HEADER}\nx/1.pdf,The State of Ohio,,,\ny/1.pdf,B,,,\nz.pdf,,,,")
    Path("other.csv").write_text(f"{HEADER}\nall/y/1.pdf,b.,,,\nall/x/1.pdf,Ohio,,,")
    result = spanread.evaluate("gold.csv", "other.csv", questions="fields.csv")
    assert result["f1"] == 100 and "z.pdf#who" in result.notes["missing"]


def test_a_converted_grid_keeps_its_fields_and_values():
    Path("gold.csv").write_text(GOLD)
    assert run("convert gold.csv --questions fields.csv -o gold.jsonl").exit_code == 0

    def essence(examples):
        return [(e.name, e.type, [(a.value, a.spans) for a in e.answers]) for e in examples]

    assert essence(spanread.load("gold.jsonl")) == essence(
        spanread.load("gold.csv", questions="fields.csv")
    )


def test_answer_tables_and_json_carry_values():
    run("predict docs/a.txt --questions fields.csv -o cells.jsonl")
    assert load_predictions("cells.jsonl")[1].answers[0].value == "2006-03-24"
    run("predict docs/a.txt --questions fields.csv -o answers.csv")
    header, *body = rows("answers.csv")
    assert body[2][2:4] == ["March 24, 2006", "2006-03-24"]
    for at, correction in {2: "ok", 4: "1 year", 5: "No"}.items():
        body[at][header.index("correction")] = correction
    with Path("answers.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *body])
    assert [(a.text, a.value) for e in spanread.load("answers.csv") for a in e.answers or ()] == [
        ("March 24, 2006", "2006-03-24"),
        ("twelve (12) months", "1 year"),
        ("No", "no"),
    ]


def test_a_text_metric_scores_a_verdict_by_its_value():
    gold = [{"id": "a", "question": "Paid?", "context": "It was paid.", "answers": ["Yes"]}]
    found = [Prediction("a", [Answer("It was paid.", [(0, 12)], value="yes")])]
    assert spanread.evaluate(gold, found)["exact_match"] == 100
