"""Training part of a model: a LoRA adapter, through peft, or only the upper layers."""

from dataclasses import replace
from pathlib import Path
from types import MethodType
from typing import Any, cast

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor

from spanread.errors import DataError, require
from spanread.models.adapter import PREFIX, Adapter
from spanread.models.folder import ModelFolder
from spanread.models.stored import ADAPTER_WEIGHTS_FILE
from spanread.training.model import layer_depths
from spanread.training.recipe import Recipe


def choose_weights(model: Any, recipe: Recipe) -> None:
    """Freeze the recipe's lowest layers, and add its adapter to the linear layers above them."""
    depths, layers = layer_depths(model), model.config.num_hidden_layers
    if (trained := layers - recipe.frozen_layers) < 1:
        raise DataError(
            f"frozen_layers is {recipe.frozen_layers}, and the model has {layers}. Give fewer."
        )
    if recipe.frozen_layers:
        for weight, depth in depths.items():
            weight.requires_grad_(depth <= trained)
    if not recipe.lora:
        return
    require("train", "Training an adapter", "peft")
    import peft

    targets = [
        name
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear) and 0 < depths.get(module.weight, 0) <= trained
    ]
    if not targets:
        kind = model.config.model_type
        raise DataError(f"This {kind} model has no layers for an adapter. Leave out --lora.")
    head = [
        name
        for name, module in model.named_children()
        if module is not model.base_model and list(module.parameters())
    ]
    config = peft.LoraConfig(
        r=recipe.lora,
        lora_alpha=recipe.lora,
        target_modules=targets,
        modules_to_save=head,
        task_type="QUESTION_ANS" if "QuestionAnswering" in type(model).__name__ else "TOKEN_CLS",
    )
    torch.manual_seed(recipe.seed)
    peft.inject_adapter_in_model(config, model)
    for module in model.modules():
        if isinstance(module, peft.tuners.lora.Linear):
            module.forward = MethodType(_merged_forward, module)  # type: ignore[method-assign]


def _merged_forward(layer: Any, x: Tensor) -> Tensor:
    """In place of peft's forward pass, for an adapter with a scale of 1 and no dropout."""
    device = x.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype
    base, a, b = layer.base_layer, layer.lora_A["default"], layer.lora_B["default"]
    tensors = [
        t if t is None else t.to(dtype) for t in (x, a.weight, b.weight, base.weight, base.bias)
    ]
    return cast(Tensor, _MergedLinear.apply(*tensors))  # type: ignore[no-untyped-call]


class _MergedLinear(torch.autograd.Function):
    """A linear layer with the weights `weight + b @ a`, and gradients for its input, `a` and `b`.

    peft adds the adapter's output to the layer's, which takes several more passes over the
    activations in each direction. On a CPU that makes a step of BERT about a tenth slower.
    """

    @staticmethod
    def forward(
        context: Any, x: Tensor, a: Tensor, b: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Tensor:
        merged = torch.addmm(weight, b, a)
        context.save_for_backward(x, a, b, merged)
        return torch.nn.functional.linear(x, merged, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, a, b, merged = context.saved_tensors
        inputs, outputs = x.flatten(0, -2), gradient.flatten(0, -2)
        for_x = gradient @ merged if context.needs_input_grad[0] else None
        return for_x, (outputs @ b).T @ inputs, outputs.T @ (inputs @ a.T), None, None


def save_adapter(model: Any, base: ModelFolder, path: Path) -> None:
    """Write the adapter as peft does, and the model's config.json.

    If `base` is an adapter too, the two are saved as one, whose rank is the sum of theirs.
    """
    import peft

    state = peft.get_peft_model_state_dict(model, save_embedding_layers=False)
    adapter = Adapter.of({name: tensor.cpu().numpy() for name, tensor in state.items()}, scale=1)
    if base.adapter:
        names = (name.replace(".base_layer.", ".") for name in model.state_dict())
        encoder = {name for name in names if name.startswith(f"{model.base_model_prefix}.")}
        adapter = _stacked(adapter, base.adapter, encoder)
    rank = max(len(a) for _, a in adapter.factors.values())
    tensors = dict(adapter.replaced)
    for name, (b, a) in adapter.factors.items():
        module, spare = name.removesuffix(".weight"), rank - len(a)
        tensors[f"{module}.lora_A.weight"] = np.pad(a, [(0, spare), (0, 0)])
        tensors[f"{module}.lora_B.weight"] = np.pad(b, [(0, 0), (0, spare)])
    stored = {PREFIX + name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    save_file(stored, path / ADAPTER_WEIGHTS_FILE, {"format": "pt"})
    name, revision = base.base.exact_name()
    replace(
        model.peft_config["default"],
        r=rank,
        lora_alpha=rank,
        target_modules=sorted(name.removesuffix(".weight") for name in adapter.factors),
        base_model_name_or_path=name,
        revision=revision,
        inference_mode=True,
    ).save_pretrained(path)
    model.config.architectures = [type(model).__name__]
    model.config.save_pretrained(path)


def _stacked(new: Adapter, old: Adapter, encoder: set[str]) -> Adapter:
    """One adapter that makes the changes of `new`, and those of `old` to the `encoder` weights."""
    factors = dict(new.factors)
    for name in sorted(encoder.intersection(old.factors)):
        bs, as_ = zip(
            *(one.factors[name] for one in (old, new) if name in one.factors), strict=True
        )
        factors[name] = np.hstack(bs), np.vstack(as_)
    kept = {name: weight for name, weight in old.replaced.items() if name in encoder}
    return Adapter(factors, kept | new.replaced)
