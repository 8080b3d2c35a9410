"""The reading options, which mean the same in Python and in every command."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Self

from spanread.errors import DataError
from spanread.models.settings import Settings


@dataclass(frozen=True)
class ReadOptions:
    """How to read. None leaves a setting to the model."""

    top_k: int = 1
    always_answer: bool = False
    exact: bool = False
    all_answers: bool = False
    # Whether a rival answer is given beyond `top_k`. Setting `top_k` turns this off.
    rivals: bool = True
    threshold: float | None = None
    max_answer_tokens: int | None = None
    window: int | None = None
    overlap: int | None = None
    whole_words: bool | None = None
    # For an LLM alone. They stay out of the repr, from which other readers make fingerprints.
    free_form: bool = field(default=False, repr=False)
    concurrency: int | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name in ("top_k", "max_answer_tokens", "window", "overlap", "concurrency"):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, Integral) or int(value) < 1):
                raise DataError(f"{name} is {value!r}. Give a whole number, 1 or more.")
        threshold: Any = self.threshold
        if threshold is not None and not (
            isinstance(threshold, Real) and 0 <= float(threshold) <= 1
        ):
            raise DataError(f"threshold is {threshold!r}. Give a number from 0 to 1.")

    def threshold_for(self, settings: Settings) -> float:
        return settings.threshold if self.threshold is None else self.threshold

    def whole_words_for(self, settings: Settings) -> bool:
        return settings.whole_words if self.whole_words is None else self.whole_words

    def replace(self, **changes: Any) -> Self:
        """These options with some changed. A change to None is no change."""
        known = [option.name for option in fields(self)]
        for name in changes:
            if name not in known:
                raise TypeError(f"{name!r} is not a reading option. They are: {', '.join(known)}.")
        given = {name: new for name, new in changes.items() if new is not None}
        return replace(self, **({"rivals": False} if "top_k" in given else {}) | given)


def refuse_misfits(llm: bool, given: Mapping[str, Any]) -> None:
    """Refuse an option that only the other kind of reader, local or LLM, could follow."""
    for name in ("device", "runtime", "threads") if llm else ("free_form", "concurrency"):
        if given.get(name):
            flag = f"--{name.replace('_', '-')}"
            raise DataError(
                f"{flag} is for a model on this machine. Leave it out with --llm, where "
                "--concurrency sets the number of requests at once."
                if llm
                else f"{flag} is for an LLM. Add --llm URL --model NAME, or leave it out."
            )
