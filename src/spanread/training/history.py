"""What happened at each step: `metrics.jsonl`, the curves, and trackers if they were asked for."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import Accelerator

from spanread.errors import DataError, require
from spanread.files import replacing
from spanread.models.stored import CURVES_FILE, METRICS_FILE
from spanread.training.recipe import Recipe

Entry = dict[str, float]


def check_trackers(recipe: Recipe) -> None:
    for name in recipe.report_to:
        require(name, f"Reporting to {name}", name)
    offline = os.environ.get("WANDB_MODE") in ("offline", "disabled")
    if "wandb" in recipe.report_to and not (offline or os.environ.get("WANDB_API_KEY")):
        raise DataError(
            "Reporting to Weights & Biases needs this run's key in WANDB_API_KEY (or "
            "WANDB_MODE=offline). A key that someone stored on the machine is never used."
        )


class History:
    """A stage's losses and dev scores. Only the main process writes them."""

    def __init__(self, folder: Path, recipe: Recipe, run_id: str) -> None:
        self._folder = folder
        self._accelerator = Accelerator(log_with=recipe.report_to or None, project_dir=folder)
        self.entries: list[Entry] = []
        wandb = {"dir": str(folder), "id": run_id, "name": folder.name, "resume": "allow"}
        self._accelerator.init_trackers(
            os.environ.get("WANDB_PROJECT", "spanread"),
            recipe.model_dump(exclude={"report_to"}, exclude_none=True),
            {"wandb": wandb},
        )

    def restart(self, entries: list[Entry]) -> None:
        """Go back to a checkpoint's entries, so that no step is logged twice."""
        self.entries = entries
        if self._accelerator.is_main_process:
            with replacing(self._folder / METRICS_FILE) as scratch:
                scratch.write_text("".join(json.dumps(entry) + "\n" for entry in entries), "utf-8")

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        if self._accelerator.is_main_process:
            with (self._folder / METRICS_FILE).open("a", encoding="utf-8") as file:
                file.write(json.dumps(entry) + "\n")
            self._accelerator.log(entry, step=int(entry["step"]))

    def close(self) -> None:
        for tracker in self._accelerator.trackers:
            tracker.finish()

    def draw(self, score_name: str) -> None:
        if not self._accelerator.is_main_process:
            return
        from matplotlib.figure import Figure

        figure = Figure((9, 3.4), layout="constrained")
        axes: Any = figure.subplots(1, 2, sharex=True)
        steps, losses = self._series("loss")
        width = max(1, len(losses) // 50)
        axes[0].plot(steps, losses, alpha=0.25, linewidth=0.7)
        axes[0].plot(steps[width - 1 :], np.convolve(losses, np.ones(width) / width, "valid"), "C0")
        axes[0].set(title="Training loss", xlabel="step", ylim=(0, None))
        axes[1].plot(*self._series(f"dev_{score_name}"), "o-C1")
        axes[1].set(title=f"Dev {score_name}", xlabel="step")
        with replacing(self._folder / CURVES_FILE) as scratch:
            figure.savefig(scratch, format="png", dpi=110)

    def _series(self, key: str) -> np.ndarray:
        return np.array([(e["step"], e[key]) for e in self.entries if key in e]).reshape(-1, 2).T
