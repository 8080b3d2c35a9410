"""Learning fields from labelled examples, and predicting with the result, all in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spanread.errors import DataError
from spanread.heads.fields.encoding import Encoded, Encoder
from spanread.heads.fields.reader import FieldsReader, asks
from spanread.heads.fields.scorer import agree, learn_field
from spanread.models.fields import Description, FieldsModel, LearnedField
from spanread.models.hub import SHIPPED, hub_revision
from spanread.reading.default import DefaultReader
from spanread.reading.languages import language_of
from spanread.reading.reader import BaseReader
from spanread.records import Answer, Document, Example, Prediction
from spanread.text.inputs import Floats
from spanread.text.values import ValueType

# Verdicts and options start from a weak prior, so with fewer rows the ordinary reader keeps them.
_FEWEST_VERDICTS = 5
# A scorer with few rows or a low score is compared with the ordinary reader, on up to so many rows.
_FEW_ROWS, _LOW_SCORE, _MOST_COMPARED = 10, 60, 20


class Learner:
    """Keeps what the reader made of each document, so that learning again takes seconds."""

    def __init__(self, reader: BaseReader) -> None:
        self._reader = reader.ordinary if isinstance(reader, FieldsReader) else reader
        self._encoded: dict[tuple[str, str | None], Encoded] = {}
        self._ordinary: dict[tuple[str, str, str | None], Prediction] = {}

    @property
    def nbytes(self) -> int:
        return sum(one.nbytes for one in self._encoded.values()) + 2000 * len(self._ordinary)

    def forget(self, document: Document) -> None:
        self._encoded = {k: v for k, v in self._encoded.items() if k[0] != document.text}
        self._ordinary = {k: v for k, v in self._ordinary.items() if k[0] != document.text}

    def encode(self, examples: Iterable[Example]) -> None:
        """Do now the reading that `learn` and `predict` would need for these examples."""
        for example in examples:
            self._encode(example, self._encoder(example))

    def learn(
        self,
        examples: Iterable[Example],
        progress: Callable[[Iterable[Any], int, int, str], Iterable[Any]] = lambda items, *_: items,
    ) -> FieldsModel:
        """Learn each field from its labelled examples, each of which has one document."""
        by_field = _by_field(examples)
        labelled = [example for cells in by_field.values() for example in cells]
        if not labelled:
            raise DataError("No row is labelled. Fill in or review at least one.")
        # One encoder reads every row, so the rows in other languages than the commonest are left
        # to the ordinary reader.
        [(language, _)] = Counter(map(self._language, labelled)).most_common(1)
        usable = [example for example in labelled if self._language(example) == language]
        encoder = self._encoder(usable[0])
        usable.sort(key=lambda example: example.sources[0].text)
        encoded = {
            id(example): found
            for example in progress(usable, len(usable), 0, "cells")
            if len((found := self._encode(example, encoder)).tokens)
        }
        if not encoded:
            raise DataError("The labelled documents have no text to learn from.")
        mean, square = np.mean([one.moments for one in dict.fromkeys(encoded.values())], axis=0)
        standard = np.stack([mean, np.sqrt(np.maximum(square - mean**2, 1e-6))])
        fields, weights = [], {}
        for number, (field, cells) in enumerate(by_field.items()):
            rows = [(one, encoded[id(one)]) for one in cells if id(one) in encoded]
            fitted, learned = self._learn_field(replace(field, rows=len(rows)), rows, standard)
            fields.append(fitted)
            if learned is not None:
                weights[number] = learned
        folder = encoder.reader.folder
        name = "@".join(hub_revision(folder.path) or [str(folder.path.resolve())])
        name = folder.name if folder.name in SHIPPED else name
        described = Description(tuple(fields), name, folder.weights_sha256, language)
        return FieldsModel(described, standard, weights)

    def predict(
        self, examples: Iterable[Example], model: FieldsModel | None = None
    ) -> Iterator[Prediction]:
        """A prediction for each example. The ordinary reader answers what was not learned."""
        for example in examples:
            if model is None or asks(model, example) is None:
                yield self._read(example)
            else:
                encoder = self._encoder(example)
                reader = FieldsReader(model, encoder, self._reader)
                yield reader.answer(example, self._encode(example, encoder), reader.options)

    def _learn_field(
        self, field: LearnedField, rows: list[tuple[Example, Encoded]], standard: Floats
    ) -> tuple[LearnedField, Floats | None]:
        kind = ValueType.parse(field.type)
        if len(rows) < (1 if kind.quoted else _FEWEST_VERDICTS):
            return field, None
        cells = [(encoded, _labels(kind, example)) for example, encoded in rows]
        fitted, weights, answers, _ = learn_field(field, cells, standard)
        counts = [_count(kind, one, cell[1]) for one, cell in zip(answers, cells, strict=True)]
        if kind.quoted:
            doubtful = len(rows) < _FEW_ROWS or (_score(counts) or 0) < _LOW_SCORE
        else:  # The model for verdicts is slow, so it is tried only if a guess beats the scorer.
            verdicts = Counter(labels[0].value if labels else None for _, labels in cells)
            guess = len(rows) - max(verdicts.values())
            doubtful = len(rows) < _FEW_ROWS and _mistakes(counts) > guess
        if doubtful and (better := self._ordinary_if_better(kind, rows, counts)):
            return replace(field, score=_score(better)), None
        return replace(fitted, learned=True, score=_score(counts)), weights

    def _ordinary_if_better(
        self, kind: ValueType, rows: list[tuple[Example, Encoded]], learned: list[tuple[int, int]]
    ) -> list[tuple[int, int]] | None:
        """The ordinary reader's counts, if it makes fewer mistakes than the learned scorer.

        Reading stops as soon as it cannot, or has fallen clearly behind.
        """
        counts: list[tuple[int, int]] = []
        allowed = _mistakes(learned[:_MOST_COMPARED])
        for example, _ in rows[:_MOST_COMPARED]:
            if _mistakes(counts) >= min(allowed, _mistakes(learned[: len(counts)]) + 4):
                return None
            if (found := self._read(example)).error:
                return None
            counts.append(_count(kind, found.answers, _labels(kind, example)))
        return counts if _mistakes(counts) < allowed else None

    def _language(self, example: Example) -> str | None:
        return language_of(example) if isinstance(self._reader, DefaultReader) else None

    def _encoder(self, example: Example) -> Encoder:
        reader = self._reader
        return Encoder(reader.span_reader(example) if isinstance(reader, DefaultReader) else reader)

    def _encode(self, example: Example, encoder: Encoder) -> Encoded:
        [document] = example.sources
        if (key := (document.text, self._language(example))) not in self._encoded:
            self._encoded[key] = encoder.encode(document)
        encoded = self._encoded[key]
        if ValueType.parse(example.type).quoted:
            encoder.consult(encoded, [example.question])
        # Two files may have one text.
        return encoded if encoded.document == document else replace(encoded, document=document)

    def _read(self, example: Example) -> Prediction:
        [document] = example.sources
        if found := self._ordinary.get(key := (document.text, example.question, example.type)):
            answers = [replace(one, document=document.name) for one in found.answers]
            return replace(found, id=example.id, answers=answers)
        [found] = self._reader.predict([example])
        if found.error is None:
            self._ordinary[key] = found
        return found


def _by_field(examples: Iterable[Example]) -> dict[LearnedField, list[Example]]:
    """Each field and its labelled examples. One with no type gets the type of its answers."""
    groups: dict[tuple[str, str, str | None], list[Example]] = {}
    for example in examples:
        if len(example.sources) > 1 or example.choices:
            raise DataError(
                f"Example {example.id} has choices or several documents, so it is not a cell of a "
                "grid. Train on it with another --head."
            )
        cells = groups.setdefault((example.question, example.name or "", example.type), [])
        if example.answers is not None and example.sources[0].text.strip():
            cells.append(example)
    fields = {}
    for (question, name, written), cells in groups.items():
        texts = [answer.text for cell in cells for answer in cell.answers or []]
        kind = ValueType.parse(written) if written else ValueType.infer(question, texts)
        if not (written or kind.parsed):
            kind = ValueType("list" if any(cell.multi for cell in cells) else "text")
        field = LearnedField(question, name or question, str(kind))
        fields[field] = [replace(cell, type=field.type) for cell in cells]
    return fields


def _labels(kind: ValueType, example: Example) -> list[Answer]:
    """The example's answers, each with the value that it has in this type."""
    return [replace(one, value=kind.value(one.value or one.text)) for one in example.answers or []]


def _count(kind: ValueType, answers: Sequence[Answer], labels: Sequence[Answer]) -> tuple[int, int]:
    """The numerator and denominator that one cell adds to the F1, or for a verdict the accuracy."""
    if not kind.quoted:
        given, wanted = ({one.value for one in side} - {"no"} for side in (answers, labels))
        return int(given == wanted), 1
    right = sum(any(agree(kind, answer, label) for answer in answers) for label in labels)
    return 2 * min(right, len(answers)), len(answers) + len(labels)


def _mistakes(counts: Sequence[tuple[int, int]]) -> int:
    return sum(total - right for right, total in counts)


def _score(counts: Sequence[tuple[int, int]]) -> float | None:
    right, total = np.sum(counts, axis=0)
    return round(float(100 * right / total), 1) if total and len(counts) > 1 else None
