"""No command writes over what it reads, or over anyone's work."""

import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from openpyxl import load_workbook

from spanread.cli.main import cli

STORED = Path(__file__).parents[1] / "stored"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "convert data/a.jsonl -o data/a.jsonl",
        "convert data -o data/a.jsonl",
        "convert data/a.jsonl -o link.jsonl",
        "convert data --corrections fixes.jsonl -o fixes.jsonl",
        "convert docs --labels fixes.jsonl -o fixes.jsonl",
        "predict data --model model -o data/../data/a.jsonl",
        "predict data --model model -o model/config.json",
        "predict data --model folds -o folds/examples.jsonl",
        "predict docs --model model --questions asked.csv -o asked.csv",
        "blend model other --dev data -o model",
        "blend model other --dev data -o data",
        "evaluate data/a.jsonl --model model --report link.html",
        "tune data --model model -o model",
        "tune data --model model -o data",
        "tune data --model model -o data/a.jsonl",
        "train data --base model -o model",
        "train data --base model -o data",
        "train data --base model -o data/a.jsonl",
    ],
)
def test_an_output_that_is_an_input_is_refused(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "models/span", "model")
    shutil.copytree(STORED / "models/joint-span", "other")
    shutil.copytree(STORED / "models/folds", "folds")
    for name, text in {
        "data/a.jsonl": (STORED / "answers/span.rows.jsonl").read_text(),
        "docs/a.txt": "north pier gate",
        "fixes.jsonl": '{"id": "q0", "answers": [], "file": "a.txt", "passage": "pier"}',
        "asked.csv": "question\nwhere\n",
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("link.jsonl").hardlink_to("data/a.jsonl")
    Path("link.html").hardlink_to("data/a.jsonl")
    before = contents()
    result = CliRunner().invoke(cli, command.split())
    assert (result.exit_code, "Give " in result.stderr) == (2, True), result.output
    assert contents() == before


WRITERS = [
    *(f"predict a.jsonl --model model -o out.{kind}" for kind in ("jsonl", "json", "csv", "xlsx")),
    "convert a.jsonl -o out.jsonl",
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "models/span", "model")
    Path("a.jsonl").write_text('{"question": "where", "context": "north pier", "answers": []}')
    return lambda command: CliRunner().invoke(cli, command.split())


def assert_refused(run, command, reason):
    shutil.rmtree("model")  # The refusal must come before the model is needed.
    before = contents()
    result = run(command)
    assert result.exit_code == 2
    assert reason in result.stderr
    assert "move or delete" in result.stderr
    assert contents() == before


@pytest.mark.parametrize("attributes", [True, False])
@pytest.mark.parametrize("command", WRITERS)
def test_an_output_is_replaced_until_someone_edits_it(run, monkeypatch, command, attributes):
    def unsupported(*_):
        raise OSError

    if not attributes:
        monkeypatch.setattr(os, "setxattr", unsupported, raising=False)
    output = Path(command.split()[-1])
    output.touch()
    assert [run(command).exit_code for _ in range(2)] == [0, 0]
    if output.suffix == ".xlsx":
        book = load_workbook(output)
        book.create_sheet("notes")
        book.save(output)
    else:
        output.write_bytes(output.read_bytes().replace(b"a-1", b"a-2"))
    assert_refused(run, command, "has been changed since")


@pytest.mark.parametrize("command", WRITERS)
def test_a_file_from_elsewhere_is_not_replaced(run, command):
    shutil.copy("a.jsonl", command.split()[-1])
    assert_refused(run, command, "no record of being written")


def test_predictions_do_not_replace_converted_labels(run):
    assert run("convert a.jsonl -o out.jsonl").exit_code == 0
    assert_refused(run, WRITERS[0], "no record of being written by `spanread predict`")
