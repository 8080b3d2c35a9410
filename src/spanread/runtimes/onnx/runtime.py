"""Running an encoder on ONNX Runtime, with no PyTorch and no padding.

Each layer is a session of its own, so tokens can be dropped between layers. It ends with the next
layer's queries, keys and values, which help to choose those tokens.
"""

import os
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from itertools import zip_longest

import numpy as np

from spanread.errors import ModelError
from spanread.models.folder import ModelFolder
from spanread.models.machine import cores, release_memory
from spanread.models.stored import CONFIG_FILE, WEIGHTS_FILE
from spanread.runtimes.onnx.bert import Encoder
from spanread.runtimes.onnx.graph import Session
from spanread.runtimes.onnx.weights import Weights
from spanread.text.inputs import DROPPED, Floats, Inputs, States

_MOST_THREADS_PER_WINDOW = 8
# A core takes windows of up to this many tokens in all through the layers together.
_GROUP_TOKENS = 1024
# For this many seconds after several threads have called at once, each window gets one core.
_SHARED_SECONDS = 0.1
# Sessions that came through a fork. Freeing one would wait for threads that do not exist.
_ORPHANS: list[object] = []

# The sessions of every layer, by whether they are in int8.
_Stacks = dict[bool, list[Session]]


def unsupported(folder: ModelFolder) -> str | None:
    """Why this runtime cannot run a model, if it cannot."""
    if not folder.architecture.graph:
        return f"its architecture is {folder.model_type}"
    if not (folder.base.path / WEIGHTS_FILE).exists():
        return "its weights are not in one model.safetensors"
    with folder.opening(CONFIG_FILE):
        return _encoder(folder).unsupported()


def _encoder(folder: ModelFolder) -> Encoder:
    module = import_module(f"{__package__}.{folder.architecture.graph}")
    encoder: Encoder = module.Encoder(folder)
    return encoder


class OnnxRuntime:
    """Runs a batch with a few windows on each core, and a single window on all the cores.

    Threads that call at once take turns, so that a long batch does not hold up a short one.
    """

    name = "onnx"

    def __init__(
        self, folder: ModelFolder, threads: int | None, int8: bool, outputs: int | None
    ) -> None:
        self._folder, self._encoder = folder, _encoder(folder)
        self._threads = threads or cores()
        self.batch_tokens = 4096 * self._threads
        self._start_threads()
        self._output = self._encoder.names.qa_output if folder.settings.plain else "classifier"
        with folder.opening("the weights"):
            if self._output not in (weights := Weights(folder)):
                raise folder.no_head()
            if folder.width % folder.heads:
                raise ValueError(f"{folder.heads} heads cannot share a width of {folder.width}")
            self._outputs = outputs or len(weights.read(f"{self._output}.bias"))
            weights.check({self._output: [self._outputs, folder.width]})
            self._encoder.load(weights)
        self._stack(min(self._threads, _MOST_THREADS_PER_WINDOW), int8)

    def _start_threads(self) -> None:
        self._process, self._lock = os.getpid(), threading.Lock()
        self._pool = ThreadPoolExecutor(self._threads, "spanread")
        self._callers: set[int] = set()
        self._shared_until = 0.0
        self._stacks: dict[tuple[int, bool], list[Session]] = {}

    def run(self, batch: Sequence[Inputs]) -> list[Floats]:
        if self._process != os.getpid():  # A fork has none of its parent's threads.
            _ORPHANS.append(self._stacks)
            self._start_threads()
        self._callers.add(threading.get_ident())
        try:
            spread = self._shared or 2 * len(batch) > self._threads
            threads = 1 if spread else min(self._threads, _MOST_THREADS_PER_WINDOW)
            stacks = {int8: self._stack(threads, int8) for int8 in {one.int8 for one in batch}}
            found = (self._side_by_side if spread else self._in_step)(batch, stacks)
            return [found[inputs] for inputs in batch]
        finally:
            self._callers.discard(threading.get_ident())
            if self._callers:
                self._shared_until = time.monotonic() + _SHARED_SECONDS

    @property
    def _shared(self) -> bool:
        return len(self._callers) > 1 or time.monotonic() < self._shared_until

    def _side_by_side(self, batch: Sequence[Inputs], stacks: _Stacks) -> dict[Inputs, Floats]:
        futures, places = [], threading.Semaphore(self._threads + 1)
        waiting = sorted(batch, key=lambda inputs: len(inputs.ids))
        while waiting:
            places.acquire()
            futures.append(self._pool.submit(self._in_step, self._next_group(waiting), stacks))
            futures[-1].add_done_callback(lambda _: places.release())
        return {inputs: rows for future in futures for inputs, rows in future.result().items()}

    def _next_group(self, waiting: list[Inputs]) -> list[Inputs]:
        """Takes the last few windows. Groups shrink towards the end, so that cores end together."""
        most = 1 if self._shared else len(waiting) // (2 * self._threads)
        count = max(1, min(most, _GROUP_TOKENS // len(waiting[-1].ids)))
        return [waiting.pop() for _ in range(count)]

    def _in_step(self, group: Sequence[Inputs], stacks: _Stacks) -> dict[Inputs, Floats]:
        """All the windows take each step in turn, which finds its weights and code in the cache."""
        found: dict[Inputs, Floats] = {}

        def steps(inputs: Inputs) -> Iterator[None]:
            found[inputs] = yield from self._forward(stacks[inputs.int8], inputs)

        for _ in zip_longest(*map(steps, group)):
            pass
        return found

    def _forward(self, stack: list[Session], inputs: Inputs) -> Generator[None, None, Floats]:
        """Pauses before and after each layer, and returns the outputs."""
        feed, kept = self._encoder.feed(inputs), np.arange(len(inputs.ids))
        outputs = np.full((len(kept), self._outputs), DROPPED, np.float32)
        found = stack[0](feed)
        for done, session in enumerate(stack[1:]):
            yield
            states = States(*found)
            if done == inputs.hidden_layer:
                return states.x
            feed |= states._asdict()
            # A dropped token is still attended to in this one layer, whose keys are made already.
            if (rows := self._rows_to_keep(inputs, done, states)) is not None:
                if not len(kept := kept[rows]):
                    return outputs
                feed |= {"x": states.x[rows], "queries": states.queries[rows]}
                if "bias" in feed:
                    feed["bias"] = feed["bias"][:, :, rows]
            yield
            found = self._encoder.run_layer(session, feed)
        outputs[kept] = found[0]
        return outputs

    def _rows_to_keep(self, inputs: Inputs, done: int, states: States) -> np.ndarray | None:
        """The tokens that go through the next layer, or None for all."""
        rows = inputs.between_layers(done, states) if inputs.between_layers else None
        if inputs.options and done == self._folder.layers - 1:  # No other outputs are read.
            rows = np.arange(inputs.options[0].start, inputs.options[-1].stop)
        return rows if self._folder.architecture.skimmable else None

    def _stack(self, threads: int, int8: bool) -> list[Session]:
        """The sessions of the embeddings and of each layer, built when first needed."""
        with self._lock:
            if (threads, int8) not in self._stacks:
                try:
                    with self._folder.opening("the weights"):
                        build = partial(self._session, threads, int8)
                        stack = list(self._pool.map(build, range(self._folder.layers + 1)))
                except ModelError:
                    # The file was overwritten. Sessions for other threads give the same outputs.
                    built = [one for key, one in self._stacks.items() if key[1] == int8]
                    if not built:
                        raise
                    stack = built[0]
                self._stacks[threads, int8] = stack
                release_memory()
            return self._stacks[threads, int8]

    def _session(self, threads: int, int8: bool, done: int) -> Session:
        """Ends layer number `done` for the tokens that have queries, and begins the next."""
        encoder, graph = self._encoder, self._encoder.graph(int8)
        if done:
            x, queries, keys, values = map(graph.input, States._fields)
            attended = encoder.attend(graph, done - 1, queries, keys, values)
            x = encoder.end_layer(graph, done - 1, x, attended)
        else:
            x = encoder.embed(graph, graph.input("x"))
        if done == self._folder.layers:
            return graph.session([graph.linear(encoder.finish(graph, x), self._output)], threads)
        return graph.session([x, *encoder.begin_layer(graph, done, x)], threads)
