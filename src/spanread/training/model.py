"""Building the model to train: a base's encoder, with its head or a new one."""

import re
from typing import Any

import torch
import transformers

from spanread.errors import DataError
from spanread.heads.choice import inputs as choice
from spanread.heads.span import decoding as span
from spanread.heads.tag import decoding as tag
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.models.stored import CONFIG_FILE, SETTINGS_FILE
from spanread.runtimes.torch import open_weights, quiet_transformers
from spanread.training.recipe import Recipe

# Few tokens are inside a mention. Starting from that spares the first steps.
_TAG_PRIOR = -4.0


def open_base(base: ModelFolder, recipe: Recipe) -> tuple[Any, bool]:
    """The base as it is, and whether it has a head to go on from."""
    model, had_head = open_weights(
        base,
        base.settings.plain,
        config=config_for(base, recipe, output_count(base.settings)),
        ignore_mismatched_sizes=True,
    )
    stored = (base.path / SETTINGS_FILE).exists()
    return model, had_head and recipe.keep_head and (stored or not base.is_classifier)


def build_model(base: ModelFolder, settings: Settings, recipe: Recipe) -> tuple[Any, bool]:
    """The model, and whether its head has been trained before."""
    torch.manual_seed(recipe.seed)
    old = base.settings
    model, had_head = open_base(base, recipe)
    kind: Any = transformers.AutoModelForTokenClassification
    if settings.plain:
        kind = transformers.AutoModelForQuestionAnswering
    with quiet_transformers():
        config = config_for(base, recipe, output_count(settings))
        new = kind.from_config(config, dtype=torch.float32)
    keep = had_head and (old.head, bool(old.questions)) == (settings.head, bool(settings.questions))
    for name in ("head", "qa_classifier"):  # Some have more layers between encoder and head.
        if keep and hasattr(model, name) and hasattr(new, name):
            setattr(new, name, getattr(model, name))
    head, old_head = _head(new), _head(model)
    setattr(new, new.base_model_prefix, model.base_model)
    with torch.no_grad():
        if settings.head == "tag":
            head.bias[tag.column(0, tag.INSIDE) :: tag.PER_QUESTION] = _TAG_PRIOR
            head.weight[tag.LINK_TO] = 0
        if settings.joint:  # It begins as the plain model, with nothing gained by any pairing.
            head.weight[span.AS_END] = 0
        if keep:
            ours, theirs = _common_outputs(settings, old)
            head.weight[ours], head.bias[ours] = old_head.weight[theirs], old_head.bias[theirs]
    return new, keep and len(ours) >= (2 if settings.head == "span" else head.out_features)


def _common_outputs(new: Settings, old: Settings) -> tuple[list[int], list[int]]:
    """The outputs that mean the same in two heads of one kind: where they are in each."""
    if not (new.questions and old.questions):
        shared = list(range(min(output_count(new), output_count(old))))
        return shared, shared
    known = [question for question in new.questions if question in old.questions]
    here, there = (
        [
            *range(tag.SHARED),
            *(tag.column(questions.index(q), n) for q in known for n in range(tag.PER_QUESTION)),
        ]
        for questions in (new.questions, old.questions)
    )
    return here, there


def head_parameters(model: Any) -> list[torch.nn.Parameter]:
    return list(_head(model).parameters())


def depths(model: Any) -> dict[torch.nn.Parameter, int]:
    """How many layers below the head each of the encoder's weights lies."""
    layers, found = model.config.num_hidden_layers, {}
    for name, weight in model.base_model.named_parameters():
        number = re.search(r"layers?\.(\d+)\.", name)
        found[weight] = layers - int(number[1]) if number else (layers + 1) * ("embed" in name)
    return found


def _head(model: Any) -> torch.nn.Linear:
    """The last linear layer outside the encoder."""
    encoder = set(model.base_model.modules())
    return [m for m in model.modules() if isinstance(m, torch.nn.Linear) and m not in encoder][-1]


def output_count(settings: Settings) -> int:
    if settings.head == "choice":
        return choice.OUTPUTS
    return tag.outputs(settings) if settings.head == "tag" else span.outputs(settings)


def config_for(base: ModelFolder, recipe: Recipe, outputs: int) -> Any:
    with base.opening(CONFIG_FILE):
        config = transformers.AutoConfig.from_pretrained(base.path, trust_remote_code=False)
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
