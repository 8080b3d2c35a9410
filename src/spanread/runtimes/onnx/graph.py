"""Building ONNX graphs straight from a checkpoint's weights, in float32 or int8."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime as ort

from spanread.runtimes.onnx.protos import AttributeProto, ModelProto, TensorProto
from spanread.text.inputs import Floats

Feed = dict[str, np.ndarray]
# Runs a graph on those entries of a feed that it has as inputs.
Session = Callable[[Feed], list[Floats]]

FUSED = "com.microsoft"
ACTIVATIONS = {
    "gelu": ("Gelu", FUSED),
    "gelu_new": ("FastGelu", FUSED),
    "gelu_pytorch_tanh": ("FastGelu", FUSED),
    "relu": ("Relu", ""),
    "tanh": ("Tanh", ""),
}


# One arena for the working memory of all layers, where each session would keep its own.
ort.create_and_register_allocator(
    ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT),
    ort.OrtArenaCfg(0, -1, -1, -1),
)


def _no_weights(name: str) -> Floats:
    raise KeyError(name)


class Graph:
    """Collects nodes and weights. Tensors are known by name, and most are [tokens, width]."""

    def __init__(
        self, weight: Callable[[str], Floats] = _no_weights, epsilon: float = 0, int8: bool = False
    ) -> None:
        self._weight, self._epsilon, self._int8 = weight, float(epsilon), int8
        self._model = ModelProto(
            ir_version=9, opset_import=[{"version": 17}, {"domain": FUSED, "version": 1}]
        )
        self._graph = self._model.graph
        self._graph.name = "layer"
        self._constants: dict[str, ort.OrtValue] = {}
        self._quantised: dict[tuple[str, int, bool], list[str]] = {}

    def input(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        if all(name != declared.name for declared in self._graph.input):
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

    def parameters(self, part: str) -> list[str]:
        return [self.constant(self._weight(f"{part}.{kind}")) for kind in ("weight", "bias")]

    def linear(self, x: str, part: str) -> str:
        return self.node("Gemm", x, *self.parameters(part), transB=1)

    def dense(self, x: str, part: str, block: int, by_token: bool = False) -> str:
        """A linear layer, which is quantised if this is an int8 graph.

        A few features are far larger than the rest, and would leave those only a few of the 256
        levels. So inputs and weights are both rotated, `block` features at a time, which spreads
        the large ones out and does not change the product. With `by_token` each token has its own
        scale, since a few tokens are far larger than the rest too.
        """
        if not self._int8:
            return self.linear(x, part)
        weight = self._weight(f"{part}.weight")
        width = weight.shape[1]
        if (block := math.gcd(block, width)) > 1:
            weight = projection(_hadamard(block))(weight.reshape(-1, block)).reshape(-1, width)
        scales = np.maximum(weight.max(axis=1), -weight.min(axis=1)) / 127 + np.float32(1e-12)
        levels = np.rint(weight / scales[:, None]).astype(np.int8).T
        if (
            key := (x, block, by_token)
        ) not in self._quantised:  # Queries, keys and values share it.
            self._quantised[key] = self._quantise(self._rotate(x, block, width), by_token)
        x, scale, zero = self._quantised[key]
        given = x, self.constant(levels), scale, self.constant(scales), zero
        bias = self.constant(self._weight(f"{part}.bias"))
        if by_token:  # The kernel would multiply its own bias by each token's scale.
            return self.node("Add", self.node("MatMulIntegerToFloat", *given, domain=FUSED), bias)
        return self.node("MatMulIntegerToFloat", *given, "", bias, domain=FUSED)

    def _rotate(self, x: str, block: int, width: int) -> str:
        if block == 1:
            return x
        blocks = self.node("MatMul", self.reshape(x, -1, block), self.constant(_hadamard(block)))
        return self.reshape(blocks, -1, width)

    def _quantise(self, x: str, by_token: bool) -> list[str]:
        """A tensor as unsigned bytes, their scale, and the byte that stands for zero."""
        if not by_token:
            outputs = [self.node("DynamicQuantizeLinear", x), f"{x}_scale", f"{x}_zero"]
            self._graph.node[-1].output.extend(outputs[1:])
            return outputs
        low, high = (self.node(extreme, x, axes=[1]) for extreme in ("ReduceMin", "ReduceMax"))
        largest = self.node("Max", self.node("Neg", low), high, self.number(1e-6))
        scales = self.node("Div", largest, self.number(127))
        flat, zero = self.reshape(scales, -1), self.constant(np.array([128], np.uint8))
        zeros = self.node("Expand", zero, self.node("Shape", flat))
        return [self.node("QuantizeLinear", x, flat, zeros, axis=0), scales, zero]

    def number(self, value: float) -> str:
        return self.node("Constant", value_float=float(value))

    def reshape(self, x: str, *shape: int) -> str:
        """A size of 0 is kept as it is, and one of -1 is inferred."""
        return self.node("Reshape", x, self.node("Constant", value_ints=list(shape)))

    def norm(self, x: str, part: str) -> str:
        return self.node("LayerNormalization", x, *self.parameters(part), epsilon=self._epsilon)

    def activate(self, x: str, activation: str) -> str:
        operator, domain = ACTIVATIONS[activation]
        return self.node(operator, x, domain=domain)

    def attention(self, queries: str, keys: str, values: str, bias: str, **attributes: Any) -> str:
        """Multi-head attention. Any `bias` is added to the logits, [1, heads, queries, keys]."""
        batch = self.node("Constant", value_ints=[0])
        parts = [self.node("Unsqueeze", x, batch) for x in (queries, keys, values)]
        found = self.node("MultiHeadAttention", *parts, "", "", bias, domain=FUSED, **attributes)
        return self.node("Squeeze", found, batch)

    def attention_weights(self, queries: str, keys: str, heads: int, scale: float) -> str:
        """The softmax of the attention logits, as [heads, queries, keys]."""
        parts = (self.reshape(x, 0, heads, -1) for x in (queries, keys))
        layout = {"transBatchA": 1, "transBatchB": 1, "transB": 1}
        logits = self.node("FusedMatMul", *parts, domain=FUSED, alpha=float(scale), **layout)
        return self.node("Softmax", logits)

    def session(self, outputs: list[str], threads: int = 1) -> Session:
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
        model, names = self._model.SerializeToString(), [one.name for one in self._graph.input]
        session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
        return lambda feed: session.run(outputs, {name: feed[name] for name in names})


def projection(matrix: Floats) -> Callable[[Floats], Floats]:
    """Multiplication by a matrix on the calling thread alone. NumPy's would take every core."""
    graph = Graph()
    session = graph.session([graph.node("MatMul", graph.input("x"), graph.constant(matrix))])
    return lambda x: session({"x": x})[0]


def _hadamard(size: int) -> Floats:
    """The orthonormal Hadamard matrix of a size that is a power of two."""
    index = np.arange(size)
    signs = np.where(np.bitwise_count(index[:, None] & index) % 2, -1, 1)
    return np.asarray(signs / math.sqrt(size), np.float32)
