"""`blend.json`, which makes a folder of models into one model."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypedDict

from spanread.errors import ModelError
from spanread.models.settings import Settings
from spanread.models.stored import (
    MANIFEST_FILE,
    FolderKind,
    folder_kind,
    opening,
    read_json,
    write_json,
)

# A blend stores only the settings that turn raw scores into answers.
_SETTINGS = ("head", "threshold", "calibration", "abstains", "whole_words")


class _Stored(TypedDict):
    members: dict[str, float]
    stacker: str | None
    head: str
    threshold: float
    calibration: tuple[float, float]
    abstains: bool
    whole_words: bool


@dataclass(frozen=True)
class Manifest:
    """`members` are folders beside the manifest, each with its weight. A member may be a blend.

    `stacker` is the SHA-256 of the stacker's file, if there is one.
    """

    members: dict[str, float]
    settings: Settings
    stacker: str | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        stored = read_json(folder / MANIFEST_FILE, _Stored)
        # A stacker knows its members by their order, which must not depend on that of the keys.
        members = dict(sorted(stored["members"].items(), key=lambda m: (len(m[0]), m[0])))
        with opening(folder / MANIFEST_FILE):
            settings = Settings(**{name: stored.get(name) for name in _SETTINGS}).checked()  # type: ignore[arg-type]
            if not members or not all(0 < weight < math.inf for weight in members.values()):
                raise ValueError("it needs members, with weights above 0")
            for name in members:
                if (folder / name).resolve().parent != folder.resolve():
                    raise ValueError(f"the member {name!r} is not a folder beside it")
                if not (folder / name).is_dir():
                    raise ModelError(f"{folder} lacks its member {name}. Copy the whole folder.")
        return cls(members, settings, stored["stacker"])

    def write(self, folder: Path) -> None:
        fields = {name: getattr(self.settings, name) for name in _SETTINGS}
        write_json(
            folder / MANIFEST_FILE, {"members": self.members, "stacker": self.stacker} | fields
        )


def is_blend(folder: Path) -> bool:
    """Whether a folder is a blend or a finished run with folds."""
    return folder_kind(folder) is FolderKind.BLEND


def leaves(folder: Path) -> list[Path]:
    """The folders of the single models that a folder is made of: itself, if it is one."""
    if not is_blend(folder):
        return [folder]
    return [leaf for name in Manifest.read(folder).members for leaf in leaves(folder / name)]
