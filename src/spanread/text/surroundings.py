"""The little of a text that an answer keeps, so that a notebook can show it in its place."""

from collections.abc import Sequence
from typing import Any

from spanread.text.highlight import Mark, excerpts, to_html
from spanread.text.spans import Span, merge_spans

_KEPT_WHOLE = 1500


class Surroundings:
    """A short text, or excerpts of a long one. Pickled or deeply copied, it becomes None."""

    __slots__ = ("key", "length", "stretches")

    def __init__(self, text: str, spans: Sequence[Span]) -> None:
        self.key, self.length = hash(text), len(text)
        kept = [(0, len(text))] if len(text) <= _KEPT_WHOLE else excerpts(text, spans)
        self.stretches = tuple((start, text[start:end]) for start, end in kept)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


def draw(known: Sequence[Surroundings], marks: Sequence[Mark]) -> str:
    """HTML for all that is known of one text."""
    stretches = sorted(stretch for one in known for stretch in one.stretches)
    parts, at = [], 0
    for start, text in stretches:
        parts += [" " * (start - at), text[max(at - start, 0) :]]
        at = max(at, start + len(text))
    shown = merge_spans((start, start + len(text)) for start, text in stretches)
    return to_html("".join(parts).ljust(known[0].length), marks, shown)
