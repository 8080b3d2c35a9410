"""One model, from a base and labels to a finished folder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from spanread.data.identity import hashes
from spanread.errors import DataError
from spanread.files import replacing
from spanread.heads.fit_scores import fit_scores
from spanread.heads.training import TokenizedExample
from spanread.models.folder import ModelFolder
from spanread.models.provenance import Provenance
from spanread.models.stored import CARD_FILE
from spanread.records import Example
from spanread.runtimes.devices import move
from spanread.runtimes.torch import TorchRuntime, load_model
from spanread.training import defaults
from spanread.training.card import model_card
from spanread.training.dev import DevSet, askable, under_metric
from spanread.training.labels import make_instances, settings_for
from spanread.training.model import build_model
from spanread.training.plan import epoch_instances
from spanread.training.recipe import Recipe
from spanread.training.stage import Stage
from spanread.training.trainer import Trainer

log = logging.getLogger("spanread")


@dataclass(frozen=True)
class TrainingSet:
    """What one model learns from. `learned` is what its base and its teachers did."""

    data: Sequence[TokenizedExample]
    held: list[Example]
    questions: Sequence[str]
    learned: Provenance


def fine_tune(stage: Stage, recipe: Recipe, base: ModelFolder, lessons: TrainingSet) -> None:
    recipe, record, data = stage.resumed(recipe), stage.record, lessons.data
    settings = settings_for(data, base, recipe, lessons.questions)
    model, trained_head = build_model(base, settings, recipe)
    if trained_head:  # A head that could abstain still can.
        settings = replace(settings, abstains=settings.abstains or base.settings.abstains)
    folder = base.replace(settings)
    instances = make_instances(data, folder)
    if all(instance.empty for instance in instances):
        raise DataError(
            "No example can be learned from. `spanread check` says what is wrong with them."
        )
    recipe = recipe.filled(
        window=settings.window,
        overlap=settings.overlap,
        max_answer_tokens=settings.max_answer_tokens,
        joint=settings.joint,
        one_pass=settings.one_pass or bool(settings.questions),
    )
    # A head that sat on later layers has as much to learn as a new one.
    fitted = trained_head and not (recipe.layers and recipe.layers < base.layers)
    first = epoch_instances(instances, recipe, 1)
    recipe = defaults.optimisation(
        recipe, first, model.config, fitted, stage.device, bool(settings.questions)
    )
    recipe = defaults.pseudo_ratio(recipe, instances)
    held = askable(lessons.held, folder)
    dev = DevSet(*under_metric(held, recipe.metric), stage.accelerator) if held else None
    same = list(base.settings.questions or ()) == list(settings.questions or ())
    if dev and trained_head and same and "before" not in record:
        record["before"] = dev.scores(move(load_model(base), stage.device), base)
    move(model, stage.device)
    recipe = defaults.usable_precision(recipe, model, instances[0], base.first_position)
    record["recipe"] = recipe.model_dump()
    stage.save_record()
    selection_metric = dev.metric.headline[-1] if dev else "score"
    pseudo_labelled = sum(one.soft_labels is not None for one in data)
    log.info(
        "Training a %s head on %s: %d examples%s, %d epochs, on %s in %s.",
        *(
            recipe.head,
            base.name,
            len(data),
            f" ({pseudo_labelled} pseudo-labelled)" * bool(pseudo_labelled),
        ),
        *(recipe.epochs, stage.device, recipe.precision),
    )
    if "before" in record:
        log.info(
            "Before training: dev %s %.2f", selection_metric, record["before"][selection_metric]
        )

    trainer = Trainer(model, recipe, stage.accelerator, base.first_position, not fitted)
    epoch = stage.fit(
        trainer, instances, partial(dev.scores, model, folder) if dev else None, selection_metric
    )
    result = {"epoch": epoch, "train_examples": len(data), "pseudo_labelled": pseudo_labelled}
    learned = lessons.learned | Provenance(hashes(one.example for one in data), hashes(held))
    stage.finish(lambda: _save(stage, trainer, folder, dev, learned, result))


def _save(
    stage: Stage,
    trainer: Trainer,
    folder: ModelFolder,
    dev: DevSet | None,
    learned: Provenance,
    result: dict[str, Any],
) -> dict[str, Any]:
    result |= {"metric": None, "scores": {}, "calibration_error": None, "dev_examples": 0}
    if dev:
        fit = fit_scores(folder, TorchRuntime(trainer.model, folder), dev.examples, dev.metric)
        folder = folder.replace(fit.settings)
        result |= {
            "metric": dev.metric.name,
            "scores": fit.scores,
            "calibration_error": fit.calibration_error,
            "dev_examples": len(dev.examples),
        }
    path = stage.run.path
    with replacing(path / CARD_FILE) as scratch:
        card = model_card(path.resolve().name, stage.record | {"result": result}, folder.settings)
        scratch.write_text(card, "utf-8", errors="replace")
    stage.run.save_model(trainer.model, folder, trainer.recipe, learned)
    return result
