"""Scores for each question, group, case or title."""

import re
from collections.abc import Sequence

import numpy as np

from spanread.errors import DataError
from spanread.metrics.base import Array, Metric
from spanread.metrics.evaluation import Part
from spanread.metrics.profile import fixed_questions
from spanread.metrics.resampling import sum_by
from spanread.records import Example

FIELDS = ("question", "name", "group", "case", "title")
_MOST_AUTO_PARTS = {"question": 200, "group": 20}
_FEW_QUESTIONS = 20
_QUESTION_WORD = re.compile(
    r"\b(?:how (?:many|much|long)|how|what|which|who|whom|whose|when|where|why)\b"
    "|为什么|什么时候|何时|哪里|哪|什么|谁|多少|怎|如何|几"
)


def part_names(examples: Sequence[Example], by: str) -> tuple[str | None, list[str]]:
    """The field to break the scores down by, if any, and each example's value of it."""
    if by == "none":
        return None, []
    if by == "auto" and all(example.name for example in examples):
        return "field", _names(examples, "name")
    if by == "auto":
        by = "question" if fixed_questions(examples) else "group"
        names = _names(examples, by)
        return (by, names) if 1 < len(set(names)) <= _MOST_AUTO_PARTS[by] else (None, [])
    if by not in FIELDS:
        raise DataError(f"by is {by!r}. Choose from: {', '.join(FIELDS)}, auto, none.")
    if all(getattr(example, by) is None for example in examples):
        raise DataError(f"No example has a {by}. Break the scores down by question instead.")
    return by, _names(examples, by)


def question_parts(examples: Sequence[Example]) -> tuple[str, list[str]]:
    """Each example's question or, where the questions seldom repeat, its question word."""
    if len(examples) <= _FEW_QUESTIONS or fixed_questions(examples):
        return "question", _names(examples, "question")
    found = (_QUESTION_WORD.search(example.question.lower()) for example in examples)
    return "question word", [word[0] if word else "(other)" for word in found]


def _names(examples: Sequence[Example], by: str) -> list[str]:
    # Two cases may word a question alike, and it is still two questions.
    if by == "question" and len({example.case for example in examples}) > 1:
        return [e.question if e.case is None else f"{e.case}: {e.question}" for e in examples]
    return [getattr(example, by) or "(none)" for example in examples]


def breakdown(metric: Metric, names: list[str], counts: Array) -> dict[str, Part]:
    """Each part's scores, without those that are undefined for it."""
    if not names:
        return {}
    parts, totals = sum_by(names, np.column_stack([counts, np.ones(len(counts))]))
    summary, sizes = metric.summarise(totals.T[:-1]), totals[:, -1].astype(int).tolist()
    return {
        part: Part(sizes[at], {k: float(v[at]) for k, v in summary.items() if not np.isnan(v[at])})
        for at, part in enumerate(parts)
    }
