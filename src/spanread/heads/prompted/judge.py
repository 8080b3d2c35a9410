"""The prompt for a yes/no question, and what the model's reply to it means."""

from pathlib import Path

import numpy as np

from spanread.runtimes.onnx.t5 import Reply
from spanread.text.inputs import Floats

# The prompt is: BEFORE, the passage, BETWEEN, the question, AFTER.
BEFORE, BETWEEN = "Text:", "Question:"
AFTER = "OPTIONS: - yes - it is not possible to tell - no"
# The first word tells the three replies apart, so the decoder takes only one step.
REPLIES = ("yes", "no", "it")

# A logistic regression on the states of google/flan-t5-base: its weights, and then its intercept.
# recipes/verdicts/build.py writes it.
PROBE_FILE = Path(__file__).with_name("flan-t5-base-probe.npy")

# The log-odds by which the model leans to "yes", and away from "it is not possible to tell".
_LEANING_TO_YES, _LEANING_TO_A_VERDICT = 0.3, 1.5


def as_asked(question: str) -> str:
    """A question in one form, so that its first capital and its question mark do not matter."""
    question = question.strip().rstrip("?. ") + "?"
    return question.lower() if question.isupper() else question[0].lower() + question[1:]


def log_odds_of_yes(reply: Reply) -> float:
    return float(reply.scores[0] - reply.scores[1]) - _LEANING_TO_YES


def log_odds_of_saying(reply: Reply, probe: Floats | None) -> float:
    """Whether the passage says one way or the other.

    The model seldom replies that it cannot tell, and gives its own opinion instead. Its states
    show far better whether it found the answer, so a probe reads them where there is one.
    """
    if probe is not None:
        return float((reply.states * probe[:-1]).sum() + probe[-1])
    yes, no, cannot_tell = reply.scores
    return float(np.logaddexp(yes, no) - cannot_tell) - _LEANING_TO_A_VERDICT
