"""Remembering what was worked out about a text, for the next question about it."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_MOST_BYTES = 64 * 2**20


class LRUCache(Generic[K, V]):
    """Keeps all that the latest question used, and earlier things up to a budget and a count."""

    def __init__(
        self, make: Callable[[K], V], size: Callable[[K], int], most: float = math.inf
    ) -> None:
        self._make, self._size, self._most = make, size, most
        self._known: OrderedDict[K, V] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, keys: list[K]) -> list[V]:
        known = map(self._known.get, keys)
        found = [self._make(k) if v is None else v for k, v in zip(keys, known, strict=True)]
        with self._lock:
            for key, value in zip(keys, found, strict=True):
                if key not in self._known:
                    self._known[key] = value
                    self._bytes += self._size(key)
                self._known.move_to_end(key)
            while len(self._known) > len(keys) and (
                self._bytes > _MOST_BYTES or len(self._known) > self._most
            ):
                self._bytes -= self._size(self._known.popitem(last=False)[0])
        return found
