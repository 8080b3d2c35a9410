"""A run's folder: its record, its checkpoint and, at the end, its model."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from spanread.errors import DataError
from spanread.files import is_vacant, replacing, scratch_files, staging
from spanread.models.folder import ModelFolder
from spanread.models.provenance import Provenance
from spanread.models.stored import (
    CHECKPOINT_FILE,
    CURVES_FILE,
    EXAMPLES_FILE,
    FOLDED_RUN_FILE,
    FOLDS_FILE,
    METRICS_FILE,
    RUN_FILE,
    TOKENIZER_FILE,
    TOKENIZER_FILES,
    RunRecord,
    opening,
    read_json,
    write_json,
)
from spanread.runtimes.torch import save_model
from spanread.training.lora import save_adapter
from spanread.training.recipe import MAY_CHANGE_ON_RESUME, Recipe

# What each kind of run writes beside its record before it has saved any work.
_LOGS = {RUN_FILE: (METRICS_FILE, CURVES_FILE), FOLDED_RUN_FILE: (FOLDS_FILE, EXAMPLES_FILE)}


@dataclass(frozen=True)
class RunFolder:
    """The files of a run. An `inner` one is a fold or another stage of a larger run."""

    path: Path
    record_file: str = RUN_FILE
    inner: bool = False

    @property
    def checkpoint(self) -> Path:
        return self.path / CHECKPOINT_FILE

    def earlier(self, recipe: Recipe, data: str) -> RunRecord | None:
        """The record of this same run, if it was begun before.

        A different run that ended before it saved any work is deleted. Other content is refused.
        """
        stored = [
            path for name in (RUN_FILE, FOLDED_RUN_FILE) if (path := self.path / name).exists()
        ]
        if not stored:
            if self.path.exists() and not is_vacant(self.path):
                raise DataError(
                    f"{self.path} exists and is not a training run. Give -o a new folder."
                )
            return None
        record = read_json(stored[0], RunRecord)
        # A finished model must not pass for one that was trained in another precision.
        fixed = {"precision"} if "result" in record and not self.inner else set()
        with opening(stored[0]):
            asked = Recipe(**record["asked"]).model_dump(exclude=MAY_CHANGE_ON_RESUME - fixed)
        changes = [f"{key} was {old}" for key, old in asked.items() if old != getattr(recipe, key)]
        if changes := changes + ["the data was not the same"] * (record["data"] != data):
            if "result" not in record and self._clear_if_no_work():
                return None
            raise DataError(
                f"{self.path} holds a different run ({', '.join(changes)}). Give -o a new folder, "
                "or repeat that run's command to resume it."
            )
        for scratch in scratch_files(self.path):
            scratch.unlink()
        return record

    def _clear_if_no_work(self) -> bool:
        """Empty the folder if it has only records and logs, and say whether it had."""
        inner = [path for path in self.path.rglob("*/") if not path.is_symlink()]
        ours = {*inner}
        for folder in (self.path, *inner):
            for record, logs in _LOGS.items():
                if (folder / record).exists():
                    ours.update(folder / name for name in (record, *logs))
        if not all(is_vacant(folder, but=ours) for folder in (self.path, *inner)):
            return False
        for path in ours.intersection(self.path.iterdir()):
            shutil.rmtree(path) if path in inner else path.unlink()
        return True

    def write_record(self, record: RunRecord) -> None:
        write_json(self.path / self.record_file, record)

    def remove_if_empty(self) -> None:
        """Empty the folder, if it holds only what a run writes as it begins."""
        for folder in [*self.path.glob("stages/*/"), self.path / "stages"]:
            with suppress(OSError):
                folder.rmdir()
        first = [self.path / name for name in (FOLDS_FILE, EXAMPLES_FILE, self.record_file)]
        if is_vacant(self.path, but=first):
            for path in first:
                path.unlink(missing_ok=True)

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        with replacing(self.checkpoint) as scratch, scratch.open("wb") as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:  # It hides the OSError of a full disk behind its own.
                raise (error.__context__ or error) from None

    def load_checkpoint(self) -> dict[str, Any] | None:
        if not self.checkpoint.exists():
            return None
        try:
            state: dict[str, Any] = torch.load(self.checkpoint, "cpu", weights_only=True)
        except Exception as error:
            raise DataError(
                f"{self.checkpoint} is damaged. Delete it to start the run again."
            ) from error
        return state

    def save_model(
        self, model: Any, folder: ModelFolder, recipe: Recipe, provenance: Provenance
    ) -> None:
        with staging(self.path) as scratch:
            if hasattr(model, "peft_config"):
                save_adapter(model, folder, scratch)
            else:
                save_model(model, scratch)
            folder.copy(TOKENIZER_FILES, scratch)
            if recipe.lower_case:  # Stored as a step of the tokenizer, so every reader applies it.
                folder.tokenizer.backend.save(str(scratch / TOKENIZER_FILE))
            folder.write_settings(scratch)
            provenance.write(scratch)
