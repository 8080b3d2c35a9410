"""Texts marked up in a labelling tool. Each label becomes a question about every text."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spanread.data.fields import RawRow, column_name, show
from spanread.data.raw import FileFault, Record, expand
from spanread.data.repairs import Label

logger = logging.getLogger("spanread")

# The `case` of these examples. It says that one fixed set of questions is put to every text.
CASE = "labels"


class AnnotatedText(NamedTuple):
    """A text and its `spans`, each with its label's name. They are None if it is unlabelled.

    `others` counts annotations that are not spans. A text that brings its own `question` is asked
    that alone.
    """

    text: str
    spans: list[tuple[str, Label]] | None
    meta: RawRow
    others: int = 0
    question: str | None = None


def ask_each_label(records: Iterable[Record], elsewhere: Iterable[str] = ()) -> Iterator[Record]:
    """One record for each text and label. A labelled text that lacks a label is a negative.

    `elsewhere` names the labels in the project's other files.
    """
    records = list(records)
    texts = [record.value for record in records if isinstance(record.value, AnnotatedText)]
    given = {name.strip() for text in texts if not text.question for name, _ in text.spans or ()}
    given |= {name.strip() for name in elsewhere}
    names = sorted({_normalised(name): name for name in sorted(given)}.values())
    if not names and texts and not any(text.question for text in texts):
        raise FileFault(
            f"{records[0].where}: neither this text nor any other has a labelled span, "
            "so there are no questions. Export a sequence-labelling project with its annotations."
        )
    loose = {name: column_name(unicodedata.normalize("NFKC", name)).rstrip(".") for name in names}
    alike = Counter(loose.values())
    if twins := [name for name in names if alike[loose[name]] > 1]:
        logger.warning("These labels look alike, but are separate questions: %s", show(twins))
    if others := sum(text.others for text in texts):
        logger.warning(
            "%d annotations that are not spans, such as relations and events, make no questions.",
            others,
        )

    def questions(where: str, text: AnnotatedText) -> Iterator[Record]:
        spans = sorted(text.spans or (), key=lambda pair: pair[1].spans)
        for name in [text.question] if text.question else names:
            found = [
                label
                for marked, label in spans
                if text.question or _normalised(marked) == _normalised(name)
            ]
            row = {"context": text.text, "question": name, "multi": True, "meta": text.meta}
            row["case"] = None if text.question else CASE
            yield Record(where, row | {"answers": None if text.spans is None else found})

    return expand(records, questions)


def _normalised(name: str) -> str:
    """One key for a label's name, whether its accents are composed or not."""
    return unicodedata.normalize("NFC", name).strip()
