"""The parts of the tag head."""

from typing import Any

from spanread.heads.head import Head
from spanread.heads.tag.decoding import outputs
from spanread.heads.tag.reader import TagReader


def _training() -> Any:
    from spanread.heads.tag.training import TagTraining

    return TagTraining()


TAG = Head(
    name="tag", outputs=outputs, reader=TagReader, training=_training, gives_all_answers=True
)
