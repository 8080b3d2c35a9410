"""The graphs of DeBERTa-v2 and v3, whose attention logits have terms for relative positions."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from spanread.runtimes.onnx import bert
from spanread.runtimes.onnx.graph import ACTIVATIONS, Feed, Graph
from spanread.runtimes.onnx.protos import TensorProto
from spanread.text.inputs import Floats, Inputs
from spanread.text.tokens import Ints

# The paper's content-to-position and position-to-content terms.
_C2P, _P2C = "c2p", "p2c"


class Encoder(bert.Encoder):
    defaults: ClassVar[Mapping[str, Any]] = {
        "layer_norm_eps": 1e-7,
        "type_vocab_size": 0,
        "position_biased_input": True,
        "position_buckets": -1,
        "max_relative_positions": -1,
        "conv_kernel_size": 0,
        "conv_groups": 1,
        "conv_act": "tanh",
    }

    def unsupported(self) -> str | None:
        config, width = self.config, self.folder.width
        if config.get("embedding_size", width) != width:
            return "its embeddings are not as wide as its layers"
        if config.get("attention_head_size", self._head_size) != self._head_size:
            return "its attention heads are not as wide as its layers"
        if not (config.get("relative_attention") and self._terms):
            return "it has no relative attention"
        if config["conv_kernel_size"] > 0 and config["conv_act"] not in ACTIVATIONS:
            return f"its convolution's activation is {config['conv_act']}"
        return super().unsupported()

    @property
    def _head_size(self) -> int:
        return self.folder.width // self.folder.heads

    @property
    def _terms(self) -> list[str]:
        return [term for term in (_C2P, _P2C) if term in _listed(self.config.get("pos_att_type"))]

    @property
    def _farthest(self) -> int:
        """The distance beyond which relative positions are not told apart."""
        stated = int(self.config["max_relative_positions"])
        return stated if stated > 0 else self.folder.positions

    @property
    def _span(self) -> int:
        """How many relative positions have an embedding, in each direction."""
        buckets = int(self.config["position_buckets"])
        return buckets if buckets > 0 else self._farthest

    def shapes(self) -> dict[str, list[int]]:
        shapes = super().shapes() | {"encoder.rel_embeddings": [2 * self._span, self.folder.width]}
        if not self.config["position_biased_input"]:  # The file may still hold an unused table.
            del shapes["embeddings.position_embeddings"]
        return shapes

    def feed(self, inputs: Inputs) -> Feed:
        """Adds each query's and key's relative position, as [heads, queries, keys]."""
        at = np.arange(length := len(inputs.ids))
        rows = self.relative_rows(np.arange(1 - length, length))[at[:, None] - at + length - 1]
        return super().feed(inputs) | {"relative": np.tile(rows, (self.folder.heads, 1, 1))}

    def relative_rows(self, offsets: np.ndarray) -> Ints:
        """Each offset's row of the relative embeddings. Far offsets share logarithmic buckets."""
        if self.config["position_buckets"] > 0:
            half, distances = self._span // 2, np.abs(offsets)
            # In float32, as transformers computes it, so that the buckets' edges are the same.
            logs = np.log(np.maximum(distances, half).astype(np.float32) / half)
            far = (
                np.ceil(logs / np.log(np.float32((self._farthest - 1) / half)) * (half - 1)) + half
            )
            offsets = np.where(distances <= half, offsets, far * np.sign(offsets))
        return np.asarray(np.clip(offsets + self._span, 0, 2 * self._span - 1), np.int32)

    def _projected_positions(self, layer: int, term: str) -> Floats:
        """The relative embeddings as a layer's keys (c2p) or queries: [heads, rows, head size]."""
        query, key, _ = self.names.query_key_value
        if not self.config.get("share_att_key"):
            query, key = "attention.self.pos_query_proj", "attention.self.pos_key_proj"
        graph = self.graph()
        x = graph.input("x")
        if "layer_norm" in _listed(self.config.get("norm_rel_ebd")):
            x = graph.norm(x, "encoder.LayerNorm")
        session = graph.session([graph.linear(x, self.part(layer, key if term == _C2P else query))])
        [rows] = session({"x": self.weights.read("encoder.rel_embeddings.weight")})
        return rows.reshape(len(rows), self.folder.heads, -1).transpose(1, 0, 2)

    def attend(self, graph: Graph, layer: int, queries: str, keys: str, values: str) -> str:
        scale = (self._head_size * (1 + len(self._terms))) ** -0.5
        relative = graph.input("relative", TensorProto.INT32)
        by_head = graph.node("Constant", value_ints=[0, self.folder.heads, -1])
        terms = []
        for term in self._terms:
            positions = self._projected_positions(layer, term) * np.float32(scale)
            tokens = graph.node("Reshape", queries if term == _C2P else keys, by_head)
            if term == _C2P:  # The logits are [heads, queries, rows].
                tokens = graph.node("Transpose", tokens, perm=[1, 0, 2])
                logits = graph.node("MatMul", tokens, graph.constant(positions.swapaxes(1, 2)))
            else:  # The logits are [heads, rows, keys].
                tokens = graph.node("Transpose", tokens, perm=[1, 2, 0])
                logits = graph.node("MatMul", graph.constant(positions), tokens)
            terms.append(
                graph.node("GatherElements", logits, relative, axis=2 if term == _C2P else 1)
            )
        batch = graph.node("Constant", value_ints=[0])
        bias = graph.node("Unsqueeze", graph.node("Sum", *terms), batch)
        return graph.attention(
            queries, keys, values, bias, num_heads=self.folder.heads, scale=scale
        )

    def end_layer(self, graph: Graph, layer: int, x: str, attended: str) -> str:
        """DeBERTa-v2 adds a convolution of the embeddings to the first layer's output."""
        output, size = super().end_layer(graph, layer, x, attended), self.config["conv_kernel_size"]
        if layer or size <= 0:
            return output
        batch = graph.node("Constant", value_ints=[0])
        x = graph.node("Unsqueeze", graph.node("Transpose", x), batch)
        kernel, pads = graph.parameters("encoder.conv.conv"), [(size - 1) // 2] * 2
        x = graph.node("Conv", x, *kernel, pads=pads, group=self.config["conv_groups"])
        x = graph.activate(
            graph.node("Transpose", graph.node("Squeeze", x, batch)), self.config["conv_act"]
        )
        return graph.norm(graph.node("Add", output, x), "encoder.conv.LayerNorm")


def _listed(value: str | list[str] | None) -> list[str]:
    """A setting that is a list, or in older configs a string such as "p2c|c2p"."""
    if isinstance(value, str):
        return [part.strip() for part in value.lower().split("|")]
    return value or []
