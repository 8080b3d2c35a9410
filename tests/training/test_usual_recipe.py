"""Span training beside the usual recipe on transformers' Trainer, step by step."""

import json
import random
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tasks
import tiny
import torch
import transformers

import spanread
from spanread.training.plan import epoch_plan, rate_factor
from spanread.training.recipe import Recipe
from spanread.training.trainer import Trainer


def rows_of_one_length(count):
    """Rows whose questions and contexts take the same positions, with no padding."""
    rng, rows = random.Random(0), []
    for _ in range(count):
        words = rng.choices(tasks.FILLER, k=14)
        answer = rng.choice(["north pier", "brass key"])
        words.insert(rng.randrange(15), answer)
        question = " ".join(["where", *rng.choices(tasks.FILLER, k=5)])
        context = " ".join(words)
        span = [context.index(answer), context.index(answer) + len(answer)]
        rows.append({"question": question, "context": context, "answers": [{"spans": [span]}]})
    return spanread.load(rows)


def test_span_losses_follow_the_usual_recipe(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from usual_recipe import UsualRecipe

    dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    base = tiny.save_model(tmp_path / "base", initializer_range=0.05, **dropout)
    examples, seen, step = rows_of_one_length(256), [], Trainer.step

    def recording(self, batch, *arguments):
        seen.extend(instance.inputs[0].ids.tolist() for instance in batch)
        return step(self, batch, *arguments)

    monkeypatch.setattr(Trainer, "step", recording)
    keys = {"learning_rate": 2e-3, "weight_decay": 0.1, "warmup": 0.0, "precision": "fp32"}
    run = spanread.train(
        examples,
        tmp_path / "run",
        base=base,
        epochs=1,
        batch_tokens=16 * 25,
        dev_share=0,
        **keys,
    )
    steps = list(map(json.loads, (run.path / "metrics.jsonl").read_text().splitlines()))

    usual = UsualRecipe(run.recipe)
    usual.tokenizer.model_input_names = ["input_ids", "token_type_ids", "attention_mask"]
    inputs = [usual.tokenizer(e.question, e.context)["input_ids"] for e in examples]
    outside = [*range(1, inputs[0].index(usual.tokenizer.sep_token_id) + 1), len(inputs[0]) - 1]

    def without_the_question(module, _, logits):
        """spanread's softmax leaves out the question, which can never be an answer."""
        if isinstance(module, torch.nn.Linear) and module.out_features == 2:
            return logits.index_fill(1, torch.tensor(outside), -1e9)
        return None

    with torch.nn.modules.module.register_module_forward_hook(without_the_question):
        usual.train([examples[inputs.index(ids)] for ids in seen], in_order=True)

    assert run.recipe["equal_batches"]
    assert len(steps) == 16 and steps[-1]["loss"] < 0.9 * steps[0]["loss"]
    assert [s["loss"] for s in steps] == pytest.approx(usual.losses, rel=1e-4)


@pytest.mark.parametrize("count", [5, 100, 1826, 4000])
def test_equal_batches_are_those_of_the_usual_sampler(monkeypatch, count):
    lengths = random.Random(count).sample(range(40, 9000), count)
    instances = [SimpleNamespace(length=n, empty=False, pseudo_labelled=False) for n in lengths]
    recipe = Recipe(batch_tokens=round(16 * np.mean(lengths)), equal_batches=True)
    batches = epoch_plan(instances, recipe, 1)
    assert {len(batch) for batch in batches[:-1]} <= {16}

    shuffled = np.random.default_rng([recipe.seed, 1]).permutation(count)
    monkeypatch.setattr(torch, "randperm", lambda *_, **__: torch.from_numpy(shuffled))
    sampler = transformers.trainer_pt_utils.LengthGroupedSampler(16, lengths=lengths)
    found = [instance.length for batch in batches for instance in batch]
    # The usual sampler swaps the longest instance to the front, to run out of memory early.
    longest = found.index(max(found))
    found[0], found[longest] = found[longest], found[0]
    assert found == [lengths[at] for at in sampler]


def test_the_rate_is_the_usual_one_without_its_first_step_at_zero():
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)])
    [usual] = transformers.get_linear_schedule_with_warmup(optimizer, 7, 115).lr_lambdas
    expected = [*map(usual, range(1, 8)), *map(usual, range(7, 115))]
    assert [rate_factor(step, 115, Recipe()) for step in range(115)] == pytest.approx(expected)
