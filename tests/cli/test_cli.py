import errno
import itertools
import os
import subprocess
import sys
from importlib.metadata import version

import click
import pytest
from click.testing import CliRunner

from spanread import ModelError
from spanread.cli import progress
from spanread.cli.main import cli
from spanread.cli.reading_options import reading_options


@pytest.mark.parametrize("name", cli.list_commands(click.Context(cli)))
def test_each_command_has_an_example(name):
    assert f"  spanread {name} " in CliRunner().invoke(cli, [name, "--help"]).stdout


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "spanread", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "torch", "onnxruntime", "tokenizers", "huggingface_hub", "rich"}


def test_version():
    assert version("spanread") in CliRunner().invoke(cli, ["--version"]).stdout


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (ModelError("No \x1b[2J model."), 2, r"Error: No \x1b[2J model."),
        (PermissionError(errno.EACCES, "Denied", "out"), 2, "Error: out: Denied."),
        (
            OSError(errno.ENOSPC, "No space"),
            2,
            "Error: No space. Free some space and run the command again.",
        ),
        (KeyboardInterrupt(), 130, "Interrupted."),
    ],
)
def test_a_failure_is_one_message(monkeypatch, error, status, message):
    def fail():
        raise error

    monkeypatch.setattr("spanread.Reader.load", fail)
    result = CliRunner().invoke(cli, ["ask", "Why?", "--text", "So."])
    assert (result.exit_code, result.stdout, result.stderr) == (status, "", message + "\n")


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "spanread", "ask", "--help"]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, b"")


def test_only_the_options_given_reach_the_reader():
    seen = []
    command = click.command("read")(reading_options(lambda reading: seen.append(reading)))
    CliRunner().invoke(command, [])
    CliRunner().invoke(command, ["--all", "--threshold", "0", "--top-k", "3"])
    assert seen == [{}, {"all_answers": True, "threshold": 0, "top_k": 3}]


def test_a_log_gets_lines_whose_eta_leaves_out_earlier_work(monkeypatch, capsys):
    monkeypatch.setattr(progress, "monotonic", itertools.count(0, 5).__next__)
    assert list(progress.progress("abcd", total=100, done=90)) == list("abcd")
    lines = capsys.readouterr().err.split("\n")
    assert [line.partition(" (")[0] for line in lines] == [
        "92% 92/100 questions, ETA 0:00:40",
        "94% 94/100 questions, ETA 0:00:30",
        "",
    ]
