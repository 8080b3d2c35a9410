"""The parts of the span head."""

from spanread.heads.head import Head
from spanread.heads.span.calibration import SpanCalibrator
from spanread.heads.span.decoding import outputs
from spanread.heads.span.reader import SpanReader
from spanread.heads.span.scores import SpanScores

SPAN = Head(
    name="span",
    outputs=outputs,
    reader=SpanReader,
    scores=SpanScores,
    calibrator=SpanCalibrator,
    training_class="spanread.heads.span.training:SpanTraining",
)
