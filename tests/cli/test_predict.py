import csv
import hashlib
import json
import subprocess
import sys
from collections import deque
from pathlib import Path

import pytest
from click.testing import CliRunner
from made_documents import pdf

from spanread import Answer, DataError, Prediction
from spanread.api.jobs import examples_job
from spanread.api.journal import open_journal
from spanread.api.predict import predict_to_file
from spanread.cli.main import cli
from spanread.data.predictions import load_predictions

OUT, JOURNAL = Path("out.jsonl"), Path(".out.jsonl.partial")


class FirstWord:
    """A reader that reads ahead, notes what it answers, and can be interrupted."""

    def __init__(self, stop_after=None, fingerprint="a", failing=""):
        self.failing = failing
        self.answered, self.stop_after, self.fingerprint = [], stop_after, fingerprint

    def predict(self, examples):
        ahead = deque()
        for example in examples:
            ahead.append(example)
            if len(ahead) > 2:
                yield self.answer(ahead.popleft())
        yield from map(self.answer, ahead)

    def answer(self, example):
        if len(self.answered) == self.stop_after:
            raise KeyboardInterrupt
        if example.id in self.failing:
            return Prediction(example.id, error="It failed.")
        self.answered.append(example.id)
        (source,) = example.sources
        return Prediction(example.id, [Answer.quote(source, [(0, source.text.index(" "))])])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_data(ids="abcdef", **contexts):
    rows = [{"id": i, "question": "What?", "context": contexts.get(i, f"{i} is it.")} for i in ids]
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def run(reader, output=OUT):
    predict_to_file(examples_job([Path("in.jsonl")]), output, lambda: reader)
    return "".join(reader.answered)


def interrupt(after=4, output=OUT):
    with pytest.raises(KeyboardInterrupt):
        run(FirstWord(stop_after=after), output)


def written():
    return [json.loads(line) for line in OUT.read_text().splitlines()]


def answers():
    return "".join(row["answers"][0]["text"] for row in written())


def predict(model, *arguments):
    return CliRunner().invoke(
        cli, ["predict", *arguments, "--model", str(model), "--always-answer"]
    )


@pytest.mark.parametrize("name", ["out.jsonl", "out.json", "out.csv"])
def test_a_stopped_run_is_finished_without_redoing_rows(name):
    write_data()
    run(FirstWord(), whole := Path(f"whole-{name}"))
    interrupt(output=Path(name))
    assert not Path(name).exists()
    assert run(FirstWord(), Path(name)) == "ef"
    assert Path(name).read_bytes() == whole.read_bytes()
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("ending", [b"", b"\0\0\0\n"])
@pytest.mark.parametrize("cut", [1, 9])
def test_a_torn_last_line_is_read_again(cut, ending):
    write_data()
    interrupt()
    JOURNAL.write_bytes(JOURNAL.read_bytes()[:-cut] + ending)
    assert run(FirstWord()) == "def"
    assert answers() == "abcdef"


def test_results_of_another_model_or_other_options_are_not_kept():
    write_data()
    interrupt()
    assert run(FirstWord(fingerprint="b")) == "abcdef"


@pytest.mark.parametrize(
    ("ids", "changes", "read", "result"),
    [("abcdef", {"c": "X is it."}, "cdef", "abXdef"), ("ab", {}, "", "ab")],
)
def test_results_for_changed_input_are_not_kept(ids, changes, read, result):
    write_data()
    interrupt()
    write_data(ids, **changes)
    assert run(FirstWord()) == read
    assert answers() == result


@pytest.mark.parametrize(("still_failing", "errors"), [("b", ["b"]), ("", [])])
def test_a_stored_failure_is_kept_only_while_it_lasts(still_failing, errors):
    write_data()
    with pytest.raises(KeyboardInterrupt):
        run(FirstWord(stop_after=3, failing="b"))
    assert run(FirstWord(failing=still_failing)) == ("ef" if errors else "bef")
    assert [row["id"] for row in written() if "error" in row] == errors


def test_a_mended_failure_survives_another_stop():
    write_data()
    with pytest.raises(KeyboardInterrupt):
        run(FirstWord(stop_after=2, failing="ac"))
    interrupt(after=1)
    assert run(FirstWord()) == "cef"
    assert answers() == "abcdef"
    assert not list(Path().glob(".*"))


def test_an_earlier_output_stays_until_the_new_one_is_whole():
    write_data()
    run(FirstWord())
    write_data("uvwxyz")
    interrupt()
    assert answers() == "abcdef"


def test_a_second_run_on_one_output_is_refused():
    write_data()
    with open_journal(OUT), pytest.raises(DataError, match="Another run is writing"):
        run(FirstWord())
    assert run(FirstWord()) == "abcdef"


@pytest.mark.parametrize(
    ("ids", "output", "message"),
    [
        ("ab", "in.jsonl", "both an input and the output"),
        ("ab", "out.txt", "ends in .jsonl"),
        ("ab", ".", "is a folder"),
        ("aba", "out.json", "'a' is used twice"),
        ("", "out.jsonl", "empty|no examples|no records"),
    ],
)
def test_a_hopeless_job_is_refused_before_the_model_loads(ids, output, message):
    write_data(ids)
    with pytest.raises(DataError, match=message):
        predict_to_file(examples_job([Path("in.jsonl")]), Path(output), pytest.fail)
    assert [path.name for path in Path().iterdir()] == ["in.jsonl"]


def test_a_file_in_an_input_folder_is_not_overwritten():
    write_data()
    with pytest.raises(DataError, match="input"):
        predict_to_file(examples_job([Path()]), Path("in.jsonl"), pytest.fail)


def test_a_correction_made_during_a_run_is_kept_and_so_is_the_work():
    write_data()
    table = Path("out.csv")

    def review():
        table.write_text("document;question;Correction\na.txt;What?;OK\n")
        return FirstWord()

    with pytest.raises(DataError, match="could erase"):
        predict_to_file(examples_job([Path("in.jsonl")]), table, review)
    assert table.rename("reviewed.csv").read_text().endswith("OK\n")
    assert run(FirstWord(), table) == ""
    assert len(table.read_text().splitlines()) == 7


def test_an_answer_from_a_scan_is_marked_in_a_table_and_read_back():
    class Scanner(FirstWord):
        def answer(self, example):
            return Prediction(example.id, [Answer("a", [(0, 1)], ocr=example.id == "b")])

    write_data("ab")
    run(Scanner())
    assert [p.answers[0].ocr for p in load_predictions(OUT)] == [False, True]
    run(Scanner(), table := Path("out.csv"))
    assert [row["ocr"] for row in csv.DictReader(table.read_text().splitlines())] == ["", "yes"]
    run(FirstWord(), table)
    assert "ocr" not in table.read_text()


def test_a_bad_record_is_reported_by_line_and_the_rest_go_on(tiny_model):
    write_data("ab")
    Path("in.jsonl").write_text(Path("in.jsonl").read_text().replace("\n", "\n{broken\n", 1))
    result = predict(tiny_model, "in.jsonl", "-o", "out.jsonl")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.count("line 2") == 1
    assert ["error" in row for row in written()] == [False, True, False]
    assert "are left out of out.json" in predict(tiny_model, "in.jsonl", "-o", "out.json").stderr
    assert list(json.loads(Path("out.json").read_text())) == ["a", "b"]


def test_documents_by_questions(tiny_model):
    Path("docs").mkdir()
    Path("docs/a.pdf").write_bytes(pdf("", "The key is in the box."))
    Path("docs/b.pdf").write_bytes(pdf(""))
    Path("docs/q.txt").write_text("Where?\nWhat?\n")
    result = predict(tiny_model, "docs", "--questions", "docs/q.txt", "-o", "out/t.csv")
    assert result.exit_code == 2
    assert result.stderr.count("no text layer") == 1
    rows = list(csv.DictReader(Path("out/t.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["document"], row["question"], row["page"]) for row in rows] == [
        ("../docs/a.pdf", "Where?", "2"),
        ("../docs/a.pdf", "What?", "2"),
        ("../docs/b.pdf", "Where?", ""),
        ("../docs/b.pdf", "What?", ""),
    ]
    assert rows[0]["sentence"] == "The key is in the box."
    assert rows[0]["answer"] in rows[0]["sentence"]
    assert "no text layer" in rows[3]["error"]


def test_nbme_data_gives_a_submission(tiny_model):
    Path("nbme").mkdir()
    Path("nbme/patient_notes.csv").write_text("pn_num,case_num,pn_history\n16,0,no fever\n")
    Path("nbme/features.csv").write_text("feature_num,case_num,feature_text\n0,0,Fever\n")
    Path("nbme/test.csv").write_text("id,case_num,pn_num,feature_num\n00016_000,0,16,0\n")
    assert CliRunner().invoke(cli, ["convert", "nbme", "-o", "nbme.jsonl"]).exit_code == 0
    for source in ("nbme", "nbme/test.csv", "nbme.jsonl"):
        assert predict(tiny_model, source, "-o", "s.csv").exit_code == 0
        header, (name, location) = csv.reader(Path("s.csv").read_text().splitlines())
        start, end = map(int, location.split(";")[0].split())
        assert (header, name) == (["id", "location"], "00016_000")
        assert 0 <= start < end <= len("no fever")
    assert "input" in predict(tiny_model, "nbme/test.csv", "-o", "nbme/features.csv").stderr
    write_data()
    assert predict(tiny_model, "nbme.jsonl", "in.jsonl", "-o", "mixed.csv").exit_code == 0
    assert "id,question,answer" in Path("mixed.csv").read_text()


def test_a_document_is_digested_once_for_all_its_questions(monkeypatch):
    sizes, sha256 = [], hashlib.sha256
    monkeypatch.setattr(hashlib, "sha256", lambda data: sizes.append(len(data)) or sha256(data))
    text = "word " * 20_000
    write_data(**dict.fromkeys("abcdef", text))
    assert run(FirstWord()) == "abcdef"
    assert len(text) < sum(sizes) < 2 * len(text)


def test_a_killed_process_is_finished_by_the_same_command(tiny_model):
    ids = [str(n) for n in range(300)]
    write_data(ids)
    arguments = ["in.jsonl", "-o", "out.jsonl"]
    # The process dies without any clean-up as it is about to store its 101st result.
    script = (
        "import itertools, os; from spanread.api.journal import Journal as J; "
        "from spanread.cli.main import main; add, n = J.add, itertools.count(); "
        "J.add = lambda *a: add(*a) if next(n) < 100 else os._exit(9); main()"
    )
    options = ["--model", str(tiny_model), "--always-answer"]
    assert subprocess.call([sys.executable, "-c", script, "predict", *arguments, *options]) == 9
    assert not OUT.exists()
    assert "finished 100 of 300" in predict(tiny_model, *arguments).stderr
    assert [row["id"] for row in written()] == ids
