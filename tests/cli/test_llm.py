import csv
import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from click.testing import CliRunner
from fake_llm import failure, fake_llm, quoting
from servers import PATIENCE, wait_until

from spanread.cli.main import cli
from spanread.data.predictions import load_predictions

TEXT = "Ann is 30. It rained all day. Bob is 40."
OLDER = {"answer": "Bob is older", "evidence": ["Ann is 30", "Bob is 40", "Cy is 50"]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        {"id": n, "question": "Which?", "context": f"{TEXT} Box {n}.", "answers": [{"text": n}]}
        for n in "567"
    ]
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def run(fake, *arguments):
    return CliRunner().invoke(cli, [*arguments, "--llm", fake.url, "--model", "m"])


def test_ask_marks_a_free_form_answer_and_counts_what_was_not_found():
    with fake_llm(OLDER) as fake:
        result = run(fake, "ask", "Who is older?", "--text", TEXT, "--free-form")
    assert [line.strip() for line in result.stdout.splitlines()] == [
        "Bob is older",
        "[[Ann is 30]].",
        "[[Bob is 40]].",
        "in the model's own words, score 0.67",
    ]
    assert "1 of the LLM's quotations could not be located" in result.stderr


def test_stored_predictions_and_tables_keep_the_mark_and_the_count():
    with fake_llm(OLDER) as fake:
        for name in "out.jsonl", "out.csv":
            result = run(fake, "predict", "in.jsonl", "-o", name, "--free-form")
            assert "3 of the LLM's quotations" in result.stderr
    first = load_predictions("out.jsonl")[0]
    assert (first.unlocated, first.answers[0].generated) == (1, True)
    row = next(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert (row["generated"], row["unlocated"], row["start"]) == ("yes", "1", "")
    assert row["sentence"] == "Ann is 30. … Bob is 40."


@pytest.mark.parametrize("fault", ["{", failure(401)])
def test_a_second_run_asks_only_for_what_failed(fault):
    box = quoting(r"(?<=Box )\d")
    command = "predict", "in.jsonl", "-o", "out.jsonl", "--concurrency", "16"
    count = len(Path("in.jsonl").read_text("utf-8").splitlines())

    def reply(request):
        if "Box 7" not in request.document:
            return box(request)
        wait_until(lambda: len(fake.requests) == count)  # A fatal reply stops what is yet unsent.
        return fault

    with fake_llm(reply) as fake:
        assert run(fake, *command).exit_code == 2
        fake.replies, fake.requests = [box], []
        assert run(fake, *command).exit_code == 0
    assert len(fake.requests) == 1
    assert [one.answers[0].text for one in load_predictions("out.jsonl")] == list("567")
    assert not list(Path().glob(".*"))


def test_evaluate_scores_an_llm():
    with fake_llm(quoting(r"(?<=Box )\d")) as fake:
        result = run(fake, "evaluate", "in.jsonl", "--json")
    assert json.loads(result.stdout)["scores"]["f1"] == 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--free-form", "--free-form is for an LLM"),
        ("--concurrency 2", "--concurrency is for an LLM"),
        ("--llm URL", "Add --model"),
        ("--llm URL --model m --device cpu", "--device is for a model on this machine"),
        ("--llm URL --model m --ray local", "Leave out --ray"),
    ],
)
def test_options_that_do_not_fit_are_refused(arguments, message):
    with fake_llm([]) as fake:
        line = f"predict in.jsonl -o out.jsonl {arguments}".replace("URL", fake.url)
        result = CliRunner().invoke(cli, line.split())
    assert (result.exit_code, fake.requests) == (2, [])
    assert message in result.stderr


def test_nothing_is_sent_without_the_option(tiny_model, monkeypatch):
    with fake_llm([]) as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", fake.url)
        result = CliRunner().invoke(cli, ["ask", "Q", "--text", TEXT, "--model", str(tiny_model)])
    assert (result.exit_code, fake.requests) == (0, [])


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_ctrl_c_does_not_wait_for_a_reply():
    asked, done = threading.Event(), threading.Event()
    start = "import signal; signal.signal(2, signal.default_int_handler); import spanread.__main__"
    with fake_llm(lambda request: asked.set() or done.wait()) as fake:
        line = ["ask", "Who?", "--text", TEXT, "--llm", fake.url, "--model", "m"]
        process = subprocess.Popen([sys.executable, "-c", start, *line])
        try:
            assert asked.wait(PATIENCE)
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 130
        finally:
            done.set()
            process.kill()
