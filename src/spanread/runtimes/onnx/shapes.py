"""Whether a BERT-family checkpoint's weights have the shapes that its settings call for."""

from collections.abc import Mapping, Sequence

from spanread.heads.span import decoding as span
from spanread.heads.tag import decoding as tag
from spanread.models.folder import ModelFolder
from spanread.runtimes.onnx.graph import FAMILIES


def check_shapes(folder: ModelFolder, shapes: Mapping[str, Sequence[int]], head: str) -> None:
    """Raise ValueError at a misfit, which would otherwise show only when some text met it."""
    config, family, width = folder.config, FAMILIES[folder.model_type], folder.width
    if width % folder.heads:
        raise ValueError(f"a width of {width} cannot be shared by {folder.heads} heads")
    embedded = config.get("embedding_size", width) if folder.model_type == "electra" else width
    inner = config.get("intermediate_size") or config["hidden_dim"]
    wanted = {
        "embeddings.word_embeddings": [config["vocab_size"], embedded],
        "embeddings.position_embeddings": [folder.positions + folder.first_position, embedded],
    }
    if folder.settings.head != "choice":
        outputs = (tag if folder.settings.head == "tag" else span).outputs(folder.settings)
        wanted[head] = [outputs, width]
    parts = {part: [width, width] for part in (family.query, family.key, family.value, family.mix)}
    parts |= {family.up: [inner, width], family.down: [width, inner]}
    for number in range(folder.layers):
        wanted |= {f"{family.layer}.{number}.{part}": shape for part, shape in parts.items()}
    for name, shape in wanted.items():
        if (found := list(shapes.get(f"{name}.weight", ()))) != shape:
            raise ValueError(f"{name} is {found or 'absent'}, where its settings need {shape}")
