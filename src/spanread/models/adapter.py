"""A LoRA adapter in peft's file format, read without peft or PyTorch."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file

from spanread.errors import ModelError
from spanread.models.stored import (
    ADAPTER_CONFIG_FILE,
    ADAPTER_WEIGHTS_FILE,
    opening,
    read_foreign_json,
)
from spanread.text.inputs import Floats

# peft puts this before the name that a weight has in the model.
PREFIX = "base_model.model."
# With any of these options, an adapted weight is not the base's plus a multiple of B times A.
# Each of peft's variants of LoRA has an option that begins with "use_" or ends in "_config".
_UNSUPPORTED = re.compile(
    r"use_(?!rslora).*|(?!eva_).*_config|(alpha|rank)_pattern|alora_invocation_tokens|lora_bias|"
    r"fan_in_fan_out|layer_replication|target_parameters|trainable_token_indices"
)
# Other ways to initialise an adapter also change its base's weights.
_PLAIN_INITIALISATIONS = (True, False, "gaussian", "eva", "orthogonal")


@dataclass(frozen=True, eq=False)
class Adapter:
    """How a model's weights differ from those of its base.

    `factors` has the matrices B and A, whose product is added to the weight of that name.
    `replaced` has the weights that are stored whole, such as the head's.
    """

    factors: dict[str, tuple[Floats, Floats]]
    replaced: dict[str, Floats]

    @classmethod
    def load(cls, folder: Path) -> Self:
        import ml_dtypes  # noqa: F401  (It teaches NumPy bfloat16.)

        config = read_foreign_json(folder / ADAPTER_CONFIG_FILE)
        with opening(folder / ADAPTER_WEIGHTS_FILE):
            tensors = {
                name.removeprefix(PREFIX).replace(".base_layer.", "."): tensor.astype(np.float32)
                for name, tensor in load_file(folder / ADAPTER_WEIGHTS_FILE).items()
            }
        unsupported = [
            key for key, value in config.items() if value and _UNSUPPORTED.fullmatch(key)
        ]
        unsupported += [name for name in tensors if "lora_embedding" in name]
        if config.get("peft_type") != "LORA":
            unsupported.append(f"the method {config.get('peft_type')}")
        if config.get("init_lora_weights", True) not in _PLAIN_INITIALISATIONS:
            unsupported.append(f"the initialisation {config['init_lora_weights']}")
        if unsupported:
            raise ModelError(
                f"The adapter in {folder} uses {unsupported[0]}, and spanread reads only plain "
                "LoRA on linear layers. Merge it with peft's `merge_and_unload`, and give the "
                "saved model."
            )
        with opening(f"the adapter in {folder}"):
            rank = config["r"]
            scale = config["lora_alpha"] / (math.sqrt(rank) if config.get("use_rslora") else rank)
            return cls.of(tensors, scale)

    @classmethod
    def of(cls, tensors: dict[str, Floats], scale: float) -> Self:
        """The adapter in tensors that are named as in peft's state dict."""
        factors = {
            name.replace(".lora_A.", "."): (
                scale * tensors[name.replace(".lora_A.", ".lora_B.")],
                a,
            )
            for name, a in tensors.items()
            if ".lora_A." in name
        }
        return cls(factors, {name: one for name, one in tensors.items() if ".lora_" not in name})

    @property
    def names(self) -> set[str]:
        """The weights that it changes."""
        return {*self.factors, *self.replaced}

    def merged(self, name: str, read: Callable[[], Floats]) -> Floats:
        """A weight of the adapted model. `read` gives the base's, if that is needed."""
        weight = self.replaced[name] if name in self.replaced else read()
        if name not in self.factors:
            return weight
        b, a = self.factors[name]
        return weight + b @ a


def base_of(folder: Path) -> tuple[str, str | None]:
    """The Hub id or folder of an adapter's base, and its revision.

    The revision of a folder is a hash of its weights.
    """
    config = read_foreign_json(folder / ADAPTER_CONFIG_FILE)
    if not isinstance(name := config.get("base_model_name_or_path"), str) or not name:
        raise ModelError(
            f"The adapter in {folder} does not name its base. Put the Hub id or folder in "
            f"{ADAPTER_CONFIG_FILE}, as base_model_name_or_path."
        )
    return name, config.get("revision")
