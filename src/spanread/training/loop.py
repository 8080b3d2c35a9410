"""The training loop."""

import logging
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from time import monotonic
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from spanread.errors import SpanreadError
from spanread.heads.training import Instance
from spanread.training.history import History
from spanread.training.plan import epoch_plan, rate_factor
from spanread.training.recipe import Recipe
from spanread.training.run import Run
from spanread.training.trainer import Trainer

log = logging.getLogger("spanread")

# Passes steps through, given their number, how many are done already, and what they are called.
Progress = Callable[[Iterable[Any], int, int, str], Iterable[Any]]

# Scoring can outlast the grace between SIGTERM and SIGKILL. This much work is saved before it.
_SECONDS_AT_RISK = 10


@dataclass(frozen=True)
class Loop:
    """`validate` gives the model's dev scores. `selection_metric` picks the best epoch."""

    model: Any
    trainer: Trainer
    recipe: Recipe
    run: Run
    history: History
    accelerator: Accelerator
    validate: Callable[[], dict[str, float]] | None
    selection_metric: str

    def fit(self, instances: Sequence[Instance], progress: Progress) -> int:
        """Train from the last checkpoint on. Leaves the best weights, and returns their epoch."""
        recipe = self.recipe
        assert recipe.epochs and recipe.learning_rate
        epochs = range(1, recipe.epochs + 1)
        sizes = [[len(batch) for batch in epoch_plan(instances, recipe, epoch)] for epoch in epochs]
        ends = np.cumsum([len(epoch) for epoch in sizes]).tolist()
        # One scale for all steps gives an instance the same weight in a small or a large batch.
        scale = ends[-1] / sum(map(sum, sizes))
        batches = (
            (epoch, batch) for epoch in epochs for batch in epoch_plan(instances, recipe, epoch)
        )

        done, best = self._resume()
        saved = monotonic()

        def checkpoint(step: int, interval: float) -> None:
            """Save if `interval` seconds have passed, or if the run is to stop."""
            nonlocal saved
            stop, due = self._anywhere(bool(requests), monotonic() - saved >= interval)
            if stop or due:
                self._save(step, best)
                saved = monotonic()
            if stop:
                raise SpanreadError(
                    f"Stopped at step {step} of {ends[-1]}. The same command resumes."
                )

        with _stop_requests() as requests:
            if done in ends and "loss" in self.history.entries[-1]:  # It was saved unscored.
                best = self._end_epoch(done, ends.index(done) + 1, best)
            todo = islice(enumerate(batches, 1), done, None)
            for step, (epoch, batch) in progress(todo, ends[-1], done, "steps"):
                if recipe.patience and best and epoch - 1 - best["epoch"] >= recipe.patience:
                    log.info("Stopping early: epoch %d is still the best.", best["epoch"])
                    checkpoint(step - 1, 0)
                    break
                rate = recipe.learning_rate * rate_factor(step - 1, ends[-1], recipe)
                # Dropout's draws depend on nothing but the step, so a resumed run repeats them.
                entropy = [recipe.seed, step, self.accelerator.process_index]
                seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
                loss, norm = self.trainer.step(batch, scale, rate, seed, (step - 1) / ends[-1])
                entry = {"loss": loss / len(batch), "learning_rate": rate, "gradient_norm": norm}
                self.history.add({"step": step, "epoch": epoch} | entry)
                if step in ends:
                    # The last step is always saved, as calibration follows and may be killed.
                    if self.validate or step == ends[-1]:
                        checkpoint(step, 0 if step == ends[-1] else _SECONDS_AT_RISK)
                    best = self._end_epoch(step, epoch, best)
                checkpoint(step, recipe.checkpoint_seconds)
        if best:
            self.model.load_state_dict(best["weights"])
        return int(best["epoch"]) if best else recipe.epochs

    def _end_epoch(self, step: int, epoch: int, best: dict[str, Any]) -> dict[str, Any]:
        if self.validate:
            scores = self.validate()
            self.history.add(
                {"step": step, "epoch": epoch} | {f"dev_{k}": v for k, v in scores.items()}
            )
            log.info(
                "Epoch %d of %d: dev %s %.2f",
                epoch,
                self.recipe.epochs,
                self.selection_metric,
                scores[self.selection_metric],
            )
            if not best or scores[self.selection_metric] > best["score"] or not best["score"]:
                weights = {k: v.to("cpu", copy=True) for k, v in self.model.state_dict().items()}
                best = {"epoch": epoch, "score": scores[self.selection_metric], "weights": weights}
        self.history.draw(self.selection_metric)
        return best

    def _anywhere(self, *flags: bool) -> list[bool]:
        """Whether each flag is set in any process, so that all of them act together."""
        if self.accelerator.num_processes == 1:
            return list(flags)
        counts = self.accelerator.reduce(
            torch.tensor(flags, device=self.model.device).float(), "sum"
        )
        return [count > 0 for count in counts.tolist()]

    def _parts(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "optimizer": self.trainer.optimizer,
            "scaler": self.trainer.scaler,
        }

    def _save(self, step: int, best: dict[str, Any]) -> None:
        if self.accelerator.is_main_process:
            state = {name: part.state_dict() for name, part in self._parts().items()}
            self.run.save_checkpoint(
                state | {"step": step, "best": best, "history": self.history.entries}
            )
        self.accelerator.wait_for_everyone()

    def _resume(self) -> tuple[int, dict[str, Any]]:
        state = self.run.load_checkpoint()
        self.history.restart(state["history"] if state else [])
        if len(set(self._anywhere(state is None, state is not None))) == 1:
            raise SpanreadError(
                f"Not every machine sees {self.run.checkpoint}. Put the run on a shared disk."
            )
        if state is None:
            return 0, {}
        for name, part in self._parts().items():
            if state[name]:  # The scaler has no state unless the run was in fp16.
                part.load_state_dict(state[name])
        log.info("Resuming after step %d.", state["step"])
        return state["step"], state["best"]


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collect Ctrl-C, SIGTERM and a closed terminal, so that the step in hand can be saved.

    A second Ctrl-C stops at once. A signal that is ignored, as under nohup, stays ignored.
    """
    requests: list[int] = []

    def note(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in requests:
            raise KeyboardInterrupt
        requests.append(number)

    names = (
        ["SIGINT", "SIGTERM", "SIGHUP"]
        if threading.current_thread() is threading.main_thread()
        else []
    )
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    before = {
        n: signal.signal(n, note) for n in numbers if signal.getsignal(n) is not signal.SIG_IGN
    }
    try:
        yield requests
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
