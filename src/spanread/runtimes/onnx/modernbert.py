"""The graphs of ModernBERT: rotary positions, sliding-window attention and gated feed-forwards."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from spanread.runtimes.onnx import bert
from spanread.runtimes.onnx.graph import ACTIVATIONS, FUSED, Feed, Graph, Session
from spanread.runtimes.onnx.protos import TensorProto
from spanread.text.inputs import Floats, Inputs

_GLOBAL, _SLIDING = "full_attention", "sliding_attention"
# The config key that says whether a part has a bias, by the end of the part's name.
_BIAS_KEYS = {
    "norm": "norm_bias",
    "attn.Wqkv": "attention_bias",
    "attn.Wo": "attention_bias",
    "mlp.Wi": "mlp_bias",
    "mlp.Wo": "mlp_bias",
    "head.dense": "classifier_bias",
}
_QUERIES_AT_ONCE = 512


class Encoder(bert.Encoder):
    defaults: ClassVar[Mapping[str, Any]] = {
        "norm_eps": 1e-5,
        "classifier_activation": "gelu",
        "local_attention": 128,
        "global_attn_every_n_layers": 3,
        "global_rope_theta": 160_000.0,
        "local_rope_theta": 10_000.0,
        "type_vocab_size": 0,
    }

    def unsupported(self) -> str | None:
        config = self.config
        for activation in (self.activation, config["classifier_activation"]):
            if activation not in ACTIVATIONS:
                return f"its activation is {activation}"
        layers = range(self.folder.layers)
        if config.get("rope_scaling") or any(
            self._rope(n)["rope_type"] != "default" for n in layers
        ):
            return "its rotary positions are scaled"
        reach = config["local_attention"] // 2
        if (
            any(self._layer_type(layer) not in (_GLOBAL, _SLIDING) for layer in layers)
            or config.get("sliding_window", reach) != reach
            or config.get("is_causal")
        ):
            return "its attention is not ModernBERT's own"
        return None

    def _layer_type(self, layer: int) -> str:
        """transformers 5 lists the layers' types, where transformers 4 gave a period."""
        if listed := self.config.get("layer_types"):
            return str(listed[layer])
        return _SLIDING if layer % self.config["global_attn_every_n_layers"] else _GLOBAL

    def _rope(self, layer: int) -> dict[str, Any]:
        """A layer's rotary settings. transformers 5's `rope_parameters` override the older keys."""
        config, kind = self.config, self._layer_type(layer)
        theta = (kind == _SLIDING and config["local_rope_theta"]) or config["global_rope_theta"]
        stated = (config.get("rope_parameters") or {}).get(kind) or {}
        return {"rope_type": stated.get("type", "default"), "rope_theta": theta, **stated}

    def shapes(self) -> dict[str, list[int]]:
        names, width, inner = self.names, self.folder.width, int(self.config["intermediate_size"])
        layer = {
            names.query_key_value[0]: [3 * width, width],
            names.attention_output: [width, width],
            names.feed_forward_in: [2 * inner, width],
            names.feed_forward_out: [width, inner],
        }
        others = {names.word_embeddings: [self.config["vocab_size"], width]}
        return self.in_every_layer(layer) | others | {"head.dense": [width, width]}

    def feed(self, inputs: Inputs) -> Feed:
        positions = np.arange(len(inputs.ids))
        return super().feed(inputs) | {"positions": positions, "rows": positions}

    def graph(self, int8: bool = False) -> Graph:
        return Graph(self._read, self.config["norm_eps"], int8)

    def _read(self, name: str) -> Floats:
        """A weight, or zeros for a bias that the config turns off."""
        part = name.removesuffix(".bias")
        if any(part.endswith(end) and not self.config.get(key) for end, key in _BIAS_KEYS.items()):
            return np.zeros(self.weights.shapes[f"{part}.weight"][0], np.float32)
        return self.weights.read(name)

    def begin_layer(self, graph: Graph, layer: int, x: str) -> list[str]:
        if layer:  # The first layer's input has just been normalised.
            x = graph.norm(x, self.part(layer, self.names.attention_norm))
        joined = graph.dense(x, self.part(layer, self.names.query_key_value[0]), 64)
        queries, keys, values = _split(graph, joined, 3, self.folder.width)
        size = self.folder.width // self.folder.heads
        frequencies = self._rope(layer)["rope_theta"] ** -(np.arange(0, size, 2) / size)
        positions = graph.node("Cast", _row_column(graph), to=TensorProto.FLOAT)
        angles = graph.node("Mul", positions, graph.constant(frequencies.astype(np.float32)))
        tables = graph.node("Cos", angles), graph.node("Sin", angles)
        zero = graph.node("Constant", value_ints=[0])

        def rotated(x: str) -> str:
            batch = graph.node("Unsqueeze", x, zero)
            batch = graph.node("RotaryEmbedding", batch, zero, *tables, domain=FUSED)
            return graph.node("Squeeze", batch, zero)

        return [rotated(queries), rotated(keys), values]

    def attend(self, graph: Graph, layer: int, queries: str, keys: str, values: str) -> str:
        bias = ""
        if self._layer_type(layer) == _SLIDING:
            offsets = graph.node(
                "Sub", _row_column(graph), graph.input("positions", TensorProto.INT64)
            )
            reach = graph.node("Constant", value_int=self.config["local_attention"] // 2)
            far = graph.node("Greater", graph.node("Abs", offsets), reach)
            hidden = graph.constant(np.full((1, 1, 1, 1), -1e30, np.float32))
            bias = graph.node("Mul", graph.node("Cast", far, to=TensorProto.FLOAT), hidden)
        return graph.attention(queries, keys, values, bias, num_heads=self.folder.heads)

    def end_layer(self, graph: Graph, layer: int, x: str, attended: str) -> str:
        names, at = self.names, self.part(layer, "")
        x = graph.node("Add", x, graph.dense(attended, at + names.attention_output, 1))
        joined = graph.dense(
            graph.norm(x, at + names.feed_forward_norm), at + names.feed_forward_in, 64
        )
        inner, gate = _split(graph, joined, 2, int(self.config["intermediate_size"]))
        inner = graph.node("Mul", graph.activate(inner, self.activation), gate)
        output = graph.dense(inner, at + names.feed_forward_out, 32, by_token=True)
        return graph.node("Add", x, output)

    def finish(self, graph: Graph, x: str) -> str:
        """The final norm and the prediction head, which every kind of ModernBERT model has."""
        x = graph.linear(graph.norm(x, "final_norm"), "head.dense")
        return graph.norm(graph.activate(x, self.config["classifier_activation"]), "head.norm")

    def run_layer(self, session: Session, feed: Feed) -> list[Floats]:
        """Takes the queries in blocks, since all the logits of 8,192 tokens would fill 3 GB."""
        starts = range(0, len(feed["x"]), _QUERIES_AT_ONCE)
        found = [
            session(
                feed | {n: feed[n][at : at + _QUERIES_AT_ONCE] for n in ("x", "queries", "rows")}
            )
            for at in starts
        ]
        return [np.concatenate(parts) for parts in zip(*found, strict=True)]


def _row_column(graph: Graph) -> str:
    """The positions of the tokens being computed, as [tokens, 1]."""
    rows = graph.input("rows", TensorProto.INT64)
    return graph.node("Unsqueeze", rows, graph.node("Constant", value_ints=[1]))


def _split(graph: Graph, x: str, count: int, width: int) -> list[str]:
    """The first `count` blocks of `width` columns."""
    edges = [graph.node("Constant", value_ints=[n * width]) for n in range(count + 1)]
    axis = graph.node("Constant", value_ints=[1])
    return [graph.node("Slice", x, *edges[n : n + 2], axis) for n in range(count)]
