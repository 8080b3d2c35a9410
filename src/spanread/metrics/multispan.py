"""Exact and partial micro F1 over sets of answers, as the MultiSpanQA scorer has them."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from spanread.metrics.base import Array, Counts, Predicted, RowMetric, percent
from spanread.metrics.squad import words
from spanread.records import Answer, Example


def _normalised(answers: list[Answer]) -> list[str]:
    return sorted({" ".join(words(answer.text)) for answer in answers})


def _compare(golds: list[str], found: list[str]) -> Counts:
    """Exact matches, partial credit for precision and for recall, and the sizes of both sets."""
    sizes = max(len(found), 1), max(len(golds), 1)
    if not golds or not found:
        # To the scorer a lone blank is no answer for partial credit, but an answer for exact.
        abstained = not golds and not any(found)
        return not golds and not found, abstained, abstained, *sizes
    # The scorer leaves difflib's `autojunk` on, which shortens matches in predictions of 200
    # characters or more. Published figures include that.
    runs = [[SequenceMatcher(None, g, f).find_longest_match().size for f in found] for g in golds]
    columns = zip(*runs, strict=True)
    precision = sum(max(run) / len(f) for f, run in zip(found, columns, strict=True) if f)
    recall = sum(max(run) / len(g) for g, run in zip(golds, runs, strict=True) if g)
    return len(set(golds) & set(found)), precision, recall, *sizes


class Multispan(RowMetric):
    name = "multispan"
    headline = ("exact_f1", "partial_f1")
    settings = "scorer:multispanqa|average:micro"

    def __init__(self, examples: Sequence[Example]) -> None:
        # Asking for this metric on data that marks nothing as `multi` says that all of it is.
        self._all = not any(example.multi for example in examples)

    def wants_all(self, example: Example) -> bool:
        return self._all or example.multi

    def count(self, example: Example, answers: Predicted) -> Counts:
        golds = example.answers or []
        sets = [golds] if self.wants_all(example) or not golds else [[gold] for gold in golds]
        if answers is None:
            return 0, 0, 0, 1, max(len(_normalised(sets[0])), 1)
        found = _normalised(answers)
        return max((_compare(_normalised(wanted), found) for wanted in sets), key=sum)

    def losses(self, counts: Array) -> Array:
        exact, partial_precision, partial_recall, predicted, gold = counts.T
        inexact = predicted + gold - 2 * exact
        return np.where(inexact, inexact + predicted + gold - partial_precision - partial_recall, 0)

    def summarise(self, totals: Array) -> dict[str, Array]:
        exact, partial_precision, partial_recall, predicted, gold = totals
        credit = {"exact": (exact, exact), "partial": (partial_precision, partial_recall)}
        scores = {}
        for kind, hits in credit.items():
            precision, recall = percent(hits[0], predicted), percent(hits[1], gold)
            scores[f"{kind}_precision"], scores[f"{kind}_recall"] = precision, recall
            scores[f"{kind}_f1"] = percent(2 * precision * recall / 100, precision + recall, 0)
        return scores
