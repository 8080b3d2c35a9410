"""The parts of the tag head."""

from typing import TYPE_CHECKING

from spanread.heads.head import Head
from spanread.heads.tag.calibration import TagCalibrator
from spanread.heads.tag.decoding import outputs
from spanread.heads.tag.mixing import TagTable
from spanread.heads.tag.reader import TagReader
from spanread.heads.tag.scores import TagScores

if TYPE_CHECKING:
    from spanread.heads.training import HeadTraining


def _training() -> "HeadTraining":
    from spanread.heads.tag.training import TagTraining

    return TagTraining()


TAG = Head(
    name="tag",
    outputs=outputs,
    reader=TagReader,
    scores=TagScores,
    table=TagTable,
    calibrator=TagCalibrator,
    training=_training,
)
