"""Placing what a language model quoted: exactly, in fragments, or by a close match.

A close match forgives slips of the pen. It never forgives a change of meaning that can be seen
from the words alone: another number, a negation, or one word in place of another.
"""

from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA, LCSseq, Levenshtein

from spanread.text.locate import fold, loose_matches, occurrences
from spanread.text.scripts import UNSPACED, WORD
from spanread.text.spans import Span

_CLOSE, _CLOSE_FOR_ONE_WORD = 0.85, 0.9
_SHORTEST_MISSPELT, _FEWEST_WITH_A_WRONG_CHARACTER = 5, 8
_LONGEST_GAP, _NEARBY = 300, 100

_ELLIPSIS = regex.compile(r"\[?(?:\.{3,}|…+)\]?")
# Matches at an offset inside a word or a number. "500" may still be cut from "500mg".
_INSIDE = regex.compile(
    r"(?<=\p{Cased})(?=\p{Cased}|['’]t\b)|(?<=\d)(?=\d|\.\d|,\d{3}\b)"
    r"|(?<=\d\.)(?=\d)|(?<=\d,)(?=\d{3}\b)"
)
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_TERM = regex.compile(
    rf"[{UNSPACED}]|(?:(?<!\S)[-−])?\d+(?:[.,]\d+)*|{_LETTER}+(?:['’]t\b)?|[\p{{Sc}}\p{{Sm}}%％]",
    regex.V1,
)
_THOUSANDS = regex.compile(r",(?=\d{3}\b)")
_CHARACTER = regex.compile(rf"[{UNSPACED}]")
_SLIGHT = regex.compile(r"an?|the|of|in|on|at|to|is|are|was|were|its?|s|and|that|[的地得了之]")
# Numbers, signs, lone letters, negations, and Chinese characters that have a plain opposite.
_WEIGHTY = regex.compile(
    r".*[\d\p{Sc}\p{Sm}%].*|[b-rt-z]|.*n't|no[rnt]?|none|never|neither|without|cannot|nothing"
    r"|den(?:y|ies|ied)|negative|absent|hardly|rarely|ne|pas|sans|sin|nicht|kein\w*|ohne|не|нет"
    r"|zero|one|two|three|eleven|twelve|first|second|third|half|twice|hundreds?|thousands?"
    r"|(?:twen|thir|fou?r|fi[fv]|six|seven|eigh|nin|ten)[et]?(?:teen|ty|y|een)?(?:th|h)?"
    r"|(?:m|b|tr)illions?|[不没沒无無未非否勿莫别零〇一二两兩三四五六七八九十百千万萬亿億半]"
    r"|[东東西南北左右上下前后後内外高低增减減升降大小多少阴陰阳陽男女]"
)


@dataclass(frozen=True)
class Quotation:
    """Quoted words. `around` has guesses at what stands just before and just after them."""

    words: str
    around: tuple[tuple[str, str], ...] = ()


class Place(NamedTuple):
    """`score` is the likeness of the words, from 0 to 1, halved if the occurrence is a guess."""

    spans: list[Span]
    score: float


def place(
    text: str, quotation: Quotation, question: str = "", taken: Container[Span] = ()
) -> Place | None:
    """Where `text` has the quotation, in which an ellipsis may stand between fragments.

    Of several occurrences it is the one whose surroundings were quoted, and failing that the one
    nearest to the question's words that is not yet `taken`.
    """
    words = quotation.words.strip()
    fragments = [part.strip() for part in _ELLIPSIS.split(words) if part.strip()]
    whole = [Place([span], 1.0) for span in _exact(text, words)]
    if not (places := whole or list(_chains(text, fragments))):
        return None

    def fit(one: Place) -> tuple[int, bool, int]:
        start, end = one.spans[0][0], one.spans[-1][1]
        alike = max((_alike(text, start, end, *pair) for pair in quotation.around), default=0)
        return alike, text[start:end] == words, (start - end) * (len(one.spans) > 1)

    fits = list(map(fit, places))
    most = max(fits)
    best = [one for one, its in zip(places, fits, strict=True) if its == most]
    if len(best) == 1:
        return best[0]
    free = [one for one in best if not all(span in taken for span in one.spans)]
    guess = max(free or best, key=lambda one: _nearness(text, one.spans, question))
    return Place(guess.spans, guess.score / 2)


def _exact(text: str, words: str) -> list[Span]:
    spans = {*occurrences(text, words), *loose_matches(text, words)}
    return sorted(span for span in spans if not any(_INSIDE.match(text, at) for at in span))


def _chains(text: str, fragments: list[str]) -> Iterator[Place]:
    """The fragments in order, each at its first place after the one before."""
    found, score = {}, 1.0
    for fragment in dict.fromkeys(fragments):
        if not (spans := _exact(text, fragment)):
            if not (close := _close(text, fragment)):
                return
            spans, score = _exact(text, close[0]), min(score, close[1])
        found[fragment] = spans
    for first in found[fragments[0]] if fragments else ():
        chain = [first]
        for fragment in fragments[1:]:
            spans, end = found[fragment], chain[-1][1]
            at = bisect_left(spans, (end, end))
            if at == len(spans) or spans[at][0] > end + _LONGEST_GAP:
                break
            chain.append(spans[at])
        else:
            yield Place(chain, score)


def _alike(text: str, start: int, end: int, before: str, after: str) -> int:
    """How many of the quoted characters on either side of a span are there."""
    left, right = _letters(before)[-_NEARBY:], _letters(after)[:_NEARBY]
    behind = _letters(text[max(0, start - 3 * _NEARBY) : start])[::-1][: len(left)]
    ahead = _letters(text[end : end + 3 * _NEARBY])[: len(right)]
    return LCSseq.similarity(left[::-1], behind) + LCSseq.similarity(right, ahead)


def _letters(text: str) -> str:
    return "".join(WORD.findall(text)).casefold()


def _nearness(text: str, spans: list[Span], question: str) -> float:
    asked = {word for word in WORD.findall(question.casefold()) if not _SLIGHT.fullmatch(word)}
    start, end = spans[0][0], spans[-1][1]
    return sum(
        1 / (1 + max(start - word.end(), word.start() - end, 0))
        for word in WORD.finditer(text, max(0, start - _NEARBY), end + _NEARBY)
        if word[0].casefold() in asked
    )


def _close(text: str, words: str) -> tuple[str, float] | None:
    """The stretch of `text` that `words` miscopy, and how like them it is."""
    found = list(_TERM.finditer(text))
    terms = [_term(one[0]) for one in found]
    written = [_term(one) for one in _TERM.findall(words)]
    if not terms or not 0 < len(written) <= 2 * len(terms):
        return None
    known = dict.fromkeys(terms)
    quoted = [term if term in known else _respelt(term, list(known)) for term in written]
    first, stop = _align(quoted, terms)
    steps = Levenshtein.opcodes(quoted, terms[first:stop])
    same = [step for step in steps if step.tag == "equal"]
    changes = (
        (quoted[s.src_start : s.src_end], terms[first + s.dest_start : first + s.dest_end])
        for s in steps
        if s.tag != "equal"
    )
    if not same or not all(_harmless(*change, len(quoted)) for change in changes):
        return None
    if not _CHARACTER.match(words):
        first, stop = first + same[0].dest_start, first + same[-1].dest_end
    likeness = fuzz.ratio(_gist(written), _gist(terms[first:stop])) / 100
    if likeness < (_CLOSE if len(written) > 1 else _CLOSE_FOR_ONE_WORD):
        return None
    return text[found[first].start() : found[stop - 1].end()], min(likeness, 0.99)


def _term(word: str) -> str:
    return _THOUSANDS.sub("", fold(word))


def _gist(terms: Sequence[str]) -> str:
    return "".join(term for term in terms if not _SLIGHT.fullmatch(term))


def _respelt(term: str, known: list[str]) -> str:
    """A known word one slip away. A first letter is no slip: "typical" is not "atypical"."""
    if len(term) < _SHORTEST_MISSPELT or _WEIGHTY.fullmatch(term):
        return term
    near = process.extract(term, known, scorer=OSA.distance, score_cutoff=1)
    return next((w for w, *_ in near if w[:2] == term[:2] and not _WEIGHTY.fullmatch(w)), term)


def _align(quoted: list[str], terms: list[str]) -> Span:
    """The run of `terms` that is fewest edits from `quoted`, and then most like it."""
    rough = fuzz.partial_ratio_alignment(quoted, terms)
    assert rough is not None
    slack = range(-(len(quoted) // 5) - 2, len(quoted) // 5 + 3)

    def cost(run: Span) -> tuple[int, int, int]:
        part = terms[slice(*run)]
        shared = LCSseq.similarity(quoted, part)
        return Levenshtein.distance(quoted, part), -shared, abs(len(part) - len(quoted))

    first, stop = rough.dest_start, rough.dest_end
    for _ in range(2):
        first, stop = min(((max(0, first + by), stop) for by in slack), key=cost)
        first, stop = min(((first, max(0, min(len(terms), stop + by))) for by in slack), key=cost)
    return first, stop


def _harmless(added: list[str], missed: list[str], length: int) -> bool:
    """Whether a quotation of `length` terms may have `added` where the text has `missed`."""
    if any(map(_WEIGHTY.fullmatch, added + missed)):
        return False
    new, old = _gist(added), _gist(missed)
    if _CHARACTER.search(new):
        return len(new) == 1 and len(old) <= 1 and length >= _FEWEST_WITH_A_WRONG_CHARACTER
    return not (new and old)
