"""Scores, as each field's official scorer gives them."""

import logging
from collections.abc import Iterable, Sequence

from spanread.errors import DataError
from spanread.metrics.accuracy import Accuracy
from spanread.metrics.base import Metric
from spanread.metrics.bleu import Bleu
from spanread.metrics.char import Char
from spanread.metrics.cmrc import Cmrc
from spanread.metrics.grid import GridValues
from spanread.metrics.multispan import Multispan
from spanread.metrics.pairing import ScoringNotes, predicted, scorable
from spanread.metrics.profile import choose_metric
from spanread.metrics.rouge import Rouge
from spanread.metrics.squad import Squad
from spanread.metrics.token import Token
from spanread.records import Example, Prediction

__all__ = ["METRICS", "choose_metric", "open_metric", "score"]

METRICS: dict[str, type[Metric]] = {
    metric.name: metric
    for metric in (Squad, Cmrc, Char, Token, Multispan, Accuracy, Rouge, Bleu, GridValues)
}


def open_metric(examples: Sequence[Example], name: str | None = None) -> Metric:
    """The named metric, or the one that suits the examples, set up for them."""
    name = name or choose_metric(examples)
    if name not in METRICS:
        raise DataError(f"There is no metric {name!r}. Choose from: {', '.join(METRICS)}.")
    return METRICS[name](examples)


def score(
    examples: Iterable[Example], predictions: Iterable[Prediction], metric: str | None = None
) -> dict[str, float]:
    """Scores from 0 to 100 for one prediction per example, in the same order.

    Unlabelled examples are left out and failed predictions are wrong; both are logged by id.
    """
    examples, predictions = list(examples), list(predictions)
    if len(examples) != len(predictions):
        raise DataError(
            f"There are {len(examples):,} examples and {len(predictions):,} predictions. "
            "Give one for each, or use spanread.evaluate, which matches them by id."
        )
    scorer, notes = open_metric(examples, metric), ScoringNotes()
    kept, scored = scorable(examples, scorer, notes)
    if len(kept) < len(examples):
        predictions = [predictions[at] for at in kept]
    answers = predicted(scored, predictions, scorer, notes)
    for line in notes.lines():
        logging.getLogger(__name__).warning(line)
    return scorer.scores(scorer.counts(scored, answers))
