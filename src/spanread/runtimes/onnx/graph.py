"""ONNX graphs for the layers of the BERT family, built straight from a checkpoint's weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime as ort

from spanread.runtimes.onnx.protos import AttributeProto, ModelProto, TensorProto
from spanread.text.inputs import Floats, States


@dataclass(frozen=True)
class Family:
    """What an architecture calls its settings and the parts of a layer."""

    activation: str = "hidden_act"
    layer: str = "encoder.layer"
    query: str = "attention.self.query"
    key: str = "attention.self.key"
    value: str = "attention.self.value"
    mix: str = "attention.output.dense"
    mix_norm: str = "attention.output.LayerNorm"
    up: str = "intermediate.dense"
    down: str = "output.dense"
    down_norm: str = "output.LayerNorm"


FAMILIES = dict.fromkeys(["bert", "roberta", "xlm-roberta", "camembert", "electra"], Family()) | {
    "distilbert": Family(
        activation="activation",
        layer="transformer.layer",
        query="attention.q_lin",
        key="attention.k_lin",
        value="attention.v_lin",
        mix="attention.out_lin",
        mix_norm="sa_layer_norm",
        up="ffn.lin1",
        down="ffn.lin2",
        down_norm="output_layer_norm",
    )
}
_FUSED = "com.microsoft"
ACTIVATIONS = {
    "gelu": ("Gelu", _FUSED),
    "gelu_new": ("FastGelu", _FUSED),
    "gelu_pytorch_tanh": ("FastGelu", _FUSED),
    "relu": ("Relu", ""),
}


# One arena for the working memory of all layers, where each session would keep its own.
ort.create_and_register_allocator(
    ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT),
    ort.OrtArenaCfg(0, -1, -1, -1),
)


class Graph:
    """Collects nodes and weights. Values are [tokens, width] and are known by name."""

    def __init__(self, weight: Callable[[str], Floats], epsilon: float) -> None:
        self._weight, self._epsilon = weight, float(epsilon)
        self._model = ModelProto(
            ir_version=9, opset_import=[{"version": 17}, {"domain": _FUSED, "version": 1}]
        )
        self._graph = self._model.graph
        self._graph.name = "layer"
        self._constants: dict[str, ort.OrtValue] = {}
        self._rotated: dict[str, str] = {}

    def input(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        self._graph.input.add(name=name, type={"tensor_type": {"elem_type": kind}})
        return name

    def node(self, operator: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        name = f"{operator}_{len(self._graph.node)}"
        node = self._graph.node.add(op_type=operator, domain=domain, input=inputs, output=[name])
        for key, value in attributes.items():
            if isinstance(value, int):
                node.attribute.add(name=key, type=AttributeProto.INT, i=value)
            elif isinstance(value, list):
                node.attribute.add(name=key, type=AttributeProto.INTS, ints=value)
            else:
                node.attribute.add(name=key, type=AttributeProto.FLOAT, f=value)
        return name

    def constant(self, value: np.ndarray) -> str:
        """A weight. It is handed to the session as it is, never serialised."""
        name = f"constant_{len(self._constants)}"
        self._constants[name] = ort.OrtValue.ortvalue_from_numpy(np.ascontiguousarray(value))
        self._graph.initializer.add(
            name=name,
            data_type=self._constants[name].element_type(),
            dims=value.shape,
            data_location=TensorProto.EXTERNAL,
            external_data=[{"key": "location", "value": "memory"}],
        )
        return name

    def _parameters(self, part: str) -> list[str]:
        return [self.constant(self._weight(f"{part}.{kind}")) for kind in ("weight", "bias")]

    def linear(self, x: str, part: str) -> str:
        return self.node("Gemm", x, *self._parameters(part), transB=1)

    def quantised(self, x: str, part: str, block: int, by_token: bool = False) -> str:
        """`linear` in int8.

        A few features are far larger than the rest, and would leave those only a few of the 256
        steps. So inputs and weights are both rotated, `block` features at a time, which spreads the
        large ones out and does not change the product. With `by_token` each token has steps of
        its own size, since a few tokens are far larger than the rest too.
        """
        weight = self._weight(f"{part}.weight")
        width = weight.shape[1]
        if (block := math.gcd(block, width)) > 1:
            rotation = _hadamard(block)
            weight = projection(rotation)(weight.reshape(-1, block)).reshape(-1, width)
            if x not in self._rotated:
                blocks = self.node("MatMul", self._rows_of(x, block), self.constant(rotation))
                self._rotated[x] = self._rows_of(blocks, width)
            x = self._rotated[x]
        scales = np.maximum(weight.max(axis=1), -weight.min(axis=1)) / 127 + np.float32(1e-12)
        steps = np.rint(weight / scales[:, None]).astype(np.int8).T
        bias = self.constant(self._weight(f"{part}.bias"))
        given = self.constant(steps), self.constant(scales)
        if not by_token:
            return self.node("DynamicQuantizeMatMul", x, *given, "", bias, domain=_FUSED)
        largest = self.node("ReduceMax", self.node("Abs", x), axes=[1])
        sizes = self.node("Add", largest, self.node("Constant", value_float=1e-6))
        x = self.node("DynamicQuantizeMatMul", self.node("Div", x, sizes), *given, domain=_FUSED)
        return self.node("Add", self.node("Mul", x, sizes), bias)

    def _rows_of(self, x: str, width: int) -> str:
        return self.node("Reshape", x, self.node("Constant", value_ints=[-1, width]))

    def norm(self, x: str, part: str) -> str:
        return self.node("LayerNormalization", x, *self._parameters(part), epsilon=self._epsilon)

    def _product(self, x: str, part: str, int8: bool, block: int, by_token: bool = False) -> str:
        return self.quantised(x, part, block, by_token) if int8 else self.linear(x, part)

    def begin_layer(self, x: str, family: Family, number: int, int8: bool) -> list[str]:
        """The fields of the `States` that go into a layer."""
        at, parts = f"{family.layer}.{number}.", (family.query, family.key, family.value)
        return [x, *(self._product(x, at + part, int8, 64) for part in parts)]

    def end_layer(
        self, family: Family, number: int, heads: int, activation: str, bias: str, int8: bool
    ) -> str:
        """From `States`, the new states of the input `rows`. They attend to all, with a `bias`."""
        at, rows = f"{family.layer}.{number}.", self.input("rows", TensorProto.INT64)
        x, queries, keys, values = map(self.input, States._fields)
        x, queries = (self.node("Gather", y, rows) for y in (x, queries))
        batch = self.node("Constant", value_ints=[0])
        parts = [self.node("Unsqueeze", y, batch) for y in (queries, keys, values)]
        seen = self.node("MultiHeadAttention", *parts, "", "", bias, domain=_FUSED, num_heads=heads)
        mixed = self._product(self.node("Squeeze", seen, batch), at + family.mix, int8, 1)
        x = self.norm(self.node("Add", mixed, x), at + family.mix_norm)
        operator, domain = ACTIVATIONS[activation]
        wide = self.node(operator, self._product(x, at + family.up, int8, 64), domain=domain)
        narrow = self._product(wide, at + family.down, int8, 32, by_token=True)
        return self.norm(self.node("Add", narrow, x), at + family.down_norm)

    def session(self, outputs: list[str], threads: int) -> ort.InferenceSession:
        for name in outputs:
            self._graph.output.add(
                name=name, type={"tensor_type": {"elem_type": TensorProto.FLOAT}}
            )
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        # Each layer has its own threads, which must not spin while the next layer runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Weights are repacked for the kernels. An arena would never give back the first copy.
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.add_external_initializers(list(self._constants), list(self._constants.values()))
        return ort.InferenceSession(
            self._model.SerializeToString(), options, ["CPUExecutionProvider"]
        )


def projection(matrix: Floats) -> Callable[[Floats], Floats]:
    """Multiplication by a matrix on the calling thread alone. NumPy's would take every core."""
    graph = Graph(lambda _: matrix, 0)
    session = graph.session([graph.node("MatMul", graph.input("x"), graph.constant(matrix))], 1)
    return lambda x: session.run(None, {"x": x})[0]


def attention(heads: int, width: int) -> Callable[[Floats, Floats, Floats], Floats]:
    """From some queries, all keys and weights for [groups, queries]: [heads, groups, keys]."""
    graph = Graph(dict[str, Floats]().__getitem__, 0)
    shape = graph.node("Constant", value_ints=[0, heads, -1])
    parts = [graph.node("Reshape", graph.input(name), shape) for name in ("queries", "keys")]
    turns = {"transBatchA": 1, "transBatchB": 1, "transB": 1}
    logits = graph.node("FusedMatMul", *parts, domain=_FUSED, alpha=(heads / width) ** 0.5, **turns)
    summed = graph.node("MatMul", graph.input("groups"), graph.node("Softmax", logits))
    session = graph.session([summed], 1)
    return lambda queries, keys, groups: session.run(
        None, {"queries": queries, "keys": keys, "groups": groups}
    )[0]


def _hadamard(size: int) -> Floats:
    """The rotation that mixes a power of two of features most evenly."""
    index = np.arange(size)
    signs = np.where(np.bitwise_count(index[:, None] & index) % 2, -1, 1)
    return np.asarray(signs / math.sqrt(size), np.float32)
