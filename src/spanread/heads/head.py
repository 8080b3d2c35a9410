"""The interface of a head: all that the rest of spanread knows about a kind of question."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from spanread.models.settings import Settings
from spanread.reading.model import ModelReader


@dataclass(frozen=True, kw_only=True)
class Head:
    name: str
    # How many numbers the last linear layer gives for each token.
    outputs: Callable[[Settings], int]
    reader: type[ModelReader]
    # Returns the head's targets and loss. It is a function so that reading never imports PyTorch.
    training: Callable[[], Any]
    # Whether it picks one of the example's `choices`. If not, it quotes the text.
    takes_options: bool = False
    # Whether it gives every answer in the text. If not, its answers are ranked alternatives.
    gives_all_answers: bool = False
