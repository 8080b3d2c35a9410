"""What training needs from a head. Each head implements it in `heads/<name>/training.py`."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.nn import Linear

from spanread.errors import DataError
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.records import Example, Span
from spanread.text.inputs import Inputs, Windowing
from spanread.text.tokens import Tokens


@dataclass(frozen=True)
class TokenizedExample:
    """A labelled example with its context's tokens. Each mention is one answer's fragments.

    `ambiguous` lists the occurrences of an answer that has no offsets and whose text repeats.
    `soft_labels` are a teacher's probabilities, as the head's `pseudo_label` arranges them.
    """

    example: Example
    tokens: Tokens
    mentions: Sequence[list[Span]] = ()
    ambiguous: Sequence[Span] = ()
    soft_labels: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Instance:
    """One element of a batch: the input sequences that share a loss, and their targets."""

    inputs: list[Inputs]
    pseudo_labelled: bool = field(default=False, kw_only=True)

    @cached_property
    def length(self) -> int:
        return sum(len(one.ids) for one in self.inputs)

    @property
    def losses(self) -> int:
        """How many losses `loss` adds up. The loss that is logged is their mean."""
        return 1

    @property
    def empty(self) -> bool:
        """Whether this is a window with nothing to mark. Each epoch uses only a sample of those."""
        return False

    def loss(self, outputs: Sequence[Tensor]) -> Tensor:
        """The loss, given a [tokens, outputs] tensor for each input, with any padding last."""
        raise NotImplementedError(f"{type(self).__name__} must define loss(self, outputs).")


class HeadOptions(NamedTuple):
    """What the recipe asks of a head. None leaves the choice to the head."""

    joint: bool | None
    one_pass: bool | None
    window: int
    questions: list[str]  # The distinct questions of the whole run, so that all folds agree.


class HeadTraining(ABC):
    """How a head is trained. Its weights are one linear layer over the encoder's token states."""

    purpose = "answers questions about a text"  # It completes the model card's "It ...".
    default_base = "sentence-transformers/all-MiniLM-L6-v2"  # For text in the Latin script.
    chinese_base = "google-bert/bert-base-chinese"
    equal_batches = False  # Whether batches default to equally many instances, or tokens.
    boosts_new_layer = False  # Whether an untrained layer takes a higher learning rate.

    def default_window(self, base: ModelFolder) -> int:
        return widest_window(base)

    def default_options(self, examples: Sequence[Example]) -> dict[str, Any]:
        """Values for the recipe's open keys, chosen once so that all folds and rounds agree."""
        return {}

    def settings(
        self, data: Sequence[TokenizedExample], base: ModelFolder, options: HeadOptions
    ) -> dict[str, Any]:
        """The head's own fields of `Settings`, as learned from the labels."""
        return {}

    def input_key(self, one: TokenizedExample, settings: Settings) -> Hashable:
        """Examples with equal keys share their input sequences. By default none do."""
        return object()

    @abstractmethod
    def instances(
        self, examples: Sequence[TokenizedExample], windowing: Windowing, settings: Settings
    ) -> Sequence[Instance]:
        """The windows and targets of the examples with one key. Unusable examples have none."""

    def pseudo_label(
        self, example: Example, tokens: Tokens, scores: Any, always_answer: bool
    ) -> TokenizedExample | None:
        """The example labelled by a teacher's raw scores, or None if they give no label."""
        raise DataError(
            f"{type(self).__name__} defines no pseudo_label method, so this head cannot learn from "
            "pseudo-labels. Give --rounds 0."
        )

    def initialize(self, layer: Linear, settings: Settings) -> None:  # noqa: B027
        """Adjust the random weights of a new layer, in place."""

    def inherit(self, layer: Linear, settings: Settings, old: Linear, before: Settings) -> bool:
        """Copy the weights of the base's layer, and return whether the new one is thus trained."""
        count = min(layer.out_features, old.out_features)
        layer.weight[:count], layer.bias[:count] = old.weight[:count], old.bias[:count]
        return count == layer.out_features


def widest_window(base: ModelFolder) -> int:
    return max(base.settings.window, min(base.positions, 512))
