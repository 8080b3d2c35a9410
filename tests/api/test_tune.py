import json
import random
import shutil
from itertools import count

import numpy as np
import pytest
import tasks
import tiny
import torch
from click.testing import CliRunner
from safetensors.torch import load_file

import spanread
from spanread import DataError, Document, Example, Reader
from spanread.cli.main import cli
from spanread.data.identity import hashes
from spanread.ensemble.reader import average
from spanread.heads.registry import reader_for
from spanread.heads.tag import decoding as tag
from spanread.models.machine import processor
from spanread.models.provenance import Provenance
from spanread.models.settings import Settings
from spanread.reading.options import ReadOptions
from spanread.runtimes.onnx.runtime import OnnxRuntime
from spanread.skimming import tuning as speed
from spanread.skimming.fitting import sample_windows
from spanread.skimming.tuning import Agreement


def long_rows(seed, labelled=False):
    """The made-up span task, among Chinese sentences that hold nothing."""
    rng, rows = random.Random(seed), []
    for row in tasks.span_rows(100, seed):
        context = f"{row['context']}。" + "仓库位于青石镇东侧。" * rng.randint(3, 6)
        rows.append(row | {"context": context, "answers": row["answers"] if labelled else None})
    return rows


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_base):
    path = tmp_path_factory.mktemp("model") / "run"
    return spanread.train(long_rows(0, True), path, base=tiny_base, epochs=12, dev_share=0)


@pytest.fixture(autouse=True)
def counted(monkeypatch):
    """Stands in for the clock, so that the choice follows the work done and not the machine."""
    now, run = [0.0], speed.answers_of

    def answers_of(reader, examples):
        threshold = (
            reader.skimmer.probes.pruning_threshold if getattr(reader, "skimmer", None) else 0
        )
        now[0] += 1 / (1 + reader.int8) / (1 + threshold**0.1)
        return run(reader, examples)

    monkeypatch.setattr(speed, "answers_of", answers_of)
    monkeypatch.setattr(speed, "perf_counter", lambda: now[0])


def test_without_labels_it_learns_to_skim_and_keeps_the_answers(tmp_path, model):
    tuned = spanread.tune(long_rows(1), tmp_path / "fast", model=model)
    assert tuned.chosen is max((t for t in tuned.trials if t.within(0.5)), key=lambda t: t.speed_up)
    assert tuned.chosen.pruning_threshold and tuned.chosen.int8 and tuned.chosen.f1 is None
    reader, shares = Reader.load(tuned, runtime="onnx"), []
    run = reader.runtime.run
    reader.runtime.run = lambda b: [shares.append(np.isfinite(r).mean()) or r for r in run(b)]
    assert spanread.evaluate(long_rows(2, True), reader).scores["f1"] > 97
    assert np.mean(shares) < 0.6


def test_int8_is_used_only_on_the_processor_it_was_measured_on(tmp_path, model):
    path = spanread.tune(long_rows(1), tmp_path / "fast", model=model).path
    moved = shutil.copytree(path, tmp_path / "moved")
    (moved / "spanread.json").write_text(
        (path / "spanread.json").read_text().replace(processor(), "another")
    )
    here, there, original = (Reader.load(p, runtime="onnx") for p in (path, moved, model))
    assert (here.int8, there.int8) == (True, False)
    rows = long_rows(3)[:10]
    assert list(here.predict(rows, exact=True)) == list(original.predict(rows, exact=True))
    assert spanread.evaluate(long_rows(2, True), there).scores["f1"] > 97


def test_a_shortcut_that_loses_too_much_is_not_taken(tmp_path, model, monkeypatch):
    monkeypatch.setattr(
        speed.Trial, "within", lambda trial, limit: not (trial.pruning_threshold or trial.int8)
    )
    reader = Reader.load(spanread.tune(long_rows(1), tmp_path / "fast", model=model))
    assert (reader.skimmer, reader.int8) == (None, False)


def test_the_command_prints_what_it_measured_and_never_overwrites(tmp_path, model):
    data = tasks.write(tmp_path / "data.jsonl", long_rows(1, True))
    arguments = ["tune", str(data), "--model", str(model), "-o", str(tmp_path / "fast")]
    first, second = (CliRunner().invoke(cli, arguments) for _ in range(2))
    assert (
        first.exit_code == 0 and "<- chosen" in first.stdout and "calibration error" in first.stdout
    )
    assert json.loads((tmp_path / "fast/tuning.json").read_text())["held_back"] > 20
    assert second.exit_code == 2 and "exists already" in second.stderr


def unlabelled(rows):
    return [row | {"answers": None, "label": None} for row in rows]


def precisions(reader, read):
    """Which of float32 (False) and int8 (True) `read` has the reader's model run in."""
    seen, run = set(), reader.runtime.run
    reader.runtime.run = lambda batch: seen.update(one.int8 for one in batch) or run(batch)
    list(read())
    return set(seen)


@pytest.mark.parametrize("head", ["tag", "choice"])
def test_other_heads_get_int8_without_labels_but_not_for_evidence(
    tmp_path, trained, head, monkeypatch
):
    rows = tasks.ROWS[head](60, 5)
    tuned = spanread.tune(unlabelled(rows), tmp_path / "tuned", model=trained(head))
    assert tuned.chosen.int8 and not tuned.scores
    assert spanread.evaluate(rows, model=tuned).scores == pytest.approx(
        spanread.evaluate(rows, model=trained(head)).scores, abs=2
    )
    one = Reader.load(tuned, runtime="onnx")
    assert precisions(one, lambda: one.predict(rows)) == {True}
    assert precisions(one, lambda: one.predict(rows, exact=True)) == {False}
    assert precisions(one, lambda: one.evidence(rows)) == {False}
    member = Reader.load(tuned, runtime="onnx")
    assert precisions(member, lambda: average([member]).predict(rows)) == {False}
    monkeypatch.setattr("spanread.models.folder.processor", lambda: "another")
    moved = Reader.load(tuned, runtime="onnx")
    assert precisions(moved, lambda: moved.predict(rows)) == {False}


@pytest.mark.parametrize("fault", ["slow", "wrong"])
@pytest.mark.parametrize("head", ["tag", "choice"])
def test_int8_that_is_slow_or_wrong_is_not_kept(tmp_path, trained, head, fault, monkeypatch):
    model, run = trained(head), OnnxRuntime.run

    def garbled(runtime, batch):
        found = zip(batch, run(runtime, batch), strict=True)
        return [np.where(one.int8 & np.isfinite(x), -x, x) for one, x in found]

    if fault == "slow":
        monkeypatch.setattr(speed, "perf_counter", count().__next__)
    else:
        monkeypatch.setattr(OnnxRuntime, "run", garbled)
    tuned = spanread.tune(unlabelled(tasks.ROWS[head](30, 5)), tmp_path / "tuned", model=model)
    assert (tuned.trials[1].expected_loss > 50) == (fault == "wrong")
    assert not tuned.chosen.int8 and not Reader.load(tuned).int8


@pytest.mark.parametrize("head", ["tag", "choice"])
def test_a_changed_answer_costs_as_much_as_the_model_prefers_its_own(tmp_path, head):
    folder = tiny.scripted_folder(tmp_path, head=head, one_pass=head == "choice")
    example = Example(question="what", context="key", choices=["tea", "milk"] * (head == "choice"))

    def reader(logit):
        def logits(inputs):
            rows = np.zeros((len(inputs.ids), tag.outputs(Settings()) if head == "tag" else 1))
            rows[inputs.options[0] if inputs.options else inputs.context] = logit
            return rows

        return reader_for(folder, tiny.Scripted(logits), ReadOptions())

    for logit in 0.1, 5:
        own, other = (speed.answers_of(reader(x), [example]) for x in (logit, -1))
        agreement = Agreement(reader(logit), [example], own)
        assert agreement(own) == (100, 0)
        share, loss = agreement(other)
        assert share == 0 and (2 < loss < 6 if logit < 1 else loss > 95)


@pytest.mark.parametrize("head", ["tag", "choice"])
def test_other_heads_are_calibrated_and_a_few_questions_need_labels(tmp_path, trained, head):
    rows = tasks.ROWS[head](60, 5)
    tuned = spanread.tune(rows, tmp_path / "tuned", model=trained(head))
    assert tuned.calibration_error < 0.05
    assert spanread.evaluate(rows, model=tuned).scores == pytest.approx(tuned.scores, abs=2)
    with pytest.raises(DataError, match=r"at least 20 .* no labels"):
        spanread.tune(unlabelled(rows[:19]), tmp_path / "other", model=trained(head))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["tuned"]


@pytest.mark.parametrize("head", ["span", "tag"])
def test_always_answering_is_scored_as_such(tmp_path, trained, head):
    rows = tasks.ROWS[head](60, 5)
    tuned = spanread.tune(rows, tmp_path / "tuned", model=trained(head), always_answer=True)
    answering = spanread.evaluate(rows, Reader.load(tuned, always_answer=True)).scores
    assert tuned.scores["f1"] == pytest.approx(answering["f1"], abs=2)
    assert tuned.scores["f1"] < spanread.evaluate(rows, model=tuned).scores["f1"] - 4


def test_the_documents_whose_labels_tuned_a_model_are_recorded(tmp_path, model):
    examples = spanread.load(long_rows(7, True)[:15])
    learned = Provenance.of(spanread.tune(examples, tmp_path / "tuned", model=model).path)
    assert hashes(examples) <= learned.scored
    assert learned.whole and learned.documents == Provenance.of(model.path).documents


@pytest.mark.parametrize("head", ["span", "tag", "choice"])
def test_labels_that_the_model_learned_from_calibrate_nothing(tmp_path, trained, head, caplog):
    model, own, new = trained(head), tasks.ROWS[head](), tasks.ROWS[head](60, 5)

    def fitted(folder):
        settings = Reader.load(folder).settings
        return settings.threshold, *settings.calibration

    copies = [row | {"context": row["context"].upper(), "group": "g"} for row in own]
    tuned = spanread.tune(copies, tmp_path / "own", model=model)
    assert (fitted(tuned), tuned.scores) == (fitted(model), {})
    assert "learned from the documents of" in caplog.text
    mixed = spanread.tune(own + new, tmp_path / "mixed", model=model)
    assert fitted(mixed) == pytest.approx(fitted(spanread.tune(new, tmp_path / "new", model=model)))
    with pytest.raises(DataError, match="did not learn from"):
        spanread.tune(own[:10], tmp_path / "few", model=model)


def test_one_document_and_bin_weights_can_be_tuned(tmp_path, model):
    old = shutil.copytree(model, tmp_path / "old")
    torch.save(load_file(old / "model.safetensors"), old / "pytorch_model.bin")
    (old / "model.safetensors").unlink()
    rows = [long_rows(1)[1] | {"question": f"where {n}"} for n in range(30)]
    tuned = spanread.tune(rows, tmp_path / "fast", model=old)
    assert tuned.held_back == 10
    assert (
        Reader.load(tuned, runtime="onnx").ask("where", rows[0]["context"])[0].text
        == "north pier gate"
    )


def test_a_changed_tag_is_judged_on_the_windows_that_were_read(tmp_path):
    example = Example(question="what", context="key", title="the kiln")

    def logits(inputs):
        rows = np.zeros((len(inputs.ids), tag.outputs(Settings())))
        rows[inputs.context] = 0.1 if len(inputs.ids[inputs.question]) == 1 else 5
        return rows

    reader = tiny.scripted_reader(tmp_path, logits, settings={"head": "tag"})
    assert Agreement(reader, [example], speed.answers_of(reader, [example]))([[]])[1] < 6


def test_a_changed_answer_is_found_among_documents_of_one_name(tmp_path):
    documents = tuple(Document(name="a", text=text) for text in ("tea", "the brass key"))
    example = Example(question="what", documents=documents)
    reader = tiny.scripted_reader(tmp_path, tiny.finder("wordpiece", {"key": 20}))
    assert Agreement(reader, [example], speed.answers_of(reader, [example]))([[]])[1] > 95


def test_questions_of_no_tokens_teach_the_probes_nothing(tmp_path, model):
    rows = long_rows(1)
    rows += [row | {"question": "\u200b"} for row in rows[::4]]
    tuned = spanread.tune(rows, tmp_path / "fast", model=model)
    assert tuned.chosen.pruning_threshold and tuned.chosen.refitted


def test_a_question_too_long_to_learn_from_is_named(model):
    example = Example(id="long", question="where " * 600, context="key")
    with pytest.raises(DataError, match="Example long: The question takes"):
        list(sample_windows(Reader.load(model, runtime="onnx"), [example], 0))
