"""The reader for when no model is named: one model for English, another for other languages."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from spanread.errors import SpanreadError
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader, ExampleOrError
from spanread.reading.scores import RawScores, as_prediction
from spanread.records import BadRecord, Example, Prediction
from spanread.runtimes.runtime import Runtime
from spanread.text.languages import is_english

T = TypeVar("T")

MULTILINGUAL_MODEL = "deepset/xlm-roberta-base-squad2"


class DefaultReader(BaseReader):
    """The multilingual model is opened when a text first needs it."""

    def __init__(self, english: BaseReader, open_model: Callable[[str], BaseReader]) -> None:
        self.english, self.options = english, english.options
        self.settings, self.open_model = english.settings, open_model
        self._multilingual: BaseReader | None = None

    @property
    def fingerprint(self) -> str:
        return f"default-{self.english.fingerprint}"

    @property
    def head(self) -> str | None:
        return self.english.head

    @property
    def folders(self) -> list[Path]:
        return self.english.folders

    @property
    def opened(self) -> list[BaseReader]:
        """The models that have been opened so far."""
        return [self.english, *filter(None, [self._multilingual])]

    def read(self, records: Iterable[ExampleOrError], options: ReadOptions) -> Iterator[Prediction]:
        return map(as_prediction, self._route(records, lambda one, run: one.read(run, options)))

    def read_scores(
        self, records: Iterable[ExampleOrError], options: ReadOptions
    ) -> Iterator[RawScores | BadRecord]:
        return self._route(records, lambda one, run: one.read_scores(run, options))

    def with_runtimes(self, wrap: Callable[[Runtime], Runtime]) -> BaseReader:
        def open_model(name: str) -> BaseReader:
            self._multilingual = self._multilingual or self.open_model(name)
            return self._multilingual.with_runtimes(wrap)

        return DefaultReader(self.english.with_runtimes(wrap), open_model)

    def _route(
        self,
        records: Iterable[ExampleOrError],
        work: Callable[[BaseReader, Iterable[ExampleOrError]], Iterator[T]],
    ) -> Iterator[T | BadRecord]:
        failure = None
        for foreign, run in groupby(records, lambda record: _foreign_part(record) is not None):
            if foreign and not (self._multilingual or failure):
                try:
                    self._multilingual = self.open_model(MULTILINGUAL_MODEL)
                except SpanreadError as error:
                    failure = error
            if reader := self._multilingual if foreign else self.english:
                yield from work(reader, run)
                continue
            for record in run:
                yield BadRecord(
                    record.id,
                    f"{_foreign_part(record)} is not in English, so the English default model "
                    f"cannot read it, and the multilingual one cannot be had: {failure}",
                )


def _foreign_part(record: ExampleOrError) -> str | None:
    """What, if anything, in a record is not in English."""
    if not isinstance(record, Example):
        return None
    if not is_english(record.question):
        return "The question"
    for document in record.sources:
        if not is_english(document.text):
            return "The text" if document.name is None else f"Document {document.name}"
    return None
