"""Folded runs and blends as folders. The models have random weights."""

import json
import shutil
from functools import cache

import pytest
import tasks
import tiny
from click.testing import CliRunner

import spanread
from spanread import Answer, DataError, ModelError, Reader
from spanread.cli.main import cli
from spanread.data.identity import document_keys, hashes
from spanread.ensemble.folds import FoldedRun
from spanread.heads.tag import decoding as tag
from spanread.heads.tag.scores import TagScores
from spanread.models.manifest import leaves
from spanread.models.provenance import Provenance
from spanread.models.settings import Settings

HEADS = {
    "span": Settings(),
    "tag": Settings(head="tag", questions=["no", "what"], link_reach=5),
    "choice": Settings(head="choice"),
}


def held(run, fold):
    return [e for e, n in zip(run.examples, run.assignment, strict=True) if n == fold]


@pytest.fixture(scope="module")
def folded(tmp_path_factory):
    @cache
    def make(head, architecture, shift=0, seed=0):
        run, settings = FoldedRun(tmp_path_factory.mktemp(architecture)), HEADS[head]
        examples = spanread.load(tasks.ROWS[head](40, seed))
        run.begin(examples, [1 + (key + shift) // 2 % 2 for key in document_keys(examples)])
        for fold in (1, 2):
            kind, labels = "AutoModelForTokenClassification", tag.outputs(settings)
            if head != "tag":
                kind, labels = ("AutoModelForQuestionAnswering", 2) if head == "span" else (kind, 1)
            path = tiny.save_model(
                run.model(fold), architecture, kind, num_labels=labels, initializer_range=fold / 5
            )
            settings.write(path)
            Provenance(hashes(held(run, 3 - fold))).write(path)
            run.write_evidence(fold, Reader.load(path).evidence(held(run, fold)))
        return run.path, run.finish()

    return make


@pytest.mark.parametrize("head", HEADS)
def test_a_folded_run_scores_as_evaluate_does_and_opens_as_a_model(folded, head):
    path, fit = folded(head, "bert")
    evaluation = spanread.evaluate(path / "examples.jsonl", path / "oof.jsonl")
    assert fit.scores == pytest.approx(evaluation.scores)
    assert len(fit.folds) == 2
    reader = Reader.load(path)
    assert reader.folders == leaves(path) == [path / "fold-1", path / "fold-2"]
    assert all(p.answers for p in reader.predict(tasks.ROWS[head](3), always_answer=True))
    assert reader.fingerprint != Reader.load(path, top_k=2).fingerprint


@pytest.mark.parametrize("stacker", [False, True])
@pytest.mark.parametrize("head", HEADS)
def test_a_blend_holds_no_text_and_works_elsewhere_without_its_runs(
    folded, tmp_path, head, stacker
):
    made = [folded(head, architecture) for architecture in ("bert", "roberta")]
    runs = [shutil.copytree(path, tmp_path / "runs" / path.name) for path, _ in made]
    result = spanread.blend(runs, tmp_path / "blend", stacker=stacker)
    assert [member.scores for member in result.members] == [fit.scores for _, fit in made]
    rows = tasks.ROWS[head](4)
    before = list(Reader.load(result).predict(rows, always_answer=True))
    shutil.rmtree(tmp_path / "runs")
    moved = result.path.rename(tmp_path / "moved")
    assert list(Reader.load(moved).predict(rows, always_answer=True)) == before
    assert all(prediction.answers for prediction in before)
    assert all((leaf / "learned.json").exists() for leaf in leaves(moved))
    files = [file for file in moved.rglob("*") if file.is_file()]
    assert not any(rows[0]["context"].encode() in file.read_bytes() for file in files)


def test_the_command_gives_each_score_and_a_folder_for_predict(folded, tmp_path):
    runs = [str(folded("tag", architecture)[0]) for architecture in ("bert", "roberta")]
    out, answers = str(tmp_path / "out"), tmp_path / "answers.jsonl"
    result = CliRunner().invoke(cli, ["blend", *runs, "-o", out])
    assert result.exit_code == 0
    assert all(word in result.stdout for word in [*runs, "the blend", "95% interval"])
    data = str(tasks.write(tmp_path / "data.jsonl", tasks.tag_rows(2)))
    assert not CliRunner().invoke(cli, ["predict", data, "--model", out, "-o", answers]).exit_code
    assert len(answers.read_text().splitlines()) == 4
    for words, message in [
        (["blend", *runs, "-o", out], "exists already"),
        (["check", data, "--base", out], "combines several models"),
        (["tune", data, "--model", out, "-o", tmp_path / "tuned"], "combines several models"),
    ]:
        result = CliRunner().invoke(cli, words)
        assert (result.exit_code, message in result.stderr) == (2, True)


def test_runs_that_do_not_belong_together_are_refused(folded, tmp_path):
    run, _ = folded("span", "bert")
    for other, message in [
        (folded("span", "bert", shift=1)[0], "different fold assignments"),
        (folded("span", "bert", seed=1)[0], "different data"),
        (folded("tag", "bert")[0], "different heads"),
        (run / "fold-1", "has no folds"),
        (run, "each of them once"),
        (tmp_path / "nothing", "no run folder"),
    ]:
        with pytest.raises(DataError, match=message):
            spanread.blend([run, other], tmp_path / "out")
        assert not (tmp_path / "out").exists()


def test_models_without_folds_blend_on_data_they_never_learned(folded, tmp_path):
    models = [folded("span", name)[0] / "fold-1" for name in ("bert", "roberta")]
    with pytest.raises(DataError, match="learned from the documents"):
        spanread.blend(models, tmp_path / "out", dev=tasks.span_rows(40))
    dev = [row | {"context": row["context"] + " tea"} for row in tasks.span_rows(40)]
    result = spanread.blend(models, tmp_path / "out", dev=dev)
    assert result.examples == 40
    assert Reader.load(result).ask("where", "north pier", always_answer=True)
    assert not Provenance.of(*leaves(result.path)).disjoint_from(hashes(spanread.load(dev)))
    stacked = spanread.blend(models, tmp_path / "stacked", dev=dev, stacker=True)
    with pytest.raises(DataError, match="learned from the documents"):
        spanread.blend([stacked], tmp_path / "again", dev=dev)


def test_a_mix_that_is_clearly_worse_gives_way_to_the_best_run(folded, tmp_path, caplog):
    runs = []
    # The timid run has the greater squared error, but only it can tell right from wrong.
    for name, logit, answers in [
        ("timid", -2.9, lambda e: e.answers),
        ("vague", -1.0, lambda e: [Answer("", [(0, len(e.context))])]),
    ]:
        run = FoldedRun(shutil.copytree(folded("tag", "bert")[0], tmp_path / name))
        for fold in (1, 2):
            found = [TagScores.certain(e, answers(e)) for e in held(run, fold)]
            for evidence in found:
                evidence.documents[0].rows[:, 2] = logit
            run.write_evidence(fold, found)
        runs.append(run.path)
    result = spanread.blend(runs, tmp_path / "out")
    assert [member.weight for member in result.members] == [1, 0] and "kept alone" in caplog.text
    assert result.scores == result.members[0].scores and result.scores["f1"] > 90


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "Upgrade spanread"),
        ({"members": {"../elsewhere": 1}}, "not a folder beside it"),
        ({"members": {".": 1}}, "not a folder beside it"),
        ({"members": {"fold-3": 1}}, "lacks its member"),
        ({"members": {"fold-1": -1}}, "damaged"),
        ({"calibration": [0, 0]}, "damaged"),
        ({"head": "tag"}, "has a span head"),
        ({"stacker": "0" * 64}, "Cannot open .*stacker.json"),
        (None, "has not finished"),
    ],
)
def test_a_faulty_manifest_is_named(folded, tmp_path, change, message):
    manifest = shutil.copytree(folded("span", "bert")[0], tmp_path / "run") / "blend.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | (change or {})))
    if change is None:
        manifest.unlink()
    with pytest.raises(ModelError, match=message):
        Reader.load(manifest.parent)


@pytest.mark.parametrize("name", ["folds.json", "examples.jsonl", "evidence/fold-2.jsonl"])
def test_a_cut_file_of_a_run_is_named(folded, tmp_path, name):
    run = shutil.copytree(folded("span", "bert")[0], tmp_path / "run")
    (run / name).write_bytes(b"".join((run / name).read_bytes().splitlines(True)[:-1]))
    with pytest.raises(ModelError, match=f"Cannot open .*{name}"):
        spanread.blend(run, tmp_path / "out")
