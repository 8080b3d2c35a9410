"""What goes into a reader and what comes out.

Offsets are half-open and count code points in the text exactly as the user stored it.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from spanread.text.highlight import CSS, Mark, escape
from spanread.text.spans import Span as Span
from spanread.text.surroundings import Surroundings, draw


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Document:
    """A text with a name: a file's path, or a position in a list of contexts.

    A file also gives its structure: the offset at which each page starts, the spans of its
    `headings` and of its `running` headers and footers, and the pages, counted from 1, whose text
    was recognised in a picture. `title` is what the document is called, if that is known. `meta` is
    the caller's own metadata, which is not read and comes back on each answer from the document.
    """

    text: str
    name: str | int | None = None
    page_starts: tuple[int, ...] = ()
    headings: tuple[Span, ...] = ()
    running: tuple[Span, ...] = ()
    ocr_pages: frozenset[int] = frozenset()
    title: str | None = None
    meta: dict[str, Any] = field(default_factory=dict, compare=False)

    def page_at(self, offset: int) -> int | None:
        """The page, counted from 1, that holds a character; None if there are no pages."""
        return bisect_right(self.page_starts, offset) or None


@dataclass(frozen=True, slots=True)
class Answer:
    """A gold or predicted answer.

    `spans` has one item per fragment. It is empty for a gold answer that is known only by its
    text. For a chosen option it is the supporting sentence, if the reader gives one.
    A `generated` answer is in a language model's own words, and its
    `spans` are the evidence that the model quoted. An `ocr` answer is on a scanned page, so its
    characters may be misread. `value` is what the words mean, such as a date in ISO form or the
    verdict on a yes/no question. A `rival` answer is one of several that the text supports and
    that differ, such as a term and its amendment. `surroundings` serve only to show the answer in
    a notebook, and are never stored or sent.

    A reader's answer can be cited: `sentence` is the document's text at `sentence_span`, and `meta`
    is the document's metadata.
    """

    text: str
    spans: list[Span] = field(default_factory=list)
    score: float | None = None
    choice: int | None = None
    document: str | int | None = None
    page: int | None = None
    generated: bool = False
    ocr: bool = False
    value: str | None = None
    surroundings: Surroundings | None = field(default=None, compare=False, repr=False)
    rival: bool = False
    sentence: str | None = field(default=None, compare=False)
    sentence_span: Span | None = field(default=None, compare=False)
    meta: dict[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def quote(cls, document: Document, spans: Iterable[Span], score: float | None = None) -> Self:
        """The document's own words at `spans`, the fragments joined by one space."""
        spans = list(spans)
        text = " ".join(document.text[start:end] for start, end in spans)
        page, around = document.page_at(spans[0][0]), Surroundings(document.text, spans)
        ocr = any(document.page_at(at) in document.ocr_pages for a, b in spans for at in (a, b - 1))
        return cls(
            text, spans, score, document=document.name, page=page, ocr=ocr, surroundings=around
        )

    @property
    def details(self) -> list[str]:
        """Where the answer is from and how sure it is, in words."""
        name = self.document
        parts = [
            self.generated and "in the model's own words",
            f"text {name + 1}" if isinstance(name, int) else name,
            self.page and f"page {self.page}",
            self.ocr and "from OCR",
            self.score is not None and f"score {self.score:.2f}",
            self.rival and "the text also gives a different answer",
        ]
        return [part for part in parts if part]

    def to_dict(self, *, sentence: bool = False) -> dict[str, Any]:
        """The answer as a label holds it or, with `sentence`, as a prediction does."""
        fields: dict[str, Any] = {
            "text": self.text,
            "spans": [list(span) for span in self.spans] or None,
            "value": self.value,
            "choice": self.choice,
            "score": self.score,
            "document": self.document,
            "page": self.page,
            "generated": self.generated or None,
            "ocr": self.ocr or None,
            "rival": self.rival or None,
            "meta": self.meta or None,
        }
        if sentence and self.sentence_span:
            fields |= {"sentence": self.sentence, "sentence_span": list(self.sentence_span)}
        return {key: value for key, value in fields.items() if value is not None}

    def _repr_html_(self) -> str:
        return _html([self])


class Answers(list[Answer]):
    """The answers to one question, best first."""

    def _repr_html_(self) -> str:
        return _html(self)


@dataclass(frozen=True, slots=True, kw_only=True)
class Example:
    """One question about one text, or about several `documents` at once.

    `answers` is None when unlabelled and empty when there is no answer. With `multi` all the
    answers are wanted; without it they are alternatives. A question that is a field of a grid has
    the field's `name`, and the `type` of its values as the questions table writes it.
    """

    id: str = ""
    question: str
    context: str = ""
    answers: list[Answer] | None = None
    multi: bool = False
    choices: list[str] | None = None
    label: int | None = None
    group: str | None = None
    title: str | None = None
    case: str | None = None
    name: str | None = None
    type: str | None = None
    meta: dict[str, Any] = field(default_factory=dict)
    documents: tuple[Document, ...] = ()

    @property
    def sources(self) -> tuple[Document, ...]:
        """The texts to read."""
        return self.documents or (Document(self.context),)

    @property
    def labelled(self) -> bool:
        return (self.label if self.choices else self.answers) is not None


@dataclass(frozen=True, slots=True)
class BadRecord:
    """Stands in a stream for a record that could not be read, so that the rest go on."""

    id: str
    error: str
    reader_failed: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Prediction:
    """A reader's result for one example: answers, best first, or an error.

    `read` is the share of the text that was read, from 0 to 1. `unread` gives the rest, each
    stretch as its document's position among the example's sources, a start and an end.
    `unlocated` counts a language model's quotations that are not in the text. `reader_failed`
    says that the error is the model's or its endpoint's, and not the example's; it is not stored.
    """

    id: str
    answers: list[Answer] = field(default_factory=list)
    read: float | None = None
    error: str | None = None
    unread: tuple[tuple[int, int, int], ...] = field(default=(), compare=False, repr=False)
    unlocated: int = 0
    reader_failed: bool = field(default=False, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        if self.error is not None:
            return {"id": self.id, "error": self.error}
        answers = [answer.to_dict(sentence=True) for answer in self.answers]
        fields: dict[str, Any] = {"id": self.id, "answers": answers}
        if self.read is not None:
            fields["read"] = self.read
        if self.unlocated:
            fields["unlocated"] = self.unlocated
        return fields

    def _repr_html_(self) -> str:
        if self.error is not None:
            return _html([], f"Failed: {self.error}")
        remarks = [
            self.read is not None and self.read < 1 and f"{int(100 * self.read)}% was read.",
            self.unlocated and f"Quotations not found in the text: {self.unlocated:,}.",
        ]
        return _html(self.answers, remark=" ".join(remark for remark in remarks if remark))


def _html(answers: Sequence[Answer], otherwise: str = "No answer.", remark: str = "") -> str:
    """The answers as a numbered list, and then marked in each text that they quote."""
    items = []
    texts: dict[tuple[object, int], list[tuple[Surroundings, Mark]]] = {}
    for number, answer in enumerate(answers, 1):
        details = ", ".join(answer.details)
        words = f"<b>{escape(answer.value or answer.text)}</b>"
        if answer.value and answer.value != answer.text:
            words += f": {escape(answer.text)}"
        items.append(f"<li>{words} <small>{escape(details)}</small></li>")
        if around := answer.surroundings:
            mark = Mark(answer.spans, number=number, label=details)
            texts.setdefault((answer.document, around.key), []).append((around, mark))
    parts = [f"<ol>{''.join(items)}</ol>" if items else f"<p>{escape(otherwise)}</p>"]
    parts += [f"<blockquote>{draw(*zip(*one, strict=True))}</blockquote>" for one in texts.values()]
    parts += [f"<p><small>{remark}</small></p>"] if remark else []
    return f'<style>{CSS}</style><div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
