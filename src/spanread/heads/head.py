"""The interface of a head: all that the rest of spanread knows about a kind of question."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from spanread.heads.calibration import Calibrator
from spanread.heads.mixing import ScoreTable
from spanread.models.settings import Settings
from spanread.reading.model import ModelReader
from spanread.reading.scores import RawScores
from spanread.records import Example

if TYPE_CHECKING:
    from spanread.heads.training import HeadTraining


@dataclass(frozen=True, kw_only=True)
class Head:
    name: str
    # How many numbers the last linear layer gives for each token.
    outputs: Callable[[Settings], int]
    # Lays out the model's inputs, and turns its outputs into raw scores.
    reader: type[ModelReader]
    # The reader's raw scores, with their decoding and their stored form.
    scores: type[RawScores]
    # Sets several models' raw scores for one example side by side, for a blend.
    table: Callable[[Example, Sequence[Any]], ScoreTable]
    # Fits the threshold and the calibration to labelled examples.
    calibrator: type[Calibrator]
    # Returns the targets and the loss. It is a function so that reading never imports PyTorch.
    training: Callable[[], "HeadTraining"]

    @property
    def takes_options(self) -> bool:
        return self.reader.takes_options

    @property
    def gives_all_answers(self) -> bool:
        return self.reader.gives_all_answers
