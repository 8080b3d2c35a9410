"""Words and lines on a page. Lengths are in points, x runs to the right, and y runs down."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeVar

from spanread.documents.raised import raised

T = TypeVar("T")

CJK = re.compile("[\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef]")
_BOTH_CJK = re.compile(CJK.pattern * 2)
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")
_PREFIXES = frozenset("$€£¥•◦▪‣")  # These belong to what follows, however far away it is.


class Box(NamedTuple):
    x0: float
    top: float
    x1: float
    bottom: float

    @classmethod
    def around(cls, points: Iterable[tuple[float, float]]) -> "Box":
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    @property
    def area(self) -> float:
        return (self.x1 - self.x0) * (self.bottom - self.top)

    def holds(self, x: float, y: float) -> bool:
        return self.x0 <= x <= self.x1 and self.top <= y <= self.bottom

    def overlaps(self, other: "Box") -> bool:
        across = self.x0 < other.x1 and other.x0 < self.x1
        return across and self.top < other.bottom and other.top < self.bottom

    def turned(self, angle: float) -> "Box":
        if not angle:
            return self
        return Box.around(turn(x, y, angle) for x in self[::2] for y in self[1::2])

    def in_margin(self, y: float, share: float = 0.1) -> bool:
        """Whether y is where a page of this size has its header or footer."""
        return min(y - self.top, self.bottom - y) < share * (self.bottom - self.top)


def turn(x: float, y: float, angle: float) -> tuple[float, float]:
    """A point as it lies once text that runs at `angle` degrees anticlockwise is made level."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return x * cos - y * sin, x * sin + y * cos


@dataclass(slots=True)
class Word:
    """A word, or a part of one in a single style, placed as if it were level."""

    text: str
    x0: float
    x1: float
    y: float  # The baseline.
    size: float
    order: float = 0  # Its place in the order of drawing.
    angle: int = 0
    bold: bool = False
    spaced: bool = True  # White space comes before it.
    detached: bool = False  # It was placed on its own, and does not follow a space.
    shift: int = 0  # 1 if it is raised, and -1 if it is lowered.
    is_field: bool = False

    @property
    def box(self) -> Box:
        return Box(self.x0, self.y - 0.8 * self.size, self.x1, self.y + 0.2 * self.size)

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, self.y - 0.3 * self.size


class Line:
    """Words on one baseline, from left to right."""

    def __init__(self, words: list[Word]) -> None:
        self.words = words
        longest = max([w for w in words if not w.shift] or words, key=lambda word: len(word.text))
        self.y, self.size = longest.y, longest.size
        self.x0, self.x1 = words[0].x0, max(word.x1 for word in words)
        self.top, self.bottom = self.y - 0.8 * self.size, self.y + 0.2 * self.size

    @cached_property
    def bold(self) -> bool:
        return all(word.bold for word in self.words)

    @cached_property
    def order(self) -> float:
        return min(word.order for word in self.words)

    @cached_property
    def text(self) -> str:
        words = self.words
        if _RIGHT_TO_LEFT.search("".join(word.text for word in words)):
            words = sorted(words, key=lambda word: word.order)  # PDFium has ordered these.
        text, last = "", words[0]
        for word in words:
            gap = max(word.x0 - last.x1, last.x0 - word.x1) / max(word.size, last.size)
            touches = -0.3 < gap < 0.05 or (gap < 0.32 and not word.spaced)
            if text and (not touches or word.is_field or last.is_field or _parted(last, word)):
                text += " "
            text += raised(word.text, text, word.shift < 0) if word.shift else word.text
            last = word
        return text

    @cached_property
    def segments(self) -> list["Line"]:
        """The parts of the line between gaps that are wider than a space."""
        parts = split_between(self.words, _have_wide_gap)
        return [self] if len(parts) == 1 or self._is_justified() else list(map(Line, parts))

    def _is_justified(self) -> bool:
        """Whether this is prose whose spaces are evenly stretched, or doubled by a typewriter."""
        after = [(gap, b) for a, b in pairwise(self.words) if (gap := _gap(a, b)) > 0.1]
        detached = sum(word.detached for _, word in after)
        if len(after) < 2 or 0 < detached < max(5, len(after)):
            return False
        narrowest, widest = min(gap for gap, _ in after), max(gap for gap, _ in after)
        stretched = widest - narrowest < 0.1 and widest < 4
        doubled = len(after) > 4 and widest < 2 and narrowest > 0.45 and not after[0][1].detached
        lower = sum(word.text[0].islower() for word in self.words) / len(self.words)
        return (stretched and lower >= 0.5) or (doubled and lower >= 0.4)


def _gap(left: Word, right: Word) -> float:
    """The room between two words, as a share of their size."""
    return (right.x0 - left.x1) / max(left.size, right.size)


def _have_wide_gap(left: Word, right: Word) -> bool:
    return _gap(left, right) > (0.15 if right.detached else 0.7) and left.text not in _PREFIXES


def _parted(last: Word, word: Word) -> bool:
    """Whether words that touch were drawn as separate things, as when a cell overflows."""
    plain = not (word.shift or last.shift)
    return word.spaced and plain and not _BOTH_CJK.match(last.text[-1] + word.text[0])


def split_between(items: list[T], are_apart: Callable[[T, T], bool]) -> list[list[T]]:
    """The items in runs, with a cut between any two neighbours that are apart."""
    runs = [[item] for item in items[:1]]
    for before, item in pairwise(items):
        if are_apart(before, item):
            runs.append([])
        runs[-1].append(item)
    return runs


def lines_of(words: Iterable[Word]) -> list[Line]:
    """Words as lines, from top to bottom."""
    groups: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.y):
        if groups and word.y - groups[-1][0].y < 0.38 * max(word.size, groups[-1][0].size):
            groups[-1].append(word)
        else:
            groups.append([word])
    return [Line(sorted(group, key=lambda word: word.x0)) for group in groups]


def unwrap(lines: Iterable[Line]) -> str:
    """The lines of a table's cell as one."""
    text = ""
    for line in lines:
        joined = re.search(r"\w-$", text[-2:]) or _BOTH_CJK.match(text[-1:] + line.text[0])
        text += line.text if joined or not text else f" {line.text}"
    return text


@dataclass
class PageBlock:
    """A paragraph, or a table if it has `columns`."""

    text: str
    box: Box
    size: float = 0
    bold: bool = False
    columns: list[tuple[float, float]] = field(default_factory=list)
    as_rows: str = ""  # The text with tabs, in case it is the header of the next page's table.
