"""A folder that a run, or one stage of it, begins, resumes or recalls."""

import atexit
import logging
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, TypeVar

import torch

# Its default arguments hold the group of processes, if there is one when it is first imported. The
# group's threads would then outlive Python, and abort the process by freeing a tensor too late.
import torch.distributed.nn
from accelerate import Accelerator
from accelerate.utils import InitProcessGroupKwargs, broadcast_object_list

from spanread.files import claimed_folder
from spanread.heads.training import Instance
from spanread.models.stored import FOLDED_RUN_FILE, RUN_FILE, RunRecord
from spanread.runtimes.devices import choose_device, limit_threads
from spanread.training.history import History, check_trackers
from spanread.training.loop import Loop, Progress
from spanread.training.recipe import INCIDENTAL, Recipe
from spanread.training.run import Run
from spanread.training.trainer import Trainer

log = logging.getLogger("spanread")

T = TypeVar("T")

# Processes wait while the main one calibrates or reads a fold, and while a slower one labels. That
# can take hours, and NCCL gives up after ten minutes. The launcher ends them all if one fails.
_LONGEST_WAIT = timedelta(days=7)


@dataclass(frozen=True)
class Stage:
    """Nothing is written until `save_record`, so a command that is refused leaves no folder."""

    run: Run
    record: RunRecord
    asked: Recipe
    accelerator: Accelerator
    device: torch.device
    progress: Progress
    parent: "Stage | None" = None

    @property
    def finished(self) -> bool:
        return "result" in self.record

    def resumed(self, recipe: Recipe) -> Recipe:
        """The recipe that this stage was begun with, or else the one given."""
        if "recipe" not in self.record:
            return recipe
        return Recipe(**self.record["recipe"] | self.asked.model_dump(include=INCIDENTAL))

    def within(self, name: str) -> Self:
        """The stage in a folder inside this one."""
        run = Run(self.run.path / name, inner=True)
        record = _record(run, self.asked, self.record["data"], self.accelerator)
        return replace(self, run=run, record=record, parent=self)

    def once(self, work: Callable[[], T]) -> T:
        """Do work in the main process, while the others wait for its result."""
        return _once(self.accelerator, work)

    def save_record(self) -> None:
        if self.parent:
            self.parent.save_record()
        if self.accelerator.is_main_process:
            self.run.write_record(self.record)

    def fit(
        self,
        trainer: Trainer,
        instances: Sequence[Instance],
        validate: Callable[[], dict[str, float]] | None = None,
        selection_metric: str = "score",
    ) -> int:
        """Train from the last checkpoint on, and return the epoch whose weights were kept."""
        model, recipe = trainer.model, trainer.recipe
        accelerator = Accelerator(log_with=recipe.report_to or None, project_dir=self.run.path)
        history = History(self.run.path, accelerator, recipe, self.record["id"])
        loop = Loop(
            model, trainer, recipe, self.run, history, accelerator, validate, selection_metric
        )
        try:
            return loop.fit(instances, self.progress)
        finally:
            for tracker in accelerator.trackers:
                tracker.finish()

    def finish(self, write: Callable[[], dict[str, Any]]) -> None:
        """`write` stores the model, and returns the result."""
        self.record["result"] = self.once(write)
        self.save_record()
        self.tidy()

    def tidy(self) -> None:
        self.once(lambda: self.run.checkpoint.unlink(missing_ok=True))


@contextmanager
def opened(path: Path, asked: Recipe, data: str, progress: Progress) -> Iterator[Stage]:
    """Claim the folder of the run that `asked` and the fingerprint `data` describe."""
    check_trackers(asked)
    several = int(os.environ.get("WORLD_SIZE", 1)) > 1
    device = choose_device(asked.device)
    accelerator = Accelerator(
        cpu=several and device.type in ("cpu", "mps"),
        kwargs_handlers=[InitProcessGroupKwargs(timeout=_LONGEST_WAIT)],
    )
    if device.type in ("cuda", "npu") and not several:  # Or the first GPU would be opened too.
        getattr(torch, device.type).set_device(device)
    limit_threads()
    atexit.register(accelerator.end_training)  # Not sooner: the group of processes is made once.
    with ExitStack() as stack:
        if accelerator.is_main_process:
            stack.enter_context(claimed_folder(path))
        else:
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.ERROR)
            progress = lambda steps, *_: steps  # noqa: E731
        run = Run(path, FOLDED_RUN_FILE if asked.folds else RUN_FILE)
        record = _record(run, asked, data, accelerator)
        yield Stage(
            run, record, asked, accelerator, accelerator.device if several else device, progress
        )


def _record(run: Run, asked: Recipe, data: str, accelerator: Accelerator) -> RunRecord:
    given = asked.model_dump(exclude_defaults=True)
    new = RunRecord(id=uuid.uuid4().hex, data=data, asked=given)
    return _once(accelerator, lambda: run.earlier(asked, data) or new) | {"asked": given}


def _once(accelerator: Accelerator, work: Callable[[], T]) -> T:
    result: T = broadcast_object_list([work() if accelerator.is_main_process else None])[0]
    return result
