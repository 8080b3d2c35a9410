"""Running Flan-T5 on ONNX Runtime to score given texts as its output. It generates nothing."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Prompt(Inputs):
    """A sequence for the encoder, and the `targets` whose probabilities as its output are wanted.

    The result is one row of numbers: each target's log-probability, and then how much the decoder
    drew on each token of the prompt when it began to answer.
    """

    targets: tuple[Ints, ...]


class T5Runtime:
    """Runs one prompt on each core. A prompt is encoded once, however many targets it has."""

    name = "onnx"

    def __init__(self, folder: ModelFolder, threads: int | None = None, int8: bool = False) -> None:
        self._folder, self._threads = folder, threads or cores()
        self.batch_tokens = 2048 * self._threads
        self._lock = threading.Lock()
        self._stacks: dict[bool, dict[str, list[Session]]] = {}
        config = folder.config
        with folder.opening("the weights"):
            scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
            if scaled or config.get("feed_forward_proj") != "gated-gelu":
                raise ValueError("it is the original T5, and only Flan-T5's layers are supported")
            self._weights, self._heads = Weights(folder), int(config["num_heads"])
            self._weights.check({"shared": [config["vocab_size"], config["d_model"]]})
            self._words = self._weights.read("shared.weight")
            self._depth = {_ENCODER: config["num_layers"], _DECODER: config["num_decoder_layers"]}
            self._tables = {
                side: self._weights.read(
                    f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
                ).T
                for side in self._depth
            }
        self._stack(int8)

    def run(self, batch: Sequence[Inputs]) -> list[Floats]:
        with ThreadPoolExecutor(self._threads, "spanread") as pool:
            return list(pool.map(self._score, batch))

    def _score(self, prompt: Inputs) -> Floats:
        assert isinstance(prompt, Prompt)
        encoded, targets = self.encode(prompt.ids, prompt.int8), prompt.targets
        step, scores = max(1, _MOST_TARGET_TOKENS // max(map(len, targets))), []
        for at in range(0, len(targets), step):
            found, attention = self.decode(encoded, targets[at : at + step], prompt.int8)
            for target, logits in zip(targets[at:], found, strict=False):
                logits = logits - logits.max(axis=1, keepdims=True)
                own = logits[np.arange(len(target)), target] - np.log(np.exp(logits).sum(axis=1))
                scores.append(own.sum())
        # Idle attention goes to tokens whose states are nearly zero, so their norms weigh it.
        return np.concatenate([scores, attention * np.linalg.norm(encoded, axis=1)])

    def encode(self, ids: Ints, int8: bool = False) -> Floats:
        """The encoder's last hidden states."""
        # The bias depends only on the distance, so each row is a shifted copy of the one before.
        biases = self._position_bias(_ENCODER, np.arange(1 - len(ids), len(ids)))
        bias = np.ascontiguousarray(sliding_window_view(biases, len(ids), axis=1)[None, :, ::-1])
        x = self._words[ids]
        for layer in self._stack(int8)[_ENCODER]:
            [x] = layer({"x": x, "bias": bias})
        return x

    def decode(
        self, encoded: Floats, targets: Sequence[Ints], int8: bool = False
    ) -> tuple[list[Floats], Floats]:
        """Each target's logits, and the start token's mean cross-attention in the later layers.

        All targets are read as one sequence. They share the start token, and see nothing else of
        each other.
        """
        start = self._folder.config.get("decoder_start_token_id", 0)
        ids = np.concatenate([[start], *(target[:-1] for target in targets)])
        positions = np.concatenate([[0], *(np.arange(1, len(target)) for target in targets)])
        owners = np.append(-1, np.repeat(np.arange(len(targets)), [len(t) - 1 for t in targets]))
        distances = positions - positions[:, None]
        seen = (distances <= 0) & ((owners == owners[:, None]) | (owners < 0))
        bias = np.where(seen, self._position_bias(_DECODER, distances), np.float32(HIDDEN))
        feed = {"x": self._words[ids], "bias": bias[None], "encoded": encoded}
        *layers, output = self._stack(int8)[_DECODER]
        attention = []
        for layer in layers:
            feed["x"], paid = layer(feed)
            attention.append(paid[:, 0])
        [logits], late = output(feed), np.mean(attention[len(layers) // 2 :], axis=(0, 1))
        rows = ((owners < 0) | (owners == number) for number in range(len(targets)))
        return [logits[own] for own in rows], late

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

    def _stack(self, int8: bool) -> dict[str, list[Session]]:
        """The sessions of each side's layers and of its last step, built when first needed."""
        with self._lock:
            if int8 not in self._stacks:
                with self._folder.opening("the weights"):
                    self._stacks[int8] = {
                        side: [self._session(side, layer, int8) for layer in range(depth + 1)]
                        for side, depth in self._depth.items()
                    }
                release_memory()
            return self._stacks[int8]

    def _read(self, name: str) -> Floats:
        """A weight, or zeros for a bias, of which T5 has none."""
        part, _, kind = name.rpartition(".")
        if kind == "bias":
            return np.zeros(self._weights.shapes[f"{part}.weight"][0], np.float32)
        return self._weights.read(name)

    def _session(self, side: str, layer: int, int8: bool) -> Session:
        release_memory()
        graph = Graph(self._read, 0, int8)
        x, outputs = graph.input("x"), list[str]()
        if layer == self._depth[side]:
            x = self._norm(graph, x, f"{side}.final_layer_norm")
            return graph.session([x if side == _ENCODER else graph.dense(x, "lm_head", 64)])
        parts = (f"{side}.block.{layer}.layer.{number}" for number in range(3))
        x = self._self_attention(graph, x, next(parts))
        if side == _DECODER:
            x, *outputs = self._cross_attention(graph, x, next(parts))
        return graph.session([self._feed_forward(graph, x, next(parts)), *outputs])

    def _norm(self, graph: Graph, x: str, part: str) -> str:
        scale = graph.constant(self._read(f"{part}.weight"))
        epsilon = float(self._folder.config.get("layer_norm_epsilon", 1e-6))
        return graph.node("SimplifiedLayerNormalization", x, scale, epsilon=epsilon)

    def _self_attention(self, graph: Graph, x: str, at: str) -> str:
        normed = self._norm(graph, x, f"{at}.layer_norm")
        q, k, v = (graph.dense(normed, f"{at}.SelfAttention.{name}", 64) for name in "qkv")
        attended = graph.attention(q, k, v, graph.input("bias"), num_heads=self._heads, scale=1.0)
        return graph.node("Add", x, graph.dense(attended, f"{at}.SelfAttention.o", 64))

    def _cross_attention(self, graph: Graph, x: str, at: str) -> tuple[str, str]:
        """The new hidden states, and the attention weights as [heads, queries, keys]."""
        normed, encoded = self._norm(graph, x, f"{at}.layer_norm"), graph.input("encoded")
        by_head = graph.node("Constant", value_ints=[0, self._heads, -1])
        q, k, v = (
            graph.node("Reshape", graph.dense(source, f"{at}.EncDecAttention.{name}", 64), by_head)
            for source, name in zip((normed, encoded, encoded), "qkv", strict=True)
        )
        layout = {"transBatchA": 1, "transBatchB": 1, "transB": 1}
        weights = graph.node("Softmax", graph.node("FusedMatMul", q, k, domain=FUSED, **layout))
        attended = graph.node("MatMul", weights, graph.node("Transpose", v, perm=[1, 0, 2]))
        attended = graph.node("Flatten", graph.node("Transpose", attended, perm=[1, 0, 2]))
        return graph.node("Add", x, graph.dense(attended, f"{at}.EncDecAttention.o", 64)), weights

    def _feed_forward(self, graph: Graph, x: str, at: str) -> str:
        normed = self._norm(graph, x, f"{at}.layer_norm")
        gate, inner = (graph.dense(normed, f"{at}.DenseReluDense.wi_{n}", 64) for n in (0, 1))
        inner = graph.node("Mul", graph.activate(gate, "gelu_new"), inner)
        output = graph.dense(inner, f"{at}.DenseReluDense.wo", 64, by_token=True)
        return graph.node("Add", x, output)
