"""The parts of the choice head."""

from typing import TYPE_CHECKING

from spanread.heads.choice.calibration import ChoiceCalibrator
from spanread.heads.choice.inputs import OUTPUTS
from spanread.heads.choice.mixing import ChoiceTable
from spanread.heads.choice.reader import ChoiceReader
from spanread.heads.choice.scores import ChoiceScores
from spanread.heads.head import Head

if TYPE_CHECKING:
    from spanread.heads.training import HeadTraining


def _training() -> "HeadTraining":
    from spanread.heads.choice.training import ChoiceTraining

    return ChoiceTraining()


CHOICE = Head(
    name="choice",
    outputs=lambda settings: OUTPUTS,
    reader=ChoiceReader,
    scores=ChoiceScores,
    table=ChoiceTable,
    calibrator=ChoiceCalibrator,
    training=_training,
)
