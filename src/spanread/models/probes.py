"""`probes.npz`: the weights of the small networks by which a model skims."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from spanread.models.stored import FORMAT_VERSION, opening, refuse_newer
from spanread.text.inputs import Floats

# The probes of some public models. Each name ends in the size of the model's weights, so that few
# models need hashing.
SHIPPED_PROBES = Path(__file__).parent / "shipped"

WIDTH, OUTPUTS = 48, 4
# The file's names for the fields that it does not call by their own.
_STORED_NAMES = {"features": "cues"}
_FIELD_NAMES = {stored: name for name, stored in _STORED_NAMES.items()}


@dataclass(frozen=True)
class Probe:
    token: Floats  # [state, WIDTH]
    question: Floats  # [state, WIDTH]
    bias: Floats  # [WIDTH]
    out: Floats  # [WIDTH, OUTPUTS]
    # [features, WIDTH]. A probe from release 0.1.0 takes no features.
    features: Floats = field(default_factory=lambda: np.empty((0, WIDTH), np.float32))


@dataclass(frozen=True)
class Probes:
    """The probes of one set of weights, by how many layers come before each.

    A clause is pruned when its probability of holding the answer, for each token, is below the
    `pruning_threshold`.
    """

    layers: dict[int, Probe]
    pruning_threshold: float
    weights_sha256: str

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {}
        for layer, probe in self.layers.items():
            for name, value in vars(probe).items():
                kind = np.float16 if value.size > 1000 else np.float32
                arrays[f"{layer}.{_STORED_NAMES.get(name, name)}"] = value.astype(kind)
        arrays |= {"format": FORMAT_VERSION, "price": self.pruning_threshold}
        arrays |= {"weights": self.weights_sha256}
        with path.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with opening(path), np.load(path, allow_pickle=False) as stored:
            refuse_newer(path.parent, int(stored.get("format", 1)))
            parts: dict[int, dict[str, Floats]] = {}
            for layer, _, name in (key.partition(".") for key in stored if "." in key):
                value = stored[f"{layer}.{name}"].astype(np.float32)
                parts.setdefault(int(layer), {})[_FIELD_NAMES.get(name, name)] = value
            layers = {layer: Probe(**parts[layer]) for layer in sorted(parts)}
            return cls(layers, float(stored["price"]), str(stored["weights"]))
