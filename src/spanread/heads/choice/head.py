"""The parts of the choice head."""

from typing import Any

from spanread.heads.head import Head
from spanread.heads.choice.inputs import OUTPUTS


def _training() -> Any:
    from spanread.heads.choice.training import ChoiceTraining

    return ChoiceTraining()


CHOICE = Head(name="choice", outputs=lambda settings: OUTPUTS, training=_training, takes_options=True)
