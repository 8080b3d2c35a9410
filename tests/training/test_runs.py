"""Stopping, resuming, several processes, and what a run leaves behind."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import count

import pytest
import tasks
import tiny
import torch
from click.testing import CliRunner
from safetensors.torch import load_file

import spanread
from spanread import DataError, ModelError, Reader, SpanreadError
from spanread.cli.main import cli
from spanread.runtimes import torch as torch_runtime
from spanread.training import defaults, finetuning, loop
from spanread.training.dev import DevSet
from spanread.training.splits import Splits

ROWS = tasks.span_rows(40)


def weights(path):
    return load_file(path / "model.safetensors")


def history(path):
    return [json.loads(line) for line in (path / "metrics.jsonl").read_text().splitlines()]


def at_step(number, action):
    def progress(steps, total, done, unit):
        for at, step in enumerate(steps, done + 1):
            if at == number:
                action()
            yield step

    return progress


@pytest.fixture(scope="module")
def straight(tmp_path_factory, tiny_base):
    return spanread.train(
        ROWS, tmp_path_factory.mktemp("straight") / "run", base=tiny_base, epochs=3
    ).path


def test_a_run_leaves_its_record_curves_and_card(straight):
    record = json.loads((straight / "run.json").read_text())
    assert (record["format"], record["recipe"]["epochs"], len(record["data"])) == (2, 3, 64)
    assert (straight / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert f"{record['result']['scores']['f1']:.2f}" in (straight / "README.md").read_text()
    assert sorted(p.name for p in straight.parent.iterdir()) == ["run"]
    assert not (straight / "checkpoint.pt").exists()


def test_the_rate_follows_one_schedule_and_clipping_is_once_a_step(
    tmp_path, tiny_base, monkeypatch
):
    clips, clip = [], torch.nn.utils.clip_grad_norm_
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda *a: clips.append(1) or clip(*a))
    spanread.train(ROWS, tmp_path, base=tiny_base, epochs=3, micro_batch_tokens=30, warmup=0.2)
    rates = [entry["learning_rate"] for entry in history(tmp_path) if "loss" in entry]
    peak = rates.index(max(rates))
    assert peak > 0 and len(clips) == len(rates)
    assert rates[:peak] == sorted(rates[:peak]) and rates[peak:] == sorted(
        rates[peak:], reverse=True
    )


@pytest.mark.parametrize(
    ("number", "step"), [(signal.SIGTERM, 3), (signal.SIGHUP, 8), (signal.SIGINT, 13)]
)
def test_a_stopped_run_resumes_to_the_same_result(tmp_path, tiny_base, straight, number, step):
    before = signal.signal(number, signal.default_int_handler)  # nohup would ignore some.
    try:
        with pytest.raises(SpanreadError, match=f"Stopped at step {step}"):
            spanread.train(
                ROWS,
                tmp_path,
                base=tiny_base,
                epochs=3,
                progress=at_step(step, lambda: os.kill(os.getpid(), number)),
            )
    finally:
        signal.signal(number, before)
    with pytest.raises(ModelError, match="has not finished"):
        Reader.load(tmp_path)
    spanread.train(ROWS, tmp_path, base=tiny_base, epochs=3)
    torch.testing.assert_close(weights(tmp_path), weights(straight), atol=0, rtol=0)
    assert history(tmp_path) == history(straight)


class KilledError(Exception):
    """It stands for a signal that ends the process with no chance to save."""


def kill(*_):
    raise KilledError


@pytest.mark.parametrize("scoring", [1, 3, "calibration"])
def test_a_run_that_is_killed_while_it_scores_loses_no_step(
    tmp_path, tiny_base, straight, monkeypatch, scoring
):
    calls, scores, steps = count(1), DevSet.scores, []
    with monkeypatch.context() as patch, pytest.raises(KilledError):
        patch.setattr(loop, "_SECONDS_AT_RISK", 0 if scoring == 1 else 1e9)
        patch.setattr(DevSet, "scores", lambda *a: kill() if next(calls) == scoring else scores(*a))
        patch.setattr(finetuning, "fit_scores", kill)
        spanread.train(ROWS, tmp_path, base=tiny_base, epochs=3)
    last = history(tmp_path)[-1]["step"]

    def progress(todo, total, done, unit):
        steps.append(done)
        return todo

    spanread.train(ROWS, tmp_path, base=tiny_base, epochs=3, progress=progress)
    assert steps == [last] and history(tmp_path) == history(straight)
    torch.testing.assert_close(weights(tmp_path), weights(straight), atol=0, rtol=0)


def test_a_run_that_was_split_by_exact_texts_resumes_with_that_split(
    tmp_path, tiny_base, monkeypatch
):
    texts = [f"pier {n} gate" for n in range(10)] + [f"pier {n} gate " for n in range(1, 10, 2)]
    rows = [{"question": "where", "context": text, "answers": ["gate"]} for text in texts]
    keys = {"base": tiny_base, "epochs": 1, "dev_share": 0.4, "checkpoint_seconds": 0}
    divided, whole, stopped = Splits.divided, tmp_path / "whole", tmp_path / "stopped"
    with monkeypatch.context() as patch, pytest.raises(KilledError):
        patch.setattr(Splits, "divided", lambda s, *a: divided(replace(s, exact_texts=True), *a))
        spanread.train(rows, whole, **keys)
        spanread.train(rows, stopped, progress=at_step(2, kill), **keys)
    spanread.train(rows, stopped, **keys)
    assert history(stopped) == history(whole)
    record = json.loads((stopped / "run.json").read_text())
    assert (record["data"][:16], record["held"]) == ("2dafff54f71d97bf", 5)  # As 0.2.0 wrote them.


@pytest.mark.parametrize(("first", "then"), [("fp16", "fp32"), ("fp32", "fp16")])
def test_precision_may_change_until_a_run_is_finished(tmp_path, tiny_base, first, then):
    keys = {"base": tiny_base, "epochs": 1, "checkpoint_seconds": 0}
    with pytest.raises(KilledError):
        spanread.train(ROWS, tmp_path, precision=first, progress=at_step(3, kill), **keys)
    with pytest.raises(DataError, match="seed was 0"):
        spanread.train(ROWS, tmp_path, precision=first, seed=1, **keys)
    for _ in range(2):
        assert spanread.train(ROWS, tmp_path, precision=then, **keys).recipe["precision"] == then
    with pytest.raises(DataError, match=f"precision was {then}"):
        spanread.train(ROWS, tmp_path, precision=first, **keys)


@pytest.mark.parametrize("folds", [None, 2])
def test_a_run_that_saved_no_work_gives_way_unless_its_folder_holds_more(
    tmp_path, tiny_base, folds
):
    keys = {"base": tiny_base, "epochs": 1, "folds": folds}
    with pytest.raises(ModelError, match="NaN"):
        spanread.train(ROWS, tmp_path, learning_rate=1e30, batch_tokens=30, **keys)
    (tmp_path / "notes.txt").write_text("Mine.")
    with pytest.raises(DataError, match="different run"):
        spanread.train(ROWS, tmp_path, **keys)
    (tmp_path / "notes.txt").unlink()
    assert spanread.train(ROWS, tmp_path, **keys).recipe["learning_rate"] < 1


@pytest.mark.parametrize("keys", [{}, {"precision": "fp16", "adapt_epochs": 1}])
def test_a_model_that_fails_in_half_precision_is_trained_in_fp32(tmp_path, monkeypatch, keys):
    monkeypatch.setattr(defaults, "_precision", lambda *_: "bf16")
    base = tiny.save_model(tmp_path / "base", "deberta", "AutoModel")
    run = spanread.train(ROWS[:10], tmp_path / "run", base=base, epochs=1, **keys)
    assert run.recipe["precision"] == "fp32"


@pytest.mark.parametrize("architecture", tiny.RARE_ARCHITECTURES)
def test_a_model_without_gradient_checkpointing_trains_without_it(tmp_path, architecture, caplog):
    base = tiny.save_model(tmp_path / "base", architecture, "AutoModel")
    run = spanread.train(ROWS, tmp_path / "run", base=base, epochs=1, gradient_checkpointing=True)
    assert run.scores and "no gradient checkpointing" in caplog.text


def test_scoring_that_runs_out_of_memory_does_not_end_a_run(
    tmp_path, tiny_base, straight, monkeypatch, caplog
):
    def cramped(model, batch, first, forward=torch_runtime.forward):
        if len(batch) > 1:
            raise torch.OutOfMemoryError
        return forward(model, batch, first)

    monkeypatch.setattr(torch_runtime, "forward", cramped)
    spanread.train(ROWS, tmp_path, base=tiny_base, epochs=3)
    assert "Out of memory" in caplog.text and history(tmp_path) == history(straight)


def command(tmp_path, tiny_base, *more):
    data = tasks.write(tmp_path / "data.jsonl", ROWS)
    return [
        "train",
        str(data),
        "-o",
        str(tmp_path / "run"),
        "--base",
        str(tiny_base),
        "--epochs",
        "3",
        *more,
    ]


KILLED_AFTER_STEP_7 = """
import itertools, os, signal, sys, spanread

def progress(steps, *_):
    yield from itertools.islice(steps, 7)
    os.kill(os.getpid(), signal.SIGKILL)

data, run, base = sys.argv[1:]
spanread.train(data, run, base=base, epochs=3, checkpoint_seconds=0, progress=progress)
"""


def test_a_killed_run_resumes_to_the_same_result(tmp_path, tiny_base, straight):
    arguments = command(tmp_path, tiny_base)
    places = tmp_path / "data.jsonl", tmp_path / "run", tiny_base
    killed = subprocess.run([sys.executable, "-c", KILLED_AFTER_STEP_7, *places], check=False)
    assert killed.returncode == -signal.SIGKILL
    result = CliRunner().invoke(cli, arguments)
    assert result.exit_code == 0 and "after step 7" in result.stderr and "f1" in result.stdout
    torch.testing.assert_close(weights(tmp_path / "run"), weights(straight), atol=0, rtol=0)
    assert history(tmp_path / "run") == history(straight)


def in_two_processes(*program):
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *meeting]
    subprocess.run([*launch, *program], check=True)


def test_two_processes_give_one_processs_result(tmp_path, tiny_base):
    arguments = command(tmp_path, tiny_base, "--set", "dropout=0", "--device", "cpu")
    in_two_processes("-m", "spanread", *arguments)
    alone = spanread.train(
        ROWS, tmp_path / "alone", base=tiny_base, epochs=3, dropout=0, device="cpu"
    )
    for ours, theirs in zip(history(tmp_path / "run"), history(alone.path), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-3, abs=1e-4)
    two, one = (
        Reader.load(path, always_answer=True).ask("where", ROWS[1]["context"])[0]
        for path in (tmp_path / "run", alone)
    )
    assert (two.spans, two.score) == (one.spans, pytest.approx(one.score, abs=1e-3))


IDLE_PROCESS = """
import pathlib, sys, spanread, torch

data, base, run = map(pathlib.Path, sys.argv[1:])
dev = [{"question": "where", "context": "the north gate", "answers": ["gate"]}]
keys = {"epochs": 1, "device": "cpu", "precision": "fp16", "batch_tokens": 8}
assert spanread.train(data, run, base=base, dev=dev, **keys).recipe["precision"] == "fp16"
backend = torch.distributed.group.WORLD._get_backend(torch.device("cpu"))
assert backend.options._timeout.days >= 1
"""


def test_a_process_may_have_no_share_in_fp16_and_may_wait_long(tmp_path, tiny_base):
    (script := tmp_path / "idle.py").write_text(IDLE_PROCESS)
    data = tasks.write(tmp_path / "data.jsonl", ROWS[:12])
    in_two_processes(script, data, tiny_base, tmp_path / "run")
    assert any(entry.get("gradient_norm") for entry in history(tmp_path / "run"))


TWO_RUNS = """
import atexit, os, pathlib, sys, weakref

data, base, home = map(pathlib.Path, sys.argv[1:])
atexit.register(lambda: (home / os.environ["RANK"]).write_text(f"freed: {group() is None}"))

import spanread, torch

keys = {"base": base, "epochs": 1, "device": "cpu"}
spanread.train(data, home / "first", **keys)
group = weakref.ref(torch.distributed.group.WORLD)
more = [{"question": "where", "context": text} for text in ("tea", "milk", "tea or milk")]
spanread.train(data, home / "second", folds=2, adapt_epochs=1, unlabelled=more, **keys)
"""


def test_processes_can_train_again_and_free_their_group_before_python_ends(tmp_path, tiny_base):
    (script := tmp_path / "two_runs.py").write_text(TWO_RUNS)
    in_two_processes(script, tasks.write(tmp_path / "data.jsonl", ROWS), tiny_base, tmp_path)
    assert [(tmp_path / rank).read_text() for rank in "01"] == ["freed: True"] * 2
    record = json.loads((tmp_path / "second/fold-2/run.json").read_text())
    assert record["result"]["pseudo_labelled"] == 3


def test_a_finished_run_is_recalled_and_a_different_one_is_never_overwritten(
    tmp_path, tiny_base, straight
):
    written = (straight / "model.safetensors").stat().st_mtime_ns
    assert spanread.train(ROWS, straight, base=tiny_base, epochs=3).scores
    with pytest.raises(DataError, match="epochs was 3"):
        spanread.train(ROWS, straight, base=tiny_base, epochs=4)
    with pytest.raises(DataError, match="the data was not the same"):
        spanread.train(ROWS[1:], straight, base=tiny_base, epochs=3)
    with pytest.raises(DataError, match="not a training run"):
        spanread.train(ROWS, tiny_base, base=tiny_base)
    assert (straight / "model.safetensors").stat().st_mtime_ns == written


def test_nan_stops_the_run_and_is_never_saved(tmp_path, tiny_base):
    with pytest.raises(ModelError, match="NaN"):
        spanread.train(ROWS, tmp_path, base=tiny_base, epochs=3, learning_rate=1e30)
    assert not (tmp_path / "model.safetensors").exists()


def test_a_collapse_is_named(tmp_path, tiny_base, caplog):
    spanread.train(tasks.tag_rows(), tmp_path, base=tiny_base, epochs=1, learning_rate=1e-9)
    assert "collapsed" in caplog.text and "learning_rate" in caplog.text


def test_it_stops_early_and_keeps_the_best_epoch(tmp_path, tiny_base):
    run = spanread.train(
        ROWS, tmp_path, dev=tasks.span_rows(20, 1), base=tiny_base, epochs=40, patience=2
    )
    scores = [entry["dev_f1"] for entry in history(tmp_path) if "dev_f1" in entry]
    assert len(scores) == scores.index(max(scores)) + 3
    assert spanread.evaluate(tasks.span_rows(20, 1), model=run).scores["f1"] == max(scores)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_and_checkpointing_still_learn(tmp_path, tiny_base, precision):
    spanread.train(
        ROWS, tmp_path, base=tiny_base, epochs=4, precision=precision, gradient_checkpointing=True
    )
    losses = [entry["loss"] for entry in history(tmp_path) if "loss" in entry]
    assert losses[-1] < losses[0] / 2


def test_trackers_run_only_when_asked_for(tmp_path, tiny_base, straight, monkeypatch):
    for name in ("WANDB_API_KEY", "WANDB_MODE"):
        monkeypatch.delenv(name, raising=False)
    keys = {"base": tiny_base, "epochs": 1, "report_to": ["wandb", "tensorboard"]}
    with pytest.raises(DataError, match="WANDB_API_KEY"):
        spanread.train(ROWS, tmp_path, **keys)
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    spanread.train(ROWS, tmp_path, **keys)
    assert list(tmp_path.glob("wandb/offline-run-*/*.wandb")) and list(
        tmp_path.rglob("events.out.tfevents*")
    )
    assert not [path for path in straight.iterdir() if path.is_dir()]
