"""Everything that can be set about a training run."""

import os
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from spanread.documents.decoding import read_text
from spanread.errors import DataError
from spanread.heads.registry import HEADS

Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

# These change how a run is computed or watched, and not what the model learns.
MAY_CHANGE_ON_RESUME = {
    "precision",
    "device",
    "micro_batch_tokens",
    "gradient_checkpointing",
    "checkpoint_seconds",
    "report_to",
}


def _known_head(name: str) -> str:
    if name not in HEADS:
        raise ValueError(f"The heads are {', '.join(HEADS)}")
    return name


class Recipe(BaseModel):
    """None leaves a setting to be chosen from the data, the model and the machine."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    head: Annotated[str, AfterValidator(_known_head)] | None = None
    base: str | None = None
    layers: PositiveInt | None = None
    lora: PositiveInt | None = None
    frozen_layers: Annotated[int, Field(ge=0)] = 0
    crop: PositiveInt | None = None
    keep_head: bool = True
    joint: bool | None = None
    one_pass: bool | None = None
    window: PositiveInt | None = None
    overlap: PositiveInt | None = None
    max_answer_tokens: PositiveInt | None = None
    lower_case: bool = False

    seed: Seed = 0
    epochs: PositiveInt | None = None
    batch_tokens: PositiveInt | None = None
    equal_batches: bool | None = None
    learning_rate: PositiveFloat | None = None
    layer_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    warmup: Share = 0.06
    schedule: Literal["linear", "cosine"] = "linear"
    weight_decay: Share = 0.01
    clip: PositiveFloat = 1.0
    dropout: Share | None = None
    attention_dropout: Share = 0.0
    adversarial: Share | None = None
    perturbation: Share = 0.0
    perturb_after: Share = 0.25
    empty_windows: PositiveFloat = 2.0
    precision: Literal["fp32", "bf16", "fp16"] | None = None

    adapt_epochs: Annotated[int, Field(ge=0)] = 0
    adapt_rate: PositiveFloat | None = None
    mask_share: Annotated[float, Field(gt=0, lt=1)] = 0.15
    mask_answers: bool = False

    rounds: Annotated[int, Field(ge=0, le=100)] = 1
    pseudo_labels: Literal["soft", "hard"] = "soft"
    pseudo_ratio: PositiveFloat | None = None

    folds: Annotated[int, Field(ge=2)] | None = None
    fold_seed: Seed = 0
    dev_share: Share = 0.1
    metric: str | None = None
    patience: PositiveInt | None = None

    device: str | None = None
    micro_batch_tokens: PositiveInt | None = None
    gradient_checkpointing: bool = False
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 120
    report_to: list[Literal["tensorboard", "wandb"]] = []

    @classmethod
    def read(cls, file: str | Path | None = None, **overrides: Any) -> Self:
        """The recipe in a TOML file, if one is given, with some of its keys overridden."""
        try:
            stored = tomllib.loads(read_text(file)) if file else {}
        except tomllib.TOMLDecodeError as error:
            raise DataError(f"{file} is not valid TOML: {error}.") from None
        given = {
            k: str(v) if isinstance(v, os.PathLike) else v
            for k, v in overrides.items()
            if v is not None
        }
        if (
            isinstance(base := (stored | given).get("base"), str)
            and Path(base).expanduser().is_dir()
        ):
            given["base"] = str(Path(base).expanduser().resolve())  # It resumes from anywhere.
        try:
            return cls.model_validate(stored | given)
        except ValidationError as error:
            fault = error.errors()[0]
            key = str(fault["loc"][0])
            where = "" if key in given else f"{file}: "
            if fault["type"] != "extra_forbidden":
                why = fault["msg"].removeprefix("Value error, ")
                raise DataError(f"{where}{key} is {fault['input']!r}. {why}.") from None
            close = get_close_matches(key, cls.model_fields, 1)
            advice = (
                f"Did you mean {close[0]}?"
                if close
                else f"They are: {', '.join(cls.model_fields)}."
            )
            raise DataError(f"{where}{key!r} is not a recipe key. {advice}") from None

    def filled(self, **values: Any) -> Self:
        """This recipe with `values` wherever it has None."""
        return self.model_copy(update={k: v for k, v in values.items() if getattr(self, k) is None})
