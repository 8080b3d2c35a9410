"""A LightGBM model that corrects the plain mean of a blend's members."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from spanread.errors import require
from spanread.metrics.base import Array
from spanread.models.stored import STACKER_FILE, opening


@dataclass(frozen=True)
class Stacker:
    """A row's logit is the mean's logit, scaled and shifted by `line`, plus the trees' output."""

    line: tuple[float, float]
    trees: Any

    def logits(self, features: Array) -> Array:
        logits: Array = self.line[0] * features[:, 0] + self.line[1]
        if len(features):
            logits += self.trees.predict(features, raw_score=True, num_threads=1)
        return logits

    @classmethod
    def read(cls, folder: Path, sha256: str) -> Self:
        require("stack", f"The stacker of {folder}", "lightgbm")
        import lightgbm

        with opening(folder / STACKER_FILE):
            content = (folder / STACKER_FILE).read_bytes()
            if hashlib.sha256(content).hexdigest() != sha256:
                raise ValueError("it is not the file that the blend was made with")
            fields = json.loads(content)
            return cls(tuple(fields["line"]), lightgbm.Booster(model_str=fields["trees"]))

    def write(self, folder: Path) -> str:
        """Store it as text, and return the file's SHA-256."""
        content = json.dumps({"line": self.line, "trees": self.trees.model_to_string()}).encode()
        (folder / STACKER_FILE).write_bytes(content)
        return hashlib.sha256(content).hexdigest()
