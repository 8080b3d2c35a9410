"""The parts of the tag head."""

from typing import Any

from spanread.heads.head import Head
from spanread.heads.tag.decoding import outputs


def _training() -> Any:
    from spanread.heads.tag.training import TagTraining

    return TagTraining()


TAG = Head(name="tag", outputs=outputs, training=_training, gives_all_answers=True)
