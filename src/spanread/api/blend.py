"""Combining several runs into one model."""

import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from spanread.api.saving import SavedModel, write_new
from spanread.data.identity import hashes
from spanread.data.loading import Sources, load
from spanread.ensemble.fitting import CrossFit, fit_decision, fit_stacker, fit_weights
from spanread.ensemble.held_out import HeldOut, on_dev, out_of_fold
from spanread.ensemble.reader import unfitted
from spanread.ensemble.stacker import Stacker
from spanread.errors import DataError, require
from spanread.metrics import METRICS
from spanread.metrics.resampling import Interval, intervals
from spanread.models.folder import ModelFolder
from spanread.models.hub import locate
from spanread.models.manifest import Manifest, is_blend, leaves
from spanread.models.provenance import Provenance
from spanread.models.settings import Settings
from spanread.models.stored import (
    MANIFEST_FILE,
    SCORES_FILE,
    SMALL_FILES,
    STACKER_FILE,
    weight_files,
)
from spanread.reading.scores import RawScores
from spanread.records import BadRecord

log = logging.getLogger("spanread")

RunPath = str | os.PathLike[str]
Scores = RawScores | BadRecord


@dataclass(frozen=True)
class Member:
    """A run's own cross-fitted scores. Its `weight` is None under a stacker."""

    run: str
    weight: float | None
    scores: dict[str, float]
    intervals: dict[str, Interval]


@dataclass(frozen=True)
class Blended(SavedModel):
    """A blend, which can be given wherever its folder can, and its cross-fitted scores.

    `gain` is over the best member, in the score `judged_by`. Intervals are 95%.
    """

    metric: str
    judged_by: str
    scores: dict[str, float]
    intervals: dict[str, Interval]
    gain: float
    gain_interval: Interval
    calibration_error: float | None
    examples: int
    members: list[Member]


def blend(
    runs: RunPath | Sequence[RunPath],
    output: str | os.PathLike[str],
    *,
    stacker: bool = False,
    metric: str | None = None,
    dev: Sources | None = None,
    columns: Mapping[str, str] | None = None,
    corrections: str | os.PathLike[str] | None = None,
    device: str | None = None,
) -> Blended:
    """Write to the new folder `output` one model that combines `runs`.

    The runs have the same folds, and the blend is fitted on their out-of-fold raw scores. Or else
    `dev` is labelled data that none of them learned from, and they may be any models.
    """
    names = [os.fspath(run) for run in ([runs] if isinstance(runs, str | os.PathLike) else runs)]
    if stacker:
        require("stack", "A stacker", "lightgbm")
    if dev is None and (absent := [n for n in names if not Path(n).expanduser().is_dir()]):
        raise DataError(f"There is no run folder at {absent[0]}.")
    folders = {name: locate(name) for name in names}
    if not names or len({folder.resolve() for folder in folders.values()}) < len(names):
        raise DataError("Give one or more runs to blend, each of them once.")
    settings = _settings(folders)

    def fill(target: Path) -> Blended:
        if dev is None:
            held = out_of_fold(folders)
        else:
            held = on_dev(folders, load(dev, columns=columns, corrections=corrections), device)
        blended = _fit(folders, held, settings, stacker, metric, target)
        if dev is not None:  # A stacker learns from the dev data. Weights are only tuned on it.
            own = Provenance(hashes(held[0])) if stacker else Provenance(scored=hashes(held[0]))
            for leaf in leaves(target):
                (Provenance.of(leaf) | own).write(leaf)
        return blended

    return write_new(output, SCORES_FILE, fill)


def _settings(folders: dict[str, Path]) -> Settings:
    each = {
        name: unfitted([ModelFolder.open(leaf).settings for leaf in leaves(folder)])
        for name, folder in folders.items()
    }
    if len({settings.head for settings in each.values()}) > 1:
        heads = ", ".join(f"{name} has {settings.head}" for name, settings in each.items())
        raise DataError(f"The runs have different heads: {heads}. Train them with one --head.")
    return unfitted(list(each.values()))


def _fit(
    folders: dict[str, Path],
    held: HeldOut,
    settings: Settings,
    stack: bool,
    metric: str | None,
    target: Path,
) -> Blended:
    examples, folds, raw_scores = held
    alone: dict[str, CrossFit] = {}
    for name, found in zip(folders, raw_scores, strict=True):
        log.info("Scoring %s.", name)
        alone[name] = fit_decision(examples, found, folds, settings, metric)
    log.info("Fitting the %s on %d examples.", "stacker" if stack else "weights", len(examples))
    weights, stacker, mixed = _mix(held, stack)
    fit = fit_decision(examples, mixed, folds, settings, metric)
    selection = METRICS[fit.metric].headline[-1]
    best = max(alone, key=lambda name: alone[name].scores[selection])

    def gain_interval(fit: CrossFit) -> Interval:
        return intervals({selection: fit.samples - alone[best].samples}).get(selection, (0.0, 0.0))

    if not stack and gain_interval(fit)[1] < 0:
        log.warning("A mix is clearly worse than %s, which is kept alone.", best)
        fit, weights = alone[best], [float(name == best) for name in alone]
    fit.warn()

    kept, members = {}, []
    for number, (name, weight) in enumerate(zip(folders, weights, strict=True), 1):
        own = alone[name]
        members.append(Member(name, None if stack else weight, own.scores, own.intervals))
        if weight:
            _copy(folders[name], target / f"member-{number}")
            kept[f"member-{number}"] = weight
    Manifest(kept, fit.settings, stacker.write(target) if stacker else None).write(target)
    return Blended(
        target,
        fit.metric,
        selection,
        fit.scores,
        fit.intervals,
        fit.scores[selection] - alone[best].scores[selection],
        gain_interval(fit),
        fit.calibration_error,
        len(examples),
        members,
    )


def _mix(held: HeldOut, stack: bool) -> tuple[list[float], Stacker | None, list[Scores]]:
    """The weights, any stacker, and the cross-fitted raw scores. A failure in any run stays."""
    examples, folds, raw_scores = held
    rows = list(zip(*raw_scores, strict=True))
    mixed = [next((one for one in row if isinstance(one, BadRecord)), row[0]) for row in rows]
    read = [at for at, one in enumerate(mixed) if not isinstance(one, BadRecord)]
    if not read:
        raise DataError("There is no example that all the runs can read. Blend runs of one task.")
    tables = [rows[at][0].table(examples[at], rows[at]) for at in read]
    weights, stacker = tables[0].equal, None
    if stack:
        stacker, crossed = fit_stacker(tables, folds[read])
    else:
        weights, crossed = fit_weights(tables, folds[read])
    for at, one in zip(read, crossed, strict=True):
        mixed[at] = one
    return weights.tolist(), stacker, mixed


def _copy(source: Path, target: Path) -> None:
    """Copy what it takes to read with a folder, and none of the data that a run keeps."""
    target.mkdir()
    if not is_blend(source):
        weights = [file.name for file in weight_files(source)]
        ModelFolder.open(source).copy([*SMALL_FILES, *weights], target)
        Provenance.of(source).write(target)
        return
    manifest = Manifest.read(source)
    shutil.copyfile(source / MANIFEST_FILE, target / MANIFEST_FILE)
    if manifest.stacker:
        shutil.copyfile(source / STACKER_FILE, target / STACKER_FILE)
    for member in manifest.members:
        _copy(source / member, target / member)
