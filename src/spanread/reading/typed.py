"""Answering an example that has a `type`, with any reader and no training.

The reader's candidates that are not of the type are passed over, and the others get a `value`.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby, tee

from spanread.errors import DataError
from spanread.models.settings import Settings, logit
from spanread.reading.options import ReadOptions
from spanread.records import Answer, BadRecord, Document, Example, Prediction, Span
from spanread.text.phrases import NEGATION, list_items
from spanread.text.questions import asks_for_all
from spanread.text.sentences import sentence_around
from spanread.text.values import ValueType, day_first
from spanread.text.values.words import find_words

Read = Callable[[Iterable[Example | BadRecord], ReadOptions], Iterator[Prediction]]

# How many candidates the reader is asked for.
_CANDIDATES = 8
# A candidate may hold only part of a value, so this many characters around it are parsed too.
_REACH = 60
# If the best candidate is a whole enumeration, others add items only within these log-odds of it.
_NEARLY_AS_SURE = 0.7
_ASKS_WHO = re.compile(r"(?i)\s*whom?\b")


def read_typed(
    read: Read, records: Iterable[Example | BadRecord], options: ReadOptions, settings: Settings
) -> Iterator[Prediction]:
    """The predictions of `read`, in which each example with a type has answers of that type."""
    wide = replace(options, top_k=max(options.top_k, _CANDIDATES))
    least = 0.0 if options.always_answer else options.threshold_for(settings)
    for typed, run in groupby(records, lambda one: isinstance(one, Example) and bool(one.type)):
        if not typed:
            yield from read(run, options)
            continue
        asked, again = tee(map(_prepared, run))
        for example, found in zip(again, read(asked, wide), strict=True):
            if isinstance(example, BadRecord):
                yield found
                continue
            kind = ValueType.parse(example.type)
            answers = _of_type(example, kind, found.answers, least)
            # Reading may have stopped at a confident candidate of another type. And a reader that
            # cannot choose an option or give a verdict can still quote the text.
            stopped = found.answers and not answers and (found.read or 1) < 1
            if stopped or (found.error and not kind.quoted):
                [second] = read([replace(example, type=None, choices=None, multi=True)], wide)
                if second.error is None:
                    found, answers = second, _of_type(example, kind, second.answers, least)
            whole = example.multi or options.all_answers or asks_for_all(example.question)
            yield replace(found, answers=answers if whole else answers[: options.top_k])


def _prepared(record: Example | BadRecord) -> Example | BadRecord:
    assert isinstance(record, Example)
    try:
        kind = ValueType.parse(record.type)
    except DataError as error:
        return BadRecord(record.id, str(error))
    choices = record.choices or list(kind.options) or None
    return replace(record, multi=record.multi or kind.kind == "list", choices=choices)


def _of_type(example: Example, kind: ValueType, found: list[Answer], least: float) -> list[Answer]:
    """Each value once. A runner-up takes the best candidate's place only if it scores `least`."""
    answers: dict[str, Answer] = {}
    floor = -math.inf
    for rank, candidate in enumerate(found):
        if rank and not answers and (candidate.score or 0) < least:
            break
        if candidate.score is not None and logit(candidate.score) < floor:
            continue
        stated = _values(example, kind, candidate)
        if not rank and len(stated) > 1 and kind.kind == "list" and candidate.score is not None:
            floor = logit(candidate.score) - _NEARLY_AS_SURE
        for answer in stated:
            answers.setdefault(kind.key(answer.value) if answer.value else answer.text, answer)
    values = list(answers.values())
    if kind.kind == "list" and _ASKS_WHO.match(example.question) and found and not found[0].value:
        # Where the text names those who are meant, words such as "both sides" add no item.
        return [answer for answer in values if not answer.text[:1].islower()] or values
    return values


def _values(example: Example, kind: ValueType, candidate: Answer) -> list[Answer]:
    """The answers of a type that one candidate holds."""
    if candidate.value is not None:
        return [candidate]
    if candidate.choice is not None or candidate.generated or not candidate.spans:
        valid = kind.readings(candidate.text)
        return [replace(candidate, value=kind.value(candidate.text))] if valid else []
    source = next((d for d in example.sources if d.name == candidate.document), example.sources[0])
    start, end = min(candidate.spans)[0], max(candidate.spans)[1]
    if kind.quoted and not kind.parsed and (kind.kind == "text" or len(candidate.spans) > 1):
        return [replace(candidate, value=kind.value(candidate.text))]
    return [
        replace(Answer.quote(source, [span], candidate.score), value=value)
        for span, value in _located(source, kind, start, end)
    ]


def _located(
    source: Document, kind: ValueType, start: int, end: int
) -> list[tuple[Span, str | None]]:
    """The values in a span of a document, and the words that state each."""
    text = source.text
    if kind.parsed:
        at = max(0, start - _REACH)
        near = kind.mentions(text[at : end + _REACH])
        inside = [one for one in near if at + one.start < end and at + one.end > start]
        order = day_first(text) if any(len(one.readings) > 1 for one in inside) else None
        return [((at + one.start, at + one.end), one.value(order)) for one in inside]
    if kind.quoted:
        return [(item, kind.value(text[slice(*item)])) for item in list_items(text, start, end)]
    sentence = sentence_around(text, [(start, end)])
    if not kind.options:
        return [(sentence, "no" if NEGATION.search(text, *sentence) else "yes")]
    for span in (start, end), sentence:
        if named := [one for one in kind.options if find_words(text[slice(*span)], one)]:
            return [(sentence, max(named, key=len))]
    return []
