"""The docs' examples run, and what they name exists. The competition's page has its own test."""

import importlib
import json
import re
import shlex
import shutil
from pathlib import Path

import made_documents
import openpyxl
import pytest
import tasks
from click.testing import CliRunner
from fake_llm import fake_llm, quoting

import spanread
from spanread import heads
from spanread.cli.main import cli
from spanread.data.formats import FORMATS
from spanread.heads.registry import HEADS

ROOT = Path(__file__).parents[1]
PAGES = [str(path.relative_to(ROOT)) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]]
TESTED_APART = {"docs/competition.md", "docs/extending.md"}
LEASE = "The lease ends in May. The tenant pays. Signed by the tenant."


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("spanread ")]


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A folder with the files that the docs speak of."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(ROOT / "examples/nbme", "nbme")
    for name in "contracts", "letters", "shards":
        Path(name).mkdir()
        for number in range(3):
            Path(name, f"{number}.txt").write_text(f"{LEASE} Copy {number}.")
    for name in "my-reader", "runs/first":
        shutil.copytree(ROOT / "tests/stored/models/span", name)
    rows = [{"id": str(n)} | row for n, row in enumerate(tasks.span_rows(40))]
    for name in "labelled", "questions", "notes", "new", "huge":
        tasks.write(Path(f"{name}.jsonl"), rows)
    for name in "train.json", "dev.json":
        Path(name).write_text(json.dumps(rows))
    tasks.write(Path("predictions.jsonl"), [{"id": row["id"], "answers": []} for row in rows])
    submission = [f"{example.id},\n" for example in spanread.load("nbme")]
    for name in "new.csv", "old.csv":
        Path(name).write_text("id,location\n" + "".join(submission))
    Path("lease.pdf").write_bytes(made_documents.pdf(LEASE))
    Path("questions.txt").write_text("Who pays?\n")
    Path("more.csv").write_text(f"id,question,context\nlease,Who pays?,{LEASE}\n")
    exam = openpyxl.Workbook()
    exam.active.append(["Passage", "question", *"ABCD", "Key"])
    exam.active.append([LEASE, "When?", "May", "June", "July", "never", "A"])
    exam.save("exam.xlsx")
    return rows


def review(table):
    book = openpyxl.load_workbook(table)
    header, *rows = book.active.rows
    for row in rows:
        row[[cell.value for cell in header].index("correction")].value = "The tenant"
    book.save(table)


@pytest.mark.parametrize("page", sorted(set(filter(commands, PAGES)) - TESTED_APART))
def test_the_commands_run(page, desk, tiny_base, tiny_model):
    """Tiny models stand in for large ones. Servers and clusters, tested elsewhere, only parse."""
    with fake_llm(quoting("May")) as llm:
        for words in commands(page):
            if words[0] == "serve" or "--ray" in words:
                assert cli.get_command(None, words[0]).make_context(words[0], words[1:])
                continue
            if words[0] == "predict":  # Another page reads this output, so the desk has a copy.
                Path("predictions.jsonl").unlink(missing_ok=True)
            if words[0] == "train":
                shutil.rmtree(words[words.index("-o") + 1], ignore_errors=True)
                if "--questions" not in words or "--head" in words:
                    words += ["--base", str(tiny_base), "--epochs", "1"]
            elif "--llm" in words:
                words += ["--llm", llm.url]
            elif "deepset/roberta-base-squad2" in words or not words[-1].isascii():
                words += ["--model", str(tiny_model)]
            result = CliRunner().invoke(cli, words, catch_exceptions=False)
            assert result.exit_code == 0, (words, result.stderr)
            if words[-1] == "answers.xlsx":
                review(words[-1])


@pytest.mark.parametrize("page", sorted({p for p in PAGES if blocks(p, "python")} - TESTED_APART))
def test_the_python_examples_run(page, desk):
    def reply(request):
        return {"evidence": [], "answer": "Bob"} if "older" in request.asked else {"answers": []}

    with fake_llm(reply) as llm:
        for block in blocks(page, "python"):
            code = block.replace("http://localhost:8080/v1", llm.url)
            exec(code, {"spanread": spanread, "rows": desk})


def test_the_head_in_extending_trains_and_answers(desk, tiny_base, monkeypatch):
    Path("src/spanread/heads/word").mkdir(parents=True)
    for block in blocks("docs/extending.md", "python"):
        if block.startswith("# src/spanread/heads/"):
            Path(block.split()[1]).write_text(block)
    folder = str(Path("src/spanread/heads").resolve())
    monkeypatch.setattr(heads, "__path__", [*heads.__path__, folder])
    head = importlib.import_module("spanread.heads.word.head").WORD
    monkeypatch.setitem(HEADS, "word", head)
    spanread.train("labelled.jsonl", "run", head="word", base=str(tiny_base), epochs=1)
    reader = spanread.Reader.load("run", always_answer=True)
    [answer] = reader.ask("where", desk[0]["context"])
    assert reader.head == "word"
    assert answer.text in desk[0]["context"].split()


def test_the_format_in_extending_reads_cards(tmp_path):
    module = {}
    exec(next(b for b in blocks("docs/extending.md", "python") if "DataFormat(" in b), module)
    (tmp_path / "cards.csv").write_text("My cards\nNote,Front,Back\nAnn pays.,Who pays?,Ann\n")
    FORMATS.append(module["FORMAT"])
    try:
        [card] = spanread.load(tmp_path / "cards.csv")
    finally:
        FORMATS.pop()
    assert (card.question, card.answers[0].spans) == ("Who pays?", [(0, 3)])


def test_the_readme_shows_real_output(desk):
    [block] = blocks("README.md", "console")
    command, shown = block.split("\n", 1)
    printed = CliRunner().invoke(cli, shlex.split(command)[2:]).stdout
    assert printed[:-5] == shown[:-5]
    assert float(printed[-5:]) == pytest.approx(float(shown[-5:]), abs=0.1)  # By processor.


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)(\S+?)\)", (ROOT / page).read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], link
