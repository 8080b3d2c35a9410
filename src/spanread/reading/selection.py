"""Asking a question of just the documents that it names, with any reader."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import tee

from spanread.models.settings import Settings
from spanread.reading.catalogue import Selection, select
from spanread.reading.options import ReadOptions
from spanread.reading.typed import Read
from spanread.records import BadRecord, Document, Example, Prediction
from spanread.text.lexical import content_words
from spanread.text.names import with_roles

Record = Example | BadRecord

# A text of fewer characters is read in one piece, so the reader sees its names beside the answer.
_SHORT = 1500


def read_selected(
    read: Read, records: Iterable[Record], options: ReadOptions, settings: Settings
) -> Iterator[Prediction]:
    """The predictions of `read`. A question that names an absent document is not read at all.

    A reader that is not `general` is asked about a plain `context` in the user's own words.
    """
    plans, again = tee(
        (record, _selection(record, options, settings.general)) for record in records
    )
    asked = (_narrowed(one, chosen) for one, chosen in plans if not chosen or chosen.positions)
    predictions = read(asked, options)
    for record, chosen in again:
        if chosen is None or isinstance(record, BadRecord):
            yield next(predictions)
        else:
            found = next(predictions) if chosen.positions else Prediction(record.id, [], 0.0)
            unanswered = settings.general and not found.error and _score(found) < settings.threshold
            if unanswered and (by_role := _by_role(record, chosen)):
                [second] = read([_narrowed(record, by_role)], options)
                found = replace(found, answers=max(found, second, key=_score).answers)
            yield _widened(found, record.sources, chosen.positions)
    yield from predictions  # None are left, but the reader may have to clean up.


def _score(prediction: Prediction) -> float:
    return (prediction.answers[0].score or 0) if prediction.answers else -1


def _selection(record: Record, options: ReadOptions, general: bool) -> Selection | None:
    # The field of a grid is meant for every document, and a model knows it by its wording.
    if isinstance(record, BadRecord) or record.name:
        return None
    documents = record.sources
    lone_text = len(documents) == 1 and not isinstance(documents[0].name, str)
    if lone_text and (not general or len(documents[0].text) < _SHORT):
        return None
    chosen = select(record.question, documents)
    must_answer = options.always_answer or record.choices or lone_text
    return None if chosen and not chosen.positions and must_answer else chosen


def _by_role(record: Example, chosen: Selection) -> Selection | None:
    """The question for the contracts that call a party in it by a role, as they do in clauses."""
    documents = record.sources
    forms = {at: with_roles(chosen.question, documents[at].text) for at in chosen.positions}
    question = next((form for form in forms.values() if form != chosen.question), "")
    # "Who is the Tenant?" is no way to ask "Who is Mina Okafor?".
    if len(content_words(question)) < 2:
        return None
    return Selection([at for at in forms if forms[at] == question], question)


def _narrowed(record: Record, chosen: Selection | None) -> Record:
    if chosen is None or isinstance(record, BadRecord):
        return record
    documents = record.documents
    if len(chosen.positions) < len(documents):
        documents = tuple(documents[at] for at in chosen.positions)
    return replace(record, question=chosen.question, documents=documents)


def _widened(found: Prediction, documents: Sequence[Document], kept: Sequence[int]) -> Prediction:
    """A prediction about the `kept` documents, whose `read` and `unread` now cover all of them."""
    if found.read is None:
        return found
    sizes = [len(document.text) for document in documents]
    unread = [(kept[at], start, end) for at, start, end in found.unread]
    unread += [(at, 0, sizes[at]) for at in set(range(len(sizes))).difference(kept) if sizes[at]]
    share = sum(sizes[at] for at in kept) / sum(sizes) if any(sizes) else 1.0
    return replace(found, read=found.read * share, unread=tuple(sorted(unread)))
