import json

import pytest
from click.testing import CliRunner

from spanread.cli.main import cli


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("gold.jsonl", *(row(f"q{n}", context=f"Box {n} holds the brass key.") for n in range(4)))
    write("half.json", {"q0": "brass key", "q1": "the brass key", "q2": "box", "q3": ""})
    return lambda line, *more: CliRunner().invoke(cli, [*line.split(), *map(str, more)])


def row(id, **fields):
    return {"id": id, "question": "What is in the box?", "answers": ["brass key"]} | fields


def write(name, *rows):
    with open(name, "w") as file:  # noqa: PTH123
        file.writelines(json.dumps(row) + "\n" for row in rows)


def test_json_goes_to_stdout_and_notes_to_stderr(run):
    write("some.json", {"q0": "brass key", "q1": "key", "q2": "", "q9": "tin"})
    result = run("evaluate gold.jsonl --predictions some.json --json")
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["metric"]) == (0, "squad")
    assert printed["scores"]["exact_match"] == 25
    assert printed["notes"] == {"missing": ["q3"], "unknown": ["q9"]}
    assert "1 ('q3')" in result.stderr
    assert "1 ('q9')" in result.stderr


def test_the_table_has_intervals_the_comparison_and_a_signature(run):
    write("all.json", {f"q{n}": "brass key" for n in range(4)})
    result = run("evaluate gold.jsonl --predictions all.json --compare half.json")
    line = next(line for line in result.stdout.splitlines() if line.startswith("f1"))
    assert line.split()[:7] == ["f1", "100.0000", "100.00", "to", "100.00", "50.0000", "+50.0000"]
    assert "Signature: squad|" in result.stdout


def test_names_in_the_breakdown_stay_text(run):
    write("odd.jsonl", row("q0", context="brass key", question="[bold]Key\x1b[2J?"))
    result = run("evaluate odd.jsonl --predictions half.json --by question")
    assert "[bold]Key\\x1b[2J?" in result.stdout


def test_a_submission_is_scored_by_characters(run, tmp_path):
    (tmp_path / "nbme").mkdir()
    for name, text in {
        "nbme/features.csv": "feature_num,case_num,feature_text\n000,0,Fever\n",
        "nbme/patient_notes.csv": "pn_num,case_num,pn_history\n00016,0,fever or chills\n",
        "nbme/train.csv": "id,case_num,pn_num,feature_num,annotation,location\n"
        "00016_000,0,00016,000,\"['fev', 'er']\",\"['0 3', '3 5']\"\n",
        "submission.csv": "id,location\n00016_000,2 5;7 9;2 3\n",
    }.items():
        (tmp_path / name).write_text(text)
    printed = json.loads(run("evaluate nbme --predictions submission.csv --json").stdout)
    assert (printed["metric"], printed["scores"]["f1"]) == ("char", 60)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--metric f1", "Choose from: squad"),
        ("--model other", "Score either predictions or a model"),
        ("--predictions half.json", "--compare"),
        ("--compare absent.json", "does not exist"),
    ],
)
def test_bad_input_exits_2(run, options, message):
    result = run(f"evaluate gold.jsonl --predictions half.json {options}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_model_scores_the_same_directly_and_through_predict(run, tiny_model):
    run("predict gold.jsonl -o out.jsonl --always-answer --model", tiny_model)
    saved = run("evaluate gold.jsonl --json --metric char --predictions out.jsonl")
    direct = run("evaluate gold.jsonl --json --metric char --always-answer --model", tiny_model)
    assert direct.exit_code == 0
    for key in "scores", "intervals", "notes":
        assert json.loads(direct.stdout)[key] == json.loads(saved.stdout)[key]


def test_a_question_that_fails_is_wrong_and_the_rest_are_scored(run, tiny_model):
    write("long.jsonl", row("long", context="brass key", question="what " * 2000))
    result = run("evaluate gold.jsonl long.jsonl --json --model", tiny_model)
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["examples"], printed["notes"]) == (2, 5, {"failed": ["long"]})
