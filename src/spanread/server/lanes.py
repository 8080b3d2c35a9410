"""Lanes: separate thread pools and queues, so that large requests do not delay small ones."""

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
from spanread.server.answers import Question, Task
from spanread.server.collections import uses_index
from spanread.server.limits import busy

T = TypeVar("T")

# A request's size is the characters of each question and of all the text that it reads.
SHORT, HUGE = 20_000, 1_000_000
_LEAST_TEXT = 200
# About as much of an indexed collection as one question reads.
_INDEXED = 40_000


@dataclass(eq=False)
class _Pending(Generic[T]):
    task: T
    size: int
    done: asyncio.Future[None] = field(default_factory=asyncio.Future)
    cancelled: threading.Event = field(default_factory=threading.Event)
    outcome: Response | BaseException = field(init=False)


class Lane(Generic[T]):
    """A thread pool for which up to `queue` requests may wait. The rest are refused.

    A free thread takes the waiting requests whose sizes add up to less than `batch_size`.
    Batches are faster, because each run of the model evicts Python's data from the CPU's caches.
    """

    def __init__(
        self,
        work: Callable[[list[T]], list[Response]],
        threads: int,
        queue: int,
        batch_size: int = 0,
        frees_memory: bool = False,
    ) -> None:
        self._work, self._queue = work, queue
        self._batch_size, self._frees_memory = batch_size, frees_memory
        self._pool, self._free = ThreadPoolExecutor(threads, "spanread-request"), threads
        self._waiting: deque[_Pending[T]] = deque()

    async def run(self, task: T, request: Request, size: int = 0) -> Response:
        """The reply to `task`, which is given up if the client goes. Read the body first."""
        if not self._free and len(self._waiting) >= self._queue:
            raise busy()
        self._waiting.append(pending := _Pending(task, size))
        self._start()
        disconnect: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([pending.done, disconnect], return_when=asyncio.FIRST_COMPLETED)
        finally:
            pending.cancelled.set()
            disconnect.cancel()
            if pending in self._waiting:
                self._waiting.remove(pending)
        if not pending.done.done():
            raise ClientDisconnect
        if isinstance(pending.outcome, BaseException):
            raise pending.outcome
        return pending.outcome

    def _start(self) -> None:
        if not (self._free and self._waiting):
            return
        batch = [self._waiting.popleft()]
        size = batch[0].size
        while self._waiting and (size := size + self._waiting[0].size) < self._batch_size:
            batch.append(self._waiting.popleft())

        def finish(_: object) -> None:
            self._free += 1
            self._start()
            for one in batch:
                one.done.set_result(None)

        self._free -= 1
        running = asyncio.get_running_loop().run_in_executor(self._pool, self._process, batch)
        running.add_done_callback(finish)

    def _process(self, batch: list[_Pending[T]]) -> None:
        alone = len(batch) == 1
        abandoned.set(batch[0].cancelled if alone else None)
        try:
            for one, reply in zip(batch, self._work([one.task for one in batch]), strict=True):
                one.outcome = reply
        except BaseException as error:
            if alone:
                batch[0].outcome = error
            else:  # Retry each alone, so that only the request at fault fails.
                for one in batch:
                    self._process([one])
        if self._frees_memory:
            release_memory()


class ReadingLanes:
    """A lane for each size of request."""

    def __init__(
        self, work: Callable[[list[Task]], list[Response]], reader: BaseReader, queue: int
    ) -> None:
        self._reader, threads = reader, max(2, cores())
        # An LLM's requests spend their time waiting, and should not wait for each other.
        self._short = (
            Lane(work, threads, queue, batch_size=SHORT)
            if reader.folders
            else Lane(work, max(8, reader.options.concurrency or 0), queue)
        )
        self._long = Lane(work, threads, queue)
        self._huge = Lane(work, 1, queue, frees_memory=True)

    async def run(self, task: Task, request: Request) -> Response:
        size = sum(_size(question, self._reader) for question in task.questions)
        lane = self._short if size <= SHORT else self._long if size <= HUGE else self._huge
        return await lane.run(task, request, size)


def _size(question: Question, reader: BaseReader) -> int:
    if not isinstance(example := question.record, Example):
        return 0
    length = len(example.question) + sum(map(len, example.choices or []))
    if collection := question.collection:
        whole = collection.characters + (length + _LEAST_TEXT) * len(collection.documents)
        options = reader.options.replace(**question.options)
        indexed = uses_index(reader, options) and not (example.multi or example.choices)
        return min(whole, length + _INDEXED) if indexed else whole
    return sum(length + max(_LEAST_TEXT, len(source.text)) for source in example.sources)
