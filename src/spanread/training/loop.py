"""The training loop."""

import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from time import monotonic
from typing import Any

import numpy as np
import torch

from spanread.errors import SpanreadError
from spanread.heads.training import Instance
from spanread.training.dev import DevSet
from spanread.training.history import History
from spanread.training.plan import epoch_plan, rate_factor
from spanread.training.stage import Stage
from spanread.training.trainer import Trainer

log = logging.getLogger("spanread")

# Scoring may outlast the time from SIGTERM to SIGKILL, so work older than this is saved first.
_SECONDS_AT_RISK = 10


class Loop:
    """Trains a model in a stage's folder. The dev set, if there is one, picks the best epoch."""

    def __init__(self, stage: Stage, trainer: Trainer, dev: DevSet | None = None) -> None:
        self.stage, self.trainer, self.dev = stage, trainer, dev
        self.model, self.recipe, self.accelerator = trainer.model, trainer.recipe, stage.accelerator
        stage.record["recipe"] = self.recipe.model_dump()
        stage.save_record()
        self.history = History(stage.run.path, self.recipe, stage.record["id"])

    def fit(self, instances: Sequence[Instance]) -> int:
        """Train from the last checkpoint on. Leave the best weights, and return their epoch."""
        recipe = self.recipe
        assert recipe.epochs and recipe.learning_rate
        epochs = range(1, recipe.epochs + 1)
        sizes = [list(map(len, epoch_plan(instances, recipe, epoch))) for epoch in epochs]
        ends = np.cumsum([len(epoch) for epoch in sizes]).tolist()
        # One scale for all steps gives an instance the same weight in a small or a large batch.
        scale = ends[-1] / sum(map(sum, sizes))
        batches = ((e, batch) for e in epochs for batch in epoch_plan(instances, recipe, e))

        done, best = self._resume()
        saved = monotonic()

        def checkpoint(step: int, interval: float) -> None:
            """Save if `interval` seconds have passed, or if the run is to stop."""
            nonlocal saved
            stop, due = self._in_any_process(bool(requests), monotonic() - saved >= interval)
            if stop or due:
                self._save(step, best)
                saved = monotonic()
            if stop:
                raise SpanreadError(
                    f"Stopped at step {step} of {ends[-1]}. The same command resumes."
                )

        with closing(self.history), _stop_requests() as requests:
            if done in ends and "loss" in self.history.entries[-1]:  # It was saved unscored.
                best = self._end_epoch(done, ends.index(done) + 1, best)
            todo = islice(enumerate(batches, 1), done, None)
            for step, (epoch, batch) in self.stage.progress(todo, ends[-1], done, "steps"):
                if recipe.patience and best and epoch - 1 - best["epoch"] >= recipe.patience:
                    log.info("Stopping early: epoch %d is still the best.", best["epoch"])
                    checkpoint(step - 1, 0)
                    break
                rate = recipe.learning_rate * rate_factor(step - 1, ends[-1], recipe)
                # Dropout's draws depend on nothing but the step, so a resumed run repeats them.
                entropy = [recipe.seed, step, self.accelerator.process_index]
                seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
                loss, norm = self.trainer.step(batch, scale, rate, seed, (step - 1) / ends[-1])
                loss /= sum(instance.losses for instance in batch)
                entry = {"loss": loss, "learning_rate": rate, "gradient_norm": norm}
                self.history.add({"step": step, "epoch": epoch} | entry)
                if step in ends:
                    # The last step is always saved, as calibration follows and may be killed.
                    if self.dev or step == ends[-1]:
                        checkpoint(step, 0 if step == ends[-1] else _SECONDS_AT_RISK)
                    best = self._end_epoch(step, epoch, best)
                checkpoint(step, recipe.checkpoint_seconds)
        if best:
            self.model.load_state_dict(best["weights"])
        return int(best["epoch"]) if best else recipe.epochs

    def _end_epoch(self, step: int, epoch: int, best: dict[str, Any]) -> dict[str, Any]:
        """Score the epoch and draw the curves. Return the best epoch so far, with its weights."""
        name = self.dev.selection_metric if self.dev else "score"
        if self.dev:
            scores = self.dev.scores(self.model)
            entry = {f"dev_{key}": value for key, value in scores.items()}
            self.history.add({"step": step, "epoch": epoch} | entry)
            log.info("Epoch %d of %d: dev %s %.2f", epoch, self.recipe.epochs, name, scores[name])
            if not best or scores[name] > best["score"] or not best["score"]:
                weights = {k: v.to("cpu", copy=True) for k, v in self.model.state_dict().items()}
                best = {"epoch": epoch, "score": scores[name], "weights": weights}
        self.history.draw(name)
        return best

    def _in_any_process(self, *flags: bool) -> list[bool]:
        """Whether each flag is set in any process, so that all of them act together."""
        own = torch.tensor(flags, dtype=torch.float32, device=self.model.device)
        counts = self.accelerator.reduce(own, "sum")
        return [count > 0 for count in counts.tolist()]

    def _parts(self) -> dict[str, Any]:
        trainer = self.trainer
        return {"model": trainer.model, "optimizer": trainer.optimizer, "scaler": trainer.scaler}

    def _save(self, step: int, best: dict[str, Any]) -> None:
        if self.accelerator.is_main_process:
            state = {name: part.state_dict() for name, part in self._parts().items()}
            state |= {"step": step, "best": best, "history": self.history.entries}
            self.stage.run.save_checkpoint(state)
        self.accelerator.wait_for_everyone()

    def _resume(self) -> tuple[int, dict[str, Any]]:
        """Load the checkpoint if there is one, and return its step and its best epoch."""
        state = self.stage.run.load_checkpoint()
        self.history.restart(state["history"] if state else [])
        if len(set(self._in_any_process(state is None, state is not None))) == 1:
            raise SpanreadError(
                f"Not every machine sees {self.stage.run.checkpoint}. Put the run on a shared disk."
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
    """Collect Ctrl-C, SIGTERM and a closed terminal, so that the current step can be saved.

    A second Ctrl-C stops at once. A signal that is ignored, as under nohup, stays ignored.
    """
    requests: list[int] = []

    def note(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in requests:
            raise KeyboardInterrupt
        requests.append(number)

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGINT", "SIGTERM", "SIGHUP"):
                number = getattr(signal, name, None)
                if number and signal.getsignal(number) is not signal.SIG_IGN:
                    restore.callback(signal.signal, number, signal.signal(number, note))
        yield requests
