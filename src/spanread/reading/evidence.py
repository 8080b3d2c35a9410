"""What a reader finds before it decides, in a form that does not depend on its tokenizer.

Evidence is not calibrated. Unlike readers can be blended on it, or teach each other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spanread.heads.span.decoding import SpanCandidate
from spanread.heads.tag.characters import SURE, CharacterScores
from spanread.metrics.base import Array
from spanread.records import Answer, BadRecord, Example, Prediction


@dataclass(frozen=True, eq=False)
class SpanScores:
    """Candidate passages, best first, which may overlap.

    Each row of `places` is a document's position, a start and an end. The reader answers if the
    first of `margins` reaches `null`.
    """

    places: NDArray[np.int64]
    margins: Array
    null: float

    @classmethod
    def of(cls, passages: Sequence[SpanCandidate], null: float) -> Self:
        passages = sorted(passages)
        places = np.array([(p.document, p.start, p.end) for p in passages], np.int64)
        return cls(places.reshape(-1, 3), np.array([p.margin for p in passages]), null)

    def probabilities(self) -> tuple[Array, float]:
        """The probability of each candidate, and of no answer. They add up to 1."""
        if not len(self.margins):
            return self.margins, 1.0
        # A runner-up's margin counts twice what it trails by.
        logits = np.append((self.margins + self.margins[0]) / 2, self.null)
        probabilities = np.exp(logits - np.logaddexp.reduce(logits))
        return probabilities[:-1], float(probabilities[-1])

    def passages(self) -> Iterator[SpanCandidate]:
        """The candidates that overlap no better one that is given."""
        free = np.ones(len(self.margins), bool)
        documents, starts, ends = self.places.T
        for at, (document, start, end) in enumerate(self.places.tolist()):
            if free[at]:
                yield SpanCandidate(-float(self.margins[at]), document, start, end)
                free &= (documents != document) | (ends <= start) | (starts >= end)


@dataclass(frozen=True, eq=False)
class TagScores:
    """Character probabilities, starts of pieces and links, for each of an example's documents."""

    documents: list[CharacterScores]


@dataclass(frozen=True, eq=False)
class ChoiceScores:
    """The probability of each option. There are none if there was no text to read."""

    probabilities: Array


RawScores = SpanScores | TagScores | ChoiceScores


def certain(example: Example, answers: Sequence[Answer], head: str) -> RawScores:
    """All-or-nothing evidence for some answers, each with its `spans` or its `choice`."""
    if head == "choice":
        return ChoiceScores(np.eye(len(example.choices or ()))[answers[0].choice])
    numbers = {document.name: number for number, document in enumerate(example.sources)}
    placed = [(numbers.get(answer.document, 0), answer.spans) for answer in answers]
    if head == "tag":
        return TagScores(
            [
                CharacterScores.certain(
                    document.text, [spans for at, spans in placed if at == number]
                )
                for number, document in enumerate(example.sources)
            ]
        )
    wanted = placed if example.multi else placed[:1]
    return SpanScores.of([SpanCandidate(-SURE, at, min(s)[0], max(s)[1]) for at, s in wanted], 0.0)


def from_prediction(example: Example, prediction: Prediction) -> RawScores | BadRecord:
    """All-or-nothing evidence. An answer that has no place is a failure, not "no answer"."""
    answers = prediction.answers
    if prediction.error is not None:
        return BadRecord(example.id, prediction.error)
    if example.choices:
        if not answers or answers[0].choice is None:
            return BadRecord(example.id, "The reader chose none of the options.")
        return certain(example, answers, "choice")
    if prediction.unlocated or any(answer.generated or not answer.spans for answer in answers):
        return BadRecord(example.id, "The reader gave an answer that is not in the text.")
    return certain(example, answers, "tag" if example.multi else "span")


def to_dict(found: RawScores | BadRecord) -> dict[str, Any]:
    match found:
        case SpanScores(places, margins, null):
            bar = null if np.isfinite(null) else None
            return {"places": places.tolist(), "margins": margins.tolist(), "null": bar}
        case TagScores(documents):
            return {"documents": [[c.rows.tolist(), c.links.tolist()] for c in documents]}
        case ChoiceScores(probabilities):
            return {"probabilities": probabilities.tolist()}
        case BadRecord(id, error):
            return {"id": id, "error": error}


def from_dict(row: dict[str, Any]) -> RawScores | BadRecord:
    if "error" in row:
        return BadRecord(row["id"], row["error"])
    if "documents" in row:
        return TagScores([CharacterScores.of(*cells) for cells in row["documents"]])
    if "probabilities" in row:
        return ChoiceScores(np.array(row["probabilities"], np.float64))
    places = zip(row["margins"], row["places"], strict=True)
    null = -np.inf if row["null"] is None else row["null"]
    return SpanScores.of([SpanCandidate(-margin, *place) for margin, place in places], null)
