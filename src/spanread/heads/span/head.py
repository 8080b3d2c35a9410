"""The parts of the span head."""

from typing import Any

from spanread.heads.head import Head
from spanread.heads.span.decoding import outputs
from spanread.heads.span.reader import SpanReader


def _training() -> Any:
    from spanread.heads.span.training import SpanTraining

    return SpanTraining()


SPAN = Head(name="span", outputs=outputs, reader=SpanReader, training=_training)
