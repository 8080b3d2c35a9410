"""Reading with a `fields` head."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from spanread.errors import ModelError, SpanreadError
from spanread.heads.fields.encoding import Encoded, Encoder
from spanread.heads.fields.scorer import answer_field
from spanread.heads.scores import AnswerOnlyReader
from spanread.models.fields import FieldsModel
from spanread.reading.default import DefaultReader
from spanread.reading.languages import language_of
from spanread.reading.model import ModelReader
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader, ExampleOrError
from spanread.records import Document, Example, Prediction
from spanread.runtimes.runtime import Runtime
from spanread.text.values import ValueType


class FieldsReader(AnswerOnlyReader):
    """Answers its learned fields from one pass over a document. `ordinary` answers the rest."""

    def __init__(
        self, model: FieldsModel, encoder: Encoder, ordinary: BaseReader, path: Path | None = None
    ) -> None:
        self.model, self.encoder, self.ordinary, self._path = model, encoder, ordinary, path
        self.options, self.settings, self.fields = ordinary.options, ordinary.settings, model.fields
        # The latest document, since callers may ask for its fields one at a time.
        self._latest: list[Encoded] = []

    @classmethod
    def open(
        cls, path: Path, open_model: Callable[[str], BaseReader], default: Callable[[], BaseReader]
    ) -> "FieldsReader":
        """Open a folder. `default` gives the reader for when no model is named."""
        model = FieldsModel.read(path)
        described = model.description
        ordinary = default() if described.language else None
        encoder = ordinary.english if isinstance(ordinary, DefaultReader) else None

        def same(reader: BaseReader | None) -> bool:
            folder = reader.folder if isinstance(reader, ModelReader) else None
            return folder is not None and folder.weights_sha256 == described.encoder_sha256

        if encoder is None or not same(encoder):
            try:
                encoder = open_model(described.encoder)
            except ModelError as error:
                raise ModelError(f"{path} needs its encoder. {error}") from error
        if not same(encoder):
            raise ModelError(
                f"{path} was learned on other weights than those now in {described.encoder}. Put "
                "the old ones back, or run `spanread train` on the grid again."
            )
        return cls(model, Encoder(encoder), ordinary or encoder, path)

    @property
    def fingerprint(self) -> str:
        stored = b"".join(self.model.files().values())
        return hashlib.sha256(stored + self.ordinary.fingerprint.encode()).hexdigest()

    @property
    def folders(self) -> list[Path]:
        return [self._path] if self._path else self.ordinary.folders

    def with_runtimes(self, wrap: Callable[[Runtime], Runtime]) -> BaseReader:
        encoder = Encoder(self.encoder.reader.with_runtimes(wrap))
        return FieldsReader(self.model, encoder, self.ordinary.with_runtimes(wrap), self._path)

    def read(self, records: Iterable[ExampleOrError], options: ReadOptions) -> Iterator[Prediction]:
        def documents(record: ExampleOrError) -> tuple[Document, ...] | None:
            learned = isinstance(record, Example) and asks(self.model, record) is not None
            return record.sources if learned and isinstance(record, Example) else None

        for sources, run in groupby(records, documents):
            if sources is None:
                yield from self.ordinary.read(run, options)
            else:
                examples = [record for record in run if isinstance(record, Example)]
                yield from self._read_fields(examples, sources, options)

    def _read_fields(
        self, examples: list[Example], sources: tuple[Document, ...], options: ReadOptions
    ) -> list[Prediction]:
        fields = [self.fields[asks(self.model, example) or 0] for example in examples]
        found = [Prediction(example.id, [], 1.0) for example in examples]
        try:
            for document in sources:
                kept = [one for one in self._latest if one.document == document]
                self._latest = kept = kept or [self.encoder.encode(document)]
                self.encoder.consult(kept[0], [one.question for one in fields if not one.options])
                for so_far, example in zip(found, examples, strict=True):
                    so_far.answers.extend(self.answer(example, kept[0], options).answers)
                    so_far.answers.sort(key=lambda answer: -(answer.score or 0))
        except SpanreadError as error:
            failed = isinstance(error, ModelError)
            return [Prediction(e.id, error=str(error), reader_failed=failed) for e in examples]
        for one, example, field in zip(found, examples, fields, strict=True):
            if not (options.all_answers or example.multi or field.type == "list"):
                del one.answers[options.top_k :]
        return found

    def answer(self, example: Example, encoded: Encoded, options: ReadOptions) -> Prediction:
        """Answer a learned field for one document, which has the opinion that the field needs."""
        number, model = asks(self.model, example), self.model
        assert number is not None
        if not encoded.tokens.solid.any():
            return Prediction(example.id, [], 1.0)
        field, weights = model.fields[number], model.weights[number]
        options = replace(options, all_answers=options.all_answers or example.multi)
        answers = answer_field(field, weights, encoded, model.standard, options)
        return Prediction(example.id, answers, 1.0)


def asks(model: FieldsModel, example: Example) -> int | None:
    """The number of the learned field that an example asks for, in the encoder's language."""
    for number in () if example.choices and not example.type else model.weights:
        field = model.fields[number]
        if _same(field.question, example.question) and _type(example) in (None, field.type):
            return number if model.description.language in (None, language_of(example)) else None
    return None


def _type(example: Example) -> str | None:
    try:
        return example.type and str(ValueType.parse(example.type))
    except SpanreadError:
        return example.type


def _same(question: str, other: str) -> bool:
    return question.casefold().split() == other.casefold().split()
