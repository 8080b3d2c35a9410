"""The share of multiple-choice questions answered correctly."""

from spanread.metrics.base import Array, Counts, Predicted, RowMetric, percent
from spanread.records import Answer, Example


def chosen(example: Example, answer: Answer) -> list[int]:
    """The options that an answer names: by index if it has one, else by text."""
    options = example.choices or []
    if answer.choice is not None:
        return [answer.choice] if 0 <= answer.choice < len(options) else []
    return [at for at, option in enumerate(options) if option.strip() == answer.text.strip()]


class Accuracy(RowMetric):
    name = "accuracy"
    headline = ("accuracy",)
    settings = "answers:first"

    def count(self, example: Example, answers: Predicted) -> Counts:
        return example.label in chosen(example, answers[0]) if answers else 0, 1

    def losses(self, counts: Array) -> Array:
        return 1 - counts[:, 0]

    def summarise(self, totals: Array) -> dict[str, Array]:
        return {"accuracy": percent(totals[0], totals[1])}
