"""Scoring predictions, or a model, against gold answers."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from spanread.api.report.target import refuse_replacing
from spanread.data import Sources, document_keys, load
from spanread.data.loading import PathLike
from spanread.data.memory import collector_paused
from spanread.data.predictions import PredictionSource, load_predictions
from spanread.errors import DataError, named
from spanread.files import replacing
from spanread.metrics import open_metric
from spanread.metrics.base import Array, Metric
from spanread.metrics.breakdown import breakdown, part_names, question_parts
from spanread.metrics.evaluation import Comparison, Evaluation
from spanread.metrics.pairing import Notes, predicted, scorable
from spanread.metrics.resampling import intervals, p_value, resample, sum_by
from spanread.metrics.scored import Scored
from spanread.metrics.squad import Squad
from spanread.metrics.threshold import best_threshold
from spanread.records import Example, Prediction

if TYPE_CHECKING:
    from spanread.reading.reader import Reader

System: TypeAlias = "PredictionSource | Reader"
Progress = Callable[[Iterable[Prediction], int], Iterable[Prediction]]

logger = logging.getLogger(__name__)


def evaluate(
    gold: Sources,
    predictions: "System | None" = None,
    metric: str | None = None,
    *,
    model: "str | Path | Reader | None" = None,
    compare: "System | None" = None,
    by: str = "auto",
    resamples: int = 1000,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
    corrections: PathLike | None = None,
    report: PathLike | None = None,
    progress: Progress = lambda predictions, total: predictions,
    **reading: Any,
) -> Evaluation:
    """Score `predictions` against `gold`, by `metric` or by the one that suits the data.

    `gold` is anything that `load` takes. `predictions` is a file, a mapping from id to text,
    Predictions, or a Reader. Without it, `model` (or the default one) is opened with the `reading`
    options and run. `compare` is a second system, for a paired comparison. `by` names the field
    for the breakdown. `resamples=0` leaves out the intervals. `report` is an HTML file to write.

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
    paths = _paths(gold)
    with ExitStack() as stack:
        if report is not None:
            report = Path(report).expanduser()
            refuse_replacing(report, [*paths, predictions, compare, corrections, model])
            scratch = stack.enter_context(replacing(report))
        if predictions is not None and not any(map(_is_reader, (predictions, compare))):
            stack.enter_context(collector_paused())
        everything = _examples(gold, columns, corrections)
        if report is not None:
            refuse_replacing(report, _documents_read(everything, paths))
        scorer, notes, other_notes = open_metric(everything, metric), Notes(), Notes()
        kept, examples = scorable(everything, scorer, notes)
        field, names = part_names(examples, by)

        def run(system: Any, name: str, notes: Notes) -> Scored:
            found: Sequence[Prediction | None]
            if _is_reader(system):
                found = _predict(system, examples, progress, reading)
            else:
                matched = _match(everything, system, notes)
                found = [matched[at] for at in kept]
            answers = predicted(examples, found, scorer, notes)
            lost = {at: one.unlocated for at, one in enumerate(found) if one and one.unlocated}
            if lost:
                notes["unlocated"] = [examples[at].id for at in lost]
            counts = scorer.counts(examples, answers)
            return Scored(name, scorer, examples, answers, counts, notes, sum(lost.values()))

        # The second system goes first, so that a fault in its file does not cost a model's run.
        other = None if compare is None else run(compare, _name(compare), other_notes)
        name = _name(model if predictions is None else predictions)
        if predictions is None and not _is_reader(model):
            from spanread.reading.reader import Reader

            model, reading = Reader.load(cast(str | None, model), **reading), {}
        scored = run(model if predictions is None else predictions, name, notes)
        lines = notes.lines() + [f"In the comparison: {line}" for line in other_notes.lines()]
        for line in lines:
            logger.warning(line)
        result = _evaluation(scored, other, field, names, resamples, seed)
        if report is not None:
            from spanread.api.report.page import page

            parts = {field: names} if field else {}
            if by == "auto":
                parts = dict([question_parts(examples)]) | parts
            title = ", ".join(map(_name, paths)) or "Examples in memory"
            scratch.write_bytes(page(result, title, scored, other, parts, lines).encode())
    return result


def _paths(gold: Sources) -> list[PathLike]:
    items: Iterable[Any] = gold if isinstance(gold, list | tuple | set) else [gold]
    return list(takewhile(lambda item: isinstance(item, str | os.PathLike), items))


def _examples(
    gold: Sources, columns: Mapping[str, str] | None, corrections: PathLike | None
) -> list[Example]:
    loaded = isinstance(gold, list) and all(isinstance(e, Example) and e.id for e in gold)
    if loaded and corrections is None:
        return cast(list[Example], gold)
    return load(gold, columns=columns, corrections=corrections)


def _documents_read(examples: list[Example], tables: list[PathLike]) -> Iterator[Path]:
    """A reviewed answer table names files beside it, which may well be HTML."""
    names = {name for e in examples if isinstance(name := e.meta.get("document"), str)}
    return (Path(table).parent / name for table in tables for name in names)


def _is_reader(system: object) -> bool:
    return hasattr(system, "predict")


def _name(source: object) -> str:
    """What a report calls a file or a system. Folders are left out, since reports are shared."""
    source = getattr(getattr(source, "folder", None), "name", source)
    if isinstance(source, str | os.PathLike):
        return Path(source).resolve().name if Path(source).exists() else str(source)
    if source is None:
        return "the default model"
    return "a reader" if _is_reader(source) else "predictions in memory"


def _predict(
    reader: "Reader", examples: Sequence[Example], progress: Progress, reading: dict[str, Any]
) -> list[Prediction]:
    found = list(progress(reader.predict(examples, **reading), len(examples)))
    if failed := next((one for one in found if one.error is not None), None):
        logger.warning("The first failure, at %r: %s", failed.id, failed.error)
    return found


def _evaluation(
    scored: Scored,
    other: Scored | None,
    field: str | None,
    names: list[str],
    resamples: int,
    seed: int,
) -> Evaluation:
    scorer, examples, counts = scored.metric, scored.examples, scored.counts
    documents = document_keys(examples)
    if resamples and max(documents) == 0:
        logger.warning("There is one document, and intervals need at least two.")
        resamples = 0

    def samples_of(counts: Array) -> dict[str, Array]:
        if not resamples:
            return {}
        return scorer.summarise(resample(sum_by(documents, counts)[1], resamples, seed))

    scores, samples = scorer.scores(counts), samples_of(counts)
    comparison = threshold = None
    if other is not None:
        theirs = scorer.scores(other.counts)
        differences = {key: scores[key] - theirs[key] for key in scores if key in theirs}
        gaps = {key: samples[key] - value for key, value in samples_of(other.counts).items()}
        ranges = intervals(gaps)
        p_values = {key: p_value(gaps[key]) for key in ranges}
        comparison = Comparison(theirs, differences, ranges, p_values, other.notes)
    if isinstance(scorer, Squad):
        threshold = best_threshold(scorer, examples, scored.answers, counts, documents)
    return Evaluation(
        metric=scorer.name,
        scores=scores,
        intervals=intervals(samples),
        signature=_signature(scorer, resamples, seed),
        examples=len(examples),
        documents=max(documents) + 1,
        notes=scored.notes,
        threshold=threshold,
        by=field,
        breakdown=breakdown(scorer, names, counts),
        comparison=comparison,
        unlocated=scored.unlocated,
    )


def _match(
    examples: list[Example], source: PredictionSource, notes: Notes
) -> Sequence[Prediction | None]:
    """Each example's prediction: by id, or by position when the predictions have no ids."""
    predictions = load_predictions(source)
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


def _signature(metric: Metric, resamples: int, seed: int) -> str:
    bootstrap = f"|bootstrap:{resamples}|unit:document|seed:{seed}" if resamples else ""
    return f"{metric.name}|{metric.settings}{bootstrap}|spanread:{version('spanread')}"
