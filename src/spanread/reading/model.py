"""The base class of the readers that run one model."""

import hashlib
import logging
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from spanread.errors import DataError, ModelError, SpanreadError
from spanread.models.folder import ModelFolder
from spanread.reading.batching import ReadingTask, run_tasks
from spanread.reading.cache import LRUCache
from spanread.reading.languages import model_for_language
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader, ExampleOrError
from spanread.reading.scores import RawScores, as_prediction, decode
from spanread.records import Answer, BadRecord, Document, Example, Prediction, Span
from spanread.runtimes.runtime import Runtime
from spanread.text.inputs import Floats, Windowing
from spanread.text.tokens import Tokens

log = logging.getLogger("spanread")

T = TypeVar("T")

MOST_QUESTION_CHARACTERS = 100_000
_MOST_TEXTS = 512


class Query(NamedTuple):
    """One example as a head reads it. `texts` has the tokens of each of its documents."""

    example: Example
    texts: list[Tokens]
    windowing: Windowing
    options: ReadOptions


class ModelReader(BaseReader):
    """Reads with one model. Each head has a subclass, which implements `_raw_scores`."""

    # Whether it picks one of the example's `choices`. If not, it quotes the text.
    takes_options = False
    # Whether it gives every answer in the text. If not, its answers are ranked alternatives.
    gives_all_answers = False

    def __init__(self, folder: ModelFolder, runtime: Runtime, options: ReadOptions) -> None:
        self.folder, self.runtime, self.options = folder, runtime, options
        self.settings = folder.settings
        # Whether the model may run in int8, unless the options are `exact`. On an accelerator the
        # torch runtime takes this as leave to use float16, which it checks for itself.
        self.int8 = runtime.name == "torch" or folder.int8
        # The key ends in the headings, since passages depend on them and are kept with the tokens.
        self._tokens = LRUCache[tuple[str, tuple[Span, ...], bool, tuple[Span, ...]], Tokens](
            lambda key: folder.tokenizer(*key[:3]),
            lambda key: 28 * len(key[0]) + 2000,
            # With fixed questions, a text that is forgotten has to go through the model again.
            np.inf if self.settings.questions else _MOST_TEXTS,
        )
        # Documents that were asked together stay tokenized and indexed while the caller has them.
        self._collections: WeakKeyDictionary[Document, tuple[Tokens, Tokens]]
        self._collections = WeakKeyDictionary()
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

    def read(self, records: Iterable[ExampleOrError], options: ReadOptions) -> Iterator[Prediction]:
        return map(as_prediction, self._run(self._answer_anywhere, records, options))

    def read_scores(
        self, records: Iterable[ExampleOrError], options: ReadOptions
    ) -> Iterator[RawScores | BadRecord]:
        return self._run(self._raw_scores, records, replace(options, exact=True))

    def with_runtimes(self, wrap: Callable[[Runtime], Runtime]) -> Self:
        clone = copy(self)
        clone.runtime = wrap(self.runtime)
        return clone

    def tokens(self, documents: Iterable[Document], running: bool = False) -> list[Tokens]:
        """The tokens of each document, or with `running` those of its headers and footers."""
        documents = list(documents)
        if len(documents) == 1 and documents[0] not in self._collections:
            return self._tokenized(documents, running)
        new = [one for one in documents if one not in self._collections]
        both = zip(self._tokenized(new, False), self._tokenized(new, True), strict=True)
        made = dict(zip(new, both, strict=True))
        self._collections.update(made)
        return [(made.get(one) or self._collections[one])[running] for one in documents]

    def _tokenized(self, documents: list[Document], running: bool) -> list[Tokens]:
        return self._tokens.get([(d.text, d.running, running, d.headings) for d in documents])

    def _answer_anywhere(self, query: Query) -> ReadingTask[Prediction]:
        """Running headers and footers are read only if nothing else answers."""
        found, sources = (yield from self._answer(query)), query.example.sources
        if self._answered(found) or not any(one.running or "\f" in one.text for one in sources):
            return found
        other = yield from self._answer(query._replace(texts=self.tokens(sources, running=True)))
        if not self._answered(other):
            return found
        if query.options.threshold_for(self.settings) > self.settings.threshold:
            usual = query._replace(options=replace(query.options, threshold=None))
            if self._answered((yield from self._answer(usual))):
                return found
        return replace(found, answers=other.answers)

    def _answered(self, prediction: Prediction) -> bool:
        return bool(prediction.answers)

    def _run(
        self,
        work: Callable[[Query], ReadingTask[T]],
        records: Iterable[ExampleOrError],
        options: ReadOptions,
    ) -> Iterator[T | BadRecord]:
        windowing = self.folder.windowing(
            options.window, options.overlap, options.max_answer_tokens
        )

        def task(record: ExampleOrError) -> ReadingTask[T | BadRecord]:
            if isinstance(record, BadRecord):
                return record
            try:
                self._check(record)
                query = Query(record, self.tokens(record.sources), windowing, options)
                return (yield from work(query))
            except SpanreadError as error:
                return BadRecord(record.id, str(error), isinstance(error, ModelError))

        return run_tasks(map(task, records), self.runtime)

    def _check(self, example: Example) -> None:
        check_question(example)
        if example.choices and not self.takes_options:
            raise DataError(
                f"{self.folder.name} quotes passages and cannot choose between options. "
                "Train a model on questions with choices (`spanread train`) and use that."
            )
        if self._watch_language and model_for_language(example):
            self._watch_language = False
            log.warning(
                "%s reads only English, and an example is in another language.", self.folder.name
            )

    def batches(self, windows: list[T], windowing: Windowing) -> Iterator[list[T]]:
        """A long document's windows, in batches of the runtime's size."""
        step = max(1, self.runtime.batch_tokens // windowing.window)
        return (windows[at : at + step] for at in range(0, len(windows), step))

    def finite(self, outputs: Floats) -> Floats:
        """The outputs, once they are known to hold no NaN."""
        if not outputs.max() < np.inf:
            raise ModelError(
                f"{self.folder.name} gives NaN or infinite scores: its weights are damaged."
            )
        return outputs

    def preference(self, example: Example, others: list[Answer]) -> float:
        """How much the model prefers the example's answers to `others`, for `tune`.

        It is (p - q) / (p + q), where p and q are their probabilities. By default a changed answer
        counts as wholly wrong.
        """
        return 1.0

    def _answer(self, query: Query) -> ReadingTask[Prediction]:
        """Answer one example. A head overrides this if it can do so without all the raw scores."""
        scores = yield from self._raw_scores(query)
        return decode(query.example, scores, self.settings, query.options)

    @abstractmethod
    def _raw_scores(self, query: Query) -> ReadingTask[RawScores]:
        """Score one example. Yield a list of inputs, and the runtime sends back their outputs."""


def check_question(example: Example) -> None:
    if not example.question.strip():
        raise DataError("The question is empty.")
    if len(example.question) > MOST_QUESTION_CHARACTERS:
        raise DataError(
            f"The question has {len(example.question):,} characters, and the limit is "
            f"{MOST_QUESTION_CHARACTERS:,}. Are the question and the text the wrong way round?"
        )
