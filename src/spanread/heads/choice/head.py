"""The parts of the choice head."""

from typing import Any

from spanread.heads.choice.inputs import OUTPUTS
from spanread.heads.choice.reader import ChoiceReader
from spanread.heads.head import Head


def _training() -> Any:
    from spanread.heads.choice.training import ChoiceTraining

    return ChoiceTraining()


CHOICE = Head(
    name="choice",
    outputs=lambda settings: OUTPUTS,
    reader=ChoiceReader,
    training=_training,
    takes_options=True,
)
