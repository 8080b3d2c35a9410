"""A stage of training: the whole run, or a fold, teacher or adaptation in a folder inside it."""

import atexit
import logging
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self, TypeVar

import torch

# Imported before any process group exists, as its default arguments would keep that group alive.
# The group's threads would then outlive Python, and abort the process by freeing a tensor too late.
import torch.distributed.nn
from accelerate import Accelerator
from accelerate.utils import InitProcessGroupKwargs, broadcast_object_list

from spanread.files import claimed_folder
from spanread.models.stored import RunRecord, write_json
from spanread.runtimes.devices import choose_device, limit_threads
from spanread.training.history import check_trackers
from spanread.training.recipe import MAY_CHANGE_ON_RESUME, Recipe
from spanread.training.run import RunFolder

log = logging.getLogger("spanread")

T = TypeVar("T")
# Wraps an iterable to show progress, given its total, the number done and the name of the unit.
Progress = Callable[[Iterable[Any], int, int, str], Iterable[Any]]

# Processes wait while the main one calibrates or reads a fold, and while a slower one labels. That
# can take hours, and NCCL gives up after ten minutes. The launcher ends them all if one fails.
_LONGEST_WAIT = timedelta(days=7)


@dataclass
class Stage:
    """Nothing is written until `save_record`, so a command that is refused leaves no folder."""

    run: RunFolder
    asked: Recipe
    data: str  # The fingerprint of the run's data.
    accelerator: Accelerator
    device: torch.device
    progress: Progress
    parent: "Stage | None" = None

    def __post_init__(self) -> None:
        """Take up the record that the folder holds, or else begin one."""
        given = self.asked.model_dump(exclude_defaults=True)
        new = RunRecord(id=uuid.uuid4().hex, data=self.data, asked=given)
        self.record = self.on_main(lambda: self.run.earlier(self.asked, self.data) or new)
        self.record["asked"] = given

    @property
    def finished(self) -> bool:
        return "result" in self.record

    def resumed(self, recipe: Recipe) -> Recipe:
        """The recipe that this stage was begun with, or else the one given."""
        if "recipe" not in self.record:
            return recipe
        return Recipe(**self.record["recipe"] | self.asked.model_dump(include=MAY_CHANGE_ON_RESUME))

    def substage(self, name: str) -> Self:
        """The stage in a folder inside this one."""
        return replace(self, run=RunFolder(self.run.path / name, inner=True), parent=self)

    def on_main(self, work: Callable[[], T]) -> T:
        """Do work in the main process, while the others wait for its result."""
        result: T = broadcast_object_list([work() if self.accelerator.is_main_process else None])[0]
        return result

    def save_record(self) -> None:
        if self.parent:
            self.parent.save_record()
        if self.accelerator.is_main_process:
            write_json(self.run.path / self.run.record_file, self.record)

    def finish(self, write: Callable[[], dict[str, Any]]) -> None:
        """Call `write`, which saves the model, and record the result that it returns."""
        self.record["result"] = self.on_main(write)
        self.save_record()
        self.remove_checkpoint()

    def remove_checkpoint(self) -> None:
        self.on_main(lambda: self.run.checkpoint.unlink(missing_ok=True))


@contextmanager
def open_run(run: RunFolder, asked: Recipe, data: str, progress: Progress) -> Iterator[Stage]:
    """Lock the folder, and open the run with this recipe and this fingerprint of its data."""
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
    atexit.register(accelerator.end_training)  # A process group can be made only once.
    with ExitStack() as stack:
        if accelerator.is_main_process:
            stack.enter_context(claimed_folder(run.path))
        else:
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.ERROR)
            progress = lambda steps, *_: steps  # noqa: E731
        device = accelerator.device if several else device
        yield Stage(run, asked, data, accelerator, device, progress)
