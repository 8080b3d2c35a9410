"""The interface of everything that answers questions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanread.errors import DataError, ModelError
from spanread.models.settings import Settings
from spanread.reading.citations import read_cited
from spanread.reading.contexts import Context, as_records, with_context
from spanread.reading.options import ReadOptions
from spanread.reading.scores import RawScores, decode
from spanread.reading.selection import read_selected
from spanread.reading.typed import read_typed
from spanread.records import Answer, Answers, BadRecord, Example, Prediction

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
        context: Context | Sequence[Context],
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
        [prediction] = self.predict([with_context(example, context)], top_k=top_k, **options)
        if prediction.error is not None:
            raise (ModelError if prediction.reader_failed else DataError)(prediction.error)
        return Answers(prediction.answers)

    def predict(
        self, examples: Iterable[ExampleOrError | Mapping[str, Any]], **options: Any
    ) -> Iterator[Prediction]:
        """One prediction for each example, lazily and in order. A failed one has its `error`."""
        return self.predict_with(as_records(examples), self.options.replace(**options))

    def predict_with(
        self, records: Iterable[ExampleOrError], options: ReadOptions
    ) -> Iterator[Prediction]:
        """`read`, with the steps that all readers share: naming documents, types and citations."""
        typed = partial(read_typed, self.read, settings=self.settings)
        selected = partial(read_selected, typed, options=options, settings=self.settings)
        return read_cited(selected, records)

    def own_threshold(self, example: Example) -> float:
        """The lowest score that is an answer to an example, if the options do not say."""
        return self.settings.threshold if self.settings.abstains else 0.0

    def evidence(
        self, examples: Iterable[ExampleOrError | Mapping[str, Any]]
    ) -> Iterator[RawScores | BadRecord]:
        """The raw scores of each example, lazily and in order.

        Every token is read, whichever document the question names. An example that failed gives a
        `BadRecord`.
        """
        return self.read_scores(
            as_records(examples), replace(self.options, exact=True, threshold=None)
        )

    def decide(self, example: Example, evidence: RawScores | BadRecord) -> Prediction:
        """The prediction that follows from this reader's raw scores, with nothing read again."""
        [prediction] = read_cited(
            lambda records: (decode(one, evidence, self.settings, self.options) for one in records),
            [example],
        )
        return prediction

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
        """This kind of reader's own predictions."""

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
