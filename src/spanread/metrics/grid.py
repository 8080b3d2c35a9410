"""A grid's score: micro F1 over the values in its cells, and accuracy for yes/no fields."""

from collections.abc import Sequence

import regex

from spanread.metrics.base import Array, Counts, Predicted, RowMetric, percent
from spanread.records import Answer, Example
from spanread.text.values import ValueType

# A place is the same with or without its title, as in "the State of Ohio".
_TITLES = ("state", "commonwealth", "province")
_OPENING = regex.compile(r"(?:the )?(\w+?)s? of (?=\S)")


class GridValues(RowMetric):
    name = "grid"
    settings = "values:by-meaning|average:micro|empty-verdict:no"
    headline: tuple[str, ...] = ("f1",)
    has_threshold = False

    def __init__(self, examples: Sequence[Example]) -> None:
        verdicts = {example.type == "yes/no" for example in examples if example.labelled}
        self.headline = ("accuracy",) * (True in verdicts) + ("f1",) * (verdicts != {True})

    def wants_all(self, example: Example) -> bool:
        return True

    def count(self, example: Example, answers: Predicted) -> Counts:
        """Right, predicted and gold values, and then right and all verdicts."""
        kind = ValueType.parse(example.type)
        golds = _values(kind, example.question, example.answers or [])
        if answers and not example.multi and answers[0].score is not None:
            answers = answers[:1]  # A model's further answers are runners-up, and fill no cell.
        found = _values(kind, example.question, answers or [])
        if kind.kind == "yes/no":
            return 0, 0, 0, answers is not None and (("yes",) in golds) == (("yes",) in found), 1
        right = sum(any(_agree(kind, gold, one) for one in found) for gold in golds)
        return min(right, len(found)), len(found), len(golds), 0, 0

    def losses(self, counts: Array) -> Array:
        right, predicted, gold, right_verdicts, verdicts = counts.T
        losses: Array = predicted + gold - 2 * right + verdicts - right_verdicts
        return losses

    def summarise(self, totals: Array) -> dict[str, Array]:
        right, predicted, gold, right_verdicts, verdicts = totals
        return {
            "precision": percent(right, predicted),
            "recall": percent(right, gold),
            "f1": percent(2 * right, predicted + gold),
            "accuracy": percent(right_verdicts, verdicts),
        }


def _values(kind: ValueType, question: str, answers: list[Answer]) -> list[tuple[str, ...]]:
    """The readings of each distinct value. Words that are not of the type are marked with a ~."""
    values = {}
    for answer in answers:
        words = answer.value or answer.text
        readings = () if kind.quoted and not kind.parsed else kind.readings(words)
        key = kind.key(readings[0]) if readings else f"~{_plain(words, question)}"
        values[key] = readings or (key,)
    return list(values.values())


def _plain(words: str, question: str) -> str:
    """Letters and digits, less an opening such as "the town of" that repeats the question."""
    words = " ".join(words.lower().split())
    needless = {*_TITLES, *(w.removesuffix("s") for w in regex.findall(r"\w+", question.lower()))}
    while (opening := _OPENING.match(words)) and opening[1] in needless:
        words = words[opening.end() :]
    return ValueType().key(words.removeprefix("the "))


def _agree(kind: ValueType, gold: tuple[str, ...], found: tuple[str, ...]) -> bool:
    if "~" in (gold[0][0], found[0][0]):
        return gold == found
    return any(kind.same(a, b) for a in gold for b in found)
