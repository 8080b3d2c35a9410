import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from spanread import Answer, Prediction
from spanread.data.formats import nbme as nbme_format
from spanread.data.outputs.answer_table import COLUMNS
from spanread.data.outputs.choice import choose_output
from spanread.data.outputs.spreadsheets import escape_cell, unescape_cell
from spanread.data.tables import read_rows

PREDICTIONS = [
    Prediction("a", [Answer("no chills", [(0, 2), (12, 18)], 0.9), Answer("no fever", [(0, 8)])]),
    Prediction("b", []),
    Prediction("c", error="It failed."),
]


def write(path, predictions=PREDICTIONS, nbme=False):
    results = [
        {
            "prediction": prediction.to_dict(),
            "document": "x.pdf",
            "question": "何时？",
            "sentences": ["A sentence."] * len(prediction.answers),
        }
        for prediction in predictions
    ]
    writer = nbme_format.FORMAT.outputs[".csv"] if nbme else choose_output(path, documents=True)
    writer.write(path, results)
    return path


def test_a_submission_joins_all_spans_and_leaves_out_failures(tmp_path):
    assert write(tmp_path / "s.csv", nbme=True).read_bytes() == b"id,location\na,0 8;12 18\nb,\n"


def test_squad_json_has_the_best_answer_and_says_that_there_were_more(tmp_path, caplog):
    assert json.loads(write(tmp_path / "p.json").read_text()) == {"a": "no chills", "b": ""}
    assert "only the best answer" in caplog.text


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_the_table_has_a_row_for_each_answer_and_for_each_lack_of_one(tmp_path, name):
    rows = [row for _, row in read_rows(write(tmp_path / name), *COLUMNS)]
    assert [(r["question"], r["answer"], r["start"], r["end"], r["error"]) for r in rows] == [
        ("何时？", "no chills", "0", "18", ""),
        ("何时？", "no fever", "0", "8", ""),
        ("何时？", "", "", "", ""),
        ("何时？", "", "", "", "It failed."),
    ]


@pytest.mark.parametrize("text", ["=1+1", "+44 20", "-5", "@home", "\t=1", " =1", "#N/A"])
def test_formulas_stay_text(tmp_path, text):
    predictions = [Prediction("a", [Answer(text, [(0, 1)])])]
    cell = load_workbook(write(tmp_path / "t.xlsx", predictions)).active["C2"]
    assert (cell.value, cell.data_type) == (text, "s")
    content = write(tmp_path / "t.csv", predictions).read_text("utf-8")
    assert content.startswith("\ufeffdocument,")
    assert list(csv.reader(content.splitlines()))[1][2] == (text if "#" in text else f"'{text}")


@settings(derandomize=True, deadline=None)
@given(st.text("'=-a \t"))
def test_escaping_can_be_undone(text):
    assert unescape_cell(escape_cell(text)) == text


def test_xlsx_keeps_control_characters_and_names_a_cell_that_is_too_long(tmp_path, caplog):
    texts = ["a\x0cb\r\nc _x0041_", "x" * 40_000]
    path = write(tmp_path / "t.xlsx", [Prediction("a", [Answer(t, [(0, 1)]) for t in texts])])
    assert [row["answer"] for _, row in read_rows(path, "answer")] == [texts[0], "x" * 32_766 + "…"]
    assert "The answer in row 3 is cut" in caplog.text
