"""Tracing each answer to the document that it quotes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import tee

from spanread.records import Answer, BadRecord, Example, Prediction


class _SharedName(str):
    """A name that several documents have. It reads as that name, and equals only its own copies."""

    position: int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SharedName) and other.position == self.position

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((str(self), self.position))


def read_cited(
    read: Callable[[Iterable[Example | BadRecord]], Iterator[Prediction]],
    records: Iterable[Example | BadRecord],
) -> Iterator[Prediction]:
    """The predictions of `read`, with each answer traced to its document.

    Readers find an answer's document by its name, and the chunks of one file share a name. So
    names are made distinct for `read`, and the answers get the original ones back.
    """
    asked, again = tee(records)
    for prediction, record in zip(read(map(_distinct, asked)), again, strict=True):
        if isinstance(record, Example) and prediction.answers:
            answers = [_cited(answer, record) for answer in prediction.answers]
            yield replace(prediction, answers=answers)
        else:
            yield prediction


def _distinct(record: Example | BadRecord) -> Example | BadRecord:
    if isinstance(record, BadRecord):
        return record
    if len({document.name for document in record.documents}) == len(record.documents):
        return record
    documents = []
    for position, document in enumerate(record.documents):
        name = _SharedName(document.name if isinstance(document.name, str) else "")
        name.position = position
        documents.append(replace(document, name=name))
    return replace(record, documents=tuple(documents))


def _cited(answer: Answer, example: Example) -> Answer:
    if isinstance(answer.document, _SharedName):
        return replace(answer, document=example.documents[answer.document.position].name)
    return answer
