"""`blend.json`, which makes a folder of models into one model."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spanread.errors import ModelError
from spanread.files import replacing
from spanread.models.folder import MANIFEST_FILE
from spanread.models.settings import HEADS, Settings
from spanread.models.stored import FORMAT_VERSION, refuse_newer, stored, unfinished

FOLDS_FILE = "folds.json"


@dataclass(frozen=True)
class Manifest:
    """`members` are folders beside the manifest, each with its weight. A member may be a blend.

    Of `settings`, only what turns evidence into answers matters. `stacker` is a file's SHA-256.
    """

    members: dict[str, float]
    settings: Settings
    stacker: str | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        with stored(folder / MANIFEST_FILE):
            fields = json.loads((folder / MANIFEST_FILE).read_bytes())
            refuse_newer(folder, fields["format"])
            slope, intercept = map(float, fields["calibration"])
            settings = Settings(
                head=fields["head"],
                threshold=float(fields["threshold"]),
                calibration=(slope, intercept),
                abstains=bool(fields["abstains"]),
                whole_words=bool(fields["whole_words"]),
            )
            # A stacker knows its members by their order, which must not hang on that of the keys.
            names = sorted(fields["members"], key=lambda name: (len(name), name))
            members = {name: float(fields["members"][name]) for name in names}
            if settings.head not in HEADS or not 0 <= settings.threshold <= 1:
                raise ValueError("its head or its threshold is not a possible one")
            if not members or not all(0 < x < math.inf for x in (slope, *members.values())):
                raise ValueError("it needs members, with weights and a slope above 0")
            if not math.isfinite(intercept):
                raise ValueError("its calibration is not finite")
            for name in members:
                if (folder / name).resolve().parent != folder.resolve():
                    raise ValueError(f"the member {name!r} is not a folder beside it")
                if not (folder / name).is_dir():
                    raise ModelError(f"{folder} lacks its member {name}. Copy the whole folder.")
            return cls(members, settings, fields["stacker"])

    def write(self, folder: Path) -> None:
        kept = ("head", "threshold", "calibration", "abstains", "whole_words")
        fields = {"format": FORMAT_VERSION, "members": self.members, "stacker": self.stacker}
        with replacing(folder / MANIFEST_FILE) as scratch:
            fields |= {name: getattr(self.settings, name) for name in kept}
            scratch.write_text(json.dumps(fields, indent=2), "utf-8")


def is_blend(folder: Path) -> bool:
    """Whether a folder is a blend or a finished run with folds. An unfinished one is refused."""
    found = (folder / MANIFEST_FILE).exists()
    if not found and (folder / FOLDS_FILE).exists() and not (folder / "config.json").exists():
        raise unfinished(folder)
    return found


def leaves(folder: Path) -> list[Path]:
    """The folders of the single models that a folder is made of: itself, if it is one."""
    if not is_blend(folder):
        return [folder]
    return [leaf for name in Manifest.read(folder).members for leaf in leaves(folder / name)]
