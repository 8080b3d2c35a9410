"""The teacher: the reader that gives pseudo-labels to a student model."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from spanread.data.identity import hashes
from spanread.ensemble.loading import open_reader
from spanread.ensemble.reader import average
from spanread.models.folder import ModelFolder
from spanread.models.manifest import is_blend, leaves
from spanread.models.provenance import Provenance
from spanread.reading.reader import BaseReader
from spanread.records import Example
from spanread.training.leaks import LabelSource


@dataclass(frozen=True)
class Teacher:
    """`folders` are its member models. It is loaded only while it labels."""

    name: str
    identity: str
    folders: list[Path]
    open: Callable[[str], BaseReader]  # Given a device.

    @classmethod
    def of(cls, model: BaseReader | str | os.PathLike[str]) -> Self:
        if isinstance(model, BaseReader):
            return cls("The teacher", model.fingerprint, model.folders, lambda _: model)
        name, path = os.fspath(model), Path(model).expanduser()
        folders = leaves(path) if is_blend(path) else [ModelFolder.open(name).path]
        identity = str(path.resolve()) if path.is_dir() else name
        return cls(
            f"The teacher {name}", identity, folders, lambda on: open_reader(name, device=on)
        )

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance.of(*self.folders)

    @cached_property
    def model(self) -> ModelFolder | None:
        """One of its models, which tells what kind of question it answers."""
        return ModelFolder.open(self.folders[0], weights=False) if self.folders else None

    def for_fold(self, fold: int, validation: list[Example]) -> Self:
        """The teacher for a fold: this one, without any members that have seen the fold."""
        known = hashes(validation)
        if self.provenance.disjoint_from(known):
            return self
        clean = [folder for folder in self.folders if Provenance.of(folder).disjoint_from(known)]
        if set(map(_run_of, clean)) != set(map(_run_of, self.folders)):
            advice = (
                "Leave out --teacher, so that each fold trains its own, or give a run with the "
                "same data, --folds and fold_seed."
            )
            raise LabelSource(self.name, self.provenance).leak(validation, f"fold {fold}", advice)

        def opener(device: str) -> BaseReader:
            readers = [open_reader(folder, device=device) for folder in clean]
            return average(readers) if len(readers) > 1 else readers[0]

        return replace(self, folders=clean, open=opener)


def _run_of(folder: Path) -> Path:
    return folder.parent if re.fullmatch(r"fold-\d+", folder.name) else folder
