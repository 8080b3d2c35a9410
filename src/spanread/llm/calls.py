"""Calling an endpoint from several threads, with one concurrency limit for the reader."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from threading import Event, Semaphore, Thread
from typing import TypeVar

from spanread.llm.failures import EndpointError, RequestError

T = TypeVar("T")
R = TypeVar("R")


def spawn(function: Callable[[T], R], item: T) -> Future[R]:
    """Call in a daemon thread. An executor's threads would hold up Ctrl-C until replies came."""
    future: Future[R] = Future()

    def work() -> None:
        try:
            future.set_result(function(item))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return future


class Calls:
    """The requests of one run. None starts once `stop` is set; `fatal` is the error, if any."""

    def __init__(self, slots: Semaphore) -> None:
        self._slots = slots
        self.stop = Event()
        self.fatal: EndpointError | None = None

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Map in parallel. Slots are taken one at a time, so that other questions get turns."""
        failed = Event()

        def call(item: T) -> R:
            try:
                return function(item)
            except BaseException as error:
                failed.set()
                if isinstance(error, EndpointError):
                    self.fatal = error
                    self.stop.set()
                raise
            finally:
                self._slots.release()

        futures, items = [], list(items)
        for item in items:
            self._slots.acquire()
            if failed.is_set() or self.stop.is_set():
                self._slots.release()
                break
            futures.append(spawn(call, item))
        results = [future.result() for future in futures]
        if len(results) < len(items):
            raise RequestError("The run was stopped.")
        return results
