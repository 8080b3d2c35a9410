"""The interface of everything that answers questions."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanread.errors import DataError, ModelError
from spanread.models.settings import Settings
from spanread.reading.options import ReadOptions
from spanread.records import Answers, BadRecord, Document, Example, Prediction

if TYPE_CHECKING:
    from spanread.reading.evidence import RawScores

Record = Example | BadRecord


class BaseReader(ABC):
    """Answers questions about texts. Get one from `Reader.load`."""

    options: ReadOptions
    # How evidence becomes answers.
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
        self, examples: Iterable[Record | Mapping[str, Any]], **options: Any
    ) -> Iterator[Prediction]:
        """One prediction for each example, lazily and in order. A failed one has its `error`."""
        return self.read(_records(examples), self.options.replace(**options))

    def evidence(
        self, examples: Iterable[Record | Mapping[str, Any]]
    ) -> Iterator["RawScores | BadRecord"]:
        """What the reader finds in each example before it decides, lazily and in order.

        Every token is read. An example that failed gives a `BadRecord`.
        """
        return self.gather(_records(examples), replace(self.options, exact=True, threshold=None))

    def decide(self, example: Example, evidence: "RawScores | BadRecord") -> Prediction:
        """The prediction that follows from this reader's evidence, with nothing read again."""
        from spanread.ensemble.reader import decode

        return decode(example, evidence, self.settings, self.options)

    def gather(
        self, records: Iterable[Record], options: ReadOptions
    ) -> Iterator["RawScores | BadRecord"]:
        """Evidence enough to answer by `options`, whose threshold is not calibrated here.

        Unless a subclass knows more, it is all or nothing.
        """
        from spanread.reading.evidence import from_prediction

        asked, again = tee(records)
        for prediction, record in zip(self.read(asked, options), again, strict=True):
            yield record if isinstance(record, BadRecord) else from_prediction(record, prediction)

    @property
    def head(self) -> str | None:
        """The kind of evidence that it gives; None if that depends on the example."""
        return None

    @property
    def folders(self) -> list[Path]:
        """The folders of the single models that it is made of."""
        return []

    @abstractmethod
    def read(self, records: Iterable[Record], options: ReadOptions) -> Iterator[Prediction]:
        """What `predict` does once its arguments are in order."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Changes when the model or the options do."""


def _records(examples: Iterable[Record | Mapping[str, Any]]) -> Iterator[Record]:
    if isinstance(examples, str | Path | Mapping):
        raise DataError("predict takes a list of examples. Open a file with spanread.load.")
    return (_record(row, number) for number, row in enumerate(examples))


def _record(row: Record | Mapping[str, Any], number: int) -> Record:
    if isinstance(row, Record):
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
