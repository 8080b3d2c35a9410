"""Cancelling a reading from another thread, as when a client has disconnected."""

import threading
from concurrent.futures import CancelledError
from contextvars import ContextVar

# Set in the thread that reads. Any other thread may then set the event.
abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


def stop_if_abandoned() -> None:
    if (event := abandoned.get()) and event.is_set():
        raise CancelledError
