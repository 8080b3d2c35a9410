"""Scoring each fold's model on the fold that it never saw."""

from typing import Any

from spanread.ensemble.folds import FoldedRun
from spanread.ensemble.loading import open_reader
from spanread.models.stored import RunRecord
from spanread.reading.reader import answers_of
from spanread.records import Example
from spanread.training.card import write_folded_card
from spanread.training.dev import with_metric
from spanread.training.recipe import Recipe


def predict_fold(run: FoldedRun, fold: int, examples: list[Example], device: str) -> None:
    if not run.has_evidence(fold):
        reader = open_reader(run.model(fold), device=device)
        run.write_evidence(fold, reader.evidence(examples))


def conclude(
    run: FoldedRun, record: RunRecord, dev: list[Example], recipe: Recipe, device: str
) -> dict[str, Any]:
    """Blend the folds into one model, and return its scores. Nothing is fitted on `dev`."""
    fit = run.finish(recipe.metric)
    result = {
        "metric": fit.metric,
        "scores": fit.scores,
        "intervals": fit.intervals,
        "folds": fit.folds,
        "calibration_error": fit.calibration_error,
        "train_examples": len(run.assignment),
        "dev_examples": len(dev),
        "dev_scores": None,
    }
    if dev:
        dev, metric = with_metric(dev, fit.metric)
        found = answers_of(open_reader(run.path, device=device), dev)
        result["dev_scores"] = metric.scores(metric.counts(dev, found))
    write_folded_card(run.path, record | {"result": result})
    return result
