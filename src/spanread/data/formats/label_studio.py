"""Label Studio's JSON, JSON-MIN and CSV exports of text and HTML projects."""

import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any, NamedTuple

from spanread.data.fields import (
    RawRow,
    as_integer,
    as_list,
    as_name,
    as_row,
    as_span,
    as_text,
    blank,
    show,
    without,
)
from spanread.data.formats.annotated import AnnotatedText, ask_each_label
from spanread.data.formats.base import DataFormat
from spanread.data.raw import Record, expand
from spanread.data.repairs import Label
from spanread.errors import DataError
from spanread.text.locate import loose_matches

# A region lists its labels under the name of the tag that made it.
_LABELS = ("labels", "hypertextlabels", "htmllabels")
# What JSON-MIN and CSV put beside a task's own data.
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")
_REGIONS_CELL = re.compile(r'\s*\[\s*\{(?=.*"start"\s*:).*labels"\s*:', re.DOTALL)
_LOCATION = re.compile(r"/data/(?:upload|local-files)/.*|(?:https?|s3|gs|azure-blob)://\S+")


class _Annotation(NamedTuple):
    """A task's text with no spans yet, and the regions that one annotator marked in it."""

    unmarked: AnnotatedText
    regions: list[RawRow]


def recognises(row: RawRow) -> bool:
    has_regions = "text" in row and any(map(_is_regions, row.values()))
    return isinstance(row.get("data"), dict) or "annotation_id" in row or has_regions


def read(records: Iterable[Record], *_: object) -> Iterator[Record]:
    found = list(expand(records, _task))
    marked = (region for _, one in found if isinstance(one, _Annotation) for region in one.regions)
    is_html = any(map(_in_html, marked))
    return ask_each_label(expand(found, lambda where, one: [Record(where, _text(one, is_html))]))


def with_answers(records: Iterable[Record]) -> Iterator[Record]:
    """Rows with a question and a context, with answers added to those that are annotated tasks."""
    for record in records:
        row = record.value
        if isinstance(row, dict) and "answers" not in row and _is_annotated(row):
            for where, found in read([record]):
                named = found | {"id": row.get("id")} if isinstance(found, dict) else found
                yield Record(where, named)
        else:
            yield record


def _is_annotated(row: RawRow) -> bool:
    if any(map(_is_regions, row.values())):
        return "answer" not in row or "annotation_id" in row
    answered = any(not blank(row.get(key)) for key in ("answer", "answer_text", "label"))
    return "annotator" in row and not blank(row.get("annotation_id")) and not answered


def _task(where: str, value: Any) -> Iterator[Record]:
    """One record for each annotation, or only for those marked as the ground truth."""
    task = as_row(value)
    if not isinstance(task.get("data"), dict):  # The data and one annotation, side by side.
        data = {key: item for key, item in task.items() if not _is_regions(item)}
        cells = (item for key, item in task.items() if key not in data)
        regions = [{"value": region} for cell in cells for region in as_list(cell, "the regions")]
        done = [{"result": regions}] if regions or not blank(task.get("annotation_id")) else []
    else:
        data = {"task": task.get("id")} | task["data"]
        given = as_list(task.get("annotations") or task.get("completions") or [], "annotations")
        done = [a for a in given if not as_row(a, "each annotation").get("was_cancelled")]
        done = [a for a in done if a.get("ground_truth")] or done
    for annotation in done or [{}]:
        results = as_list(annotation.get("result", []), "result")
        spans = [one for one in results if _is_regions([as_row(one, "each result").get("value")])]
        field = _text_field(data, spans)
        meta = without(data, field, "question")
        if len(done) > 1:
            meta["annotator"] = annotation.get("completed_by")
        question = as_name(data.get("question"), "question")
        text, others = as_text(data[field], field), len(results) - len(spans)
        unmarked = AnnotatedText(text, [] if done else None, meta, others, question)
        yield Record(where, _Annotation(unmarked, [span["value"] for span in spans]))


def _is_regions(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_REGIONS_CELL.match(value))
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and "start" in first and not first.keys().isdisjoint(_LABELS)


def _in_html(region: RawRow) -> bool:
    """A region of HTML starts at an XPath, and not at an offset."""
    return isinstance(region.get("start"), str) and "startOffset" in region


def _text_field(data: RawRow, results: list[RawRow]) -> str:
    named = [str(r.get(key)).lstrip("$") for r in results for key in ("source", "to_name")]
    own = without(data, "question", *_BOOKKEEPING)
    texts = [key for key, item in own.items() if isinstance(item, str) and not blank(item)]
    for field in [*named, "text", "context", "html", *(texts if len(texts) == 1 else [])]:
        if field in data:
            return field
    raise DataError(f"none of its fields ({', '.join(data)}) is named text. Rename the right one.")


def _text(annotation: _Annotation, is_html: bool) -> AnnotatedText:
    unmarked, regions = annotation
    if blank(unmarked.text):
        raise DataError("its text is blank. Fill it in, or remove the task.")
    quoted = [region["text"] for region in regions if isinstance(region.get("text"), str)]
    if _LOCATION.fullmatch(unmarked.text.strip()) and not any(
        text in unmarked.text for text in quoted
    ):
        raise DataError(
            f"its text is {show(unmarked.text)}, which is the path or URL of a file: Label Studio "
            "does not export what the file holds. Put that in the task's data in place of the path."
        )
    context = _visible(unmarked.text) if is_html else unmarked.text
    spans: list[tuple[str, Label]] = []
    for region in regions:
        text = None if region.get("text") is None else as_text(region["text"], "a region's text")
        if text and text not in context:  # The editor spells a line break as backslash and n.
            text = text.replace("\\n", "\n")
        if _in_html(region):
            label = _html_label(region, text, unmarked.text, context)
        else:
            label = Label(text, [as_span([region.get("start"), region.get("end")])])
        names = next(region[key] for key in _LABELS if key in region)
        spans += [(as_text(name, "a label's name"), label) for name in as_list(names, "labels")]
    return unmarked._replace(text=context, spans=None if unmarked.spans is None else spans)


def _visible(html: str) -> str:
    from spanread.documents.loading import read_stream

    return read_stream(BytesIO(html.encode("utf-8-sig")), "its HTML", ".html").text


def _html_label(region: RawRow, text: str | None, html: str, context: str) -> Label:
    """The region's words in the page's text. Its offsets only choose between several places.

    They count in the page's text nodes, whose white space differs from that of `context`.
    """
    from selectolax.lexbor import LexborHTMLParser

    if not text:
        raise DataError(
            "a region of its HTML has no text to find it by. "
            'Set saveTextResult="yes" on the HyperText tag, and save the annotation again.'
        )
    places = loose_matches(context, text)
    if len(places) > 1 and isinstance(offsets := region.get("globalOffsets"), dict):
        start = as_integer(offsets.get("start"), "globalOffsets.start")
        body = LexborHTMLParser(html).body
        nodes = body.text() if body else ""
        # Paragraphs may touch in the nodes, so the places are compared by the letters before them.
        before = len("".join(nodes[:start].split()))
        places = [min(places, key=lambda at: abs(len("".join(context[: at[0]].split())) - before))]
    if len(places) == 1:
        return Label(context[slice(*places[0])], places)
    return Label(text, [], retyped=True)


FORMAT = DataFormat(recognises, read, columns=("annotation_id",))
