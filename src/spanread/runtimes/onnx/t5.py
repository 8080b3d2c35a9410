"""Running Flan-T5 on ONNX Runtime to score given texts as its output. It generates nothing."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spanread.models.folder import ModelFolder
from spanread.models.machine import cores, release_memory
from spanread.runtimes.onnx.graph import FUSED, Graph, Session
from spanread.runtimes.onnx.weights import Weights
from spanread.text.inputs import HIDDEN, Floats, Inputs
from spanread.text.tokens import Ints

_ENCODER, _DECODER = "encoder", "decoder"
# The decoder takes about this many tokens at once, which bounds the memory of their logits.
_MOST_TARGET_TOKENS = 256


class Reply(NamedTuple):
    """What the model made of a prompt."""

    # Each target's log-probability.
    scores: Floats
    # How much the decoder drew on each token of the prompt's context when it began to answer.
    attention: Floats
    # The encoder's mean state on the question, and then the decoder's state at the start token.
    states: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Prompt(Inputs):
    """A sequence for the encoder, and the `targets` whose probabilities as output are wanted."""

    targets: tuple[Ints, ...]

    def reply(self, row: Floats) -> Reply:
        """The parts of the one row of numbers that the runtime gives for this prompt."""
        scores, attention, states = np.split(row, np.cumsum([len(self.targets), len(self.ids)]))
        return Reply(scores, attention[self.context], states)


class _DecoderLayer(NamedTuple):
    self_attention: Session
    cross_attention: Session
    # The same for a single query, where there is a quicker way.
    folded_attention: Session | None
    feed_forward: Session


class _Sessions(NamedTuple):
    logits: Session
    encoder: list[Session]
    decoder: list[_DecoderLayer]


class T5Runtime:
    """Runs one prompt on each core. A prompt is encoded once, however many targets it has."""

    name = "onnx"

    def __init__(self, folder: ModelFolder, threads: int | None = None, int8: bool = False) -> None:
        self._folder, self._threads = folder, threads or cores()
        self.batch_tokens = 2048 * self._threads
        self._lock = threading.Lock()
        self._stacks: dict[bool, _Sessions] = {}
        config = folder.config
        with folder.opening("the weights"):
            scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
            if scaled or config.get("feed_forward_proj") != "gated-gelu":
                raise ValueError("it is the original T5, and only Flan-T5's layers are supported")
            self._weights, self._heads = Weights(folder), int(config["num_heads"])
            self._weights.check({"shared": [config["vocab_size"], config["d_model"]]})
            self._depth = {_ENCODER: config["num_layers"], _DECODER: config["num_decoder_layers"]}
            self._tables = {
                side: self._weights.read(
                    f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
                ).T
                for side in self._depth
            }
            self._stack(int8)
            self._words = self._weights.read("shared.weight")

    def run(self, batch: Sequence[Inputs]) -> list[Floats]:
        with ThreadPoolExecutor(self._threads, "spanread") as pool:
            return list(pool.map(self._score, batch))

    def _score(self, prompt: Inputs) -> Floats:
        assert isinstance(prompt, Prompt)
        encoded, targets = self.encode(prompt.ids, prompt.int8), prompt.targets
        step, scores = max(1, _MOST_TARGET_TOKENS // max(map(len, targets))), []
        for at in range(0, len(targets), step):
            found, attention, state = self.decode(encoded, targets[at : at + step], prompt.int8)
            for target, logits in zip(targets[at:], found, strict=False):
                logits = logits - logits.max(axis=1, keepdims=True)
                own = logits[np.arange(len(target)), target] - np.log(np.exp(logits).sum(axis=1))
                scores.append(own.sum())
        # Idle attention goes to tokens whose states are nearly zero, so their norms weigh it.
        attention = attention * np.linalg.norm(encoded, axis=1)
        return np.concatenate([scores, attention, encoded[prompt.question].mean(axis=0), state])

    def encode(self, ids: Ints, int8: bool = False) -> Floats:
        """The encoder's last hidden states."""
        # The bias depends only on the distance, so each row is a shifted copy of the one before.
        biases = self._position_bias(_ENCODER, np.arange(1 - len(ids), len(ids)))
        bias = np.ascontiguousarray(sliding_window_view(biases, len(ids), axis=1)[None, :, ::-1])
        x = self._words[ids]
        for layer in self._stack(int8).encoder:
            [x] = layer({"x": x, "bias": bias})
        return x

    def decode(
        self, encoded: Floats, targets: Sequence[Ints], int8: bool = False
    ) -> tuple[list[Floats], Floats, Floats]:
        """Each target's logits, and the start token's cross-attention and state.

        The attention is the mean in the later half of the layers. The state is taken three
        quarters of the way up, and has length 1. All targets are read as one sequence. They share
        the start token, and see nothing else of each other.
        """
        start = self._folder.config.get("decoder_start_token_id", 0)
        ids = np.concatenate([[start], *(target[:-1] for target in targets)])
        positions = np.concatenate([[0], *(np.arange(1, len(target)) for target in targets)])
        owners = np.append(-1, np.repeat(np.arange(len(targets)), [len(t) - 1 for t in targets]))
        distances = positions - positions[:, None]
        seen = (distances <= 0) & ((owners == owners[:, None]) | (owners < 0))
        bias = np.where(seen, self._position_bias(_DECODER, distances), np.float32(HIDDEN))
        feed = {"x": self._words[ids], "bias": bias[None], "encoded": encoded}
        sessions, attention, states = self._stack(int8), [], []
        for layer in sessions.decoder:
            cross_attention = (len(ids) == 1 and layer.folded_attention) or layer.cross_attention
            [feed["x"]] = layer.self_attention(feed)
            feed["x"], paid = cross_attention(feed)
            [feed["x"]] = layer.feed_forward(feed)
            attention.append(paid[:, 0])
            states.append(feed["x"][0])
        [logits], late = sessions.logits(feed), np.mean(attention[len(states) // 2 :], axis=(0, 1))
        rows = ((owners < 0) | (owners == number) for number in range(len(targets)))
        state = states[len(states) * 3 // 4 - 1]
        return [logits[own] for own in rows], late, state / np.linalg.norm(state)

    def _position_bias(self, side: str, distances: np.ndarray) -> Floats:
        """Each head's bias for a key that lies so many tokens after its query.

        Near distances have a bucket each, and far ones share buckets on a logarithmic scale.
        """
        table = self._tables[side]
        buckets = table.shape[1] // (2 if side == _ENCODER else 1)
        near, far = buckets // 2, self._folder.config.get("relative_attention_max_distance", 128)
        size = np.abs(distances)
        steps = np.log(np.maximum(size, near) / near) / math.log(far / near) * (buckets - near)
        bucket = np.where(size < near, size, near + (steps + 1e-6).astype(int)).clip(0, buckets - 1)
        return table[:, bucket + buckets * (distances > 0) * (side == _ENCODER)]

    def _stack(self, int8: bool) -> _Sessions:
        """The sessions, which are built when first needed."""
        with self._lock:
            if int8 not in self._stacks:
                with self._folder.opening("the weights"):
                    self._stacks[int8] = self._build(partial(self._session, int8), int8)
                release_memory()
            return self._stacks[int8]

    def _build(self, session: Callable[..., Session], fold: bool) -> _Sessions:
        # Loading copies a weight twice, so the largest goes first, which keeps the peak low.
        logits = session(self._logits, _DECODER)
        blocks = {
            side: [f"{side}.block.{number}.layer" for number in range(depth)]
            for side, depth in self._depth.items()
        }
        encoder = [session(self._encoder_layer, at) for at in blocks[_ENCODER]]
        encoder.append(session(self._norm, f"{_ENCODER}.final_layer_norm"))
        decoder = [
            _DecoderLayer(
                session(self._self_attention, f"{at}.0"),
                session(self._cross_attention, f"{at}.1"),
                # It needs its own copy of the weights, which is too much memory in float32.
                session(self._folded_attention, f"{at}.1") if fold else None,
                session(self._feed_forward, f"{at}.2"),
            )
            for at in blocks[_DECODER]
        ]
        return _Sessions(logits, encoder, decoder)

    def _session(
        self, int8: bool, add: Callable[[Graph, str, str], str | list[str]], at: str
    ) -> Session:
        release_memory()
        graph = Graph(self._read, 0, int8)
        outputs = add(graph, graph.input("x"), at)
        return graph.session([outputs] if isinstance(outputs, str) else outputs)

    def _read(self, name: str) -> Floats:
        """A weight, or zeros for a bias, of which T5 has none. A part's ".T" is its transpose."""
        part, _, kind = name.rpartition(".")
        stored, transposed = f"{part.removesuffix('.T')}.weight", part.endswith(".T")
        if kind == "bias":
            return np.zeros(self._weights.shapes[stored][transposed], np.float32)
        return self._weights.read(stored).T if transposed else self._weights.read(stored)

    def _logits(self, graph: Graph, x: str, at: str) -> str:
        return graph.dense(self._norm(graph, x, f"{at}.final_layer_norm"), "lm_head", 64)

    def _encoder_layer(self, graph: Graph, x: str, at: str) -> str:
        return self._feed_forward(graph, self._self_attention(graph, x, f"{at}.0"), f"{at}.1")

    def _norm(self, graph: Graph, x: str, part: str) -> str:
        scale = graph.constant(self._read(f"{part}.weight"))
        epsilon = float(self._folder.config.get("layer_norm_epsilon", 1e-6))
        return graph.node("SimplifiedLayerNormalization", x, scale, epsilon=epsilon)

    def _self_attention(self, graph: Graph, x: str, at: str) -> str:
        normed = self._norm(graph, x, f"{at}.layer_norm")
        q, k, v = (graph.dense(normed, f"{at}.SelfAttention.{name}", 64) for name in "qkv")
        attended = graph.attention(q, k, v, graph.input("bias"), num_heads=self._heads, scale=1.0)
        return graph.node("Add", x, graph.dense(attended, f"{at}.SelfAttention.o", 64))

    def _cross_attention(self, graph: Graph, x: str, at: str) -> list[str]:
        """The new hidden states, and the attention weights as [heads, queries, keys]."""
        normed, encoded = self._norm(graph, x, f"{at}.layer_norm"), graph.input("encoded")
        q, k, v = (
            graph.dense(source, f"{at}.EncDecAttention.{name}", 64)
            for source, name in zip((normed, encoded, encoded), "qkv", strict=True)
        )
        weights = graph.attention_weights(q, k, self._heads, 1)
        v = graph.node("Transpose", graph.reshape(v, 0, self._heads, -1), perm=[1, 0, 2])
        attended = graph.node("Transpose", graph.node("MatMul", weights, v), perm=[1, 0, 2])
        output = graph.dense(graph.reshape(attended, 0, -1), f"{at}.EncDecAttention.o", 64)
        return [graph.node("Add", x, output), weights]

    def _folded_attention(self, graph: Graph, x: str, at: str) -> list[str]:
        """Cross-attention for one query, without making a key and a value for every token.

        Each head's query is multiplied by the keys' weights, and attends to the encoder's states
        themselves. The values' weights are applied to the result. Both see one row for each head.
        """
        normed, encoded = self._norm(graph, x, f"{at}.layer_norm"), graph.input("encoded")
        at, heads = f"{at}.EncDecAttention", self._heads
        size = self._weights.shapes[f"{at}.q.weight"][0] // heads
        own = graph.constant(np.eye(heads, dtype=np.float32).repeat(size, axis=1))
        queries = graph.node("Mul", graph.dense(normed, f"{at}.q", 64), own)
        queries = graph.dense(queries, f"{at}.k.T", 64, by_token=True)
        logits = graph.node("FusedMatMul", queries, encoded, domain=FUSED, transB=1)
        weights = graph.node("Softmax", logits)
        values = graph.dense(graph.node("MatMul", weights, encoded), f"{at}.v", 64, by_token=True)
        first_axis = graph.node("Constant", value_ints=[0])
        attended = graph.node("ReduceSum", graph.node("Mul", values, own), first_axis)
        output = graph.node("Add", x, graph.dense(attended, f"{at}.o", 64))
        return [output, graph.reshape(weights, heads, 1, -1)]

    def _feed_forward(self, graph: Graph, x: str, at: str) -> str:
        normed = self._norm(graph, x, f"{at}.layer_norm")
        gate, inner = (graph.dense(normed, f"{at}.DenseReluDense.wi_{n}", 64) for n in (0, 1))
        inner = graph.node("Mul", graph.activate(gate, "gelu_new"), inner)
        output = graph.dense(inner, f"{at}.DenseReluDense.wo", 64, by_token=True)
        return graph.node("Add", x, output)
