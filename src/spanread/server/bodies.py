"""Reading request bodies within limits of size, time and memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request

from spanread.server.limits import Limits, Refusal, busy

# A body gets TIMEOUT seconds to arrive, and one more for each _SLOWEST bytes received.
TIMEOUT, _SLOWEST = 20.0, 20_000
_FULL_BODIES = 16
# Bodies up to this size are bounded by the queue alone, so large ones cannot crowd them out.
_SMALL = 200_000


class Bodies:
    """Reads bodies, and counts the bytes that all open requests hold in memory."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._held = limits, 0

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytearray]:
        self._refuse_over(int(request.headers.get("content-length", 0)))
        body, began = bytearray(), asyncio.get_running_loop().time()
        try:
            try:
                async with asyncio.timeout(TIMEOUT) as deadline:
                    async for chunk in request.stream():
                        body += chunk
                        self._held += len(chunk)
                        self._refuse_over(len(body))
                        deadline.reschedule(began + TIMEOUT + len(body) / _SLOWEST)
            except TimeoutError:
                raise Refusal(408, "The request's body came too slowly. Send it again.") from None
            yield body
        finally:
            self._held -= len(body)

    def _refuse_over(self, size: int) -> None:
        if size > self._limits.body_bytes:
            raise Refusal(
                413,
                f"The request is larger than {self._limits.body_mb} MB, this server's limit. "
                "Send it in parts, or start the server with a higher --max-body-mb.",
            )
        if size > _SMALL and self._held > _FULL_BODIES * self._limits.body_bytes:
            raise busy()
