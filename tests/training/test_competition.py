"""Folds and teachers: what they learn, what they refuse, and how they resume."""

import csv
import json
import random
import re
import shlex
import shutil
from pathlib import Path

import pytest
import tasks
import tiny
import torch
from click.testing import CliRunner
from fake_llm import failure, fake_llm, quoting
from safetensors.torch import load_file
from servers import Dictated

import spanread
from spanread import DataError, ModelError, Reader, SpanreadError
from spanread.cli.main import cli
from spanread.data.identity import disjoint
from spanread.models.provenance import Provenance
from spanread.training.history import History

ROOT = Path(__file__).parents[2]
QUICK = {"dropout": 0.0, "learning_rate": 5e-3, "adversarial": 0.0}
ROWS, MORE = tasks.tag_rows(12), tasks.tag_rows(10, 7)


@pytest.fixture(autouse=True)
def no_curves(monkeypatch):
    monkeypatch.setattr(History, "draw", lambda *_: None)


def same_weights(a, b):
    ours, theirs = (load_file(path / "model.safetensors") for path in (a, b))
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


def assignment(run):
    return json.loads((run / "folds.json").read_text())["folds"]


@pytest.fixture(scope="module")
def every_step(tiny_base):
    steps = {"adapt_epochs": 1, "mask_answers": True, "perturbation": 0.01, "layer_decay": 0.9}
    return {"base": tiny_base, "epochs": 1, "folds": 2, "unlabelled": MORE} | steps


@pytest.fixture(scope="module")
def folded(tmp_path_factory, every_step):
    return spanread.train(ROWS, tmp_path_factory.mktemp("folded") / "run", **every_step).path


@pytest.mark.parametrize("head", ["span", "tag", "choice"])
def test_folds_learn_and_their_run_is_a_model(tmp_path, tiny_base, head):
    rows, dev = tasks.ROWS[head](), tasks.ROWS[head](20, 2)
    run = spanread.train(rows, tmp_path, dev=dev, base=tiny_base, folds=2, epochs=10, **QUICK)
    key = "accuracy" if head == "choice" else "f1"
    assert len(run.folds) == 2 and min(run.scores[key], run.dev_scores[key]) > 80
    assert spanread.evaluate(rows, tmp_path / "oof.jsonl")[key] == pytest.approx(run.scores[key])
    assert spanread.evaluate(dev, model=run)[key] == pytest.approx(run.dev_scores[key], abs=3)
    assert json.loads((tmp_path / "fold-1/run.json").read_text())["result"]["epoch"] == 10


@pytest.mark.parametrize(
    ("head", "labels"), [("span", "soft"), ("tag", "soft"), ("choice", "soft"), ("tag", "hard")]
)
def test_a_teacher_is_distilled_into_another_tokenizer_without_gold(
    tmp_path, trained, head, labels
):
    base = tiny.save_model(tmp_path / "base", "roberta", "AutoModel", initializer_range=0.05)
    dev = [row | {"context": row["context"] + " ."} for row in tasks.ROWS[head](20, 9)]
    keys = {"base": base, "epochs": 8, "pseudo_labels": labels, "dev": dev}
    teacher, texts = Reader.load(trained(head)), tasks.ROWS[head](60, 8)
    if head == "tag":
        texts = [spanread.Document(row["context"]) for row in texts]
    run = spanread.train(None, tmp_path / "run", unlabelled=texts, teacher=teacher, **keys | QUICK)
    assert run.recipe["head"] == head and run.scores.get("f1", run.scores.get("accuracy")) > 85
    assert Provenance.of(run.path).documents > Provenance.of(trained(head).path).documents


def test_no_step_lets_a_folds_labels_reach_its_model(tmp_path, folded, every_step):
    changed = [
        row | {"answers": [{"spans": [[0, 2]]}]} if fold == 1 else row
        for row, fold in zip(ROWS, assignment(folded), strict=True)
    ]
    spanread.train(changed, tmp_path, **every_step)
    assert same_weights(folded / "fold-1", tmp_path / "fold-1")
    assert not same_weights(folded / "fold-2", tmp_path / "fold-2")


def random_rows():
    """Nothing in a text says which of its words is the answer, but each can be learned by heart."""
    rng, rows = random.Random(0), []
    for _ in range(48):
        words = rng.sample([word for word in tiny.WORDS if word.islower()], 4)
        rows.append(
            {"question": "what", "context": " ".join(words), "answers": [rng.choice(words)]}
        )
    return rows


@pytest.mark.parametrize(
    "step",
    [{}, {"adapt_epochs": 3, "mask_answers": True}, {"perturbation": 0.01}, {"rounds": 2}],
    ids=lambda step: "-".join(step) or "plain",
)
def test_random_labels_stay_at_chance_out_of_fold(tmp_path, tiny_base, step):
    rows, keys = random_rows(), {"base": tiny_base, "epochs": 12, "batch_tokens": 100} | QUICK
    if "rounds" in step:  # Near copies of every document, through which a teacher could tell.
        step = step | {"unlabelled": [row | {"context": row["context"] + " ."} for row in rows]}
    run = spanread.train(rows, tmp_path, folds=2, **keys | step)
    learned = [row for row, fold in zip(rows, assignment(tmp_path), strict=True) if fold == 2]
    assert spanread.evaluate(learned, model=tmp_path / "fold-1")["exact_match"] > 75
    assert run.scores["exact_match"] < 42  # Chance is 25, give or take 6.
    assert spanread.blend(run, tmp_path / "stacked", stacker=True).scores["exact_match"] < 42


def test_copies_of_validation_documents_are_not_pseudo_labelled(tmp_path, tiny_base):
    rows = [row | {"group": f"g{n // 2}"} for n, row in enumerate(ROWS)]
    copies = [
        {"question": "what", "context": "tea", "group": "g0"},
        {"question": "what", "context": "TEA ", "group": "other"},
        {"question": "what", "context": "milk", "group": "other"},
        {"question": "code", "context": rows[0]["context"].upper().replace(" ", "\n")},
    ]
    keys = {"base": tiny_base, "epochs": 1, "folds": 2, "one_pass": False}
    spanread.train(rows, tmp_path, unlabelled=copies + MORE, **keys)
    own = assignment(tmp_path)[0]
    for fold, left_out in [(own, 4), (3 - own, 0)]:
        learned = Provenance.of(tmp_path / f"fold-{fold}").documents
        assert len(disjoint(spanread.load(copies), learned)) == left_out


def test_unlabelled_data_that_is_all_copies_is_left_out(tmp_path, tiny_base, caplog):
    run = spanread.train(ROWS, tmp_path, base=tiny_base, epochs=1, folds=2, unlabelled=ROWS)
    assert len(run.folds) == 2 and "none is pseudo-labelled" in caplog.text
    assert not (tmp_path / "stages").exists()


@pytest.mark.parametrize("others", [[], ["not in the text"]])
def test_a_fold_with_every_answer_is_refused_before_training(tmp_path, tiny_base, others):
    rows = [
        {"question": "what", "context": f"tea {n}", "answers": others if n else ["tea"]}
        for n in range(4)
    ]
    with pytest.raises(DataError, match="holds every answer"):
        spanread.train(rows, tmp_path / "run", base=tiny_base, folds=2)
    assert not (tmp_path / "run").exists()


def test_blank_texts_cannot_be_adapted_to(tmp_path, tiny_base):
    rows = [row | {"context": " "} for row in tasks.choice_rows(4)]
    with pytest.raises(DataError, match="Every text is blank"):
        spanread.train(rows, tmp_path / "run", base=tiny_base, adapt_epochs=1)


def test_a_copy_in_capitals_of_a_training_text_is_not_scored(tmp_path, tiny_base):
    rows = [{"question": "what", "context": f"tea {n}", "answers": ["tea"]} for n in range(12)]
    copies = [row | {"context": row["context"].upper(), "answers": ["TEA"]} for row in rows]
    keys = {"base": tiny_base, "epochs": 1}
    for run in [
        spanread.train(rows + copies, tmp_path / "split", dev_share=0.5, **keys),
        spanread.train(rows[:8], tmp_path / "named", dev=copies, **keys),
    ]:
        learned = Provenance.of(run.path)
        assert learned.scored and learned.scored.isdisjoint(learned.documents)


@pytest.mark.parametrize("copy", [str, str.upper])
def test_a_dev_set_of_copies_is_called_a_training_score(tmp_path, tiny_base, caplog, copy):
    rows = [{"question": "what", "context": f"tea {n}", "answers": ["tea"]} for n in range(4)]
    dev = [row | {"context": copy(row["context"]), "answers": [copy("tea")]} for row in rows]
    spanread.train(rows, tmp_path, dev=dev, base=tiny_base, epochs=1)
    assert caplog.text.count("is a training score") == 1


@pytest.mark.parametrize(
    ("error", "keys", "message"),
    [
        ("It broke.", {"data": None}, "could label none"),
        ("It broke.", {"data": ROWS, "folds": 2}, "could label none"),
        (None, {"data": None}, "finds no answer"),
    ],
)
def test_a_teacher_that_labels_nothing_leaves_no_folder(tmp_path, tiny_base, error, keys, message):
    teacher = Dictated(lambda one: spanread.Prediction(one.id, error=error))
    with pytest.raises(DataError, match=message):
        spanread.train(
            output=tmp_path / "run", base=tiny_base, teacher=teacher, unlabelled=MORE, **keys
        )
    assert not (tmp_path / "run").exists()


def test_dev_scores_leave_out_what_evaluate_does(tmp_path, trained):
    dev = tasks.span_rows(6, 3)
    dev[1] |= {"answers": ["not in the text"]}
    keys = {"base": trained("span"), "epochs": 1, "metric": "char"}
    run = spanread.train(tasks.span_rows(6, 4), tmp_path, dev=dev, **keys)
    scores = spanread.evaluate(dev, model=trained("span"), metric="char")
    assert run.before["precision"] == pytest.approx(scores["precision"]) == 100


def test_training_goes_on_from_a_run_and_is_scored_on_what_that_held_back(tmp_path, tiny_base):
    rows = tasks.span_rows(30)
    first = spanread.train(rows, tmp_path / "first", base=tiny_base, epochs=1)
    for seed in (0, 1):
        run = spanread.train(rows, tmp_path / str(seed), base=first, epochs=1, seed=seed)
        assert Provenance.of(run.path) == Provenance.of(first.path)
        assert run.before["f1"] == pytest.approx(first.scores["f1"]) and run.scores
    assert spanread.train(rows, tmp_path / "own", dev=rows[:9], base=first, epochs=1).scores


def test_a_base_from_the_first_release_keeps_its_dev_scores(tmp_path, caplog):
    run = spanread.train(
        tasks.span_rows(20, 5), tmp_path, base=ROOT / "tests/stored/models/span", epochs=1
    )
    assert run.before and run.scores and "has no record" in caplog.text


def test_a_leaky_teacher_or_base_is_refused(tmp_path, tiny_base, folded):
    leaky = spanread.train(ROWS, tmp_path / "leaky", base=tiny_base, epochs=1)
    heir = spanread.train(
        ROWS[:4], tmp_path / "heir", unlabelled=MORE, teacher=folded, base=tiny_base, epochs=1
    )
    old = shutil.copytree(leaky, tmp_path / "old", ignore=shutil.ignore_patterns("learned.json"))
    for keys, message in [
        ({"teacher": leaky, "folds": 2}, "has seen .* in fold 1"),
        ({"teacher": Reader.load(heir), "folds": 2}, "has seen .* in fold 1"),
        ({"teacher": folded, "folds": 2, "fold_seed": 1}, "has seen .* in fold 1"),
        ({"teacher": old, "folds": 2}, "has no record"),
        ({"base": leaky, "folds": 2}, "The base .* has seen"),
        ({"teacher": heir, "dev": MORE}, "has seen .* in the dev set"),
    ]:
        keys = {"base": tiny_base, "unlabelled": tasks.tag_rows(4, 3)} | keys
        with pytest.raises(DataError, match=message):
            spanread.train(ROWS, tmp_path / "run", **keys)
        assert not (tmp_path / "run").exists()


def test_a_shared_group_is_a_leak_until_it_is_renamed(tmp_path, tiny_base):
    def grouped(rows, prefix=""):
        return [row | {"group": f"{prefix}{n // 2}"} for n, row in enumerate(rows)]

    keys = {"epochs": 1, "folds": 2}
    keys["base"] = spanread.train(grouped(ROWS), tmp_path / "base", base=tiny_base, epochs=1)
    with pytest.raises(DataError, match=r"Only groups are shared, such as '\d'.* rename"):
        spanread.train(grouped(MORE), tmp_path / "run", **keys)
    with pytest.raises(DataError, match=r"never saw this data\.$"):
        spanread.train(grouped(ROWS, "other-"), tmp_path / "run", **keys)
    assert spanread.train(grouped(MORE, "other-"), tmp_path / "run", **keys).folds


@pytest.mark.parametrize("role", ["teacher", "base"])
def test_no_score_comes_from_documents_that_were_learned_before(tmp_path, tiny_base, folded, role):
    keys = {"base": tiny_base, "teacher": folded, "unlabelled": MORE}
    if role == "base":
        keys = {"base": spanread.train(ROWS, tmp_path / "a", base=tiny_base, epochs=1, dev_share=0)}
    run = spanread.train(ROWS, tmp_path / "run", epochs=1, **keys)
    assert not run.scores and not disjoint(spanread.load(ROWS), Provenance.of(run.path).documents)


def test_a_folded_run_teaches_fold_by_fold(tmp_path, tiny_base, folded):
    spanread.train(
        ROWS, tmp_path, base=tiny_base, epochs=1, folds=2, teacher=folded, unlabelled=MORE
    )
    for fold in ("fold-1", "fold-2"):
        assert Provenance.of(tmp_path / fold) == Provenance.of(folded / fold)


def test_an_llm_teaches_through_the_command(tmp_path, tiny_base):
    texts = tasks.write(tmp_path / "texts.jsonl", tasks.span_rows(40))
    dev = tasks.write(tmp_path / "dev.jsonl", tasks.span_rows(10, 1))
    options = f"-o {tmp_path}/run --base {tiny_base} --epochs 10 --set learning_rate=5e-3"
    with fake_llm(quoting("north pier gate")) as fake:
        line = f"train --unlabelled {texts} --dev {dev} --teacher m --llm {fake.url} {options}"
        result = CliRunner().invoke(cli, line.split())
    assert result.exit_code == 0 and len(fake.requests) == 40
    assert float(re.search(r" f1 +(\S+)", result.stdout)[1]) > 80


def test_what_failed_as_an_endpoint_broke_is_asked_again(tmp_path, tiny_base):
    answer, keys = quoting("north pier gate"), {"base": tiny_base, "epochs": 1}
    first = [row["context"] for row in tasks.span_rows(40)[:4]]
    with fake_llm(lambda r: answer(r) if r.document in first else failure(400)) as fake:
        keys |= {"unlabelled": tasks.span_rows(40), "teacher": "m", "llm": fake.url}
        with pytest.raises(SpanreadError, match="in a row"):
            spanread.train(None, tmp_path, **keys)
        fake.replies = [answer]
        spanread.train(None, tmp_path, **keys)
    assert json.loads((tmp_path / "run.json").read_text())["result"]["pseudo_labelled"] == 40


def test_a_run_killed_again_and_again_repeats_nothing(tmp_path, folded, every_step):
    class Killed(BaseException):
        pass

    work = []

    def progress(items, total, done, unit):
        for count, item in enumerate(items, done + 1):
            if count == 3 and not done:
                raise Killed
            work.append((unit, total, count))
            yield item

    kills = 0
    while True:
        try:
            spanread.train(ROWS, tmp_path, progress=progress, checkpoint_seconds=0, **every_step)
            break
        except Killed:
            kills += 1
            with pytest.raises(ModelError, match="has not finished"):
                Reader.load(tmp_path)
            for partial in tmp_path.rglob("*.partial"):
                partial.write_bytes(partial.read_bytes() + b'{"docu')
    stages = [total for _, total, count in work if count == 1]
    assert kills == len(stages) == 8 and len(work) == sum(stages)
    assert all(same_weights(tmp_path / fold, folded / fold) for fold in ("fold-1", "fold-2"))
    assert (tmp_path / "oof.jsonl").read_text() == (folded / "oof.jsonl").read_text()
    with pytest.raises(DataError, match="folds was 2"):
        spanread.train(ROWS, tmp_path, **every_step | {"folds": None})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rounds": 2}, "Give --unlabelled"),
        ({"unlabelled": MORE, "rounds": 0}, "serves only adaptation"),
        ({"unlabelled": MORE, "llm": "http://127.0.0.1:9/v1"}, "Add --teacher"),
        ({"unlabelled": tasks.choice_rows(2)}, "does not suit a tag head"),
        ({"mask_answers": True}, "Give --adapt"),
        ({"folds": 2, "patience": 1}, "fold's own labels"),
        ({"folds": 2, "dev": ROWS}, "has seen .* in the dev set"),
        ({"folds": 1}, "folds is 1"),
        ({"folds": 2, "metric": "accuracy"}, "for examples with choices"),
        ({"metric": "accuracy"}, "for examples with choices"),
    ],
)
def test_options_that_cannot_work_are_refused_before_training(tmp_path, tiny_base, keys, message):
    with pytest.raises(DataError, match=message):
        spanread.train(ROWS, tmp_path / "run", base=tiny_base, **keys)
    assert not (tmp_path / "run").exists()


def write_nbme(folder):
    def table(name, header, rows):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header.split(), *rows])

    folder.mkdir()
    notes, rows = [], []
    for n, example in enumerate(spanread.load(tasks.tag_rows(60))):
        note, case = n // 2, n // 2 // 6 % 2
        notes += [(note, case, example.context)] * (n % 2)
        places = [";".join(f"{a} {b}" for a, b in answer.spans) for answer in example.answers]
        feature, texts = f"{case}0{n % 2}", [answer.text for answer in example.answers]
        rows.append((f"{note:05}_{feature}", case, note, feature, texts, places))
    features = [(f"{case}0{n}", case, q) for case in (0, 1) for n, q in enumerate(["no", "what"])]
    table("patient_notes", "pn_num case_num pn_history", notes)
    table("features", "feature_num case_num feature_text", features)
    table("train", "id case_num pn_num feature_num annotation location", rows[:72])
    table("test", "id case_num pn_num feature_num", [row[:4] for row in rows[-12:]])
    return {row[0]: row[5] for row in rows[-12:]}


def test_the_page_goes_from_three_files_to_a_submission_offline(tmp_path, tiny_base, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    truth = write_nbme(tmp_path / "nbme")
    for name, architecture in [("deberta", "deberta-v2"), ("roberta", "roberta")]:
        tiny.save_model(Path("models", name), architecture, "AutoModel", initializer_range=0.05)
    shutil.copytree(ROOT / "recipes", "recipes")
    smaller = "--folds 2 --adapt 1 --set batch_tokens=120"
    page = (ROOT / "docs/competition.md").read_text("utf-8")
    for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        for line in block.replace("\\\n", "").splitlines():
            if line.startswith("spanread train"):
                line += f" --epochs 4 --set learning_rate=5e-3 {smaller * ('--recipe' in line)}"
            result = CliRunner().invoke(cli, shlex.split(line)[1:])
            assert result.exit_code == 0, (line, result.output)
            assert ("Out-of-fold" in result.stdout) == ("--recipe" in line)
        submission = Path("submission.csv").read_text()
        found = {r["id"]: r["location"] for r in csv.DictReader(submission.splitlines())}
        assert list(found) == list(truth)
        assert sum(bool(found[name]) == bool(truth[name]) for name in truth) >= 10
        Path("submission.csv").unlink()
    [code] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(code.replace("base=", "epochs=1, base="), {})
    assert Reader.load("distilled").settings.questions == ["no", "what"]
