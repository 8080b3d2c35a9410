"""Keeping what is scored apart from all that a model, its base and its teachers learn from."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from spanread.data.identity import disjoint, document_keys, group_advice, hashes
from spanread.errors import DataError
from spanread.models.provenance import Provenance
from spanread.records import Example

log = logging.getLogger("spanread")

# A dev set may share a few duplicates with a teacher's data. More than this is the same data.
_STRAY_SHARE = 0.05
_NO_RECORD = "has no record of all the documents it learned from, as spanread 0.1.0 kept none"


class Source(NamedTuple):
    """What a model may get labels from. With no record, one that `teaches` has seen everything."""

    name: str
    learned: Provenance
    teaches: bool = True

    @property
    def unknown(self) -> bool:
        return self.teaches and not self.learned.whole

    def leak(self, scored: list[Example], where: str, advice: str) -> DataError:
        known = self.learned.documents | self.learned.scored
        seen = [example.id for example in scored if not known.isdisjoint(hashes([example]))]
        if not seen:
            return DataError(
                f"{self.name} {_NO_RECORD}, so it could leak into {where}. Train it again with "
                "this release, or use another."
            )
        return DataError(
            f"{self.name} has seen the text or the group of {len(seen):,} of the {len(scored):,} "
            f"examples in {where} (the first is {seen[0]}), so it would leak their labels. {advice}"
            + group_advice(scored, known)
        )


def unlearned_split(
    train: list[Example], held: list[Example], sources: Sequence[Source]
) -> tuple[list[Example], list[Example]]:
    """The split, with whatever the sources learned from moved to the side that is trained on.

    Documents that they held back themselves take its place.
    """
    _warn_of_trust(sources)
    blamed = [s for s in sources if s.unknown or not s.learned.documents.isdisjoint(hashes(held))]
    if not blamed:
        return train, held
    kept: list[Example] = []
    if not any(source.unknown for source in sources):
        learned = reduce(Provenance.__or__, (source.learned for source in sources))
        kept = disjoint(held, learned.documents)
        documents = defaultdict(list)
        for key, example in zip(document_keys(train), train, strict=True):
            documents[key].append(example)
        for examples in documents.values():
            own = hashes(examples)
            if len(kept) < len(held) and own & learned.scored and not own & learned.documents:
                kept += examples
    why = _NO_RECORD if blamed[-1].unknown else "learned from this data"
    log.warning(
        "%s %s, so %d examples are held back in place of %d. Or give --dev.%s",
        *(blamed[-1].name, why, len(kept), len(held)),
        group_advice(held, blamed[-1].learned.documents),
    )
    scored = set(map(id, kept))
    return [example for example in train + held if id(example) not in scored], kept


def unlearned_dev(dev: list[Example], sources: Sequence[Source]) -> list[Example]:
    """The dev examples that no source learned from. A real overlap with a teacher is refused."""
    _warn_of_trust(sources)
    for source in sources:
        kept = disjoint(dev, source.learned.documents)
        lost = len(dev) - len(kept)
        if source.unknown or (source.teaches and lost > _STRAY_SHARE * len(dev)):
            raise source.leak(dev, "the dev set", "Give other --dev data, or none.")
        if lost:
            log.warning(
                "%s learned from %d dev examples. They are not scored.%s",
                *(source.name, lost, group_advice(dev, source.learned.documents)),
            )
        dev = kept
    return dev


def _warn_of_trust(sources: Sequence[Source]) -> None:
    for name, learned, teaches in sources:
        if not (teaches or learned.whole):
            log.warning(
                "%s %s. The dev scores hold only if it never saw the dev set.", name, _NO_RECORD
            )
