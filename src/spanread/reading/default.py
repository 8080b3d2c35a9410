"""The reader for when no model is named: it chooses a model by the language."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from spanread.errors import SpanreadError
from spanread.reading.languages import model_for_language
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader, ExampleOrError
from spanread.reading.scores import RawScores, as_prediction
from spanread.records import BadRecord, Example, Prediction
from spanread.runtimes.runtime import Runtime
from spanread.text.languages import is_english

T = TypeVar("T")


class DefaultReader(BaseReader):
    """Each model but the English one is opened when a text first needs it."""

    def __init__(self, english: BaseReader, open_model: Callable[[str], BaseReader]) -> None:
        self.english, self.options = english, english.options
        self.settings, self.open_model = english.settings, open_model
        self._others: dict[str, BaseReader] = {}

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
        return [self.english, *self._others.values()]

    def read(self, records: Iterable[ExampleOrError], options: ReadOptions) -> Iterator[Prediction]:
        return map(as_prediction, self._route(records, lambda one, run: one.read(run, options)))

    def read_scores(
        self, records: Iterable[ExampleOrError], options: ReadOptions
    ) -> Iterator[RawScores | BadRecord]:
        return self._route(records, lambda one, run: one.read_scores(run, options))

    def span_reader(self, example: Example) -> BaseReader:
        """The span model for an example's language."""
        return self._open(name) if (name := model_for_language(example)) else self.english

    def with_runtimes(self, wrap: Callable[[Runtime], Runtime]) -> BaseReader:
        def open_model(name: str) -> BaseReader:
            return self._open(name).with_runtimes(wrap)

        return DefaultReader(self.english.with_runtimes(wrap), open_model)

    def _route(
        self,
        records: Iterable[ExampleOrError],
        work: Callable[[BaseReader, Iterable[ExampleOrError]], Iterator[T]],
    ) -> Iterator[T | BadRecord]:
        failures: dict[str, SpanreadError] = {}
        for name, run in groupby(records, _model_name):
            if name and name not in failures:
                try:
                    self._open(name)
                except SpanreadError as error:
                    failures[name] = error
            if not name or name not in failures:
                yield from work(self._others[name] if name else self.english, run)
                continue
            for record in run:
                yield BadRecord(
                    record.id,
                    f"{_foreign_part(record)} is not in English, so the English default model "
                    f"cannot read it, and the one for its language cannot be had: {failures[name]}",
                )

    def _open(self, name: str) -> BaseReader:
        if name not in self._others:
            self._others[name] = self.open_model(name)
        return self._others[name]


def _model_name(record: ExampleOrError) -> str | None:
    """The model for a record, or None for the English one."""
    return model_for_language(record) if isinstance(record, Example) else None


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
