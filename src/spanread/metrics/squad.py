"""Exact match and word F1, as the SQuAD 2.0 scorer has them."""

import re
import string
from collections import Counter

from spanread.metrics.base import Array, Counts, Predicted, RowMetric, joined, percent, references
from spanread.records import Example

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
_ARTICLE = re.compile(r"\b(?:an?|the)\b")

Match = tuple[float, float, float, float]  # exact, F1, precision, recall
RIGHT: Match = (1, 1, 1, 1)
WRONG: Match = (0, 0, 0, 0)


def words(text: str) -> list[str]:
    """Lower-case words, without ASCII punctuation and English articles."""
    return _ARTICLE.sub(" ", _PUNCTUATION.sub("", text.lower())).split()


def best_match(exact: bool, predicted: int, overlaps: list[tuple[int, int]]) -> Match:
    """The best scores for `predicted` tokens, given each gold's (shared, total) token counts."""
    rates = [
        (2 * shared / (gold + predicted), shared / predicted, shared / gold)
        for shared, gold in overlaps
        if shared
    ]
    f1, precision, recall = max(rates, default=(0, 0, 0))
    return exact, f1, precision, recall


class Squad(RowMetric):
    name = "squad"
    headline = ("exact_match", "f1")
    settings = "scorer:2.0"

    def match(self, golds: list[str], text: str) -> Match:
        """Compare a predicted text with the gold ones. Empty text means no answer."""
        predicted = words(text)
        wanted = [gold for gold in map(words, set(golds)) if gold] or [[]]
        if predicted in wanted:
            return RIGHT
        if not predicted:
            return WRONG
        bag = Counter(predicted)
        overlaps = [((bag & Counter(gold)).total(), len(gold)) for gold in wanted]
        return best_match(False, len(predicted), overlaps)

    def count(self, example: Example, answers: Predicted) -> Counts:
        match = WRONG if answers is None else self.match(references(example), joined(answers))
        return (*match, 1, *((match[0], match[1], 1) if example.answers else (0, 0, 0)))

    def losses(self, counts: Array) -> Array:
        return 2 - counts[:, 0] - counts[:, 1]

    def summarise(self, totals: Array) -> dict[str, Array]:
        exact, f1, precision, recall, total, answerable_exact, answerable_f1, answerable = totals
        return {
            "exact_match": percent(exact, total),
            "f1": percent(f1, total),
            "precision": percent(precision, total),
            "recall": percent(recall, total),
            "answerable_exact_match": percent(answerable_exact, answerable),
            "answerable_f1": percent(answerable_f1, answerable),
            "unanswerable_exact_match": percent(exact - answerable_exact, total - answerable),
        }
