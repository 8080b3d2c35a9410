"""Keeping the dev set disjoint from the training data of a model, its base and its teachers."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from spanread.data.identity import disjoint, group_advice, hashes
from spanread.errors import DataError
from spanread.models.provenance import Provenance
from spanread.records import Example

log = logging.getLogger("spanread")

# A dev set may share a few duplicates with a teacher's data. More than this is the same data.
_STRAY_SHARE = 0.05
_NO_RECORD = "has no record of all the documents it learned from, as spanread 0.1.0 kept none"


class LabelSource(NamedTuple):
    """A base or a teacher. A teacher with no record of its data is assumed to have seen it all."""

    name: str
    provenance: Provenance
    is_teacher: bool = True

    @property
    def unknown(self) -> bool:
        return self.is_teacher and not self.provenance.whole

    def leak(self, scored: list[Example], where: str, advice: str) -> DataError:
        """The error for a source that has seen the `scored` examples."""
        known = self.provenance.documents | self.provenance.scored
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


def disjoint_split(
    train: list[Example], keys: list[int], dev: list[Example], sources: Sequence[LabelSource]
) -> list[Example]:
    """The held-out examples that no source was trained on. `keys` number the `train` documents.

    Training documents that the sources held out themselves replace those that are lost.
    """
    _warn_of_missing_records(sources)
    leaking = [
        s for s in sources if s.unknown or not s.provenance.documents.isdisjoint(hashes(dev))
    ]
    if not leaking:
        return dev
    kept: list[Example] = []
    if not any(source.unknown for source in sources):
        provenance = reduce(Provenance.__or__, (source.provenance for source in sources))
        kept = disjoint(dev, provenance.documents)
        documents = defaultdict(list)
        for key, example in zip(keys, train, strict=True):
            documents[key].append(example)
        for examples in documents.values():
            own = hashes(examples)
            if len(kept) < len(dev) and own & provenance.scored and not own & provenance.documents:
                kept += examples
    why = _NO_RECORD if leaking[-1].unknown else "learned from this data"
    log.warning(
        "%s %s, so %d examples are held back in place of %d. Or give --dev.%s",
        *(leaking[-1].name, why, len(kept), len(dev)),
        group_advice(dev, leaking[-1].provenance.documents),
    )
    return kept


def disjoint_dev(dev: list[Example], sources: Sequence[LabelSource]) -> list[Example]:
    """The dev examples that no source learned from. A real overlap with a teacher is refused."""
    _warn_of_missing_records(sources)
    for source in sources:
        kept = disjoint(dev, source.provenance.documents)
        lost = len(dev) - len(kept)
        if source.unknown or (source.is_teacher and lost > _STRAY_SHARE * len(dev)):
            raise source.leak(dev, "the dev set", "Give other --dev data, or none.")
        if lost:
            log.warning(
                "%s learned from %d dev examples. They are not scored.%s",
                *(source.name, lost, group_advice(dev, source.provenance.documents)),
            )
        dev = kept
    return dev


def _warn_of_missing_records(sources: Sequence[LabelSource]) -> None:
    for name, provenance, is_teacher in sources:
        if not (is_teacher or provenance.whole):
            log.warning(
                "%s %s. The dev scores hold only if it never saw the dev set.", name, _NO_RECORD
            )
