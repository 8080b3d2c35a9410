"""Converting between an Example and a record with spanread's own fields.

Every other format is first converted to such records, so validation and repair happen here alone.
"""

import re
from collections.abc import Mapping
from typing import Any

from spanread.data.fields import (
    RawRow,
    as_flag,
    as_integer,
    as_list,
    as_name,
    as_row,
    as_span,
    as_text,
    blank,
    column_name,
    is_literal,
    literal,
    mismatch,
    plain,
    show,
)
from spanread.data.repairs import Label, Note, repair
from spanread.errors import DataError
from spanread.records import Answer, Document, Example, Span
from spanread.text.values import ValueType

LABEL_FIELDS = ("answers", "answer_start", "is_impossible", "label")
FIELDS = (
    *("id", "question", "context", "choices", *LABEL_FIELDS),
    *("multi", "group", "title", "case", "meta"),
)
ALIASES = {"answer": "answers", "answer_text": "answers", "choice": "choices", "options": "choices"}
_FIELDS = frozenset(FIELDS)
_LIST_OF_TEXTS = re.compile(r"""\[['"].*['"]\]""", re.DOTALL)


def example_from_dict(
    row: Mapping[str, Any],
    default_id: str = "",
    *,
    labels: bool = True,
    note: Note = lambda kind, detail: None,
) -> Example:
    """Validate one record, or raise DataError. Unknown fields are kept in `meta`.

    `note` is called for each repair. Without `labels`, the record's labels are not looked at.
    """
    row, extra = _split(as_row(dict(row) if isinstance(row, Mapping) else row))
    if problem := lacking([*row, *extra]):
        raise DataError(problem)
    if blank(row["question"]):
        raise DataError("its question is blank. Write one, or remove the record.")
    choices = _choices(row.get("choices"))
    context, documents = _context(row["context"], bool(choices))
    multi = as_flag(row.get("multi"), "multi")
    field = _field(extra)
    answers = label = None
    if labels and choices:
        label = _chosen(row, choices)
    elif labels and (given := _labels(row, context)) is not None:
        if documents and any(item.text is None for item in given):
            raise DataError("with several contexts, a span is ambiguous. Give each answer's text.")
        if documents or field:
            # Text with no span is not looked for: a cell's is a verdict, or was not found before.
            answers = [
                repair(context, [item], multi, note)[0]
                if item.spans and not documents
                else Answer(item.text or "", value=item.value)
                for item in given
            ]
        else:
            answers = repair(context, given, multi, note)
    if labels and not choices and row.get("label") is not None:
        extra["label"] = row["label"]
    meta = row.get("meta")
    meta = literal(meta, "meta") if isinstance(meta, str) and is_literal(meta) else meta
    if not isinstance(meta, dict):
        meta = {} if blank(meta) else {"meta": meta}
    return Example(
        id=as_name(row.get("id"), "id") or default_id,
        question=as_text(row["question"], "question"),
        context=context,
        answers=answers,
        multi=multi,
        choices=choices,
        label=label,
        group=as_name(row.get("group"), "group"),
        title=as_name(row.get("title"), "title"),
        case=as_name(row.get("case"), "case"),
        meta=plain(extra | meta) if extra or meta else {},
        documents=documents,
        name=as_name(field.get("name"), "the field's name"),
        type=field.get("type"),
    )


def example_to_dict(example: Example) -> RawRow:
    """The record that `example_from_dict` reads back as the same example."""
    answers, texts = example.answers, [document.text for document in example.documents]
    of_grid = example.type and len(texts) == 1
    fields = {
        "id": example.id or None,
        "context": texts[0] if of_grid else texts or example.context,
        "question": example.question,
        "field": {"name": example.name, "type": example.type} if example.type else None,
        "multi": example.multi or None,
        "answers": None if answers is None else [answer.to_dict() for answer in answers],
        "choices": example.choices,
        "label": example.label,
        "group": example.group,
        "title": example.title,
        "case": example.case,
        "meta": example.meta or None,
    }
    return {key: value for key, value in fields.items() if value is not None}


def field_name(key: str) -> str:
    """The field that a column holds, however the column's name is spelled."""
    name = column_name(key)
    return ALIASES.get(name, name)


def lacking(fields: list[str]) -> str | None:
    """An error message if these fields lack the question or the context."""
    for needed in ("question", "context"):
        if needed not in fields:
            return (
                f"it has no {needed}. Its fields are {show(', '.join(map(str, fields)))}; "
                f"if one of them holds it, give --column {needed}=NAME."
            )
    return None


def _split(row: RawRow) -> tuple[RawRow, RawRow]:
    """The known fields under their standard names, and the other fields."""
    if _FIELDS.issuperset(row):
        return row, {}
    known = {key: value for key, value in row.items() if key in _FIELDS}
    extra = {}
    for key, value in row.items():
        if key not in _FIELDS:
            name = field_name(key)
            if name in _FIELDS and name not in known:
                known[name] = value
            elif not blank(value):
                extra[key] = value
    return known, extra


def _field(extra: RawRow) -> RawRow:
    """Take out `field` if it holds a grid's name and type. Any other `field` stays in `meta`."""
    field = extra.get("field")
    if not isinstance(field, dict) or field.keys() - {"name"} != {"type"}:
        return {}
    kind = ValueType.parse(as_text(extra.pop("field")["type"], "the field's type"))
    return field | {"type": str(kind)}


def _context(value: Any, has_choices: bool) -> tuple[str, tuple[Document, ...]]:
    if has_choices and isinstance(value, str) and _LIST_OF_TEXTS.fullmatch(value):
        value = literal(value, "context")  # A list of turns, saved in a table's cell.
    if not isinstance(value, list):
        return as_text(value, "context"), ()
    texts = [as_text(item, "each context") for item in value]
    if has_choices:  # The turns of one dialogue.
        return "\n".join(texts), ()
    return "", tuple(Document(text, n) for n, text in enumerate(texts))


def _choices(value: Any) -> list[str] | None:
    if blank(value) or not (options := as_list(value, "choices")):
        return None
    if len(options) < 2:
        raise mismatch("choices", "a list of at least 2 options", value)
    return [as_text(option, "each choice") for option in options]


def _chosen(row: Mapping[str, Any], choices: list[str]) -> int | None:
    """`label` is first taken as a position, and `answer` as an option's text."""
    by_position = not blank(row.get("label"))
    value = row.get("label" if by_position else "answers")
    if blank(value) or value == []:
        return None
    text = as_text(value, "the answer to a choice").strip()
    options = [choice.strip() for choice in choices]
    is_number = text.removeprefix("-").removesuffix(".0").isdecimal()
    if text in options and not (by_position and is_number):
        return options.index(text)
    if is_number and -1 <= (position := as_integer(text, "label")) < len(choices):
        return None if position < 0 else position  # Hugging Face test splits carry -1.
    if len(text) == 1 and 0 <= (position := ord(text.upper()[0]) - ord("A")) < len(choices):
        return position
    raise DataError(
        f"the answer {show(value)} is none of the {len(choices)} choices. "
        "Give the option's text, its letter, or its position counted from 0."
    )


def _labels(row: Mapping[str, Any], context: str) -> list[Label] | None:
    answers = row.get("answers")
    if isinstance(answers, DataError):
        raise answers
    impossible = as_flag(row.get("is_impossible"), "is_impossible")
    if blank(answers):
        return [] if impossible else None
    if (
        isinstance(answers, str)
        and is_literal(answers)
        and (answers == "[]" or answers not in context)
    ):
        answers = literal(answers, "answers")
    if not isinstance(answers, list | dict):
        answers = [{"text": answers, "answer_start": row.get("answer_start")}]
    elif isinstance(answers, dict):
        answers = _transpose(answers)
    # Some exports spell "no answer" as one answer with no text.
    found = [label for item in answers if (label := _label(item)).text or label.spans]
    if impossible and found:
        raise DataError("is_impossible is true, but it has answers. Remove one or the other.")
    return found


def _transpose(answers: RawRow) -> list[Any]:
    """Hugging Face keeps a list of texts beside a list of starts."""
    if not isinstance(texts := answers.get("text"), list):
        return [answers]
    starts = as_list(answers.get("answer_start") or [None] * len(texts), "answer_start")
    if len(starts) != len(texts):
        raise DataError(f"answers has {len(texts)} texts and {len(starts)} starts. Pair them up.")
    return [{"text": text, "answer_start": at} for text, at in zip(texts, starts, strict=True)]


def _label(item: Any) -> Label:
    if isinstance(item, Label):
        return item
    if not isinstance(item, dict):
        item = {"text": as_text(item, "each answer")}
    text = None if blank(item.get("text")) else as_text(item["text"], "an answer's text")
    value = item["value"] if isinstance(item.get("value"), str) else None
    return Label(text, _spans(item, text), value=value or None)


def _spans(answer: RawRow, text: str | None) -> list[Span]:
    """An answer's `spans`, or else the span from its start to its end or to its text's."""
    if answer.get("spans"):
        return [as_span(pair) for pair in as_list(answer["spans"], "spans")]
    start, end = answer.get("answer_start", answer.get("start")), answer.get("end")
    if answer.get("text") is None and (start is None or end is None):
        raise mismatch("each answer", "an object with text or spans", answer)
    if blank(start):
        return []
    start = as_integer(start, "answer_start")
    if end is not None:
        return [as_span([start, end])]
    return [(start, start + len(text))] if text else []
