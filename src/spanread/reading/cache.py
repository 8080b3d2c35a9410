"""Caches of work that the next question, or the next threshold, would repeat."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from spanread.runtimes.runtime import Runtime
from spanread.text.inputs import Floats, Inputs

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_MOST_BYTES = 64 * 2**20


class LRUCache(Generic[K, V]):
    """Keeps the values of the latest `get`, and older ones up to a number of bytes and a count."""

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


class CachingRuntime:
    """A runtime that runs each sequence once, and keeps its outputs in `outputs`."""

    def __init__(self, runtime: Runtime, outputs: dict[object, Floats] | None = None) -> None:
        self.name, self.batch_tokens = runtime.name, runtime.batch_tokens
        self._runtime = runtime
        self._known = {} if outputs is None else outputs

    def run(self, batch: Sequence[Inputs]) -> list[Floats]:
        # What is skimmed depends on more than the tokens, so such a sequence is always run.
        keys = [(self, one.ids.tobytes(), one.int8, one.between_layers and one) for one in batch]
        new = {key: one for key, one in zip(keys, batch, strict=True) if key not in self._known}
        self._known.update(zip(new, self._runtime.run(list(new.values())), strict=True))
        return [self._known[key] for key in keys]
