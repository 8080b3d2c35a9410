"""How a model is to be read: what `spanread.json` holds in a model folder."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from spanread.models.stored import SETTINGS_FILE, opening, read_json, write_json

# A span model that never saw an unanswerable question gives unrelated text log-odds up to this.
IDLE_LOG_ODDS = 4.0


class _Stored(TypedDict):
    settings: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A checkpoint from elsewhere gets these defaults, fitted to its number of positions."""

    head: str = "span"
    window: int = 384
    max_answer_tokens: int = 64
    # None: a little more than the longest answer.
    overlap: int | None = None
    # span: the lowest score that is an answer. tag: the lowest probability that marks a token.
    threshold: float = 0.5
    # The slope and intercept that turn the head's log-odds into those of being right.
    calibration: Sequence[float] = (1.0, 0.0)
    whole_words: bool = True
    # Whether the model is shown the cleaned text. One stored in format 1 is not.
    cleaned: bool = True

    # span: False for a model that never saw an unanswerable question.
    abstains: bool = True
    # span: True for a reader of any text and question, such as a checkpoint from elsewhere, and
    # False for a model that was trained on a user's own. Only the first has its passages ranked.
    general: bool = False
    # span: whether the English cross-encoder helps to rank them.
    reranked: bool = False
    # span: whether the end depends on the start.
    joint: bool = False
    # Any head: the processor on which int8 was measured to be faster and to agree.
    int8_on: str | None = None

    # tag: the fixed questions, one output each. None if the question is read beside the text.
    questions: Sequence[str] | None = None
    # tag: how many tokens may lie between the fragments of one answer. None: they are not linked.
    link_reach: int | None = None
    # tag: whether an answer may begin or end inside a token.
    trims: bool = False

    # choice: whether one sequence holds all the options.
    one_pass: bool = False

    # The settings of any other head, as JSON values.
    extra: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Settings":
        stored = read_json(folder / SETTINGS_FILE, _Stored)["settings"]
        with opening(folder / SETTINGS_FILE):
            stored.setdefault("cleaned", False)
            return cls(**stored).checked()

    def write(self, folder: Path) -> None:
        write_json(folder / SETTINGS_FILE, {"settings": asdict(self)})

    def checked(self) -> "Settings":
        """Fail now, and not at the first question, if a stored value cannot be used."""
        import msgspec

        msgspec.convert(asdict(self), Settings)
        lengths = (self.window, self.max_answer_tokens, self.overlap or 1)
        slope, intercept = self.calibration
        if min(lengths) < 1:
            raise ValueError(f"its lengths are {lengths}")
        if not (0 <= self.threshold <= 1 and 0 < slope < math.inf and math.isfinite(intercept)):
            raise ValueError("its threshold or its calibration is not a possible one")
        return self

    @property
    def plain(self) -> bool:
        """Whether the weights are those of transformers' own question-answering model."""
        return self.head == "span" and not self.joint

    def score(self, log_odds: float) -> float:
        slope, intercept = self.calibration
        return 0.5 + 0.5 * math.tanh((slope * log_odds + intercept) / 2)

    def log_odds(self, score: float) -> float:
        """The inverse of `score`."""
        slope, intercept = self.calibration
        return (logit(score) - intercept) / slope


def logit(probability: float) -> float:
    return math.log(max(probability, 1e-300) / max(1 - probability, 1e-300))
