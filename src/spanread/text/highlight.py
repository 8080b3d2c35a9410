"""Marking spans in a text: as pieces for a terminal, and as HTML for a page, report or notebook."""

import html
import re
from bisect import bisect_left
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from string import ascii_lowercase
from typing import Literal, NamedTuple

from spanread.text.spans import Span, merge_spans

# An HTML parser would turn CR into LF and drop NUL, and UTF-8 cannot hold a lone surrogate.
_UNSAFE = re.compile("[\r\0\ud800-\udfff]")
_STAND_INS = {"\r": "&#13;", "\0": "\u2400"}
_SPACE = re.compile(r"\s")
_CELL_END = re.compile(r"[\t\n]")
_NEXT_CELL = {"\t": "</td><td>", "\n": "</td></tr><tr><td>"}
_LONGEST_WORD = 20
_LONGEST_LINK = 200
_MOST_NAMED = 16

# The colours are translucent and the text's is inherited, so they suit any background.
CSS = """
.sr-text { white-space: pre-wrap; overflow-wrap: anywhere; unicode-bidi: plaintext;
  line-height: 1.8; text-align: start; }
.sr-text mark { color: inherit; background: none; padding: .12em 0; }
.sr-text .sr-predicted { background-color: rgb(255 184 0 / .36); }
.sr-text .sr-unlikely { text-decoration: underline dashed 1px rgb(128 128 128);
  text-underline-offset: .25em; }
.sr-text .sr-gold { border-bottom: 3px solid rgb(32 140 230); }
.sr-text .sr-link { text-decoration: underline dotted 2px rgb(128 128 128);
  text-underline-offset: .25em; }
.sr-text .sr-unread { opacity: .7; background-image: repeating-linear-gradient(135deg,
  rgb(128 128 128 / .2) 0 1px, transparent 1px 6px); }
.sr-text .sr-current { outline: 2px solid rgb(217 119 6); }
.sr-text table { border-collapse: collapse; white-space: normal; overflow-wrap: normal; }
.sr-text td { padding: .1em .6em; border: 1px solid rgb(128 128 128 / .3); vertical-align: top; }
.sr-break { display: block; height: 0; overflow: hidden; }
.sr-anchor { scroll-margin: 30vh 0; }
.sr-tag::after { content: attr(data-tag); padding: 0 .4em; margin: 0 .15em; border-radius: .7em;
  font: 600 .68em system-ui, sans-serif; vertical-align: .45em; white-space: nowrap;
  color: #201500; background: rgb(255 196 46); }
.sr-tag[data-kind=gold]::after { color: #fff; background: rgb(17 105 184); border-radius: 0; }
.sr-tag[data-kind=unlikely]::after { color: inherit; background: rgb(128 128 128 / .2); }
.sr-gap::after { content: "\\22EF  " attr(data-gap) " \\22EF"; margin: 0 .5em; padding: .1em .6em;
  font: .75em system-ui, sans-serif; white-space: nowrap; opacity: .75; border-radius: 1em;
  background: rgb(128 128 128 / .16); }
@media (forced-colors: active) { .sr-text .sr-predicted { outline: 1px solid; } }
"""


class Piece(NamedTuple):
    text: str
    marked: bool


class Mark(NamedTuple):
    """One answer, of one or more fragments, or the stretches of a text that were not read.

    An `unlikely` answer, such as a runner-up, is underlined and not highlighted.
    `number` is shown after each fragment, and `label` on hovering. `id`, which has no spaces,
    names an anchor before the first fragment, and is in the `data-marks` of the marked text.
    """

    spans: Sequence[Span]
    kind: Literal["predicted", "unlikely", "gold", "unread"] = "predicted"
    number: int | None = None
    label: str = ""
    id: str = ""


def highlight(text: str, spans: Iterable[Span], within: Span | None = None) -> list[Piece]:
    """Pieces that join up to `text`, or to the part `within`. Spans that touch share a piece."""
    at, stop = within or (0, len(text))
    pieces = []
    for start, end in merge_spans(spans):
        start, end = max(start, at), min(end, stop)
        if start < end:
            pieces += [Piece(text[at:start], False), Piece(text[start:end], True)]
            at = end
    pieces.append(Piece(text[at:stop], False))
    return [piece for piece in pieces if piece.text]


def escape(text: str) -> str:
    """`text` for an element or a quoted attribute, with one character for each of its own."""
    return _UNSAFE.sub(lambda found: _STAND_INS.get(found[0], "\ufffd"), html.escape(text))


def excerpts(text: str, spans: Iterable[Span], margin: int = 200, most: int = 3000) -> list[Span]:
    """The stretches about the edges of `spans`, or the text's opening if there are none.

    Earlier spans are served first, until about `most` characters are taken.
    """
    chosen: list[Span] = []
    for edge in [min(max(edge, 0), len(text)) for span in spans for edge in span] or [margin]:
        if sum(end - start for start, end in chosen) >= most:
            break
        start, end = _word_edge(text, edge - margin), _word_edge(text, edge + margin)
        # A gap shorter than the margin would save less than it hides.
        reach = merge_spans([*((a, b + margin) for a, b in chosen), (start, end + margin)])
        chosen = [(a, b - margin) for a, b in reach]
    return [(a if a > margin else 0, b if b < len(text) - margin else len(text)) for a, b in chosen]


def to_html(
    text: str,
    marks: Iterable[Mark],
    shown: Sequence[Span] | None = None,
    *,
    within: Span | None = None,
    table: bool = False,
) -> str:
    """One element, styled by `CSS`, that holds `text` or the `excerpts` of it that are `shown`.

    Marks may overlap. Numbers and gaps are drawn by the style sheet, so the element's text is the
    document's alone. Each gap says how many characters and marked fragments it hides.

    `within` draws one part of a text whose other parts are drawn separately. With `table`, each
    line is a row, with a tab between its cells.
    """
    first, stop = within or (0, len(text))
    everywhere = (fragment for mark in marks for fragment in _fragments(mark, len(text)))
    fragments = [f for f in everywhere if f.start < stop and first < f.end]
    separators = _CELL_END.finditer(text[first:stop].rstrip("\n\f")) if table else ()
    cells = {first + found.end(): _NEXT_CELL[found[0]] for found in separators}
    opening, closing = defaultdict(list), defaultdict(list)
    for at, fragment in enumerate(fragments):
        opening[max(fragment.start, first)].append(at)
        closing[min(fragment.end, stop)].append(at)
    edges = [first, *(edge for span in shown or [(first, stop)] for edge in span), stop]
    gaps = {start: end for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end}
    starts = sorted(max(f.start, first) for f in fragments if f.kind in ("predicted", "gold"))

    parts, hidden_until = [], 0
    inside: OrderedDict[int, _Fragment] = OrderedDict()
    kinds: Counter[str] = Counter()
    for start, end in pairwise(sorted({*edges, *opening, *closing, *cells})):
        parts.append(cells.get(start, ""))
        if start in gaps:
            hidden_until = gaps[start]
            lost = bisect_left(starts, hidden_until) - bisect_left(starts, start)
            parts.append(_gap(hidden_until - start, lost))
        for at in opening.get(start, ()):
            inside[at] = fragment = fragments[at]
            kinds[fragment.kind] += 1
            if fragment.first and fragment.id and fragment.start == start:
                parts.append(f'<span class="sr-anchor" id="{escape(fragment.id)}"></span>')
        if visible := start >= hidden_until:
            named = list(islice(reversed(inside.values()), _MOST_NAMED))
            parts.append(_run(text[start:end], sorted(+kinds), named))
        for at in closing.get(end, ()):
            fragment = inside.pop(at)
            kinds[fragment.kind] -= 1
            if visible and fragment.tag and fragment.end == end:
                parts.append(
                    f'<span class="sr-tag" data-kind="{fragment.kind}" data-tag="{fragment.tag}">'
                    "</span>"
                )
    if table:
        parts = ["<table><tr><td>", *parts, "</td></tr></table>"]
    # Notebooks would typeset whatever lies between two dollar signs.
    return f'<div class="sr-text tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class _Fragment(NamedTuple):
    start: int
    end: int
    kind: str
    tag: str = ""
    label: str = ""
    id: str = ""
    first: bool = False


def _fragments(mark: Mark, length: int) -> Iterator[_Fragment]:
    """A mark's fragments, lettered if they are several, and the short stretches that link them."""
    clipped = ((max(start, 0), min(end, length)) for start, end in mark.spans)
    spans = sorted(span for span in clipped if span[0] < span[1])
    lettered = 1 < len(spans) <= len(ascii_lowercase)
    for at, (start, end) in enumerate(spans):
        letter = ascii_lowercase[at] if lettered else ""
        tag = "" if mark.number is None else f"{mark.number}{letter}"
        yield _Fragment(start, end, mark.kind, tag, mark.label, mark.id, at == 0)
    if mark.kind != "unread":
        for (_, start), (end, _) in pairwise(spans):
            if 0 < end - start <= _LONGEST_LINK:
                yield _Fragment(start, end, "link")


def _run(text: str, kinds: list[str], fragments: list[_Fragment]) -> str:
    # A browser would draw a form feed as a box, or as nothing.
    content = escape(text).replace("\f", '<span class="sr-break">\f</span>')
    if not kinds:
        return content
    attributes = {
        "class": " ".join(f"sr-{kind}" for kind in kinds),
        "data-marks": " ".join(dict.fromkeys(f.id for f in fragments if f.id)),
        "title": "\n".join(dict.fromkeys(f.label for f in fragments if f.label)),
    }
    name = "mark" if "predicted" in kinds or "gold" in kinds else "span"
    written = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items() if value)
    return f"<{name}{written}>{content}</{name}>"


def _gap(characters: int, marks: int) -> str:
    hidden = f"{characters:,} characters" + f", {marks:,} marked" * bool(marks)
    return f'<span class="sr-gap" data-gap="{hidden}"></span>'


def _word_edge(text: str, at: int) -> int:
    at = min(max(at, 0), len(text))
    space = _SPACE.search(text, at, at + _LONGEST_WORD) if at else None
    return space.start() if space else at
