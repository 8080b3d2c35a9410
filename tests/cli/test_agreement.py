"""Every way of asking decodes alike."""

import json

import tasks
from click.testing import CliRunner

import spanread
from spanread.cli.main import cli

QUESTION = "What does the notice say?"
ANSWER = (
    "the north pier gate will stay closed on every weekday until the harbour wall and the old "
    "stone steps have been repaired"
)
CONTEXT = f"Rain fell all night. The notice says that {ANSWER}. Nobody read it."


def test_ask_predict_and_evaluate_give_the_same_long_answer(tmp_path, default_reader):
    def run(*arguments):
        return CliRunner().invoke(cli, list(map(str, arguments))).stdout

    [answer] = default_reader.ask(QUESTION, CONTEXT)
    assert len(answer.text.split()) >= 20
    rows = [{"id": "a", "question": QUESTION, "context": CONTEXT, "answers": [answer.text]}]
    gold, output = tasks.write(tmp_path / "gold.jsonl", rows), tmp_path / "out.jsonl"
    run("predict", gold, "-o", output)
    for printed in run("ask", QUESTION, "--text", CONTEXT, "--json"), output.read_text():
        assert json.loads(printed)["answers"][0]["spans"] == answer.to_dict()["spans"]
    assert json.loads(run("evaluate", gold, "--json"))["scores"]["exact_match"] == 100
    assert spanread.evaluate(gold, output).scores["exact_match"] == 100
