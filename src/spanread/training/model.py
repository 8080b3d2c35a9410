"""Building the model to train: a base's encoder, with its head or a new one."""

import re
from typing import Any

import torch
import transformers

from spanread.errors import DataError
from spanread.heads.registry import head_of
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.models.stored import FolderKind
from spanread.runtimes.torch import load_config, open_weights, quiet_transformers
from spanread.training.recipe import Recipe


def open_base(base: ModelFolder, recipe: Recipe) -> tuple[Any, bool]:
    """The base with its own weights, and whether it has a trained head to keep."""
    config = config_for(base, recipe, head_of(base.settings).outputs(base.settings))
    plain = base.settings.plain
    model, had_head = open_weights(base, plain, config=config, ignore_mismatched_sizes=True)
    ours = base.kind is not FolderKind.CHECKPOINT
    return model, had_head and recipe.keep_head and (ours or not base.is_classifier)


def build_model(base: ModelFolder, settings: Settings, recipe: Recipe) -> tuple[Any, bool]:
    """The model, and whether its head has been trained before."""
    torch.manual_seed(recipe.seed)
    old = base.settings
    model, had_head = open_base(base, recipe)
    kind: Any = transformers.AutoModelForTokenClassification
    if settings.plain:
        kind = transformers.AutoModelForQuestionAnswering
    with quiet_transformers():
        config = config_for(base, recipe, head_of(settings).outputs(settings))
        new = kind.from_config(config, dtype=torch.float32)
    keep = had_head and (old.head, bool(old.questions)) == (settings.head, bool(settings.questions))
    for name in ("head", "qa_classifier"):  # Some have more layers between encoder and head.
        if keep and hasattr(model, name) and hasattr(new, name):
            setattr(new, name, getattr(model, name))
    layer, old_layer = output_layer(new), output_layer(model)
    training = head_of(settings).training()
    setattr(new, new.base_model_prefix, model.base_model)
    with torch.no_grad():
        training.initialize(layer, settings)
        return new, keep and training.inherit(layer, settings, old_layer, old)


def layer_depths(model: Any) -> dict[torch.Tensor, int]:
    """How many layers below the head each of the encoder's weights lies."""
    layers, found = model.config.num_hidden_layers, {}
    for name, weight in model.base_model.named_parameters():
        number = re.search(r"layers?\.(\d+)\.", name)
        found[weight] = layers - int(number[1]) if number else (layers + 1) * ("embed" in name)
    return found


def output_layer(model: Any) -> torch.nn.Linear:
    """The last linear layer outside the encoder."""
    encoder = set(model.base_model.modules())
    return [m for m in model.modules() if isinstance(m, torch.nn.Linear) and m not in encoder][-1]


def config_for(base: ModelFolder, recipe: Recipe, outputs: int) -> Any:
    config = load_config(base)
    config.num_labels = outputs
    if recipe.layers:
        if recipe.layers > config.num_hidden_layers:
            raise DataError(
                f"layers is {recipe.layers}, and {base.name} has {config.num_hidden_layers}."
            )
        config.num_hidden_layers = recipe.layers
        for name in ("layer_types", "attention_window"):
            if isinstance(each := getattr(config, name, None), list):
                setattr(config, name, each[: recipe.layers])
    for name, value in config.to_dict().items():
        if "dropout" in name and isinstance(value, int | float):
            rate = recipe.attention_dropout if name.startswith("attention") else recipe.dropout
            setattr(config, name, value if rate is None else float(rate))
    return config
