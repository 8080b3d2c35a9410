import json
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from made_documents import pdf, word

from spanread import Answer, Document, Prediction
from spanread.cli.display import show_answers
from spanread.cli.main import cli


@pytest.fixture
def ask(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["--model", str(tiny_model), "--always-answer"]
    return lambda *words, stdin=None: CliRunner().invoke(cli, ["ask", *words, *options], stdin)


def test_the_default_model_shows_the_answer_in_its_sentence_with_file_and_page(tmp_path):
    path = tmp_path / "kiln.pdf"
    path.write_bytes(
        pdf("This is a survey.", "It is old. The kiln stands in Old Lowick. It is shut.")
    )
    result = CliRunner().invoke(cli, ["ask", "Where does the kiln stand?", str(path)])
    answer, sentence, source = map(str.strip, result.stdout.splitlines())
    assert (answer, sentence) == ("Old Lowick", "The kiln stands in [[Old Lowick]].")
    assert source.startswith(f"{path}, page 2, score ")


@pytest.mark.parametrize("paths", [[], ["-"]])
def test_offsets_into_standard_input_count_its_line_ends(ask, paths):
    text = "\r\n\r\n\r\nthe key\r\nis here"
    result = ask("Where?", *paths, "--json", "--top-k", "2", stdin=text.encode())
    answers = json.loads(result.stdout)["answers"]
    assert answers
    assert all(answer["text"] == text[slice(*answer["spans"][0])] for answer in answers)


def test_several_files_give_one_ranking_despite_one_that_fails(ask):
    Path("a.html").write_text("<p>key</p>")
    Path("b.docx").write_bytes(word("box"))
    Path("c.pdf").write_bytes(pdf(""))
    result = ask("Where?", ".", "--json", "--top-k", "20")
    answers = json.loads(result.stdout)["answers"]
    assert {answer["document"] for answer in answers} == {"a.html", "b.docx"}
    assert answers == sorted(answers, key=lambda answer: -answer["score"])
    assert result.exit_code == 2
    assert "c.pdf is a PDF with no text layer" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["Where?"], "nothing to read"),
        (["Where?", "absent.txt"], "absent.txt does not exist"),
        (["Where?", "A passage, given where a path belongs. " * 20], "--text"),
        ([" ", "--text", "key"], "question is empty"),
        (["Where?", "--text", "key", "--top-k", "0"], "--top-k"),
    ],
)
def test_bad_input_exits_2_with_a_message(ask, words, message):
    result = ask(*words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_no_answer_is_said_plainly():
    assert show_answers(Prediction("1", []), [Document("text")]) == "No answer."


def test_a_document_cannot_act_in_the_terminal():
    document = Document("\x1b]0;title\x07 [red]the\r\nkey\x1b[2J", "a\x1b[1m.txt")
    shown = show_answers(Prediction("1", [Answer.quote(document, [(16, 24)], 0.5)]), [document])
    assert click.unstyle(shown).splitlines() == [
        "the key",
        r"   \x1b]0;title\x07 [red][[the key]]\x1b[2J",
        r"   a\x1b[1m.txt, score 0.50",
    ]
