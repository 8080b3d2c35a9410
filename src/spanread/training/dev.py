"""Scoring a model on the dev set during training, with the same reader that users get."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from accelerate import Accelerator
from accelerate.utils import gather_object

from spanread.heads.registry import head_of, reader_for
from spanread.metrics import open_metric
from spanread.metrics.base import Metric
from spanread.metrics.pairing import ScoringNotes, scorable
from spanread.models.folder import ModelFolder
from spanread.reading.options import ReadOptions
from spanread.reading.reader import answers_of
from spanread.records import Answer, Example
from spanread.runtimes.torch import TorchRuntime
from spanread.text.inputs import Floats, Inputs

log = logging.getLogger("spanread")


@dataclass(frozen=True)
class DevSet:
    """Dev examples and their metric. `folder` has the settings of the model in training."""

    examples: list[Example]
    metric: Metric
    folder: ModelFolder
    accelerator: Accelerator

    @property
    def selection_metric(self) -> str:
        """The name of the score that picks the best epoch."""
        return self.metric.headline[-1]

    def scores(self, model: Any) -> dict[str, float]:
        reader = reader_for(self.folder, TorchRuntime(model, self.folder), ReadOptions())
        found = gather_object(answers_of(reader, process_shard(self.accelerator, self.examples)))
        if symptom := _collapse(self.examples, found):
            log.warning(
                "The model has collapsed, or not yet begun to learn: %s. If that lasts, the likely "
                "cause is too few steps (raise epochs), too high a learning_rate, or too few "
                "examples with an answer.",
                symptom,
            )
        return self.metric.scores(self.metric.counts(self.examples, found))


def process_shard(accelerator: Accelerator, examples: list[Example]) -> list[Example]:
    """This process's examples. If there are too few, accelerate 1.8 would repeat the last."""
    with accelerator.split_between_processes(examples) as share:
        return list(share) if accelerator.process_index < len(examples) else []


def with_metric(examples: list[Example], name: str | None) -> tuple[list[Example], Metric]:
    """The examples as `evaluate` scores them, and their metric. An unfit metric is refused."""
    metric = open_metric(examples, name)
    return list(scorable(examples, metric, ScoringNotes())[1]), metric


def _collapse(examples: list[Example], found: list[list[Answer]]) -> str | None:
    """The symptom, if the answers suggest that the model gives one output for every input."""
    if any(example.answers for example in examples) and not any(found):
        return "it finds no answer anywhere in the dev set"
    pairs = zip(examples, found, strict=True)
    odds = [(a[0].score or 0) * len(e.choices) for e, a in pairs if e.choices and a]
    return "it scores all options alike" if odds and max(odds) < 1.01 else None


def askable(dev: list[Example], folder: ModelFolder) -> list[Example]:
    """The dev examples that the model can take. One that would fail is found before training."""
    known = set(folder.settings.questions or ())
    kept = [example for example in dev if not known or example.question in known]
    if unknown := [example.id for example in dev if known and example.question not in known]:
        log.warning(
            "Not scored, as no training example asks it: %d dev questions. The first is %s.",
            len(unknown),
            unknown[0],
        )
    blank = _BlankRuntime(head_of(folder.settings).outputs(folder.settings))
    answers_of(reader_for(folder, blank, ReadOptions()), kept)
    return kept


class _BlankRuntime:
    """A runtime with no model. Reading with it raises only the errors that examples cause."""

    name, batch_tokens = "blank", 100_000

    def __init__(self, outputs: int) -> None:
        self._outputs = outputs

    def run(self, batch: Sequence[Inputs]) -> list[Floats]:
        return [np.full((len(one.ids), self._outputs), -9, np.float32) for one in batch]
