"""Targets, losses, gradients and the plan."""

import random
from dataclasses import replace

import numpy as np
import pytest
import tasks
import torch
from accelerate import Accelerator

import spanread
from spanread import Answer, Example, ModelError
from spanread.data.identity import document_keys
from spanread.data.splitting import split, unseen
from spanread.heads.span import decoding as span
from spanread.heads.tag import decoding as tag
from spanread.models.folder import ModelFolder
from spanread.training import trainer as trainer_module
from spanread.training.labels import make_instances, settings_for, tokenized
from spanread.training.model import build_model
from spanread.training.plan import epoch_plan
from spanread.training.recipe import Recipe
from spanread.training.trainer import Trainer


def prepare(base, rows, **keys):
    recipe, folder = Recipe(dropout=0, precision="fp32", **keys), ModelFolder.open(base)
    data = tokenized(spanread.load(rows), folder.tokenizer)
    settings = settings_for(data, folder, recipe)
    return recipe, settings, make_instances(data, folder.replace(settings))


def gradient(base, recipe, settings, items, micro):
    model, _ = build_model(ModelFolder.open(base), settings, recipe)
    recipe = recipe.model_copy(update={"micro_batch_tokens": micro})
    Trainer(model, recipe, Accelerator(), 0).step(items, 1.0, 0.0, 0)
    return torch.cat([p.grad.flatten() for p in model.parameters() if p.grad is not None])


HEADS = [{"head": "span"}, {"head": "span", "joint": True}, {"head": "tag"}, {"head": "choice"}]


@pytest.mark.parametrize("keys", HEADS)
def test_the_gradient_does_not_depend_on_how_a_batch_is_split(tiny_base, monkeypatch, keys):
    rows = tasks.ROWS[keys["head"]](6)
    rows[-1]["context"] += " filler" * 40
    prepared = prepare(tiny_base, rows, **keys)
    apart = gradient(tiny_base, *prepared, 1)
    monkeypatch.setattr(
        trainer_module, "like_lengths", lambda sizes, *_, **__: [list(range(len(sizes)))]
    )
    torch.testing.assert_close(gradient(tiny_base, *prepared, 10_000), apart, atol=1e-5, rtol=1e-3)


def test_out_of_memory_splits_the_batch_and_keeps_the_gradient(tiny_base, monkeypatch):
    prepared = prepare(tiny_base, tasks.span_rows(12), head="span")
    expected, forward, calls, room = (
        gradient(tiny_base, *prepared, 10_000),
        trainer_module.forward,
        [],
        2,
    )

    def cramped(model, inputs, first_position):
        calls.append(len(inputs))
        if len(calls) > 1 and len(inputs) > room:
            raise torch.OutOfMemoryError
        return forward(model, inputs, first_position)

    monkeypatch.setattr(trainer_module, "forward", cramped)
    torch.testing.assert_close(gradient(tiny_base, *prepared, 120), expected, atol=1e-5, rtol=1e-3)
    assert max(calls[1:]) > room
    room = 0
    with pytest.raises(ModelError, match="Out of memory on one example"):
        gradient(tiny_base, *prepared, 120)


@pytest.mark.parametrize("keys", [*HEADS[:2], {"head": "tag", "one_pass": False}])
def test_question_and_padding_logits_do_not_reach_the_loss(tiny_base, keys):
    _, settings, items = prepare(tiny_base, tasks.ROWS[keys["head"]](6), **keys)
    for item in items:
        [inputs] = item.inputs
        width = (tag if settings.head == "tag" else span).outputs(settings)
        logits = torch.randn(len(inputs.ids) + 5, width, requires_grad=True)
        item.loss([logits]).backward()
        assert not logits.grad[1 : inputs.context.start].any()
        assert not logits.grad[inputs.context.stop :].any()
        assert logits.grad[inputs.context].any()


def test_a_pair_that_the_data_lacks_is_masked_and_not_a_negative(tiny_base):
    rows = tasks.tag_rows(6)
    _, settings, items = prepare(tiny_base, rows[1:], head="tag")
    logits = torch.randn(100, tag.outputs(settings), requires_grad=True)
    items[0].loss([logits]).backward()
    assert settings.questions == ["no", "what"]
    assert [bool(logits.grad[:, tag.column(q, tag.INSIDE)].any()) for q in (0, 1)] == [False, True]


def test_an_answer_that_is_not_in_its_text_is_not_taught_as_no_answer(tiny_base, caplog):
    rows = [
        *tasks.span_rows(2),
        {"id": "lost", "question": "where", "context": "red key", "answers": ["tea"]},
    ]
    assert len(prepare(tiny_base, rows, head="span")[2]) == 2
    assert "Not learned from" in caplog.text


def test_every_window_is_labelled_and_holds_the_answer_whole_or_the_null(tiny_base):
    context = "filler " * 50 + "north pier gate" + " filler" * 150
    rows = [{"question": "where", "context": context, "answers": ["north pier gate"]}]
    _, _, items = prepare(tiny_base, rows, head="span", window=64)
    decode = ModelFolder.open(tiny_base).tokenizer.backend.decode
    labels = [decode(i.inputs[0].ids[a : b + 1].tolist()) for i in items for a, b in i.targets]
    assert len(labels) == len(items) > 3
    assert set(labels) == {"north pier gate", ""}


def test_the_plan_is_a_pure_function_that_thins_only_empty_windows(tiny_base):
    rows = [
        {
            "question": "what",
            "context": f"tea {n} " + "filler " * 900,
            "multi": True,
            "answers": ["tea"],
        }
        for n in range(5)
    ]
    recipe, _, items = prepare(tiny_base, rows, head="tag", window=64, batch_tokens=200)
    first, second = (
        [item for batch in epoch_plan(items, recipe, e) for item in batch] for e in (1, 2)
    )
    assert epoch_plan(items, recipe, 1) == epoch_plan(items, recipe, 1)
    assert (sum(not item.empty for item in first), len(set(first))) == (5, 15)
    assert set(first) != set(second)


def test_no_document_falls_on_both_sides_of_a_split():
    rng = random.Random(0)
    for seed in range(30):
        examples = [
            Example(
                question="q",
                context=str(rng.randrange(60)),
                group=rng.choice([None, None, None, str(rng.randrange(30))]),
            )
            for _ in range(80)
        ]
        train, dev = split(examples, 0.3, seed)
        keys = document_keys(train + dev)
        assert train and dev and len(train) + len(dev) == 80
        assert not set(keys[: len(train)]) & set(keys[len(train) :])
        assert unseen([*dev, replace(train[0], answers=[Answer("x")])], train) == dev


def test_in_a_joint_model_the_start_changes_the_best_end():
    rows = np.zeros((4, span.AS_END.stop), np.float32)
    rows[[0, 3], [span.AS_START.start, span.AS_END.start]] = 2
    rows[[1, 2], [span.AS_START.start + 1, span.AS_END.start + 1]] = 2
    assert [start + span.pair_logits(rows, 4)[start].argmax() for start in (0, 1)] == [3, 2]
