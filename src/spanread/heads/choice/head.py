"""The parts of the choice head."""

from spanread.heads.choice.calibration import ChoiceCalibrator
from spanread.heads.choice.inputs import OUTPUTS
from spanread.heads.choice.reader import ChoiceReader
from spanread.heads.choice.scores import ChoiceScores
from spanread.heads.head import Head

CHOICE = Head(
    name="choice",
    outputs=lambda settings: OUTPUTS,
    reader=ChoiceReader,
    scores=ChoiceScores,
    calibrator=ChoiceCalibrator,
    training_class="spanread.heads.choice.training:ChoiceTraining",
)
