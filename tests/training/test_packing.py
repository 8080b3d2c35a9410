"""Questions about one passage share a sequence in training."""

from dataclasses import replace

import numpy as np
import pytest
import tasks
import torch

import spanread
from spanread.heads.choice.inputs import sequences
from spanread.models.folder import ModelFolder
from spanread.runtimes.torch import forward
from spanread.training.labels import make_instances, settings_for, tokenized
from spanread.training.model import build_model
from spanread.training.recipe import Recipe


def prepare(tmp_path, base, count, passage="north pier gate", **changes):
    """`count` questions of unequal lengths about one passage."""
    rows = [
        row | {"context": passage, "question": "what " * (1 + n % 3)}
        for n, row in enumerate(tasks.choice_rows(count))
    ]
    examples, base = spanread.load(tasks.write(tmp_path / "a.jsonl", rows)), ModelFolder.open(base)
    data = tokenized(examples, base.tokenizer)
    folder = base.replace(replace(settings_for(data, base, Recipe(head="choice")), **changes))
    return data, folder, make_instances(data, folder)


def test_in_one_layer_each_option_gets_exactly_what_it_would_in_reading(tmp_path, tiny_base):
    data, folder, [packed] = prepare(tmp_path, tiny_base, 4)
    model, _ = build_model(ModelFolder.open(tiny_base), folder.settings, Recipe(layers=1))
    model.eval()
    alone = [make_instances([one], folder)[0] for one in data]
    for one, instance in zip(data, alone, strict=True):
        question, choices = one.example.question, one.example.choices
        [read] = sequences(folder.windowing(), question, choices, [one.tokens], True)
        for name in ("ids", "types", "positions", "attention_bias"):
            np.testing.assert_array_equal(getattr(instance.inputs[0], name), getattr(read, name))

    def options_and_loss(instances):
        outputs = [forward(model, one.inputs, 0) for one in instances]
        pairs = list(zip(instances, outputs, strict=True))
        logits = [rows[0, at] for one, rows in pairs for at in one.inputs[0].options]
        return torch.cat(logits), sum(one.loss(rows) for one, rows in pairs)

    torch.testing.assert_close(options_and_loss([packed]), options_and_loss(alone))
    assert packed.losses == 4
    assert packed.length == sum(one.length for one in alone) - 3 * 5


def test_the_passage_attends_to_all_the_questions_as_much_as_to_one(tmp_path, tiny_base):
    [inputs] = prepare(tmp_path, tiny_base, 4)[2][0].inputs
    weights = np.exp(inputs.attention_bias[inputs.context, inputs.question])
    assert weights == pytest.approx(0.25)


def test_many_questions_about_a_long_passage_are_all_learned_within_bounds(tmp_path, tiny_base):
    data, folder, instances = prepare(tmp_path, tiny_base, 60, "north pier " * 200, window=128)
    labels = [int(target.argmax()) for one in instances for target in one.targets]
    assert labels == [one.example.label for one in data]
    assert len(instances) < 20
    for instance in instances:
        assert sum(len(one.ids[one.context]) for one in instance.inputs) >= len(data[0].tokens)
        assert max(one.positions.max() for one in instance.inputs) < folder.positions
        assert max(len(one.ids) for one in instance.inputs) < 2 * 128


@pytest.mark.parametrize("changes", [{"one_pass": False}, {"cleaned": False}])
def test_other_layouts_and_older_runs_keep_an_instance_for_each_question(
    tmp_path, tiny_base, changes
):
    assert len(prepare(tmp_path, tiny_base, 4, **changes)[2]) == 4
