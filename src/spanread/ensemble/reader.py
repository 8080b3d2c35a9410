"""A reader that combines several models: the folds of a run, or a blend of runs."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np

from spanread.ensemble.stacker import Stacker
from spanread.errors import ModelError
from spanread.heads.registry import head_of
from spanread.models.manifest import Manifest
from spanread.models.settings import Settings
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader, ExampleOrError
from spanread.reading.scores import RawScores, decode
from spanread.records import BadRecord, Example, Prediction
from spanread.runtimes.runtime import Runtime


class BlendReader(BaseReader):
    """Every member reads every token, and one decision is made from their mixed raw scores."""

    def __init__(
        self,
        members: Sequence[BaseReader],
        manifest: Manifest,
        options: ReadOptions,
        stacker: Stacker | None = None,
    ) -> None:
        self.members, self.options = list(members), options
        self.settings = replace(manifest.settings, questions=members[0].settings.questions)
        self._manifest, self._stacker = manifest, stacker
        self._scores = head_of(self.settings).scores
        self._weights = np.array(list(manifest.members.values())) / sum(manifest.members.values())
        for name, member in zip(manifest.members, members, strict=True):
            if member.head != self.head:
                raise ModelError(
                    f"The member {name} has a {member.head} head, and its blend a {self.head} "
                    "head. Blend models that have the same one."
                )

    @property
    def head(self) -> str:
        return self.settings.head

    @property
    def folders(self) -> list[Path]:
        return [folder for member in self.members for folder in member.folders]

    @property
    def fingerprint(self) -> str:
        parts = self._manifest, self.options, [member.fingerprint for member in self.members]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def read(self, records: Iterable[ExampleOrError], options: ReadOptions) -> Iterator[Prediction]:
        least = self._scores.raw_threshold(self.settings, options.threshold_for(self.settings))
        asked, again = tee(records)
        found = self.read_scores(asked, replace(options, threshold=least))
        return map(partial(decode, settings=self.settings, options=options), again, found)

    def read_scores(
        self, records: Iterable[ExampleOrError], options: ReadOptions
    ) -> Iterator[RawScores | BadRecord]:
        # The members go in step, so no more records are held than one of them reads ahead.
        own, *copies = tee(records, len(self.members) + 1)
        streams = [
            one.read_scores(each, options) for one, each in zip(self.members, copies, strict=True)
        ]
        return map(self._mix, own, *streams)

    def with_runtimes(self, wrap: Callable[[Runtime], Runtime]) -> BaseReader:
        clone = copy(self)
        clone.members = [member.with_runtimes(wrap) for member in self.members]
        return clone

    def _mix(self, record: ExampleOrError, *found: Any) -> RawScores | BadRecord:
        for one in (record, *found):
            if isinstance(one, BadRecord):
                return one
        assert isinstance(record, Example)
        table = self._scores.table(record, found)
        if self._stacker:
            mixed = table.scored(self._stacker.logits(table.features()))
        else:
            mixed = table.mixed(self._weights)
        return mixed.under(self.settings)


def unfitted(members: Sequence[Settings]) -> Settings:
    """The settings of a blend of these members, before any label has been seen."""
    return Settings(
        head=members[0].head,
        abstains=any(one.abstains for one in members),
        whole_words=all(one.whole_words for one in members),
    )


def average(members: Sequence[BaseReader]) -> BlendReader:
    """A blend of the readers with equal weights and the default threshold."""
    weights = {str(number): 1.0 for number in range(1, len(members) + 1)}
    manifest = Manifest(weights, unfitted([member.settings for member in members]))
    return BlendReader(members, manifest, members[0].options)
