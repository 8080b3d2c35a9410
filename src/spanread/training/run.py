"""A run's folder: its record, its checkpoint and, at the end, its model."""

import shutil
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
)
from spanread.runtimes.torch import save_model
from spanread.training.lora import save_adapter
from spanread.training.recipe import MAY_CHANGE_ON_RESUME, Recipe

# The record of each kind of run, and what it writes beside that before it has saved any work.
_RECORDS = {RUN_FILE: (METRICS_FILE, CURVES_FILE), FOLDED_RUN_FILE: (FOLDS_FILE, EXAMPLES_FILE)}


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
        file = next(filter(Path.exists, (self.path / name for name in _RECORDS)), None)
        if file is None:
            if self.path.exists() and not is_vacant(self.path):
                raise DataError(
                    f"{self.path} exists and is not a training run. Give -o a new folder."
                )
            return None
        record = read_json(file, RunRecord)
        # A finished model must not pass for one that was trained in another precision.
        fixed = {"precision"} if "result" in record and not self.inner else set()
        with opening(file):
            asked = Recipe(**record["asked"]).model_dump(exclude=MAY_CHANGE_ON_RESUME - fixed)
        changes = [f"{key} was {old}" for key, old in asked.items() if old != getattr(recipe, key)]
        if record["data"] != data:
            changes.append("the data was not the same")
        if changes:
            if "result" not in record and self.clear_if_no_work():
                return None
            raise DataError(
                f"{self.path} holds a different run ({', '.join(changes)}). Give -o a new folder, "
                "or repeat that run's command to resume it."
            )
        for scratch in scratch_files(self.path):
            scratch.unlink()
        return record

    def clear_if_no_work(self) -> bool:
        """Empty the folder if it has only records and logs, and say whether it had."""
        inner = [path for path in self.path.rglob("*/") if not path.is_symlink()]
        ours = {*inner}
        for folder in (self.path, *inner):
            for record, logs in _RECORDS.items():
                if (folder / record).exists():
                    ours.update(folder / name for name in (record, *logs))
        if not all(is_vacant(folder, but=ours) for folder in (self.path, *inner)):
            return False
        for path in ours.intersection(self.path.iterdir()):
            shutil.rmtree(path) if path in inner else path.unlink()
        return True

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
            folder.settings.write(scratch)
            provenance.write(scratch)
