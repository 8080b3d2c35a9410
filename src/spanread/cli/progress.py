"""Progress on stderr, with the time left."""

import sys
from collections.abc import Iterable, Iterator
from datetime import timedelta
from time import monotonic
from typing import TypeVar

from spanread.cli.terminal import tell

T = TypeVar("T")

_SECONDS_BETWEEN_REDRAWS, _SECONDS_BETWEEN_LINES = 0.2, 10.0


def progress(
    items: Iterable[T], total: int | None = None, done: int = 0, unit: str = "questions"
) -> Iterator[T]:
    """Pass `items` through and count them, after `done` that an earlier run finished.

    A terminal gets one line that is redrawn. A log gets a new line now and then, and nothing from
    a short job.
    """
    terminal = sys.stderr.isatty()
    interval = _SECONDS_BETWEEN_REDRAWS if terminal else _SECONDS_BETWEEN_LINES
    began = shown = monotonic()
    try:
        for count, item in enumerate(items, done + 1):
            yield item
            if (now := monotonic()) - shown >= interval:
                shown = now
                tell(_line(count, total, (count - done) / (now - began), unit), transient=True)
    finally:
        if terminal:
            tell("", transient=True)


def _line(count: int, total: int | None, rate: float, unit: str) -> str:
    if not total:
        return f"{count:,} {unit} ({rate:,.1f}/s)"
    left = timedelta(seconds=round(max(0, total - count) / rate))
    return f"{count * 100 // total}% {count:,}/{total:,} {unit}, ETA {left} ({rate:,.1f}/s)"
