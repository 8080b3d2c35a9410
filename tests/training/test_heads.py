"""Each head learns its task, and the folder reads the same everywhere."""

import json
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import pytest
import tasks
import tiny
import transformers

import spanread
from spanread import DataError, ModelError, Reader
from spanread.heads.registry import HEADS
from spanread.training.recipe import Recipe

RECIPES = Path(__file__).parents[2] / "recipes"
VARIANTS = [
    ("span", {}),
    ("span", {"joint": True}),
    ("tag", {}),
    ("tag", {"one_pass": False}),
    ("choice", {}),
    ("choice", {"one_pass": False}),
]


@pytest.mark.parametrize(("head", "keys"), VARIANTS)
def test_a_head_is_chosen_learns_and_reads_alike_in_both_runtimes(trained, head, keys):
    run, rows = trained(head, **keys), tasks.ROWS[head](20, 2)
    assert run.recipe["head"] == head
    onnx, torch = (list(Reader.load(run, runtime=r).predict(rows)) for r in ("onnx", "torch"))
    scores = spanread.evaluate(rows, onnx).scores
    assert scores.get("f1", scores.get("accuracy")) > 94
    for ours, theirs in zip(onnx, torch, strict=True):
        assert {a.text: pytest.approx(a.score, abs=1e-3) for a in ours.answers} == {
            a.text: a.score for a in theirs.answers
        }


def test_a_plain_span_model_opens_in_transformers(trained):
    _, report = transformers.AutoModelForQuestionAnswering.from_pretrained(
        trained("span").path, output_loading_info=True
    )
    assert not report["missing_keys"]
    assert transformers.AutoTokenizer.from_pretrained(trained("span").path)("gate").input_ids


def test_fragments_are_joined_and_touching_mentions_stay_apart(trained):
    reader, text = Reader.load(trained("tag")), "the kiln no fever or chills in tea milk is"
    assert {a.text: a.spans for a in reader.ask("no", text)} == {
        "no fever": [(9, 17)],
        "no chills": [(9, 11), (21, 27)],
    }
    assert sorted(a.text for a in reader.ask("what", text, top_k=1)) == ["milk", "tea"]


def test_a_fixed_set_model_names_the_questions_it_knows(trained):
    with pytest.raises(DataError, match=r"never learned 'where'.*no; what"):
        Reader.load(trained("tag")).ask("where", "tea")


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
def test_reordering_options_does_not_change_their_scores(trained, runtime):
    reader = Reader.load(trained("choice", epochs=1), runtime=runtime, top_k=3)
    options, passage = ["tea", "blue key " * 10, "red"], "the kiln stands " * 400
    first, *others = (
        {a.text: a.score for a in reader.ask("what", passage, choices=order)}
        for order in permutations(options)
    )
    assert sum(first.values()) == pytest.approx(1)
    assert all(other == pytest.approx(first, abs=1e-5) for other in others)


@pytest.mark.parametrize("architecture", ["roberta", "distilbert", "electra"])
def test_one_pass_choice_agrees_across_runtimes(tmp_path, architecture):
    base = tiny.save_model(tmp_path / "base", architecture, "AutoModel")
    rows = tasks.choice_rows(12)
    run = spanread.train(rows, tmp_path / "run", base=base, epochs=1)
    onnx, torch = (
        [p.answers[0].score for p in Reader.load(run, runtime=r).predict(rows)]
        for r in ("onnx", "torch")
    )
    assert run.recipe["one_pass"]
    assert onnx == pytest.approx(torch, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "architecture"),
    [
        ("squad", "bert"),
        ("nbme", "deberta-v2"),
        ("papers", "longformer"),
        ("c3", "bert"),
        ("cmrc", "bert"),
        ("phee", "bert"),
        ("c3", "modernbert"),
    ],
)
def test_each_recipe_runs_on_a_tiny_model_of_its_architecture(tmp_path, name, architecture):
    recipe = RECIPES / f"{name}.toml"
    head = Recipe.read(recipe).head
    rows = [row | {"title": "Old Low"} for row in tasks.ROWS[head](10)]
    base = tiny.save_model(tmp_path / "base", architecture, "AutoModel")
    keys = {"base": base, "epochs": 1, "layers": 1, "frozen_layers": 0}
    run = spanread.train(rows, tmp_path / "run", recipe=recipe, **keys)
    assert json.loads((run.path / "config.json").read_text())["num_hidden_layers"] == 1
    assert all(p.answers for p in Reader.load(run, always_answer=True).predict(rows))


@pytest.mark.parametrize("joint", [False, True])
def test_a_qa_base_keeps_its_head_and_is_scored_before(tmp_path, trained, joint):
    rows, keys = (
        tasks.span_rows(30, 3),
        {"base": trained("span").path, "epochs": 1, "learning_rate": 1e-6, "joint": joint},
    )
    kept = spanread.train(rows, tmp_path / "kept", dev=tasks.span_rows(20, 4), **keys)
    assert kept.before["f1"] == kept.scores["f1"] > 94
    fresh = spanread.train(
        rows, tmp_path / "fresh", dev=tasks.span_rows(20, 4), keep_head=False, **keys
    )
    assert fresh.before is None
    assert fresh.scores["f1"] < 80


def test_lengths_and_abstention_follow_the_labels(tmp_path, tiny_base):
    rows = [
        {
            "question": "where",
            "context": f"{n} " + "key " * 200,
            "answers": [{"spans": [[2, 2 + 4 * 90 - 1]]}],
        }
        for n in range(6)
    ]
    settings = Reader.load(
        spanread.train(rows, tmp_path / "run", base=tiny_base, epochs=1)
    ).settings
    assert settings.overlap > settings.max_answer_tokens >= 90
    assert not settings.abstains


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_a_base_that_cannot_read_the_text_is_refused(tmp_path, architecture):
    rows = [
        {"question": "谁", "context": f"患者每日口服药片{n}次", "answers": ["口服"]}
        for n in range(5)
    ]
    with pytest.raises(ModelError, match="unknown tokens"):
        spanread.train(
            rows, tmp_path / "run", base=tiny.save_model(tmp_path / "base", architecture)
        )
    assert not (tmp_path / "run").exists()


def test_a_misspelt_or_mistyped_recipe_key_is_an_error(tmp_path):
    (tmp_path / "r.toml").write_text("learning_rat = 1e-4")
    with pytest.raises(DataError, match=r"r.toml: 'learning_rat'.*Did you mean learning_rate"):
        Recipe.read(tmp_path / "r.toml")
    with pytest.raises(DataError, match="epochs is 0"):
        Recipe.read(epochs=0)


def test_a_fixed_set_keeps_what_it_learned_when_a_question_is_added(tmp_path, trained):
    rows = tasks.tag_rows(10)
    rows += [row | {"question": "code", "answers": []} for row in rows[::2]]
    run = spanread.train(rows, tmp_path / "run", base=trained("tag"), epochs=1, learning_rate=1e-9)
    assert {a.text for a in Reader.load(run).ask("what", "the kiln tea milk is")} == {"tea", "milk"}


def test_a_dev_example_that_cannot_be_read_is_found_before_training(tmp_path, tiny_base):
    dev = [
        {
            "id": "wordy",
            "question": "what",
            "context": "red",
            "choices": ["tea " * 600, "key"],
            "label": 0,
        }
    ]
    with pytest.raises(DataError, match=r"wordy.*longest option"):
        spanread.train(tasks.choice_rows(8), tmp_path / "run", dev=dev, base=tiny_base)
    assert not (tmp_path / "run").exists()


def test_any_head_in_the_registry_can_be_trained(tmp_path, tiny_base, monkeypatch):
    with pytest.raises(DataError, match=r"head is 'twin'\. The heads are span, tag, choice"):
        Recipe.read(head="twin")
    monkeypatch.setitem(HEADS, "twin", replace(HEADS["tag"], name="twin"))
    scores = [
        spanread.train(tasks.tag_rows(20), tmp_path / n, base=tiny_base, head=n, epochs=2).scores
        for n in ("tag", "twin")
    ]
    assert scores[0] == scores[1] != {}
    assert "`twin` model" in (tmp_path / "twin/README.md").read_text()
