"""Giving each answer what a citation needs: its sentence, and its document's metadata."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import tee

from spanread.records import Answer, BadRecord, Document, Example, Prediction
from spanread.text.sentences import cited_sentence


class _SharedName(str):
    """A name that several documents have. It reads as that name, and equals only its own copies."""

    position: int

    def __eq__(self, other: object) -> bool:
        same_document = isinstance(other, _SharedName) and other.position == self.position
        return same_document and str(other) == str(self)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((str(self), self.position))


def read_cited(
    read: Callable[[Iterable[Example | BadRecord]], Iterator[Prediction]],
    records: Iterable[Example | BadRecord],
) -> Iterator[Prediction]:
    """The predictions of `read`, in which each answer has its sentence and metadata.

    Readers find an answer's document by its name, and the chunks of one file share a name. So
    names are made distinct for `read`, and the answers get the original ones back.
    """
    asked, again = tee(records)
    for prediction, record in zip(read(map(_distinct, asked)), again, strict=True):
        if isinstance(record, Example) and prediction.answers:
            yield replace(prediction, answers=list(_cited(prediction.answers, record.sources)))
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


def _cited(answers: list[Answer], sources: tuple[Document, ...]) -> Iterator[Answer]:
    named = {document.name: document for document in sources}
    for answer in answers:
        source: Document | None
        if isinstance(answer.document, _SharedName):
            source = sources[answer.document.position]
            answer = replace(answer, document=source.name)
        elif len(sources) == 1:
            source = sources[0]
        else:  # An option that was chosen without evidence is from none of them.
            source = named.get(answer.document) if answer.spans else None
        if source is not None:
            span = cited_sentence(source.text, answer.spans) if answer.spans else None
            sentence = source.text[slice(*span)] if span else None
            answer = replace(answer, sentence=sentence, sentence_span=span, meta=dict(source.meta))
        yield answer
