"""Running many questions through one runtime at once, and giving results back in order."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from typing import Generic, TypeVar

from spanread.reading.stopping import stop_if_abandoned
from spanread.runtimes.runtime import Runtime
from spanread.text.inputs import Floats, Inputs

T = TypeVar("T")

# A task yields the sequences it wants read, is sent their outputs, and in the end returns a result.
# What it asks for depends on nothing but its own question, so neither does its result.
ReadingTask = Generator[list[Inputs], list[Floats], T]

_MOST_SEQUENCES, _MOST_TASKS = 256, 4096


class _Running(Generic[T]):
    def __init__(self, task: ReadingTask[T]) -> None:
        self._task = task
        self.wanted: list[Inputs] = []
        self.result: list[T] = []
        self.advance(None)

    def advance(self, outputs: list[Floats] | None) -> None:
        try:
            self.wanted = next(self._task) if outputs is None else self._task.send(outputs)
        except StopIteration as done:
            self.wanted, self.result = [], [done.value]


def run_tasks(tasks: Iterable[ReadingTask[T]], runtime: Runtime) -> Iterator[T]:
    """Each task's result. Older tasks go first, and new ones start only to fill a batch."""
    tasks = iter(tasks)
    running: deque[_Running[T]] = deque()
    while True:
        batch: dict[Inputs, None] = {}
        served, tokens, at = [], 0, 0
        while tokens < runtime.batch_tokens and len(batch) < _MOST_SEQUENCES and at < _MOST_TASKS:
            if at == len(running):
                if (task := next(tasks, None)) is None:
                    break
                running.append(_Running(task))
            if not running[at].result:
                served.append(running[at])
                tokens += sum(len(i.ids) for i in running[at].wanted if i not in batch)
                batch |= dict.fromkeys(running[at].wanted)
            at += 1
        if not running:
            return
        stop_if_abandoned()
        outputs = dict(zip(batch, runtime.run(list(batch)), strict=True))
        for one in served:
            one.advance([outputs[inputs] for inputs in one.wanted])
        while running and running[0].result:
            yield running.popleft().result[0]
