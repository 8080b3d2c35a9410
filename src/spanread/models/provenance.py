"""Which documents a model learned from, so that it is never scored on them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spanread.models.folder import SETTINGS_FILE, TUNING_FILE, ModelFolder
from spanread.models.stored import FORMAT_VERSION, refuse_newer

LEARNED_FILE = "learned.json"


@dataclass(frozen=True)
class Provenance:
    """The marks of what a model, its base and its teachers were trained on.

    The labels of those `scored` chose only an epoch or a threshold. A record is not `whole` if one
    of the models is from a release that kept none.
    """

    documents: frozenset[str] = frozenset()
    scored: frozenset[str] = frozenset()
    whole: bool = True

    def __or__(self, other: Self) -> Self:
        return type(self)(
            self.documents | other.documents, self.scored | other.scored, self.whole and other.whole
        )

    @classmethod
    def of(cls, *paths: Path) -> Self:
        """Models that spanread did not train are taken to know nothing of the user's data."""
        found = cls()
        for folder in (ModelFolder(str(path), path) for path in paths):
            if not (folder.path / LEARNED_FILE).exists():
                found |= cls(whole=not _trained_here(folder.path))
                continue
            with folder.opening(LEARNED_FILE):
                stored = json.loads((folder.path / LEARNED_FILE).read_bytes())
                refuse_newer(folder.name, stored["format"])
                found |= cls(
                    frozenset(stored["documents"]), frozenset(stored["scored"]), stored["whole"]
                )
        return found

    def write(self, folder: Path) -> None:
        stored = {
            "format": FORMAT_VERSION,
            "whole": self.whole,
            "documents": sorted(self.documents),
            "scored": sorted(self.scored),
        }
        (folder / LEARNED_FILE).write_text(json.dumps(stored), "utf-8")

    def disjoint_from(self, validation: frozenset[str]) -> bool:
        """Whether none of these documents had any part in the model."""
        return self.whole and validation.isdisjoint(self.documents | self.scored)


def _trained_here(path: Path) -> bool:
    """`tune` gives settings to other people's models too, and leaves them their own card."""
    card = path / "README.md"
    ours = card.exists() and b"library_name: spanread" in card.read_bytes()
    return ours or ((path / SETTINGS_FILE).exists() and not (path / TUNING_FILE).exists())
