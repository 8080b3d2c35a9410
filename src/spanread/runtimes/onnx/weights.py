"""Reading one model's weights on demand, whatever happens to its folder meanwhile."""

import os
import weakref
from pathlib import Path

import numpy as np
from safetensors import safe_open

from spanread.models.adapter import Adapter
from spanread.models.folder import ModelFolder
from spanread.models.stored import WEIGHTS_FILE
from spanread.text.inputs import Floats


class Weights:
    """The tensors of a folder's model.safetensors, of which none is kept in memory.

    The file is held open, so it can still be read after it is replaced or deleted. If it is
    overwritten in place, a tensor that differs from its first reading is an error. An adapter is
    merged into each of its base's tensors as it is read.
    """

    def __init__(self, folder: ModelFolder) -> None:
        self._folder, self._path = folder.base, folder.base.path / WEIGHTS_FILE
        if os.name == "posix":  # On Windows an open file would lock its folder.
            descriptor = os.open(self._path, os.O_RDONLY)
            weakref.finalize(self, os.close, descriptor)
            if (held := Path(f"/dev/fd/{descriptor}")).exists():
                self._path = held
        self._first_stamp = self._stamp()
        self._checksums: dict[str, int] = {}
        with safe_open(self._path, "np") as file:
            shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
        words = f"{folder.architecture.names.word_embeddings}.weight"
        prefix = next((name.removesuffix(words) for name in shapes if name.endswith(words)), "")
        self._names = {_plain_name(name, prefix): name for name in shapes}
        self.shapes = {plain: shapes[name] for plain, name in self._names.items()}
        self._adapter = self._fitted(folder.adapter) if folder.adapter else Adapter({}, {})

    def _fitted(self, adapter: Adapter) -> Adapter:
        """The adapter with plain names. It has the encoder's prefix even if its base has none."""

        def plain(name: str) -> str:
            inner = name.partition(".")[2]
            return inner if inner in self.shapes else name

        factors = {plain(name): pair for name, pair in adapter.factors.items()}
        replaced = {plain(name): weight for name, weight in adapter.replaced.items()}
        self.shapes |= {name: list(weight.shape) for name, weight in replaced.items()}
        self.check(
            {n.removesuffix(".weight"): [len(b), a.shape[1]] for n, (b, a) in factors.items()}
        )
        return Adapter(factors, replaced)

    def __contains__(self, part: str) -> bool:
        return f"{part}.weight" in self.shapes

    def check(self, shapes: dict[str, list[int]]) -> None:
        """Raise ValueError for a wrong shape, which would otherwise show only on some texts."""
        for part, shape in shapes.items():
            if (found := self.shapes.get(f"{part}.weight")) != shape:
                raise ValueError(f"{part} is {found or 'absent'}, where its settings need {shape}")

    def _stamp(self) -> tuple[int, int]:
        stat = self._path.stat()
        return stat.st_size, stat.st_mtime_ns

    def read(self, name: str) -> Floats:
        return self._adapter.merged(name, lambda: self._read_stored(name))

    def _read_stored(self, name: str) -> Floats:
        # It is mapped anew each time, so that the file's pages do not stay in memory.
        with safe_open(self._path, "np") as file:
            if file.get_slice(self._names[name]).get_dtype() == "BF16":
                import ml_dtypes  # noqa: F401  (It teaches NumPy this type.)
            tensor = np.asarray(file.get_tensor(self._names[name]), np.float32)
        checksum = int(tensor.view(np.uint32).sum(dtype=np.uint32))
        if self._stamp() == self._first_stamp:
            self._checksums.setdefault(name, checksum)
        if self._checksums.get(name) != checksum:
            raise self._folder.changed()
        return tensor


def _plain_name(name: str, prefix: str) -> str:
    """A weight's name without the encoder's prefix or the old names of a norm's parameters."""
    name = name.removeprefix(prefix).replace("LayerNorm.gamma", "LayerNorm.weight")
    return name.replace("LayerNorm.beta", "LayerNorm.bias")
