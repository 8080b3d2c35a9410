"""A reader that is several: the folds of a run, or a blend of runs."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import tee
from pathlib import Path

import numpy as np

from spanread.ensemble.mixing import side_by_side
from spanread.ensemble.stacker import Stacker
from spanread.errors import ModelError
from spanread.heads.choice.reader import choice_answers
from spanread.heads.span.reader import null_margin, span_answers
from spanread.heads.tag.reader import tag_answers
from spanread.models.manifest import Manifest
from spanread.models.settings import Settings
from spanread.reading.evidence import ChoiceScores, RawScores, SpanScores
from spanread.reading.model import as_prediction, threshold
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader, Record
from spanread.records import BadRecord, Example, Prediction


class BlendReader(BaseReader):
    """Every member reads every token, and one decision is made from their mixed evidence."""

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

    def read(self, records: Iterable[Record], options: ReadOptions) -> Iterator[Prediction]:
        least = threshold(self.settings, options)
        if self.head == "span":
            least = Settings().score(self.settings.log_odds(least))
        asked, again = tee(records)
        found = self.gather(asked, replace(options, threshold=least))
        return map(partial(decode, settings=self.settings, options=options), again, found)

    def gather(
        self, records: Iterable[Record], options: ReadOptions
    ) -> Iterator[RawScores | BadRecord]:
        # The members go in step, so no more records are held than one of them reads ahead.
        own, *copies = tee(records, len(self.members) + 1)
        streams = [
            one.gather(copy, options) for one, copy in zip(self.members, copies, strict=True)
        ]
        return map(self._mix, own, *streams)

    def _mix(self, record: Record, *found: RawScores | BadRecord) -> RawScores | BadRecord:
        for one in (record, *found):
            if isinstance(one, BadRecord):
                return one
        assert isinstance(record, Example)
        table = side_by_side(record, found)
        if self._stacker:
            mixed = table.scored(self._stacker.logits(table.features()))
        else:
            mixed = table.mixed(self._weights)
        if isinstance(mixed, SpanScores):
            return replace(mixed, null=null_margin(self.settings))
        return mixed


def unfitted(members: Sequence[Settings]) -> Settings:
    """The settings of a blend of these members, before any label has been seen."""
    return Settings(
        head=members[0].head,
        abstains=any(one.abstains for one in members),
        whole_words=all(one.whole_words for one in members),
    )


def average(members: Sequence[BaseReader]) -> BlendReader:
    """Some readers with equal weights, and a threshold that no label chose."""
    weights = {str(number): 1.0 for number in range(1, len(members) + 1)}
    manifest = Manifest(weights, unfitted([member.settings for member in members]))
    return BlendReader(members, manifest, members[0].options)


def decode(
    record: Record, found: RawScores | BadRecord, settings: Settings, options: ReadOptions
) -> Prediction:
    """The prediction that a reader with these settings and options makes from some evidence."""
    if isinstance(found, BadRecord):
        return as_prediction(found)
    assert isinstance(record, Example)
    if isinstance(found, SpanScores):
        answers = span_answers(found.passages(), record, settings, options)
    elif isinstance(found, ChoiceScores):
        answers = choice_answers(np.log(found.probabilities + 1e-300), record, settings, options)
    else:
        marks = [
            (document, cells.peak, partial(cells.mentions, document.text))
            for document, cells in zip(record.sources, found.documents, strict=True)
            if len(cells.rows)
        ]
        answers = tag_answers(marks, settings, options)
    return Prediction(record.id, answers, 1.0)
