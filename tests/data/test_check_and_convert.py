import json
from pathlib import Path

import pytest
import tiny
from click.testing import CliRunner
from made_documents import pdf

from spanread import load
from spanread.cli.main import cli

NBME = Path(__file__).parents[2] / "examples/nbme"
ROW = {"question": "What?", "context": "red cap"}


def run(*arguments):
    return CliRunner().invoke(cli, [str(argument) for argument in arguments])


def jsonl(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def faulty(tmp_path):
    return (
        jsonl(
            tmp_path / "train.jsonl",
            ROW | {"id": "off", "answers": [{"text": "cap", "spans": [[3, 6]]}]},
            ROW | {"id": "edged", "answers": [{"spans": [[3, 7]]}]},
            ROW | {"id": "far", "answers": [{"text": "hat", "spans": [[30, 33]]}]},
            ROW | {"id": "twice", "context": "tin", "answers": []},
        ),
        jsonl(tmp_path / "dev.jsonl", ROW | {"id": "leak"}, ROW | {"id": "twice"}),
    )


def test_check_names_each_faulty_record(faulty):
    report = json.loads(run("check", *faulty, "--json").stdout)
    assert {finding["id"]: finding["kind"] for finding in report["findings"]} == {
        "off": "moved",
        "edged": "white_space",
        "far": "out_of_range",
        "twice": "duplicate_id",
        "leak": "shared",
    }
    assert (report["examples"], report["documents"], report["unlabelled"]) == (6, 2, 2)
    assert report["positive_share"] == 0.75
    assert report["lengths"]["answer"] == {"min": 3, "median": 3, "p95": 4, "max": 4}


def test_check_prints_for_people_and_can_fail_a_build(faulty):
    result = run("check", *faulty)
    assert result.exit_code == 0
    assert "off: 'cap' is labelled at [3,6), which holds ' ca'; now [4,7)" in result.stdout
    assert "Repaired on loading: 1. Problems left: 4." in result.stdout
    assert run("check", *faulty, "--strict").exit_code == 1
    assert run("check", NBME, "--strict").exit_code == 0


def test_check_reads_past_a_bad_record_and_convert_writes_nothing(tmp_path):
    path = jsonl(tmp_path / "a.jsonl", ROW, {"id": "bad"}, ROW)
    result = run("check", path)
    assert result.exit_code == 2
    assert "Examples: 2" in result.stdout
    assert "bad: it has no question" in result.stdout
    assert run("convert", path, "-o", tmp_path / "b.jsonl").exit_code == 2
    assert list(tmp_path.iterdir()) == [path]


def test_convert_loses_nothing(tmp_path):
    out = tmp_path / "out.jsonl"
    assert run("convert", NBME, "-o", out).exit_code == 0
    assert load(out) == load(NBME, unlabelled=True)
    assert run("convert", NBME, "-o", out, "--rows-only").exit_code == 0
    assert load(out) == load(NBME)
    assert "both an input and the output" in run("convert", tmp_path, "-o", out).stderr


def test_convert_builds_papers_from_documents_and_a_table(tmp_path):
    papers, table, out = tmp_path / "papers", tmp_path / "labels.csv", tmp_path / "out.jsonl"
    papers.mkdir()
    (papers / "a.pdf").write_bytes(pdf("We use the Tin corpus.", "It has maps."))
    (papers / "b.txt").write_text("No data here.")
    (papers / "c.txt").write_text("Not read yet.")
    table.write_text("File name;Passage\nA.pdf;the Tin  corpus\na;It has maps.\nb.txt;\n")
    assert run("convert", papers, "--labels", table, "-o", out).exit_code == 0
    a, b, c = load(out)
    assert [answer.text for answer in a.answers if answer.spans] == [
        "the Tin corpus",
        "It has maps.",
    ]
    assert (a.title, b.answers, c.answers) == ("a", [], None)

    table.write_text("file,passage\nd.pdf,text\n")
    result = run("convert", papers, "--labels", table, "-o", out)
    assert "line 2: 'd.pdf' names 0 documents" in result.stderr


def test_check_finds_the_answers_that_a_model_cannot_reach(tmp_path):
    tiny.scripted_folder(tmp_path / "model")
    row = {"question": "what", "context": "red " * 200}
    path = jsonl(
        tmp_path / "a.jsonl",
        row | {"id": "fine", "answers": [{"spans": [[400, 419]]}]},
        row | {"id": "long", "answers": [{"spans": [[400, 423]]}]},
        row | {"id": "spread", "answers": [{"spans": [[0, 3], [400, 403]]}]},
        row | {"id": "wordy", "question": "what " * 600, "answers": [{"spans": [[0, 3]]}]},
    )
    options = ["--base", tmp_path / "model", "--window", 64, "--max-answer-tokens", 5]
    report = json.loads(run("check", path, *options, "--json").stdout)
    assert [finding["id"] for finding in report["findings"]] == ["long", "spread", "wordy"]
    assert "Out of reach: 75.0% (3 of 4 located answers)" in run("check", path, *options).stdout


def test_check_sets_no_length_limit_where_the_tag_head_would_be_trained(
    tmp_path, tiny_base, tiny_model
):
    row = {"question": "what", "context": "red " * 200, "answers": [{"spans": [[0, 399]]}]}
    single = jsonl(tmp_path / "single.jsonl", row)
    multi = jsonl(tmp_path / "multi.jsonl", row | {"multi": True})
    assert "Out of reach: 0.0%" in run("check", multi, "--base", tiny_base).stdout
    assert "Out of reach: 100.0%" in run("check", single, "--base", tiny_base).stdout
    assert "Out of reach: 100.0%" in run("check", multi, "--base", tiny_model).stdout


def test_check_finds_a_grids_answers_in_its_documents(tiny_model):
    grid, fields = (NBME.with_name("leases") / name for name in ("grid.csv", "fields.csv"))
    report = json.loads(
        run("check", grid, "--questions", fields, "--base", tiny_model, "--json").stdout
    )
    assert report["reach"]["answers"] > 0
    assert report["reach"]["out_of_reach"] == 0
