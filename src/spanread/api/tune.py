"""Making a model faster on the user's own data, and calibrating its scores there."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from spanread.api.saving import SavedModel, write_new
from spanread.data.identity import disjoint, group_advice, hashes
from spanread.data.loading import Sources, load
from spanread.data.splitting import split
from spanread.errors import DataError, require
from spanread.heads.fit_scores import fit_scores
from spanread.heads.registry import head_of
from spanread.metrics import open_metric
from spanread.models.folder import ModelFolder
from spanread.models.hub import ENGLISH_MODEL
from spanread.models.machine import processor
from spanread.models.provenance import Provenance
from spanread.models.settings import Settings
from spanread.models.stored import PROBES_FILE, SMALL_FILES, TUNING_FILE, WEIGHTS_FILE, weight_files
from spanread.reading.options import ReadOptions
from spanread.records import Example
from spanread.runtimes.onnx import runtime as onnx
from spanread.runtimes.runtime import open_runtime
from spanread.skimming.pruning import SkimmingReader
from spanread.skimming.tuning import Trial, fastest
from spanread.text.scripts import mostly_latin

log = logging.getLogger("spanread")

T = TypeVar("T")

_HELD_SHARE, _MOST_HELD, _FEWEST_HELD = 0.3, 500, 10
# A head that gives all answers often has fixed questions, for all of which a text is read once.
_MOST_LABELLED, _MOST_LABELLED_FOR_ALL_ANSWERS = 2000, 50_000


@dataclass(frozen=True)
class Tuned(SavedModel):
    """A tuned folder, which can be given wherever its path can, and what was measured for it."""

    chosen: Trial | None
    trials: list[Trial]
    held_back: int
    scores: dict[str, float]
    calibration_error: float | None


def tune(
    data: Sources,
    output: str | os.PathLike[str],
    *,
    model: str | Path = ENGLISH_MODEL,
    max_loss: float = 0.5,
    seed: int = 0,
    always_answer: bool = False,
    columns: Mapping[str, str] | None = None,
    corrections: str | os.PathLike[str] | None = None,
) -> Tuned:
    """Write to the new folder `output` a copy of `model` that is fitted to `data`.

    It gets the fastest shortcuts that cost at most `max_loss` points of F1 or accuracy, for which
    no labels are needed. With labels, its threshold and its scores are calibrated too, but
    never on documents that the model learned from.
    """
    if not max_loss >= 0:
        raise DataError(f"max_loss is {max_loss}. Give points of F1, 0 or more.")
    examples = load(data, columns=columns, corrections=corrections)
    if not examples:
        raise DataError("There are no examples in the data. Give questions and their texts.")

    def fill(target: Path) -> Tuned:
        original = ModelFolder.open(model)
        _refuse_other_scripts(original, examples)
        learned = Provenance.of(original.path)
        usable = _without_learned_labels(examples, learned, original.name)
        tuned = _tune(_copy(original, target), usable, always_answer, max_loss, seed)
        if labelled := hashes(example for example in usable if example.labelled):
            (learned | Provenance(scored=labelled)).write(target)
        return tuned

    return write_new(output, TUNING_FILE, fill)


def _without_learned_labels(
    examples: list[Example], learned: Provenance, name: str
) -> list[Example]:
    """The examples, unlabelled where the model learned from them. Speed needs only their text."""
    labelled = [example for example in examples if example.labelled]
    if labelled and not learned.whole:
        log.warning("%s has no record of what it learned from, so that is not checked.", name)
    seen = set(map(id, labelled)) - set(map(id, disjoint(labelled, learned.documents)))
    if seen:
        log.warning(
            "%s learned from the documents of %d of the %d labelled examples. Their labels would "
            "inflate its scores, and are not used.%s%s",
            *(name, len(seen), len(labelled)),
            " Its threshold and calibration stay as they are." * (len(seen) == len(labelled)),
            group_advice(labelled, learned.documents),
        )
    return [replace(e, answers=None, label=None) if id(e) in seen else e for e in examples]


def _copy(original: ModelFolder, target: Path) -> ModelFolder:
    """Weights of the BERT family in any other form become the one file that `onnx` reads."""
    original.copy(SMALL_FILES, target)
    if original.architecture.graph and not (original.base.path / WEIGHTS_FILE).exists():
        require("torch", f"Converting the weights of {original.name}", "torch", "transformers")
        from spanread.runtimes.torch import load_model, save_model

        save_model(load_model(original), target)
    else:
        original.copy([file.name for file in weight_files(original.path)], target)
    return ModelFolder(original.name, target)


def _tune(
    folder: ModelFolder, examples: list[Example], always_answer: bool, max_loss: float, seed: int
) -> Tuned:
    settings, head = folder.settings, head_of(folder.settings)
    obstacle = onnx.unsupported(folder)
    runtime = open_runtime(folder, None if obstacle else "onnx", outputs=head.outputs(settings))
    most = _MOST_LABELLED_FOR_ALL_ANSWERS if head.gives_all_answers else _MOST_LABELLED
    labelled = _sample([e for e in examples if e.labelled], most, seed)
    learn, held = _hold_back(examples, settings, seed)
    if not (obstacle or held):
        unit = "texts" if settings.questions else "questions"
        obstacle = f"that takes at least {2 * _FEWEST_HELD} {unit}"
    if obstacle and not labelled:
        raise DataError(
            f"{folder.name} cannot be made faster ({obstacle}), and there are no labels to "
            "calibrate it on. Give more questions, or labelled ones that it did not learn from."
        )
    chosen, trials = None, list[Trial]()
    if obstacle:
        log.warning("Only calibrating: %s cannot be made faster, as %s.", folder.name, obstacle)
    else:
        if learn and not folder.architecture.skimmable:
            log.warning("Only int8 is tried: %s models cannot skim.", folder.model_type)
            learn = []
        reader = head.reader(folder, runtime, ReadOptions(always_answer=always_answer))
        chosen, trials, probes = fastest(reader, learn, held, max_loss, seed)
        if probes:
            probes.save(folder.path / PROBES_FILE)
        settings = replace(settings, int8_on=processor() if chosen.int8 else None)
    scores, error = {}, None
    if labelled:
        log.info("Fitting the threshold and the calibration on %d examples.", len(labelled))
        metric = open_metric(labelled)
        fit = fit_scores(folder.replace(settings), runtime, labelled, metric, always_answer)
        settings, scores, error = fit.settings, fit.scores, fit.calibration_error
    settings.write(folder.path)
    return Tuned(folder.path, chosen, trials, 0 if obstacle else len(held), scores, error)


def _hold_back(
    examples: list[Example], settings: Settings, seed: int
) -> tuple[list[Example], list[Example]]:
    """The examples for probes to learn from, and those to measure on: none if they are too few."""
    if settings.questions:  # A text is read once for all its questions, so texts are what counts.
        texts = set(_sample(list(dict.fromkeys(e.sources for e in examples)), _MOST_HELD, seed))
        return [], [e for e in examples if len(texts) >= 2 * _FEWEST_HELD and e.sources in texts]
    if len(examples) < 2 * _FEWEST_HELD:
        return [], []
    if not issubclass(head_of(settings).reader, SkimmingReader):
        return [], _sample(examples, _MOST_HELD, seed)
    share = max(_HELD_SHARE, _FEWEST_HELD / len(examples))
    learn, held = split(examples, share, seed)
    if len(held) < _FEWEST_HELD / 2:
        log.warning("There are too few documents to hold some back, so questions are held back.")
        held = _sample(examples, round(share * len(examples)), seed)
        taken = set(map(id, held))
        learn = [example for example in examples if id(example) not in taken]
    return learn, _sample(held, _MOST_HELD, seed)


def _sample(items: list[T], most: int, seed: int) -> list[T]:
    """A random sample in the original order, so that questions about one text stay together."""
    return [items[at] for at in sorted(np.random.default_rng(seed).permutation(len(items))[:most])]


def _refuse_other_scripts(folder: ModelFolder, examples: list[Example]) -> None:
    foreign = sum(not mostly_latin(example.question) for example in examples)
    if folder.card.english_only and 2 * foreign > len(examples):
        raise DataError(
            f"{folder.name} reads only English, and the data is not. Give another --model."
        )
