"""Threads that do the work, in lanes, so that one kind of request cannot hold up another."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from spanread.models.machine import cores, release_memory
from spanread.reading.reader import BaseReader
from spanread.reading.stopping import abandoned
from spanread.records import Example
from spanread.server.answers import Task
from spanread.server.limits import busy

T = TypeVar("T")

# In characters: each question, with all the text that it is put to.
SHORT, HUGE = 20_000, 1_000_000
_LEAST_TEXT = 200


@dataclass(eq=False)
class _Job(Generic[T]):
    task: T
    size: int
    done: asyncio.Future[None] = field(default_factory=asyncio.Future)
    unwanted: threading.Event = field(default_factory=threading.Event)
    outcome: Response | BaseException = field(init=False)


class Lane(Generic[T]):
    """Has `width` threads, and lets `queue` requests wait for them. The rest are refused.

    A thread that comes free takes the waiting requests whose sizes add up to less than `together`.
    A model's arithmetic empties the processor's caches, so Python is quicker in long stretches.
    """

    def __init__(
        self,
        work: Callable[[list[T]], list[Response]],
        width: int,
        queue: int,
        together: int = 0,
        heavy: bool = False,
    ) -> None:
        self._work, self._queue, self._together, self._heavy = work, queue, together, heavy
        self._pool, self._free = ThreadPoolExecutor(width, "spanread-request"), width
        self._waiting: deque[_Job[T]] = deque()

    async def run(self, task: T, request: Request, size: int = 0) -> Response:
        """The reply to `task`, which is given up if the client goes. Read the body first."""
        if not self._free and len(self._waiting) >= self._queue:
            raise busy()
        self._waiting.append(job := _Job(task, size))
        self._start()
        gone: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([job.done, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            job.unwanted.set()
            gone.cancel()
            if job in self._waiting:
                self._waiting.remove(job)
        if not job.done.done():
            raise ClientDisconnect
        if isinstance(job.outcome, BaseException):
            raise job.outcome
        return job.outcome

    def _start(self) -> None:
        if not (self._free and self._waiting):
            return
        jobs = [self._waiting.popleft()]
        size = jobs[0].size
        while self._waiting and (size := size + self._waiting[0].size) < self._together:
            jobs.append(self._waiting.popleft())

        def finish(_: object) -> None:
            self._free += 1
            self._start()
            for job in jobs:
                job.done.set_result(None)

        self._free -= 1
        running = asyncio.get_running_loop().run_in_executor(self._pool, self._do, jobs)
        running.add_done_callback(finish)

    def _do(self, jobs: list[_Job[T]]) -> None:
        alone = len(jobs) == 1
        abandoned.set(jobs[0].unwanted if alone else None)
        try:
            for job, reply in zip(jobs, self._work([job.task for job in jobs]), strict=True):
                job.outcome = reply
        except BaseException as error:
            if alone:
                jobs[0].outcome = error
            else:  # Only the request that is the cause may fail.
                for job in jobs:
                    self._do([job])
        if self._heavy:
            release_memory()


class ReadingLanes:
    """A lane for each size of request."""

    def __init__(
        self, work: Callable[[list[Task]], list[Response]], reader: BaseReader, queue: int
    ) -> None:
        width = max(2, cores())
        # An LLM's requests spend their time waiting, and should not wait for each other.
        self._short = (
            Lane(work, width, queue, together=SHORT)
            if reader.folders
            else Lane(work, max(8, reader.options.concurrency or 0), queue)
        )
        self._long = Lane(work, width, queue)
        self._huge = Lane(work, 1, queue, heavy=True)

    async def run(self, task: Task, request: Request) -> Response:
        size = sum(_size(record) for record, _ in task.asked if isinstance(record, Example))
        lane = self._short if size <= SHORT else self._long if size <= HUGE else self._huge
        return await lane.run(task, request, size)


def _size(example: Example) -> int:
    asked = len(example.question) + sum(map(len, example.choices or []))
    return sum(asked + max(_LEAST_TEXT, len(source.text)) for source in example.sources)
