"""The folder of a run with folds, which is written and read without PyTorch."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from spanread.data.jsonl import example_from_dict, example_to_dict
from spanread.data.outputs.results import open_text
from spanread.ensemble.fitting import CrossFit, fit_decision
from spanread.ensemble.loading import open_reader
from spanread.ensemble.reader import unfitted
from spanread.files import replacing
from spanread.heads.scores import from_dict, to_dict
from spanread.models.folder import ModelFolder
from spanread.models.manifest import Manifest
from spanread.models.stored import (
    EXAMPLES_FILE,
    FOLDS_FILE,
    PREDICTIONS_FILE,
    opening,
    read_json,
    write_json,
)
from spanread.reading.scores import RawScores
from spanread.records import BadRecord, Example


class _StoredFolds(TypedDict):
    ids: list[str]
    folds: list[int]


@dataclass(frozen=True)
class FoldedRun:
    """Folds count from 1. Model n learned from every fold but n, and is scored on fold n."""

    path: Path

    @property
    def begun(self) -> bool:
        return (self.path / FOLDS_FILE).exists()

    def begin(self, examples: Sequence[Example], assignment: Sequence[int]) -> None:
        """Store the labelled examples and the fold of each."""
        _write_lines(self.path / EXAMPLES_FILE, map(example_to_dict, examples))
        ids, folds = [example.id for example in examples], list(map(int, assignment))
        write_json(self.path / FOLDS_FILE, _StoredFolds(ids=ids, folds=folds))

    @cached_property
    def assignment(self) -> list[int]:
        with opening(self.path / FOLDS_FILE):
            folds = read_json(self.path / FOLDS_FILE, _StoredFolds)["folds"]
            if sorted(set(folds)) != list(range(1, max(folds) + 1)):
                raise ValueError("its folds do not count from 1")
            return folds

    @property
    def count(self) -> int:
        return max(self.assignment)

    @cached_property
    def examples(self) -> list[Example]:
        with opening(self.path / EXAMPLES_FILE):
            rows = zip(_lines(self.path / EXAMPLES_FILE), self.assignment, strict=True)
            try:
                return [example_from_dict(row) for row, _ in rows]
            except ValueError as error:  # Among them DataError, which would not name the file.
                raise ValueError(error) from error

    def model(self, fold: int) -> Path:
        return self.path / f"fold-{fold}"

    def _evidence_file(self, fold: int) -> Path:
        return self.path / "evidence" / f"fold-{fold}.jsonl"

    def predict(self, fold: int, examples: list[Example], device: str) -> None:
        """Store the raw scores of a fold's model for the fold, unless that is done already."""
        if not self._evidence_file(fold).exists():
            reader = open_reader(self.model(fold), device=device)
            self.write_evidence(fold, reader.evidence(examples))

    def write_evidence(self, fold: int, found: Iterable[RawScores | BadRecord]) -> None:
        _write_lines(self._evidence_file(fold), map(to_dict, found))

    def evidence(self) -> list[RawScores | BadRecord]:
        """The out-of-fold raw scores for each example."""
        found: dict[int, RawScores | BadRecord] = {}
        for fold in range(1, self.count + 1):
            places = [at for at, n in enumerate(self.assignment) if n == fold]
            with opening(path := self._evidence_file(fold)):
                found.update(zip(places, map(from_dict, _lines(path)), strict=True))
        return [found[at] for at in range(len(found))]

    def finish(self, metric: str | None = None) -> CrossFit:
        """Fit the threshold and calibration out of fold, and make the folder open as one model."""
        models = [self.model(fold) for fold in range(1, self.count + 1)]
        settings = unfitted([ModelFolder.open(model).settings for model in models])
        folds = np.array(self.assignment)
        fit = fit_decision(self.examples, self.evidence(), folds, settings, metric)
        fit.warn()
        _write_lines(self.path / PREDICTIONS_FILE, (one.to_dict() for one in fit.predictions))
        Manifest({model.name: 1 / len(models) for model in models}, fit.settings).write(self.path)
        return fit


def _write_lines(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with replacing(path) as scratch, open_text(scratch) as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _lines(path: Path) -> Iterable[Any]:
    with path.open("rb") as file:
        yield from map(json.loads, filter(bytes.strip, file))
