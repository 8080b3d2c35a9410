"""A reader that is one model."""

import hashlib
import logging
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import numpy as np

from spanread.errors import DataError, ModelError, SpanreadError
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.reading.batching import ReadingTask, run_tasks
from spanread.reading.cache import LRUCache
from spanread.reading.evidence import RawScores
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader, Record
from spanread.records import BadRecord, Document, Example, Prediction, Span
from spanread.runtimes.runtime import Runtime
from spanread.text.inputs import Floats, Window, Windowing, as_slice
from spanread.text.languages import is_english
from spanread.text.tokens import Tokens

log = logging.getLogger("spanread")

T = TypeVar("T")

MOST_QUESTION_CHARACTERS = 100_000
_MOST_TEXTS = 512


class ModelReader(BaseReader):
    """What the heads share. Each subclass says how one example is read."""

    def __init__(self, folder: ModelFolder, runtime: Runtime, options: ReadOptions) -> None:
        self.folder, self.runtime, self.options = folder, runtime, options
        self.settings = folder.settings
        # Whether answers may be had in int8. Evidence never is.
        self.int8 = folder.int8
        self._tokens = LRUCache[tuple[str, tuple[Span, ...], bool], Tokens](
            lambda key: folder.tokenizer(*key),
            lambda key: 28 * len(key[0]) + 2000,
            # With fixed questions, a text that is forgotten has to go through the model again.
            np.inf if self.settings.questions else _MOST_TEXTS,
        )
        self._watch_language = folder.card.english_only

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.folder.fingerprint} {self.options}".encode()).hexdigest()

    @property
    def head(self) -> str:
        return self.settings.head

    @property
    def folders(self) -> list[Path]:
        return [self.folder.path]

    def read(self, records: Iterable[Record], options: ReadOptions) -> Iterator[Prediction]:
        return map(as_prediction, self._run(self._answer_anywhere, records, options))

    def gather(
        self, records: Iterable[Record], options: ReadOptions
    ) -> Iterator[RawScores | BadRecord]:
        return self._run(self._evidence, records, options)

    def tokens(self, documents: Iterable[Document], margins: bool = False) -> list[Tokens]:
        """The tokens of each document, or with `margins` of its running headers and footers."""
        return self._tokens.get([(one.text, one.running, margins) for one in documents])

    def _answer_anywhere(
        self, example: Example, texts: list[Tokens], windowing: Windowing, options: ReadOptions
    ) -> ReadingTask[Prediction]:
        """Running headers and footers are read only if nothing else answers."""
        found = yield from self._answer(example, texts, windowing, options)
        if self._answered(found) or not any(
            one.running or "\f" in one.text for one in example.sources
        ):
            return found
        other = yield from self._answer(
            example, self.tokens(example.sources, True), windowing, options
        )
        if not self._answered(other):
            return found
        if threshold(self.settings, options) > self.settings.threshold:
            usual = yield from self._answer(
                example, texts, windowing, replace(options, threshold=None)
            )
            if self._answered(usual):
                return found
        return replace(found, answers=other.answers)

    def _answered(self, prediction: Prediction) -> bool:
        return bool(prediction.answers)

    def _run(
        self,
        work: Callable[[Example, list[Tokens], Windowing, ReadOptions], ReadingTask[T]],
        records: Iterable[Record],
        options: ReadOptions,
    ) -> Iterator[T | BadRecord]:
        windowing = self.folder.windowing(
            options.window, options.overlap, options.max_answer_tokens
        )

        def job(record: Record) -> ReadingTask[T | BadRecord]:
            if isinstance(record, BadRecord):
                return record
            try:
                self._check(record)
                return (yield from work(record, self.tokens(record.sources), windowing, options))
            except SpanreadError as error:
                return BadRecord(record.id, str(error), isinstance(error, ModelError))

        return run_tasks(map(job, records), self.runtime)

    def _check(self, example: Example) -> None:
        check_question(example)
        if example.choices and self.settings.head != "choice":
            raise DataError(
                f"{self.folder.name} quotes passages and cannot choose between options. "
                "Train a model on questions with choices (`spanread train`) and use that."
            )
        if self._watch_language and not is_english(example.question):
            self._watch_language = False
            log.warning(
                "%s reads only English, and a question is in another language.", self.folder.name
            )

    def batches(self, windows: list[T], windowing: Windowing) -> Iterator[list[T]]:
        """A long document's windows, as many at a time as the runtime likes."""
        step = max(1, self.runtime.batch_tokens // windowing.window)
        return (windows[at : at + step] for at in range(0, len(windows), step))

    def sound(self, outputs: Floats) -> Floats:
        if not outputs.max() < np.inf:
            raise ModelError(
                f"{self.folder.name} gives NaN or infinite scores: its weights are damaged."
            )
        return outputs

    @abstractmethod
    def _answer(
        self, example: Example, texts: list[Tokens], windowing: Windowing, options: ReadOptions
    ) -> ReadingTask[Prediction]: ...

    @abstractmethod
    def _evidence(
        self, example: Example, texts: list[Tokens], windowing: Windowing, options: ReadOptions
    ) -> ReadingTask[RawScores]: ...


def check_question(example: Example) -> None:
    if not example.question.strip():
        raise DataError("The question is empty.")
    if len(example.question) > MOST_QUESTION_CHARACTERS:
        raise DataError(
            f"The question has {len(example.question):,} characters, and the limit is "
            f"{MOST_QUESTION_CHARACTERS:,}. Are the question and the text the wrong way round?"
        )


def as_prediction(result: Prediction | BadRecord) -> Prediction:
    if isinstance(result, BadRecord):
        return Prediction(result.id, error=result.error, reader_failed=result.reader_failed)
    return result


def threshold(settings: Settings, options: ReadOptions) -> float:
    return settings.threshold if options.threshold is None else options.threshold


def whole_words(settings: Settings, options: ReadOptions) -> bool:
    return settings.whole_words if options.whole_words is None else options.whole_words


def coverage(
    windows: list[Window], read: Collection[int]
) -> tuple[float, tuple[tuple[int, int, int], ...]]:
    """The share of the tokens that the windows at the positions `read` hold, and the text left."""
    if len(read) == len(windows):
        return 1.0, ()
    total = missed = 0
    unread = []
    for (number, tokens), group in groupby(
        enumerate(windows), lambda w: (w[1].document, w[1].tokens)
    ):
        wanted, seen = np.zeros((2, len(tokens)), bool)
        for at, window in group:
            wanted[as_slice(window.stretch)] = True
            seen[as_slice(window.stretch)] |= at in read
        left = wanted & ~seen
        total, missed = total + int(wanted.sum()), missed + int(left.sum())
        for first, stop in np.flatnonzero(np.diff(left, prepend=False, append=False)).reshape(
            -1, 2
        ):
            unread.append((number, int(tokens.starts[first]), int(tokens.ends[stop - 1])))
    return 1 - missed / total, tuple(unread)
