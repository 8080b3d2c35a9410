"""Where sentences begin and end."""

import re

from sentencex import get_sentence_boundaries

from spanread.text.spans import Span, merge_spans

# A "sentence" with no stop in it (a list, a table) is shown this far to either side of an answer.
_REACH = 400
# With the reach to either side, a cited sentence has at most 2,000 characters.
_LONGEST_CITED_ANSWER = 1200
_CUT_WORD = re.compile(r"\S{0,30}\s+")


def sentence_spans(text: str) -> list[Span]:
    """The sentences of `text`, in order, without the white space between them."""
    # sentencex cannot take a lone surrogate; "?" keeps its place. Its English rules know the
    # stops of other scripts too.
    encodable = text.encode("utf-8", "replace").decode("utf-8")
    spans = []
    for found in get_sentence_boundaries("en", encodable):
        sentence = text[found["start_index"] : found["end_index"]]
        if words := sentence.strip():
            start = found["start_index"] + len(sentence) - len(sentence.lstrip())
            spans.append((start, start + len(words)))
    return spans


def sentence_around(text: str, spans: list[Span]) -> Span:
    """The sentence, or run of sentences, that holds all of `spans`. Only nearby text is split."""
    start, end = min(span[0] for span in spans), max(span[1] for span in spans)
    offset, stop = max(0, start - _REACH), end + _REACH
    if offset and (cut := _CUT_WORD.match(text, offset, start)):
        offset = cut.end()
    if stop < len(text) and (cut := _CUT_WORD.match(text[stop - 1 : end : -1])):
        stop -= cut.end()
    for first, last in sentence_spans(text[offset:stop]):
        if offset + first < end and offset + last > start:
            start, end = min(start, offset + first), max(end, offset + last)
    return start, end


def cited_sentence(text: str, spans: list[Span]) -> Span:
    """The sentences that hold an answer or, if it stretches far, the one in which it starts."""
    start = min(spans)[0]
    if max(span[1] for span in spans) - start > _LONGEST_CITED_ANSWER:
        spans = [(start, start + 1)]
    return sentence_around(text, spans)


def sentences_shown(text: str, spans: list[Span], *, apart: bool) -> list[Span]:
    """The sentences to show with an answer: one stretch, or with `apart`, one for each span."""
    groups = [[span] for span in spans] if apart else [spans]
    return merge_spans(sentence_around(text, group) for group in groups)
