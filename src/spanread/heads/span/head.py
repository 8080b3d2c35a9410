"""The parts of the span head."""

from typing import TYPE_CHECKING

from spanread.heads.head import Head
from spanread.heads.span.calibration import SpanCalibrator
from spanread.heads.span.decoding import outputs
from spanread.heads.span.mixing import SpanTable
from spanread.heads.span.reader import SpanReader
from spanread.heads.span.scores import SpanScores

if TYPE_CHECKING:
    from spanread.heads.training import HeadTraining


def _training() -> "HeadTraining":
    from spanread.heads.span.training import SpanTraining

    return SpanTraining()


SPAN = Head(
    name="span",
    outputs=outputs,
    reader=SpanReader,
    scores=SpanScores,
    table=SpanTable,
    calibrator=SpanCalibrator,
    training=_training,
)
