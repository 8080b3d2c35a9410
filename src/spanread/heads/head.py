"""The interface of a head: all that the rest of spanread knows about a kind of question."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from spanread.heads.calibration import Calibrator
from spanread.models.settings import Settings
from spanread.reading.model import ModelReader
from spanread.reading.scores import RawScores

if TYPE_CHECKING:
    from spanread.heads.training import HeadTraining


@dataclass(frozen=True, kw_only=True)
class Head:
    """The parts of one head. docs/extending.md builds an example."""

    # What `--head` takes, and what a trained model stores.
    name: str
    # How many numbers the last linear layer gives for each token.
    outputs: Callable[[Settings], int]
    # Lays out the model's inputs, and turns its outputs into raw scores.
    reader: type[ModelReader]
    # The reader's raw scores, with their decoding, their stored form and their mixing.
    scores: type[RawScores]
    # Fits the threshold and the calibration to labelled examples.
    calibrator: type[Calibrator]
    # The `HeadTraining` subclass, as "module:name", so that reading never imports PyTorch.
    training_class: str

    def training(self) -> "HeadTraining":
        """The head's targets and loss."""
        training: HeadTraining = resolve_name(self.training_class)()
        return training

    @property
    def takes_options(self) -> bool:
        return self.reader.takes_options

    @property
    def gives_all_answers(self) -> bool:
        return self.reader.gives_all_answers
