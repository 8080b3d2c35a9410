"""Defaults for unset recipe keys, chosen from the data, the model and the machine."""

import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from spanread.errors import DataError, ModelError
from spanread.heads.registry import HEADS
from spanread.heads.training import Instance
from spanread.models.folder import ModelFolder
from spanread.records import Example
from spanread.text.languages import is_chinese
from spanread.text.scripts import mostly_latin
from spanread.training.plan import PSEUDO_RATIO
from spanread.training.recipe import Recipe

log = logging.getLogger("spanread")

_SAMPLE, _SAMPLE_LENGTH = 200, 5000
_MOST_UNKNOWN = 0.25
_INSTANCES_PER_BATCH = 16
# A new head on little data needs about this many steps, whatever that makes in epochs.
_FEWEST_STEPS, _MOST_EPOCHS = 400, 40


def _sample(examples: Sequence[Example]) -> list[Example]:
    return list(examples[:: max(1, len(examples) // _SAMPLE)])


def head_and_base(recipe: Recipe, examples: Sequence[Example]) -> Recipe:
    """Default to the first registered head that suits the labels, and a base for their script."""
    kinds = {bool(example.choices) for example in examples}
    if len(kinds) > 1:
        raise DataError("Some questions have choices and some have none. Train on each kind apart.")
    multi = any(e.multi or any(len(a.spans) > 1 for a in e.answers or ()) for e in examples)
    options = True in kinds
    able = (head for head in HEADS.values() if head.takes_options == options)
    head = HEADS.get(recipe.head or "") or min(able, key=lambda h: h.gives_all_answers != multi)
    if head.takes_options != options:
        raise DataError(
            f"The questions {'have' if options else 'have no'} choices, so the {head.name} head "
            "cannot learn them. Leave out --head."
        )
    sample = _sample(examples)
    foreign = [example for example in sample if not mostly_latin(example.context)]
    base = head.training().default_base
    if len(foreign) > len(sample) / 20:
        chinese = sum(is_chinese(example.context) for example in sample) > 0.8 * len(sample)
        base = head.training().chinese_base if chinese else "FacebookAI/xlm-roberta-base"
    return recipe.filled(head=head.name, base=base)


def check_vocabulary(base: ModelFolder, examples: Sequence[Example]) -> None:
    """Refuse a base that turns too much of the text into unknown tokens or single bytes."""
    lost = total = 0
    for text in {example.context[:_SAMPLE_LENGTH] for example in _sample(examples)}:
        tokens = base.tokenizer(text)
        foreign = tokens.ids == base.tokenizer.unknown
        foreign[1:] |= tokens.starts[1:] < tokens.ends[:-1]
        lost, total = lost + foreign[tokens.solid].sum(), total + tokens.solid.sum()
    if lost > _MOST_UNKNOWN * total:
        raise ModelError(
            f"{base.name} turns {lost / total:.0%} of the text into unknown tokens or loose bytes, "
            "so it cannot learn from it. Give a --base for this language, or leave --base out."
        )


def optimisation(
    recipe: Recipe,
    instances: Sequence[Instance],
    config: Any,
    trained_head: bool,
    device: torch.device,
    fixed_set: bool = False,
) -> Recipe:
    """Fill in the epochs, batch size, learning rate, adversarial training and precision."""
    # A model for a `fixed_set` of questions reads each text once, so it has few, cheap instances.
    # It gets more epochs, and adversarial training to keep it from overfitting.
    epochs = recipe.epochs or (2 if trained_head else 6 if fixed_set else 3)
    # An encoder takes a hundred steps or more to begin relating a question to a text, whatever
    # the batch size. So a short run takes smaller batches, at a lower rate.
    sizes = [instance.length for instance in instances]
    count = min(_INSTANCES_PER_BATCH, max(6, len(sizes) * epochs / 250), max(2, len(sizes) / 8))
    batch = round(count * float(np.mean(sizes)))
    recipe = recipe.filled(batch_tokens=min(batch, max(8192, 2 * max(sizes))))
    assert recipe.batch_tokens is not None
    # Narrow, shallow encoders take higher rates: 2e-4 for MiniLM, 5e-5 for base, 2e-5 for large.
    rate = 5e-5 * (768 / config.hidden_size) ** 2 * min(1, 12 / config.num_hidden_layers) ** 0.5
    rate *= (count / _INSTANCES_PER_BATCH) ** 0.35
    rate = min(16 * rate, 1e-3) if recipe.lora else rate  # An adapter's few weights must go far.
    enough = math.ceil(_FEWEST_STEPS / max(1, sum(sizes) / recipe.batch_tokens))
    return recipe.filled(
        learning_rate=float(f"{min(rate, 3e-3) * (0.4 if trained_head else 1):.2g}"),
        epochs=epochs if trained_head else min(max(epochs, enough), _MOST_EPOCHS),
        adversarial=0.05 if fixed_set else 0.0,
        precision=_precision(device, config.hidden_size),
        micro_batch_tokens=1024 if device.type == "cpu" else 16384,
    )


def pseudo_ratio(recipe: Recipe, instances: Sequence[Instance]) -> Recipe:
    """Fill in `pseudo_ratio`: the usual one, or more if that would leave pseudo-labels unused."""
    pseudo_labelled = sum(instance.pseudo_labelled for instance in instances)
    if not 0 < pseudo_labelled < len(instances):
        return recipe
    assert recipe.epochs
    needed = pseudo_labelled / (len(instances) - pseudo_labelled) / recipe.epochs
    if (given := recipe.pseudo_ratio) and given < needed:
        log.warning(
            "With a pseudo_ratio of %g, only %.0f%% of the pseudo-labels are used. %.1f uses all.",
            *(given, 100 * given / needed, needed + 0.05),
        )
    return recipe.filled(pseudo_ratio=max(PSEUDO_RATIO, needed))


def _precision(device: torch.device, width: int) -> str:
    """Half precision where the hardware has it. On a CPU, it would slow a very narrow model."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    if device.type == "cpu":
        # This private call halves the time of a MiniLM-sized pass on Zen 5, from 1.0 s to 0.5.
        # The public `torch.cpu.get_capabilities` can replace it once PyTorch 2.13 is required.
        return "bf16" if width >= 256 and torch.cpu._is_avx512_bf16_supported() else "fp32"
    return "fp16" if device.type == "npu" else "fp32"
