"""Reconciling a label's text with its offsets. Only unambiguous repairs are made."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from spanread.data.fields import show
from spanread.data.findings import Kind
from spanread.errors import DataError
from spanread.records import Answer, Span
from spanread.text.locate import locate, occurrences, on_word_edges

Note = Callable[[Kind, str], None]


class Label(NamedTuple):
    """An answer as its file gives it."""

    text: str | None
    spans: list[Span]
    # The text was copied or typed by hand, so its layout may differ from the context's.
    retyped: bool = False
    # The format's own scorer reads the offsets, so they win if the two cannot be reconciled.
    offsets_win: bool = False
    value: str | None = None


def repair(context: str, labels: list[Label], multi: bool, note: Note) -> list[Answer]:
    """Answers whose text is the context at their spans, or that have text and no span."""
    if not labels:
        return []
    answers = []
    listed = Counter(label.text for label in labels if not label.spans) if multi else {}
    taken: dict[str, int] = {}
    for label in labels:
        text, spans = label.text, label.spans
        if text is None:
            spans = _spans_without_text(context, spans, note)
        elif not spans and label.value not in ("yes", "no"):  # A verdict is no quotation.
            spans = _matches(context, text, label.retyped)
            if len(spans) > 1 and len(spans) == listed.get(text):  # Listed once for each place.
                taken[text] = taken.get(text, -1) + 1
                spans = [spans[taken[text]]]
            elif len(spans) != 1:
                note(Kind.AMBIGUOUS if spans else Kind.NOT_FOUND, _show_matches(text, spans))
                spans = []
            elif label.offsets_win:
                note(Kind.MOVED, f"{show(text)} has no location; now {_written(spans)}")
        elif spans and (not _in_range(context, spans) or quote(context, spans) != text):
            spans = _reconcile(context, text, label, note)
        answer = Answer(quote(context, spans) if spans else text or "", spans, value=label.value)
        if _edged_with_space(context, spans):
            note(Kind.WHITE_SPACE, f"{show(answer.text)} at {_written(spans)}")
        if any(_cuts_word(context, at) for span in spans for at in span):
            around = context[max(0, spans[0][0] - 15) : spans[-1][1] + 15]
            note(Kind.CUT_WORD, f"{show(answer.text)} at {_written(spans)}, in {show(around)}")
        answers.append(answer)
    return answers


def _reconcile(context: str, text: str, label: Label, note: Note) -> list[Span]:
    spans, in_range = label.spans, _in_range(context, label.spans)
    there = f"holds {show(quote(context, spans))}" if in_range else _out_of_range(context)
    found = f"{show(text)} is labelled at {_written(spans)}, which {there}"
    unplaced = spans[0][0] == -1  # The usual mark of an answer that was never located.
    if unplaced:
        found = f"{show(text)} is labelled with the start -1"
    if not text:
        note(Kind.DISAGREE, f"no annotation is given for {_written(spans)}, which {there}")
        return _spans_without_text(context, spans, note)
    recounts = list(_recounts(context, spans))
    matches: list[Span] = []

    def candidates() -> Iterator[tuple[Kind, list[Span] | None]]:
        if in_range and quote(context, spans) == text.strip():
            yield Kind.RESPACED, spans
        yield from ((kind, new) for kind, new in recounts if quote(context, new) == text)
        if len(spans) > 1 or text not in context:
            for kind, new in [(Kind.RESPACED, spans), *recounts]:
                if _in_range(context, new) and quote(context, new).split() == text.split():
                    yield kind, new
        if len(spans) > 1:
            yield Kind.MOVED, _move_fragments(context, text, spans)
        else:
            matches.extend(occurrences(context, text) or _matches(context, text, retyped=False))
            yield Kind.MOVED, _nearest(context, matches, spans[0][0])

    for kind, new in candidates():
        if new:
            note(kind, f"{found}; now {_written(new)}")
            return new
    if in_range and label.offsets_win:
        note(Kind.DISAGREE, found)
        return spans
    if matches:
        note(Kind.AMBIGUOUS, f"{found}; {_show_matches(text, matches)}")
    else:
        note(Kind.NOT_FOUND if in_range or unplaced else Kind.OUT_OF_RANGE, found)
    return []


def _spans_without_text(context: str, spans: list[Span], note: Note) -> list[Span]:
    """With no text to compare, offsets are recounted only if that gives whole words."""

    def whole(spans: list[Span]) -> bool:
        return (
            _in_range(context, spans)
            and not _edged_with_space(context, spans)
            and all(on_word_edges(context, *span) for span in spans)
        )

    if not whole(spans):
        recounts = _recounts(context, spans)
        fits = {tuple(new): kind for kind, new in recounts if kind != Kind.BYTES and whole(new)}
        if len(fits) == 1:
            new = list(next(iter(fits)))
            note(fits[tuple(new)], f"{_written(spans)} is now {_written(new)}")
            return new
    if not _in_range(context, spans):
        raise DataError(
            f"the span {_written(spans)} {_out_of_range(context)}, and has no text to find it by. "
            "Offsets count characters from 0, and the end is exclusive."
        )
    return spans


def _matches(context: str, text: str, retyped: bool) -> list[Span]:
    """The spans that match `text`. Unless it was retyped, only white space may differ."""
    if retyped:
        return locate(context, text)
    words = text.split()
    same = [(a, b) for a, b in locate(context, text) if context[a:b].split() == words]
    return same or occurrences(context, text.strip())


def _nearest(context: str, matches: list[Span], start: int) -> list[Span] | None:
    """The only match, or one that is less than half as far away as any other."""
    if start < 0 or start > len(context):
        return matches if len(matches) == 1 else None
    ranked = sorted((abs(span[0] - start), span) for span in matches)
    if len(ranked) == 1 or (ranked and 2 * ranked[0][0] < ranked[1][0]):
        return [ranked[0][1]]
    return None


def _move_fragments(context: str, text: str, spans: list[Span]) -> list[Span] | None:
    """Cut the text by the fragments' lengths, and move each piece to its nearest match."""
    moved: list[Span] = []
    at = 0
    for start, end in spans:
        piece = text[at : at + end - start]
        moved += _nearest(context, occurrences(context, piece), start) or []
        at += end - start + 1
    return moved if len(moved) == len(spans) and quote(context, moved) == text else None


def _recounts(context: str, spans: list[Span]) -> Iterator[tuple[Kind, list[Span]]]:
    """The spans in code points, under each other way of counting that would change them."""
    for kind, offsets in _countings(context):
        new = [(bisect_left(offsets, start), bisect_left(offsets, end)) for start, end in spans]
        if new != spans and spans[0][0] >= 0 and _in_range(context, new):
            yield kind, new


@lru_cache(maxsize=1)
def _countings(context: str) -> list[tuple[Kind, list[int]]]:
    """For each way of counting, the offset that it gives to each code point."""
    countings = []
    # The text as each way sees it, with NUL in place of a character that it does not count.
    texts = {Kind.UTF16: context}
    if "\r\n" in context:
        texts[Kind.CRLF] = context.replace("\r\n", "\0\n")
        countings.append((Kind.CRLF, [int(c != "\0") for c in texts[Kind.CRLF]]))
    if max(context, default="") > "\uffff":
        for kind, text in texts.items():
            countings.append((kind, [(c != "\0") + (c > "\uffff") for c in text]))
    if not context.isascii():
        countings.append((Kind.BYTES, list(map(len, map(str.encode, context)))))
    return [(kind, list(accumulate(widths, initial=0))) for kind, widths in countings]


def quote(context: str, spans: list[Span]) -> str:
    """The text at `spans`, with one space between the fragments."""
    return " ".join([context[start:end] for start, end in spans])


def _in_range(context: str, spans: list[Span]) -> bool:
    return all(0 <= start < end <= len(context) for start, end in spans)


def _edged_with_space(context: str, spans: list[Span]) -> bool:
    return any(context[start].isspace() or context[end - 1].isspace() for start, end in spans)


def _cuts_word(context: str, at: int) -> bool:
    """A number may be labelled apart from the letters that it touches, as in 17yo or 5kg."""
    pair = context[max(0, at - 1) : at + 1]
    return (
        pair.isalnum()
        and pair[0].isdigit() == pair[-1].isdigit()
        and not on_word_edges(context, at, at)
    )


def _out_of_range(context: str) -> str:
    return f"is out of range for a context of {len(context):,} characters"


def _written(spans: list[Span]) -> str:
    return " ".join(f"[{start},{end})" for start, end in spans)


def _show_matches(text: str, matches: list[Span]) -> str:
    if not matches:
        return f"{show(text)} is not in the context"
    return f"{show(text)} occurs {len(matches)} times, as at {_written(matches[:3])}"
