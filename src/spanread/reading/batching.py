"""Running many questions through one runtime at once, and giving results back in order."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from typing import Generic, TypeVar

from spanread.reading.stopping import stop_if_abandoned
from spanread.runtimes.runtime import Runtime
from spanread.text.inputs import Floats, Inputs

T = TypeVar("T")

# A job yields the sequences it wants read, is sent their outputs, and in the end returns a result.
# What it asks for depends on nothing but its own question, so neither does its result.
ReadingTask = Generator[list[Inputs], list[Floats], T]

_MOST_SEQUENCES, _MOST_JOBS = 256, 4096


class _Running(Generic[T]):
    def __init__(self, job: ReadingTask[T]) -> None:
        self._job = job
        self.wanted: list[Inputs] = []
        self.result: list[T] = []
        self.advance(None)

    def advance(self, outputs: list[Floats] | None) -> None:
        try:
            self.wanted = next(self._job) if outputs is None else self._job.send(outputs)
        except StopIteration as done:
            self.wanted, self.result = [], [done.value]


def run_tasks(jobs: Iterable[ReadingTask[T]], runtime: Runtime) -> Iterator[T]:
    """Each job's result. Older jobs go first, and new ones start only to fill a batch."""
    jobs = iter(jobs)
    running: deque[_Running[T]] = deque()
    while True:
        batch: dict[Inputs, None] = {}
        served, tokens, at = [], 0, 0
        while tokens < runtime.batch_tokens and len(batch) < _MOST_SEQUENCES and at < _MOST_JOBS:
            if at == len(running):
                if (job := next(jobs, None)) is None:
                    break
                running.append(_Running(job))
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
