"""What the page asks of the server: a file's text, and answers drawn in it."""

import io
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from pydantic import Field

from spanread.app.server import schemas
from spanread.app.server.answers import Asked
from spanread.app.server.limits import Limits, Refusal
from spanread.data.outputs import answer_table
from spanread.data.outputs.results import Result
from spanread.data.outputs.spreadsheets import write_rows
from spanread.documents.loading import read_stream
from spanread.records import Document, Example, Prediction
from spanread.text.highlight import Mark, to_html
from spanread.text.sentences import sentence_around

# A browser lays out only the blocks in view. They have from one to two times this many characters.
_BLOCK = 5000
_BLOCK_ENDS = [re.compile(pattern) for pattern in (r"\n", r"\. |。", r"\s")]


class Form(schemas.Options):
    text: str
    name: str = Field("", max_length=1000)
    page_starts: list[int] = Field([], max_length=100_000, fail_fast=True)
    questions: list[str] = Field(min_length=1, fail_fast=True)
    choices: schemas.Choices | None = None


def open_file(content: bytearray, suffix: str, limits: Limits) -> dict[str, Any]:
    document = read_stream(io.BytesIO(content), "The file", suffix)
    text = document.text
    if not text.strip():
        raise Refusal(422, "The file has no text in it.")
    if len(text.encode(errors="replace")) > limits.body_bytes:
        raise Refusal(413, f"The file has over {limits.body_mb} MB of text. Split it.")
    pages = enumerate(pairwise([*document.page_starts, len(text)]), 1)
    return {
        "text": text,
        "characters": len(text),
        "page_starts": document.page_starts,
        "blank_pages": [number for number, (start, end) in pages if not text[start:end].strip()],
        "html": draw(document, []),
    }


def parse(body: bytearray, limits: Limits) -> tuple[Document, list[Asked]]:
    form = schemas.checked(Form, schemas.parse_json(body))
    schemas.limit_questions(len(form.questions), limits)
    starts = tuple(sorted(at for at in form.page_starts if 0 <= at <= len(form.text)))
    document = Document(form.text, form.name or None, starts)
    examples = (
        Example(id=str(number), question=question, choices=form.choices, documents=(document,))
        for number, question in enumerate(form.questions, 1)
    )
    return document, [Asked(example, form.given()) for example in examples]


def show(
    document: Document, asked: Sequence[Asked], predictions: Sequence[Prediction]
) -> dict[str, Any]:
    """The results, the document with all of them marked, and their table."""
    text = document.text
    results = [
        Result(
            prediction=prediction.to_dict(),
            document=str(document.name or ""),
            question=one.record.question if isinstance(one.record, Example) else "",
            sentences=[
                " ".join(text[slice(*sentence_around(text, a.spans))].split()) if a.spans else ""
                for a in prediction.answers
            ],
        )
        for one, prediction in zip(asked, predictions, strict=True)
    ]
    answers = (answer for prediction in predictions for answer in prediction.answers)
    marks = [
        Mark(answer.spans, number=number, label=", ".join(answer.details), id=f"a{number}")
        for number, answer in enumerate(answers, 1)
    ]
    # Each question leaves other parts unread. The page hatches those of the chosen question, so
    # the text is cut at all their edges, and each piece is named by its start.
    unread = [[stretch[1:] for stretch in prediction.unread] for prediction in predictions]
    edges = sorted({edge for stretches in unread for stretch in stretches for edge in stretch})
    marks += [Mark([piece], "unread", id=f"u{piece[0]}") for piece in pairwise(edges)]
    return {
        "results": results,
        "unread": unread,
        "characters": len(text),
        "html": draw(document, marks),
        "csv": _table(results),
    }


def draw(document: Document, marks: Sequence[Mark]) -> str:
    """The text in blocks. One that begins a page has the page's number."""
    text, pages = document.text, {at: n for n, at in enumerate(document.page_starts, 1)}
    starts = _block_starts(document, marks)
    inside = defaultdict(list)
    for mark in marks:
        for block in {
            block
            for start, end in mark.spans
            for block in range(bisect_right(starts, start) - 1, bisect_left(starts, end))
        }:
            spans = [(start - starts[block], end - starts[block]) for start, end in mark.spans]
            inside[block].append(mark._replace(spans=spans))
    parts = []
    for block, (start, end) in enumerate(pairwise([*starts, len(text)])):
        page = f' data-page="{pages[start]}"' if start in pages else ""
        html = to_html(text[start:end], inside[block])
        parts.append(f'<div class="block" data-start="{start}"{page}>{html}</div>')
    return "".join(parts)


def _block_starts(document: Document, marks: Sequence[Mark]) -> list[int]:
    """The starts of the pages, and in long ones of some lines, though not inside an answer."""
    text, cuts = document.text, []
    pages = sorted({0, *document.page_starts})
    for at, end in pairwise([*pages, len(text)]):
        while end - at > 2 * _BLOCK:
            found = (each.search(text, at + _BLOCK, at + 2 * _BLOCK) for each in _BLOCK_ENDS)
            cuts.append(at := next((match.end() for match in found if match), at + _BLOCK))
    for mark in marks:
        if mark.spans and mark.kind != "unread":
            first, last = min(mark.spans)[0], max(mark.spans)[1]
            del cuts[bisect_right(cuts, first) : bisect_left(cuts, last)]
    return sorted(pages + cuts)


def _table(results: Sequence[Result]) -> str:
    rows, file = list(answer_table.rows(results)), io.StringIO()
    extra = [name for name in answer_table.LLM_COLUMNS if any(row.get(name) for row in rows)]
    write_rows(file, [*answer_table.COLUMNS, *extra], rows)
    return "\ufeff" + file.getvalue()  # Excel knows UTF-8 only by its BOM.
