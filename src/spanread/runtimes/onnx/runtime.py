"""The BERT family on ONNX Runtime, with no PyTorch and no padding.

Each layer is a session of its own, so tokens can be dropped between layers. It ends with the next
layer's queries, keys and values, which help to choose those tokens.
"""

import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime as ort

from spanread.errors import ModelError
from spanread.models.folder import ModelFolder
from spanread.models.machine import cores, release_memory
from spanread.models.stored import WEIGHTS_FILE
from spanread.runtimes.onnx.graph import ACTIVATIONS, FAMILIES, Graph
from spanread.runtimes.onnx.shapes import check_shapes
from spanread.runtimes.onnx.weights import Weights
from spanread.text.inputs import DROPPED, Floats, Inputs, States

_MOST_THREADS_PER_WINDOW = 8
# For this many seconds after threads have called at once, a window is not taken to be alone.
_LULL = 0.1
# Sessions that came through a fork. Freeing one would wait for threads that do not exist.
_ORPHANS: list[object] = []


def unsupported(folder: ModelFolder) -> str | None:
    """Why this runtime cannot run a model, if it cannot."""
    config, family = folder.config, FAMILIES.get(folder.model_type)
    if family is None:
        return f"its architecture is {folder.model_type}"
    if not (folder.path / WEIGHTS_FILE).exists():
        return "its weights are not in one model.safetensors"
    if (activation := config.get(family.activation, "gelu")) not in ACTIVATIONS:
        return f"its activation is {activation}"
    if config.get("position_embedding_type", "absolute") != "absolute" or config.get("is_decoder"):
        return "its attention is not BERT's own"
    return None


class OnnxRuntime:
    """Many windows run side by side, one to a core. A lone window has the cores to itself.

    Threads that call at once take turns, so that a long batch does not hold up a short one.
    """

    name = "onnx"

    def __init__(self, folder: ModelFolder, threads: int | None = None, int8: bool = False) -> None:
        self._folder, self._family = folder, FAMILIES[folder.model_type]
        self._threads = threads or cores()
        self.batch_tokens = 4096 * self._threads
        self._start_threads()
        self._head = "qa_outputs" if folder.settings.plain else "classifier"
        self._biased = folder.settings.one_pass
        with folder.opening("the weights"):
            self._weights = weights = Weights(folder)
            if f"{self._head}.weight" not in weights.shapes:
                raise folder.no_head()
            check_shapes(folder, weights.shapes, self._head)
            self._words = weights.read("embeddings.word_embeddings.weight")
            self._positions = weights.read("embeddings.position_embeddings.weight")
            self._types = np.zeros_like(self._positions[:1])
            if "embeddings.token_type_embeddings.weight" in weights.shapes:
                self._types = weights.read("embeddings.token_type_embeddings.weight")
            self._outputs = len(weights.read(f"{self._head}.bias"))
        self._stack(min(self._threads, _MOST_THREADS_PER_WINDOW), int8)

    def _start_threads(self) -> None:
        self._process, self._lock = os.getpid(), threading.Lock()
        self._pool = ThreadPoolExecutor(self._threads, "spanread")
        self._callers: set[int] = set()
        self._shared_until = 0.0
        self._stacks: dict[tuple[int, bool], list[ort.InferenceSession]] = {}

    def run(self, batch: Sequence[Inputs]) -> list[Floats]:
        if self._process != os.getpid():  # A fork has none of its parent's threads.
            _ORPHANS.append(self._stacks)
            self._start_threads()
        self._callers.add(threading.get_ident())
        try:
            shared = len(self._callers) > 1 or time.monotonic() < self._shared_until
            if shared or 2 * len(batch) > self._threads:
                return self._side_by_side(batch)
            threads = min(self._threads, _MOST_THREADS_PER_WINDOW)
            return [self._forward(self._stack(threads, inputs.int8), inputs) for inputs in batch]
        finally:
            self._callers.discard(threading.get_ident())
            if self._callers:
                self._shared_until = time.monotonic() + _LULL

    def _side_by_side(self, batch: Sequence[Inputs]) -> list[Floats]:
        jobs, places = {}, threading.Semaphore(self._threads + 1)
        for inputs in sorted(batch, key=lambda inputs: -len(inputs.ids)):
            places.acquire()
            jobs[inputs] = self._pool.submit(self._forward, self._stack(1, inputs.int8), inputs)
            jobs[inputs].add_done_callback(lambda _: places.release())
        return [jobs[inputs].result() for inputs in batch]

    def _forward(self, stack: list[ort.InferenceSession], inputs: Inputs) -> Floats:
        x: Floats = self._words[inputs.ids]
        x += self._positions[self._folder.first_position + inputs.positions]
        x += self._types[inputs.types if len(self._types) > 1 else 0]
        feed = {"bias": inputs.attention_bias[None, None]} if self._biased else {}
        outputs = np.full((len(x), self._outputs), DROPPED, np.float32)
        alive, found = np.arange(len(x)), stack[0].run(None, {"x": x})
        for done, session in enumerate(stack[1:]):
            states = States(*found)
            # A dropped token is still attended to in this one layer, whose keys are made already.
            rows = inputs.between_layers(done, states) if inputs.between_layers else None
            rows = np.arange(len(alive)) if rows is None else rows
            if not len(rows):
                return outputs
            found, alive = session.run(None, feed | states._asdict() | {"rows": rows}), alive[rows]
        outputs[alive] = found[0]
        return outputs

    def _stack(self, threads: int, int8: bool) -> list[ort.InferenceSession]:
        with self._lock:
            if (threads, int8) not in self._stacks:
                try:
                    with self._folder.opening("the weights"):
                        layers = range(self._folder.layers + 1)
                        stack = list(
                            self._pool.map(lambda n: self._session(n, threads, int8), layers)
                        )
                except ModelError:
                    # The file was overwritten. Sessions for other threads give the same outputs.
                    built = [one for key, one in self._stacks.items() if key[1] == int8]
                    if not built:
                        raise
                    stack = built[0]
                self._stacks[threads, int8] = stack
                release_memory()
            return self._stacks[threads, int8]

    def _session(self, done: int, threads: int, int8: bool) -> ort.InferenceSession:
        """The graph at whose end `done` layers are done."""
        config = self._folder.config
        graph = Graph(self._weights.read, config.get("layer_norm_eps", 1e-12))
        if done:
            bias = graph.input("bias") if self._biased else ""
            activation = config.get(self._family.activation, "gelu")
            x = graph.end_layer(self._family, done - 1, self._folder.heads, activation, bias, int8)
        else:
            x = graph.norm(graph.input("x"), "embeddings.LayerNorm")
            if "embeddings_project.weight" in self._weights.shapes:
                x = graph.linear(x, "embeddings_project")
        if done == self._folder.layers:
            return graph.session([graph.linear(x, self._head)], threads)
        return graph.session(graph.begin_layer(x, self._family, done, int8), threads)
