"""Looking for a second, different answer in the document that gave the first.

A model puts nearly all its probability on one of two statements that conflict, such as a term and
its amendment. So a sentence that matches the question as well as the answer's own, or that revises
something, is judged apart from it.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from spanread.heads.span.decoding import SpanCandidate, SpanSearch, threshold_margin
from spanread.heads.span.hiding import read_without
from spanread.models.settings import Settings
from spanread.reading.batching import ReadingTask
from spanread.text.inputs import Window
from spanread.text.lexical import content_words, stems
from spanread.text.passages import heading_tokens, sentence_edges
from spanread.text.scripts import WORD
from spanread.text.values import ValueType

# The highest scores of two rivals, unless the model's threshold is higher still.
_SCORES = (0.55, 0.45)
_MOST_SUSPECTS, _LONGEST_ANSWER = 3, 8
# The share of the question's words that a sentence needs, without and with a word of revision.
_SHARE, _SHARE_IF_REVISED = 0.65, 0.3
# Without one it must also restate the answer's sentence, and have this share of their words.
_SAME_WORDS = 0.3
# A revision that has none of them counts if it is within so many sentences after the answer.
_NEARBY, _SHORT_SENTENCE = 6, 60
_REVISION = re.compile(
    r"""\b(?:amend(?:ed|ment|s)|addendum|correction|corrected|erratum|supersede[sd]|rescheduled
    |(?:changed|moved|revised|extended|increased|reduced|postponed)\ (?:from|to|until)
    |(?:pushed\ back|brought\ forward|shall\ (?:in|de)crease)\ (?:from|to|until)|rider\ \w
    |is\ (?:now|deleted|replaced)|shall\ now|I\ meant|my\ mistake|typo
    |(?:sorry|apologies)(?!\ (?:for|about|to)\ (?!\w+\ (?:confusion|error|mistake|mix)))
    |actually(?=,)|update(?=:))\b
    | 更正|修改|修订|变更|改为|改到|调整为|补充协议""",
    re.VERBOSE | re.IGNORECASE,
)
# A revision may quote the old value, as in "from $2,300 to $2,500".
_OLD_VALUE = r"""(?<=from\s){0}(?=(?:\s\w+){{0,2}}\sto\s)|{0}(?=["”]?\sis\s(?:deleted|replaced))"""
_VALUE_TYPES = [ValueType(kind) for kind in ("date", "duration", "money", "number")]


class Rival(NamedTuple):
    candidate: SpanCandidate
    # Whether it revises the first answer, and so belongs before it.
    leads: bool


class _Sentence(NamedTuple):
    window: Window
    tokens: range
    words: str
    # The stems of the question that it or its window's heading has.
    matched: set[str]
    # Whether it or the sentence before it speaks of a revision.
    revised: bool
    heading: str

    def revises(self, other: "_Sentence") -> bool:
        """A heading such as "Amendment" counts only against sentences outside its section."""
        apart = self.heading != other.heading
        return self.revised or (apart and bool(_REVISION.search(self.heading)))


def find_rival(
    question: str,
    first: SpanCandidate,
    windows: list[Window],
    search: SpanSearch,
    needed: float,
    int8: bool,
) -> ReadingTask[Rival | None]:
    """A rival in `windows`, which begin with the first answer's own. `search` gives the rules."""
    tokens = windows[0].tokens
    answer, place = tokens.text[first.start : first.end], tokens.covering(first.start, first.end)
    if not place or len(content_words(answer)) > _LONGEST_ANSWER:
        return None
    asked = stems(content_words(question))
    names = stems(w for w in WORD.findall(question)[1:] if w[0].isupper() or w[0].isdigit()) - {"i"}
    sentences = {s.tokens: s for w in windows[::-1] for s in _sentences(w, asked | names)}
    own = next((s for s in sentences.values() if place[0] in s.tokens), None)
    if own is None:
        return None
    following = sorted(one.start for one in sentences if one.start > own.tokens.start)[:_NEARBY]
    topic = stems(filter(str.isalpha, content_words(own.heading)))

    def is_suspect(one: _Sentence) -> bool:
        if one.tokens.start <= place[-1] and place[0] < one.tokens.stop:
            return False
        share = len(one.matched & asked) / max(1, len(asked))
        if one.revises(own) and one.window is own.window and one.tokens.start in following:
            return True
        revision = one.revises(own) or own.revises(one)
        if not (revision or (share >= _SHARE and one.matched >= names | own.matched)):
            return False
        ours, theirs = stems(content_words(own.words)), stems(content_words(one.words))
        if revision:
            related = share >= _SHARE_IF_REVISED or bool(topic and topic <= theirs)
            return related and one.matched >= names & own.matched
        return len(ours & theirs) >= _SAME_WORDS * len(ours | theirs)

    suspects = sorted(filter(is_suspect, sentences.values()), key=lambda s: -len(s.matched))
    # Only a sentence with a value can conflict with a value.
    suspects = [one for one in suspects if _kind(one.words) or not _kind(answer)]
    for one in suspects[:_MOST_SUSPECTS]:
        # A correction may make sense only after the sentence that it corrects.
        alone = one.matched >= own.matched or one.window is not own.window
        start = one.tokens.start if alone else min(one.tokens.start, own.tokens.start)
        stop = one.tokens.stop if alone else max(one.tokens.stop, own.tokens.stop)
        window = replace(
            one.window, stretch=range(start, stop), cut=(False, False), prior=0.0, weight=1.0
        )
        logits = yield from read_without(window, [place, *_old_values(one, answer)], int8)
        outside = [range(start, one.tokens.start), range(one.tokens.stop, stop)]
        second = search.anew(outside)
        second.add(window, logits)
        found = second.best()
        if not found or found.margin < needed:
            continue
        words = tokens.text[found.start : found.end]
        if _conflict(answer, words) and not stems(content_words(words)) <= asked:
            later = one.tokens.start > own.tokens.start
            return Rival(found, one.revises(own) and (later or not own.revises(one)))
    return None


def with_rival(found: list[SpanCandidate], rival: Rival, settings: Settings) -> list[SpanCandidate]:
    """The candidates with the rival among the first two, neither of which scores as certain."""
    pair = [rival.candidate, found[0]] if rival.leads else [found[0], rival.candidate]
    rest = [one for one in found[1:] if not one.overlaps(rival.candidate)]
    least = threshold_margin(settings) + 1e-6
    first, second = (
        min(found[0].margin, max(least, threshold_margin(settings, score))) for score in _SCORES
    )
    return [
        replace(pair[0], cost=-first),
        replace(pair[1], cost=-second),
        *(replace(one, cost=max(one.cost, -second)) for one in rest),
    ]


def _sentences(window: Window, asked: set[str]) -> Iterator[_Sentence]:
    """The sentences of a window of prose. The rows of a table are not rivals of each other."""
    cells, stretch = window.cells(window.stretch), window.stretch
    if window.tokens.named_rows or (cells is not None and cells[0] != cells[-1]):
        return
    edges, shown = sentence_edges(window.tokens), window.tokens.shown_text
    inner = edges[(edges > stretch.start) & (edges < stretch.stop)].tolist()
    headings, lead = heading_tokens(window.tokens, ()), ""
    for start, stop in pairwise([stretch.start, *inner, stretch.stop]):
        words = shown(range(start, stop))
        above = bisect_left(headings, stop, key=lambda run: run.start)
        heading = shown(headings[above - 1]) if above else ""
        matched = asked & stems(WORD.findall(f"{shown(window.heading)} {words}"))
        revised = bool(_REVISION.search(f"{lead} {words}"))
        yield _Sentence(window, range(start, stop), words, matched, revised, heading)
        # A short sentence that says nothing else, such as "Correction.", belongs to the next.
        lead = words if len(words) < _SHORT_SENTENCE and not matched else ""


def _old_values(one: _Sentence, answer: str) -> list[range]:
    """The tokens with which a revision quotes the answer that it replaces."""
    tokens, old = one.window.tokens, re.compile(_OLD_VALUE.format(re.escape(answer)))
    found = old.finditer(tokens.text, *tokens.characters(one.tokens[0], one.tokens[-1]))
    return [tokens.covering(*value.span()) for value in found if one.revised]


def _kind(words: str) -> ValueType | None:
    """The type of the value that some words state, if they state one."""
    return next((kind for kind in _VALUE_TYPES if kind.mention(words)), None)


def _conflict(first: str, second: str) -> bool:
    """Whether two answers are things of one kind, and not the same thing."""
    kind = _kind(first)
    if kind != _kind(second):
        return False
    ours, theirs = (stems(content_words(one)) for one in (first, second))
    if ours <= theirs or theirs <= ours or len(theirs) > _LONGEST_ANSWER:
        return False
    if kind:
        return kind.key(kind.value(first) or first) != kind.key(kind.value(second) or second)
    return first.islower() == second.islower()
