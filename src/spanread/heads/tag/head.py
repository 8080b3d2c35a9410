"""The parts of the tag head."""

from spanread.heads.head import Head
from spanread.heads.tag.calibration import TagCalibrator
from spanread.heads.tag.decoding import outputs
from spanread.heads.tag.reader import TagReader
from spanread.heads.tag.scores import TagScores

TAG = Head(
    name="tag",
    outputs=outputs,
    reader=TagReader,
    scores=TagScores,
    calibrator=TagCalibrator,
    training_class="spanread.heads.tag.training:TagTraining",
)
