"""Which documents a model learned from, so that it is never scored on them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spanread.models.card import Card
from spanread.models.stored import PROVENANCE_FILE, FolderKind, folder_kind, read_json, write_json


@dataclass(frozen=True)
class Provenance:
    """Hashes of the texts and groups that a model, its base and its teachers have seen.

    They were trained on `documents`, and used the labels of `scored` only to choose an epoch or a
    threshold. `whole` is False if one of them is from a release that kept no such record.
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
        for path in paths:
            if (path / PROVENANCE_FILE).exists():
                found |= read_json(path / PROVENANCE_FILE, cls)
            # `tune` gives settings to other people's models too, and leaves them their own card.
            elif folder_kind(path) is FolderKind.TRAINED or Card.read(path).trained_by_spanread:
                found |= cls(whole=False)
        return found

    def write(self, folder: Path) -> None:
        hashes = {"documents": sorted(self.documents), "scored": sorted(self.scored)}
        write_json(folder / PROVENANCE_FILE, {"whole": self.whole} | hashes)

    def disjoint_from(self, validation: frozenset[str]) -> bool:
        """Whether none of these documents had any part in the model."""
        return self.whole and validation.isdisjoint(self.documents | self.scored)
