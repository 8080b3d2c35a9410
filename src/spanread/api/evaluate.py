"""Scoring predictions, or a model, against gold answers."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeAlias, Unpack, cast

import numpy as np

from spanread.api.jobs import fields_to_ask, known_fields
from spanread.api.system import describe, short_name
from spanread.data.formats.base import LoadOptions, PathLike
from spanread.data.identity import document_keys
from spanread.data.loading import Sources, load
from spanread.data.outputs.stamps import replacing_own
from spanread.data.predictions import PredictionSource, load_cells, load_predictions
from spanread.data.questions import Field, Questions
from spanread.data.raw import collector_paused
from spanread.errors import DataError, named
from spanread.metrics import open_metric
from spanread.metrics.base import Array, Metric
from spanread.metrics.breakdown import breakdown, part_names, question_parts
from spanread.metrics.evaluation import Comparison, Evaluation
from spanread.metrics.pairing import ScoringNotes, predicted, scorable
from spanread.metrics.resampling import intervals, p_value, resample, sum_by
from spanread.metrics.scored import Scored
from spanread.metrics.threshold import FOLDS, Sweep, Threshold
from spanread.reading.reader import BaseReader
from spanread.records import Example, Prediction
from spanread.report.target import refuse_replacing

Scorable: TypeAlias = "PredictionSource | BaseReader"
Progress = Callable[[Iterable[Prediction], int], Iterable[Prediction]]

logger = logging.getLogger(__name__)


def evaluate(
    gold: Sources,
    predictions: "Scorable | None" = None,
    metric: str | None = None,
    *,
    model: "str | Path | BaseReader | None" = None,
    compare: "Scorable | None" = None,
    by: str = "auto",
    resamples: int = 1000,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
    corrections: PathLike | None = None,
    questions: Questions | None = None,
    report: PathLike | None = None,
    progress: Progress = lambda predictions, total: predictions,
    **reading: Any,
) -> Evaluation:
    """Score `predictions` against `gold`, by `metric` or by the one that suits the data.

    `gold` is anything that `load` takes. `predictions` is a file, a mapping from id to text,
    Predictions, or a Reader. Without it, `model` (or the default one) is opened with the `reading`
    options and run. `compare` is a second system, for a paired comparison. `by` names the field
    for the breakdown. `resamples=0` leaves out the intervals. `report` is an HTML file to write.
    `questions` is the table of a grid's fields, which a model that learned them does not need.

    Whatever was not scored plainly is logged, and listed by id in the result's `notes`.
    """
    if predictions is not None and (model is not None or reading):
        given = ["model"] * (model is not None) + list(reading)
        raise DataError(
            f"Predictions were given, so {', '.join(given)} would have no effect. "
            "Score either predictions or a model."
        )
    if resamples < 0 or seed < 0:
        raise DataError(f"resamples is {resamples} and seed is {seed}. Each must be 0 or more.")
    gold = list(gold) if isinstance(gold, Iterator) else gold
    paths, device = _paths(gold), reading.get("device")
    runs_model = predictions is None or _is_reader(predictions) or _is_reader(compare)
    with ExitStack() as stack:
        if report is not None:
            report = Path(report).expanduser()
            refuse_replacing(report, [*paths, predictions, compare, corrections, questions, model])
            scratch = stack.enter_context(replacing_own(report, "evaluate", "--report"))
        if not runs_model:
            stack.enter_context(collector_paused())
        system = model if predictions is None else predictions
        if model is not None and not _is_reader(model):  # It may know the gold grid's fields.
            system, reading = _open(model, reading), {}
        fields = fields_to_ask(questions, system) if questions else known_fields(system)
        everything = _examples(
            gold,
            columns=columns,
            corrections=corrections,
            questions=fields,
            reviewed_only=True,
            values_only=not runs_model,
        )
        scorer, notes, other_notes = open_metric(everything, metric), ScoringNotes(), ScoringNotes()
        kept, examples = scorable(everything, scorer, notes)
        field, names = part_names(examples, by)
        documents = document_keys(examples)
        folds = np.array(documents) % FOLDS

        def run(source: Any, notes: ScoringNotes) -> Scored:
            found: Sequence[Prediction | None]
            if _is_reader(source):
                found, sweep = _predict(source, reading, scorer, examples, folds, progress)
            else:
                matched = _match(everything, source, notes, fields)
                found, sweep = [matched[at] for at in kept], None
            described = describe(source, reading, device)
            answers = predicted(examples, found, scorer, notes)
            lost = {at: one.unlocated for at, one in enumerate(found) if one and one.unlocated}
            if lost:
                notes["unlocated"] = [examples[at].id for at in lost]
            counts = scorer.counts(examples, answers)
            unlocated = sum(lost.values())
            partly = [at for at, one in enumerate(found) if one and (one.read or 1) < 1]
            return Scored(
                described, scorer, examples, answers, counts, notes, unlocated, folds, sweep, partly
            )

        # The second system goes first, so that a fault in its file does not cost a model's run.
        other = None if compare is None else run(compare, other_notes)
        if system is None:
            system, reading = _open(None, reading), {}
        scored = run(system, notes)
        lines = notes.lines() + [f"In the comparison: {line}" for line in other_notes.lines()]
        for line in lines:
            logger.warning(line)
        result = _evaluation(scored, other, documents, field, names, resamples, seed)
        if report is not None:
            from spanread.report.page import page

            parts = {field: names} if field else {}
            if by == "auto":
                parts = dict([question_parts(examples)]) | parts
            title = ", ".join(map(short_name, paths)) or "Examples in memory"
            scratch.write_bytes(page(result, title, scored, other, parts, lines).encode())
    return result


def _open(model: Any, reading: dict[str, Any]) -> BaseReader:
    from spanread.api.reader import Reader

    return Reader.load(model, **reading)


def _paths(gold: Sources) -> list[PathLike]:
    items: Iterable[Any] = gold if isinstance(gold, list | tuple | set) else [gold]
    return list(takewhile(lambda item: isinstance(item, str | os.PathLike), items))


def _examples(gold: Sources, **options: Unpack[LoadOptions]) -> list[Example]:
    loaded = isinstance(gold, list) and all(isinstance(e, Example) and e.id for e in gold)
    if loaded and options["corrections"] is None:
        return cast(list[Example], gold)
    return load(gold, **options)


def _is_reader(system: object) -> bool:
    return hasattr(system, "predict")


def _predict(
    reader: Any,
    reading: dict[str, Any],
    metric: Metric,
    examples: Sequence[Example],
    folds: np.ndarray,
    progress: Progress,
) -> tuple[list[Prediction], Sweep | None]:
    """`reader` is a Reader, or any object with a `predict` method like a Reader's."""
    # These import ONNX Runtime, which scoring a file of predictions does not need.
    from spanread.api.thresholds import sweep_reader
    from spanread.heads.registry import HEADS

    head = reader.head if isinstance(reader, BaseReader) else None
    # Which candidate of a type is given depends on the threshold, so a sweep cannot filter those.
    sweeps = metric.has_threshold and not any(e.choices or e.type for e in examples)
    if head and sweeps and not HEADS[head].takes_options:
        options = reader.options.replace(**reading)
        found, sweep = sweep_reader(reader, options, metric, examples, folds, progress)
    else:
        found, sweep = list(progress(reader.predict(examples, **reading), len(examples))), None
    if failed := next((one for one in found if one.error is not None), None):
        logger.warning("The first failure, at %r: %s", failed.id, failed.error)
    return found, sweep


def _threshold(scored: Scored) -> Threshold | None:
    """The best threshold, where one can help and a run with it is known to give its score."""
    metric, examples = scored.metric, scored.examples
    # Several answers to a question may be a tag model's, whose threshold is not a filter on scores.
    unknown = scored.reader_sweep is None and any(map(metric.wants_all, examples))
    if unknown or metric.name == "bleu" or scored.sweep is None:
        return None
    best = scored.sweep.best()
    helps = best.f1 > metric.scores(scored.counts)[metric.headline[-1]] + 1e-6
    return best if helps or not all(example.answers for example in examples) else None


def _evaluation(
    scored: Scored,
    other: Scored | None,
    documents: list[int],
    field: str | None,
    names: list[str],
    resamples: int,
    seed: int,
) -> Evaluation:
    scorer, examples, counts = scored.metric, scored.examples, scored.counts
    if resamples and max(documents) == 0:
        logger.warning("There is one document, and intervals need at least two.")
        resamples = 0

    def samples_of(counts: Array) -> dict[str, Array]:
        if not resamples:
            return {}
        return scorer.summarise(resample(sum_by(documents, counts)[1], resamples, seed))

    scores, samples = scorer.scores(counts), samples_of(counts)
    comparison = None
    if other is not None:
        theirs = scorer.scores(other.counts)
        differences = {key: scores[key] - theirs[key] for key in scores if key in theirs}
        gaps = {key: samples[key] - value for key, value in samples_of(other.counts).items()}
        ranges = intervals(gaps)
        p_values = {key: p_value(gaps[key]) for key in ranges}
        comparison = Comparison(theirs, differences, ranges, p_values, other.notes, other.system)
    return Evaluation(
        metric=scorer.name,
        scores=scores,
        intervals=intervals(samples),
        signature=_signature(scored, resamples, seed),
        system=scored.system,
        examples=len(examples),
        documents=max(documents) + 1,
        notes=scored.notes,
        threshold=_threshold(scored),
        by=field,
        breakdown=breakdown(scorer, names, counts),
        comparison=comparison,
        unlocated=scored.unlocated,
    )


def _match(
    examples: list[Example], source: PredictionSource, notes: ScoringNotes, fields: list[Field]
) -> Sequence[Prediction | None]:
    """Each example's prediction: by id, or by position when the predictions have no ids."""
    of_grid = all(example.name for example in examples)
    predictions = load_cells(source, examples, fields) if of_grid else load_predictions(source)
    name = str(source) if isinstance(source, str | os.PathLike) else "The predictions"
    if not predictions:
        raise DataError(f"{name}: nothing to score. Write predictions with `spanread predict`.")
    wanted, given = [e.id for e in examples], [p.id for p in predictions]
    if given == wanted or (len(given) == len(wanted) and not any(given)):
        return predictions
    if not any(given):
        raise DataError(
            f"{name}: there are {len(given):,} predictions for {len(wanted):,} examples, and no "
            "ids to match them by. Give one prediction for each example, with its id."
        )
    for holder, ids in (name, given), ("The gold data", wanted):
        if repeated := [id for id, count in Counter(ids).items() if count > 1]:
            raise DataError(f"{holder}: ids that occur twice: {named(repeated)}. Make them unique.")
    by_id = dict(zip(given, predictions, strict=True))
    matched = [by_id.pop(id, None) for id in wanted]
    if len(by_id) == len(given):
        raise DataError(
            f"{name}: no id is in the gold data. The first is {given[0]!r}, and the gold data's "
            f"is {wanted[0]!r}. Give the predictions that were made for this data."
        )
    if by_id:
        notes["unknown"] = list(by_id)
    return matched


def _signature(scored: Scored, resamples: int, seed: int) -> str:
    metric, system = scored.metric, scored.system.signature
    bootstrap = f"|bootstrap:{resamples}|unit:document|seed:{seed}" if resamples else ""
    return f"{metric.name}|{metric.settings}{bootstrap}|{system}|spanread:{version('spanread')}"
