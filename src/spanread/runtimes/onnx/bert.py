"""The graphs of the BERT family. Other architectures override the steps in which they differ."""

from collections.abc import Mapping
from typing import Any, ClassVar

from spanread.models.folder import ModelFolder
from spanread.runtimes.onnx.graph import ACTIVATIONS, Feed, Graph, Session
from spanread.runtimes.onnx.weights import Weights
from spanread.text.inputs import Floats, Inputs


class Encoder:
    """Builds one model's layers. A method that takes a `Graph` adds nodes and names its result."""

    # transformers' values for the keys that a config.json may leave out.
    defaults: ClassVar[Mapping[str, Any]] = {"layer_norm_eps": 1e-12, "type_vocab_size": 2}

    def __init__(self, folder: ModelFolder) -> None:
        self.folder, self.names = folder, folder.architecture.names
        self.config = {**self.defaults, **folder.config}
        self.activation = self.config.get(folder.architecture.activation_key, "gelu")

    def unsupported(self) -> str | None:
        """What the config asks for that these graphs do not compute, if anything."""
        if self.activation not in ACTIVATIONS:
            return f"its activation is {self.activation}"
        positions = self.config.get("position_embedding_type", "absolute")
        if positions != "absolute" or self.config.get("is_decoder"):
            return "its attention is not BERT's own"
        return None

    def shapes(self) -> dict[str, list[int]]:
        """The shapes that the config implies for the weight matrices."""
        config, names, width = self.config, self.names, self.folder.width
        embedded = config["embedding_size"] if "embeddings_project" in self.weights else width
        inner = config.get("intermediate_size") or config["hidden_dim"]
        positions = self.folder.positions + self.folder.first_position
        layer = {part: [width, width] for part in (*names.query_key_value, names.attention_output)}
        layer |= {names.feed_forward_in: [inner, width], names.feed_forward_out: [width, inner]}
        return self.in_every_layer(layer) | {
            names.word_embeddings: [config["vocab_size"], embedded],
            "embeddings.position_embeddings": [positions, embedded],
        }

    def in_every_layer(self, shapes: dict[str, list[int]]) -> dict[str, list[int]]:
        layers = range(self.folder.layers)
        return {self.part(n, name): shape for n in layers for name, shape in shapes.items()}

    def part(self, layer: int, name: str) -> str:
        return f"{self.names.layer}.{layer}.{name}"

    def load(self, weights: Weights) -> None:
        """Check the weights, and read the embedding tables, which are looked up in NumPy."""
        self.weights = weights
        weights.check(shapes := self.shapes())
        self.words = weights.read(f"{self.names.word_embeddings}.weight")
        self.positions = self.types = None
        if "embeddings.position_embeddings" in shapes:
            self.positions = weights.read("embeddings.position_embeddings.weight")
        if self.config["type_vocab_size"] and "embeddings.token_type_embeddings" in weights:
            self.types = weights.read("embeddings.token_type_embeddings.weight")

    def feed(self, inputs: Inputs) -> Feed:
        """A sequence's embeddings as "x", and any other input that its graphs declare."""
        x = self.words[inputs.ids]
        if self.positions is not None:
            x += self.positions[self.folder.first_position + inputs.positions]
        if self.types is not None:
            x += self.types[inputs.types if len(self.types) > 1 else 0]
        masked = self.folder.settings.one_pass
        return {"x": x, "bias": inputs.attention_bias[None, None]} if masked else {"x": x}

    def graph(self, int8: bool = False) -> Graph:
        return Graph(self.weights.read, self.config["layer_norm_eps"], int8)

    def embed(self, graph: Graph, x: str) -> str:
        """From the summed embeddings, the hidden states that enter the first layer."""
        x = graph.norm(x, self.names.embedding_norm)
        return graph.linear(x, "embeddings_project") if "embeddings_project" in self.weights else x

    def begin_layer(self, graph: Graph, layer: int, x: str) -> list[str]:
        """A layer's queries, keys and values."""
        return [graph.dense(x, self.part(layer, name), 64) for name in self.names.query_key_value]

    def attend(self, graph: Graph, layer: int, queries: str, keys: str, values: str) -> str:
        bias = graph.input("bias") if self.folder.settings.one_pass else ""
        return graph.attention(queries, keys, values, bias, num_heads=self.folder.heads)

    def end_layer(self, graph: Graph, layer: int, x: str, attended: str) -> str:
        """A layer's output, from its input and the result of `attend`."""
        names, at = self.names, self.part(layer, "")
        attended = graph.dense(attended, at + names.attention_output, 1)
        x = graph.norm(graph.node("Add", attended, x), at + names.attention_norm)
        inner = graph.activate(graph.dense(x, at + names.feed_forward_in, 64), self.activation)
        output = graph.dense(inner, at + names.feed_forward_out, 32, by_token=True)
        return graph.norm(graph.node("Add", output, x), at + names.feed_forward_norm)

    def finish(self, graph: Graph, x: str) -> str:
        """From the last layer's output, what the model's output layer takes."""
        pooled = self.folder.saved_for("SequenceClassification")
        return graph.activate(graph.linear(x, "pooler.dense"), "tanh") if pooled else x

    def run_layer(self, session: Session, feed: Feed) -> list[Floats]:
        return session(feed)
