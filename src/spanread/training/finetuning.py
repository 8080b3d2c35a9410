"""Fine-tuning one model, from a base and labelled examples to a finished folder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from spanread.data.identity import hashes
from spanread.errors import DataError
from spanread.heads.fit_scores import fit_scores
from spanread.heads.registry import head_of
from spanread.heads.training import TokenizedExample
from spanread.models.folder import ModelFolder
from spanread.models.provenance import Provenance
from spanread.records import Example
from spanread.runtimes.devices import move
from spanread.runtimes.torch import TorchRuntime, load_model
from spanread.training import defaults
from spanread.training.card import write_card
from spanread.training.dev import DevSet, askable, with_metric
from spanread.training.labels import make_instances, settings_for
from spanread.training.loop import Loop
from spanread.training.lora import choose_weights
from spanread.training.model import build_model, output_layer
from spanread.training.plan import epoch_instances
from spanread.training.recipe import Recipe
from spanread.training.stage import Stage
from spanread.training.trainer import Trainer, usable_precision

log = logging.getLogger("spanread")


@dataclass(frozen=True)
class TrainingSet:
    """What one model learns from. `provenance` is that of its base and its teachers."""

    data: Sequence[TokenizedExample]
    dev: list[Example]
    questions: Sequence[str]
    provenance: Provenance


def fine_tune(stage: Stage, recipe: Recipe, base: ModelFolder, dataset: TrainingSet) -> None:
    recipe, record, data = stage.resumed(recipe), stage.record, dataset.data
    settings = settings_for(data, base, recipe, dataset.questions)
    model, trained_head = build_model(base, settings, recipe)
    if trained_head:  # A head that could abstain still can.
        settings = replace(settings, abstains=settings.abstains or base.settings.abstains)
    folder = base.replace(settings)
    choose_weights(model, recipe)
    instances = make_instances(data, folder, recipe.crop, recipe.seed)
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
    if settings.cleaned and "recipe" not in record:  # A run from before this key keeps its batches.
        recipe = recipe.filled(equal_batches=head_of(settings).training().equal_batches)
    # A head that was trained on layers that are now cut off has as much to learn as a new one.
    fitted = trained_head and not (recipe.layers and recipe.layers < base.layers)
    first = epoch_instances(instances, recipe, 1)
    fixed_set = bool(settings.questions)
    recipe = defaults.optimisation(recipe, first, model.config, fitted, stage.device, fixed_set)
    recipe = defaults.pseudo_ratio(recipe, instances)
    dev = None
    if dev_examples := askable(dataset.dev, folder):
        dev = DevSet(*with_metric(dev_examples, recipe.metric), folder, stage.accelerator)
    same_questions = list(base.settings.questions or ()) == list(settings.questions or ())
    if dev and trained_head and same_questions and "before" not in record:
        record["before"] = replace(dev, folder=base).scores(move(load_model(base), stage.device))
    move(model, stage.device)
    recipe = usable_precision(recipe, model, instances[0], base.first_position)
    pseudo_labelled = sum(one.soft_labels is not None for one in data)
    note = f" ({pseudo_labelled} pseudo-labelled)" if pseudo_labelled else ""
    log.info(
        "Training a %s head on %s: %d examples%s, %d epochs, on %s in %s.",
        *(recipe.head, base.name, len(data), note, recipe.epochs, stage.device, recipe.precision),
    )
    if dev and (before := record.get("before")):
        log.info("Before training: dev %s %.2f", dev.selection_metric, before[dev.selection_metric])

    boost = head_of(settings).training().boosts_new_layer and not fitted
    boosted = output_layer(model).parameters() if boost else ()
    trainer = Trainer(model, recipe, stage.accelerator, base.first_position, boosted)
    epoch = Loop(stage, trainer, dev).fit(instances)

    def calibrate_and_save() -> dict[str, Any]:
        fit = dev and fit_scores(folder, TorchRuntime(model, folder), dev.examples, dev.metric)
        result = {
            "epoch": epoch,
            "train_examples": len(data),
            "pseudo_labelled": pseudo_labelled,
            "metric": dev and dev.metric.name,
            "scores": fit.scores if fit else {},
            "calibration_error": fit and fit.calibration_error,
            "dev_examples": len(dev.examples) if dev else 0,
        }
        write_card(stage.run.path, record | {"result": result}, settings.questions or ())
        own = Provenance(hashes(one.example for one in data), hashes(dev_examples))
        calibrated = folder.replace(fit.settings) if fit else folder
        stage.run.save_model(model, calibrated, recipe, dataset.provenance | own)
        return result

    stage.finish(calibrate_and_save)
