"""The reader for when no model is named: it chooses a model by the question and language."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

from spanread.errors import SpanreadError
from spanread.models.hub import OPTIONS_MODEL
from spanread.reading.languages import model_for_language
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader, ExampleOrError
from spanread.reading.scores import RawScores, as_prediction
from spanread.records import BadRecord, Example, Prediction
from spanread.runtimes.runtime import Runtime
from spanread.text.languages import is_chinese, is_english
from spanread.text.values import ValueType
from spanread.text.yes_no import is_yes_no

log = logging.getLogger("spanread")

T = TypeVar("T")

# What makes the English model's score the chance that an answer is substantially right. The
# threshold is the score of a margin of 0. `benchmarks/long_documents.py` measures it.
_LINE = (1.0, -0.85)
ENGLISH_CALIBRATION: dict[str, Any] = {
    "calibration": _LINE,
    "threshold": 1 / (1 + math.exp(-_LINE[1])),
}


class DefaultReader(BaseReader):
    """Each model but the English one is opened when a text first needs it.

    Without `verdicts`, a question in yes/no form gets a quotation like any other.
    """

    def __init__(
        self, english: BaseReader, open_model: Callable[[str], BaseReader], verdicts: bool = True
    ) -> None:
        self._verdicts, self._warned = verdicts, False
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
        found = self._route(records, lambda one, run: one.read(run, options), self._verdicts)
        return map(as_prediction, found)

    def read_scores(
        self, records: Iterable[ExampleOrError], options: ReadOptions
    ) -> Iterator[RawScores | BadRecord]:
        # Raw scores are on characters or options, and cannot hold a verdict.
        return self._route(records, lambda one, run: one.read_scores(run, options), False)

    def own_threshold(self, example: Example) -> float:
        """That of the model which answered the example."""
        verdict = self._verdicts and wants_verdict(example)
        name = model_for_language(example) or (OPTIONS_MODEL if verdict else "")
        return self._others.get(name, self.english).own_threshold(example)

    def span_reader(self, example: Example) -> BaseReader:
        """The span model for an example's language."""
        return self._open(name) if (name := model_for_language(example)) else self.english

    def with_runtimes(self, wrap: Callable[[Runtime], Runtime]) -> BaseReader:
        def open_model(name: str) -> BaseReader:
            return self._open(name).with_runtimes(wrap)

        return DefaultReader(self.english.with_runtimes(wrap), open_model, self._verdicts)

    def _route(
        self,
        records: Iterable[ExampleOrError],
        work: Callable[[BaseReader, Iterable[ExampleOrError]], Iterator[T]],
        verdicts: bool,
    ) -> Iterator[T | BadRecord]:
        failures: dict[str, SpanreadError] = {}

        def available(name: str) -> bool:
            try:
                return name not in failures and bool(self._open(name))
            except SpanreadError as error:
                failures[name] = error
                return False

        def assign(record: ExampleOrError) -> tuple[BaseReader, ExampleOrError]:
            """A record's reader. If there is none, the English one passes on the error."""
            if not isinstance(record, Example):
                return self.english, record
            if name := model_for_language(record):
                if record.choices:
                    return self.english, BadRecord(record.id, _foreign_options(record))
                need = (
                    "is not in English, so the English default model cannot read it, and the one "
                    "for its language"
                )
            elif record.choices or (verdicts and wants_verdict(record)):
                name, need = OPTIONS_MODEL, "needs the model for options and yes/no, which"
            else:
                return self.english, record
            if available(name):
                return self._others[name], record
            if name == OPTIONS_MODEL and not (record.choices or record.type):
                if not self._warned:
                    self._warned = True
                    log.warning(
                        "Yes/no questions get a quotation and no verdict: %s", failures[name]
                    )
                return self.english, record
            part = _foreign_part(record) or "The question"
            return self.english, BadRecord(
                record.id, f"{part} {need} cannot be had: {failures[name]}"
            )

        for reader, run in groupby(map(assign, records), lambda pair: pair[0]):
            yield from work(reader, (record for _, record in run))

    def _open(self, name: str) -> BaseReader:
        if name not in self._others:
            self._others[name] = self.open_model(name)
        return self._others[name]


def wants_verdict(example: Example) -> bool:
    """Whether a question is a yes/no one: by its `type` if it has one, or else by its form."""
    if example.choices:
        return False
    if not example.type:
        return not example.multi and is_yes_no(example.question)
    try:
        return ValueType.parse(example.type).kind == "yes/no"
    except SpanreadError:
        return False


def _foreign_options(example: Example) -> str:
    chinese = is_chinese(example.question) or any(is_chinese(d.text) for d in example.sources)
    base = "google-bert/bert-base-chinese" if chinese else "FacebookAI/xlm-roberta-base"
    return (
        f"{_foreign_part(example)} is not in English, and the default model for options reads only "
        'English. Put labelled questions in train.jsonl, each with "context", "question", '
        f'"choices" and "label", and run `spanread train train.jsonl -o chooser --base {base}`. '
        "Then ask with --model chooser."
    )


def _foreign_part(record: Example) -> str | None:
    """What, if anything, in a record is not in English."""
    if not is_english(record.question):
        return "The question"
    for document in record.sources:
        if not is_english(document.text):
            return "The text" if document.name is None else f"Document {document.name}"
    return None
