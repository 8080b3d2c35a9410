"""The server's limits, and the exception that refuses a request."""

from dataclasses import dataclass

KEY_VARIABLE = "SPANREAD_API_KEY"


@dataclass(frozen=True)
class Limits:
    """A request's size, each lane's queue, the memory for all grids, and all collections' text."""

    body_mb: int = 20
    questions: int = 1000
    queue: int = 64
    grid_mb: int = 4000
    collections_mb: int = 100

    @property
    def body_bytes(self) -> int:
        return self.body_mb * 10**6

    @property
    def collections_bytes(self) -> int:
        return self.collections_mb * 10**6


class Refusal(Exception):
    """Ends a request with a status and a message for the client. The message is never logged."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def busy() -> Refusal:
    return Refusal(503, "The server has as much work as it can hold. Try again shortly.")
