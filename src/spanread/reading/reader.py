"""The interface of everything that answers questions."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanread.errors import DataError, ModelError
from spanread.models.settings import Settings
from spanread.reading.options import ReadOptions
from spanread.reading.scores import RawScores, decode
from spanread.reading.typed import read_typed
from spanread.records import Answer, Answers, BadRecord, Document, Example, Prediction

if TYPE_CHECKING:
    from spanread.runtimes.runtime import Runtime

ExampleOrError = Example | BadRecord


class BaseReader(ABC):
    """Answers questions about texts. Users know it as `spanread.Reader`."""

    options: ReadOptions
    # The threshold and calibration by which raw scores become answers.
    settings = Settings()

    def ask(
        self,
        question: str,
        context: str | Document | Sequence[str | Document],
        top_k: int | None = None,
        *,
        choices: Sequence[str] | None = None,
        **options: Any,
    ) -> Answers:
        """The answers to one question, best first; empty if there is none.

        A list of contexts gives one ranking, in which each answer names its `document`.
        """
        if not isinstance(question, str):
            raise DataError(f"The question is a {type(question).__name__}. Give a string.")
        if isinstance(choices, str):
            raise DataError("choices is one string. Give a list of options.")
        example = Example(question=question, choices=None if choices is None else list(choices))
        if isinstance(context, str):
            example = replace(example, context=_text(context))
        else:
            example = replace(example, documents=_documents(context))
        [prediction] = self.predict([example], top_k=top_k, **options)
        if prediction.error is not None:
            raise (ModelError if prediction.reader_failed else DataError)(prediction.error)
        return Answers(prediction.answers)

    def predict(
        self, examples: Iterable[ExampleOrError | Mapping[str, Any]], **options: Any
    ) -> Iterator[Prediction]:
        """One prediction for each example, lazily and in order. A failed one has its `error`."""
        chosen = self.options.replace(**options)
        return read_typed(self.read, _records(examples), chosen, self.settings)

    def evidence(
        self, examples: Iterable[ExampleOrError | Mapping[str, Any]]
    ) -> Iterator[RawScores | BadRecord]:
        """The raw scores of each example, lazily and in order.

        Every token is read. An example that failed gives a `BadRecord`.
        """
        return self.read_scores(
            _records(examples), replace(self.options, exact=True, threshold=None)
        )

    def decide(self, example: Example, evidence: RawScores | BadRecord) -> Prediction:
        """The prediction that follows from this reader's raw scores, with nothing read again."""
        return decode(example, evidence, self.settings, self.options)

    def with_runtimes(self, wrap: "Callable[[Runtime], Runtime]") -> "BaseReader":
        """A copy of this reader in which `wrap` has replaced the runtime of each model."""
        return self

    @property
    def head(self) -> str | None:
        """The name of its head, or None if its kind of raw scores depends on the example."""
        return None

    @property
    def folders(self) -> list[Path]:
        """The folders of the single models that it is made of."""
        return []

    @abstractmethod
    def read(self, records: Iterable[ExampleOrError], options: ReadOptions) -> Iterator[Prediction]:
        """What `predict` does once its arguments are checked."""

    @abstractmethod
    def read_scores(
        self, records: Iterable[ExampleOrError], options: ReadOptions
    ) -> Iterator[RawScores | BadRecord]:
        """Raw scores that suffice to answer by `options`, whose threshold is uncalibrated."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Changes when the model or the options do."""


def answers_of(
    reader: BaseReader, examples: Sequence[Example], **options: Any
) -> list[list[Answer]]:
    """Each example's answers. An example that fails is an error."""
    found = []
    for prediction in reader.predict(examples, **options):
        if prediction.error is not None:
            raise DataError(f"Example {prediction.id}: {prediction.error}")
        found.append(prediction.answers)
    return found


def _records(examples: Iterable[ExampleOrError | Mapping[str, Any]]) -> Iterator[ExampleOrError]:
    if isinstance(examples, str | Path | Mapping):
        raise DataError("predict takes a list of examples. Open a file with spanread.load.")
    return (_record(row, number) for number, row in enumerate(examples))


def _record(row: ExampleOrError | Mapping[str, Any], number: int) -> ExampleOrError:
    if isinstance(row, ExampleOrError):
        return row
    from spanread.data.jsonl import example_from_dict

    try:
        return example_from_dict(row, str(number), labels=False)
    except DataError as error:
        name = row.get("id", number) if isinstance(row, Mapping) else number
        return BadRecord(str(name), f"Example {number}: {error}")


def _text(context: str) -> str:
    """Refuse the name of a file, which is given in the belief that the file will be read."""
    named = (
        len(context) < 1000 and any(mark in context for mark in "./\\") and context.strip("./\\~ ")
    )
    if named and os.path.exists(os.path.expanduser(context)):  # noqa: PTH110, PTH111
        raise DataError(
            f"The context {context!r} is the path of a file or folder, and ask takes text. Read it "
            f"with spanread.load_documents({context!r}), and give that as the context."
        )
    return context


def _documents(contexts: object) -> tuple[Document, ...]:
    if isinstance(contexts, Document):
        return (contexts,)
    if not isinstance(contexts, Iterable) or isinstance(contexts, bytes | Mapping):
        contexts = [contexts]
    documents = []
    for number, context in enumerate(contexts):
        if not isinstance(context, str | Document):
            raise DataError(
                f"A context is a {type(context).__name__}. Give text, or open files with "
                "spanread.load_documents."
            )
        documents.append(Document(_text(context), number) if isinstance(context, str) else context)
    return tuple(documents)
