"""A place where a text states a value."""

from typing import NamedTuple


class Mention(NamedTuple):
    """The offsets of some words, and the normalised values that they can mean.

    There is one reading, except for a date such as 3/4/2024, which has two: month first, and then
    day first.
    """

    start: int
    end: int
    readings: tuple[str, ...]

    def value(self, day_first: bool | None = None) -> str | None:
        """The value, or None if it depends on an order of day and month that is not known."""
        if day_first is None and len(self.readings) > 1:
            return None
        return self.readings[-1 if day_first else 0]
