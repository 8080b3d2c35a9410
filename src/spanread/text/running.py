"""Running headers and footers: the lines that repeat at the top or bottom of a text's pages."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import chain

from spanread.text.spans import Span

# A header or a footer has at most this many lines, each of at most this length.
_MOST_LINES, _LONGEST_LINE = 4, 300
# A line is running if this share of the pages has it (odd and even pages may differ), or this many.
_SHARE, _ENOUGH_PAGES = 0.4, 5
_PAGE, _LINE = re.compile(r"[^\f]+"), re.compile(r"\S(?:[^\r\n]*\S)?")
_NUMBER = re.compile(r"(?<!\d)\d{1,4}(?!\d)")
# "Invoice 1041" or "Order no. 7" names what is on its page, even if the next page has the next.
_NUMBERED_THING = re.compile(
    r"(?i)(?!.*\b(?:p|pg|pages?|p[aá]gina|seite|sheet|slide)\b)"
    r"(?:[a-z]+ |.*(?:[#:]|\bno\.?|\bnumber) ?)(?:[a-z]+-?)?[\d-]+"
)


@lru_cache(maxsize=2)
def running_lines(text: str) -> list[Span]:
    """The running lines of a text whose pages are separated by form feeds, in order.

    Two lines are the same if they differ only in a number that counts the pages.
    """
    if "\f" not in text:
        return []
    edges = []  # The candidates from the top and from the bottom of each page.
    counts: Counter[Hashable] = Counter()
    number = at = 0
    for page in _PAGE.finditer(text):
        number, at = number + text.count("\f", at, page.start()), page.start()
        if lines := [line.span() for line in _LINE.finditer(text, *page.span())]:
            top, bottom = (list(_candidates(text, side, number)) for side in (lines, lines[::-1]))
            edges.append((top, bottom))
            counts.update({key for _, keys in top + bottom for key in keys})
    needed = min(max(2, _SHARE * len(edges)), _ENOUGH_PAGES)
    found = set()
    for side in chain(*edges):
        for span, keys in side:
            if max(counts[key] for key in keys) < needed:
                break
            found.add(span)
    return sorted(found)


def _candidates(text: str, spans: list[Span], page: int) -> Iterator[tuple[Span, set[Hashable]]]:
    """The lines from a page's edge inwards that could be running, each with keys to count."""
    lines = [text[start:end] for start, end in spans[: _MOST_LINES + 1]]
    for span, line, inner in zip(spans[:_MOST_LINES], lines, [*lines[1:], ""], strict=False):
        is_table_row = "\t" in line and "\t" in inner
        if is_table_row or len(line) > _LONGEST_LINE:
            return
        line = " ".join(line.split())
        numbered = (
            (line[: n.start()], int(n[0]) - page, line[n.end() :]) for n in _NUMBER.finditer(line)
        )
        yield span, {line} if _NUMBERED_THING.fullmatch(line) else {line, *numbered}


def around_running(text: str, spans: list[Span]) -> list[Span]:
    """The spans, each cut into fragments on either side of any running lines that it crosses."""
    if all(text.find("\f", *span) < 0 for span in spans):
        return spans
    fragments = []
    for start, end in spans:
        crossed = [at for a, b in running_lines(text) if start < a and b < end for at in (a, b)]
        edges = [start, *crossed, end]
        for first, last in zip(edges[::2], edges[1::2], strict=True):
            if words := text[first:last].strip():
                first = text.index(words, first)
                fragments.append((first, first + len(words)))
    return fragments
