"""Raw scores of any head: their stored form, and making them from a plain prediction."""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import Any

from spanread.heads.choice.scores import ChoiceScores
from spanread.heads.registry import HEADS
from spanread.heads.span.scores import SpanScores
from spanread.heads.tag.scores import TagScores
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader, ExampleOrError
from spanread.reading.scores import RawScores
from spanread.records import BadRecord, Example, Prediction


class AnswerOnlyReader(BaseReader):
    """A reader that has only answers, such as an LLM. Its raw scores are all or nothing."""

    def read_scores(
        self, records: Iterable[ExampleOrError], options: ReadOptions
    ) -> Iterator[RawScores | BadRecord]:
        asked, again = tee(records)
        for prediction, record in zip(self.read(asked, options), again, strict=True):
            yield record if isinstance(record, BadRecord) else from_prediction(record, prediction)


def from_prediction(example: Example, prediction: Prediction) -> RawScores | BadRecord:
    """All-or-nothing raw scores. An answer that is not in the text counts as a failure."""
    answers = prediction.answers
    if prediction.error is not None:
        return BadRecord(example.id, prediction.error)
    if example.choices:
        if not answers or answers[0].choice is None:
            return BadRecord(example.id, "The reader chose none of the options.")
        return ChoiceScores.certain(example, answers)
    if prediction.unlocated or any(answer.generated or not answer.spans for answer in answers):
        return BadRecord(example.id, "The reader gave an answer that is not in the text.")
    return (TagScores if example.multi else SpanScores).certain(example, answers)


def to_dict(scores: RawScores | BadRecord) -> dict[str, Any]:
    if isinstance(scores, BadRecord):
        return {"id": scores.id, "error": scores.error}
    return scores.to_dict()


def from_dict(row: dict[str, Any]) -> RawScores | BadRecord:
    if "error" in row:
        return BadRecord(row["id"], row["error"])
    for head in HEADS.values():
        if head.scores.stored_key in row:
            return head.scores.from_dict(row)
    raise ValueError("a line holds no raw scores")
