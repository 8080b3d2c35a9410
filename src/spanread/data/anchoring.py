"""Finding the answer of a table's row in its document, whose text may have changed since.

A row has the answer's words, its outer offsets and its sentence. The offsets go stale when the file
is edited, or when another release extracts its text differently. The sentence then says which
occurrence of the words was meant.
"""

from collections.abc import Iterator
from itertools import product

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from spanread.records import Span
from spanread.text.locate import fold, locate, loose_matches, occurrences, on_word_edges

# How alike, from 0 to 100, a stretch of text must be to count as a row's sentence.
_SAME_SENTENCE = 70
# How many characters a changed sentence may have gained at either end.
_SLACK = 20


def find_again(context: str, answer: str, bounds: Span | None, sentence: str) -> list[Span]:
    """The answer's fragments in `context`, or none if its place cannot be told."""
    there = fragments(context, answer, *bounds) if bounds else []
    if bounds and there:
        around = context[max(0, bounds[0] - 2 * len(sentence)) : bounds[1] + 2 * len(sentence)]
        if _inside(around, sentence, min(bounds[0], 2 * len(sentence))):
            return there
    near = bounds[0] if bounds else 0
    if (found := _find_sentence(context, sentence, near)) is None:
        return there
    left, right = max(0, found[0] - _SLACK), found[1] + _SLACK
    text = context[left:right]
    places = [[span] for span in loose_matches(text, answer)] or _scattered(text, answer)
    places = places or list(_changed(text, answer, sentence))
    places = places or [[span] for span in occurrences(text, answer)]
    moved = [[(left + start, left + end) for start, end in place] for place in places]

    def distance(spans: list[Span]) -> tuple[bool, int, int]:
        outside = spans[0][0] < found[0] or spans[-1][1] > found[1]
        return outside, len(spans), abs(spans[0][0] - near)

    return min(moved, key=distance, default=there)


def fragments(context: str, answer: str, start: int, end: int) -> list[Span]:
    """The pieces of `context` that spell `answer` from `start` to `end`, or none if none do."""
    words = answer.split()
    if not (words and 0 <= start < end <= len(context)):
        return []
    text = context[start:end]
    if text.split() == words:
        return [(start, end)]
    ends = list(_leading(text, words))
    starts = [len(text) - at for at in _leading(text[::-1], [w[::-1] for w in reversed(words)])]
    if not ends or not starts:
        return []
    cuts = [
        (at, starts[len(words) - n - 1])
        for n, at in enumerate(ends, 1)
        if 0 < len(words) - n <= len(starts) and at <= starts[len(words) - n - 1]
    ]
    if cuts:  # A footer may repeat a word of the answer, but it has lines of its own.
        a, b = max(cuts, key=lambda cut: _at_line_ends(text[cut[0] : cut[1]]))
        return [(start, start + a), (start + b, end)]
    if len(ends) + len(starts) >= len(words):
        return []
    spans, at = [(0, ends[-1])], ends[-1]
    middle = words[len(ends) : len(words) - len(starts)]
    while middle:  # Each further fragment is the longest run of the words that come next.
        rest = text[at : starts[-1]]
        runs = [
            (list(_leading(rest[a:], middle)), on_word_edges(rest, a, b), -a)
            for a, b in occurrences(rest, middle[0])
        ]
        if not runs:
            return []
        run, _, back = max(runs, key=lambda run: (len(run[0]), *run[1:]))
        spans.append((at - back, at := at - back + run[-1]))
        middle = middle[len(run) :]
    return [(start + a, start + b) for a, b in [*spans, (starts[-1], len(text))]]


def _leading(text: str, words: list[str]) -> Iterator[int]:
    """Where each of `words` ends, for as long as `text` begins with them."""
    at = 0
    for n, word in enumerate(words):
        before = at
        while text[at : at + 1].isspace():
            at += 1
        if not text.startswith(word, at) or (n and at == before):
            return
        yield (at := at + len(word))


def _at_line_ends(gap: str) -> int:
    return sum(edge in "\r\n\f" for edge in (gap.strip(" ")[:1], gap.strip(" ")[-1:]))


def _inside(text: str, sentence: str, at: int) -> bool:
    """Whether `text` has `sentence` around the offset `at`."""
    wanted, position = "".join(sentence.split()), len("".join(text[:at].split()))
    found = occurrences("".join(text.split()), wanted)
    return not wanted or any(start <= position < end for start, end in found)


def _find_sentence(context: str, sentence: str, near: int) -> Span | None:
    """The nearest copy of `sentence`, or else the span that is most like it."""
    if not sentence.strip():
        return None
    if not (copies := loose_matches(context, sentence)):
        spaced = context.translate(dict.fromkeys(map(ord, "\t\r\n\f\xa0"), " "))
        if like := fuzz.partial_ratio_alignment(sentence, spaced, score_cutoff=_SAME_SENTENCE):
            # Its edges may lie in the text around it, which differs between its copies.
            edge = (like.dest_end - like.dest_start) // 8
            found = occurrences(spaced, spaced[like.dest_start + edge : like.dest_end - edge])
            copies = [(start - edge, end + edge) for start, end in found]
    return min(copies, key=lambda span: max(span[0] - near, near - span[1]), default=None)


def _scattered(text: str, answer: str) -> list[list[Span]]:
    """The places where `text` has the answer's words with something between them."""
    words = answer.split()
    if len(words) < 2:
        return []
    firsts, lasts = (locate(text, word)[:20] for word in (words[0], words[-1]))
    found = (fragments(text, answer, first[0], last[1]) for first, last in product(firsts, lasts))
    whole = [spans for spans in found if spans and all(on_word_edges(text, *s) for s in spans)]
    return sorted(whole, key=lambda spans: spans[-1][1] - spans[0][0])[:1]


def _changed(text: str, answer: str, sentence: str) -> Iterator[list[Span]]:
    """The span that aligns with the answer in `sentence`, if it only gained or lost characters.

    That is how "50 g" becomes "50 μg", or "$120 $80" becomes "$80" without its struck-out price.
    """
    same = [block for block in Indel.opcodes(sentence, text) if block.tag == "equal"]
    moved = {
        a.src_start + n: a.dest_start + n for a in same for n in range(a.src_end - a.src_start)
    }
    for start, end in locate(sentence, " ".join(answer.split())):
        if kept := [moved[at] for at in range(start, end) if at in moved and sentence[at] != " "]:
            first, last = kept[0], kept[-1] + 1
            old, new = fold(answer), fold(text[first:last])
            only_one_way = Indel.distance(old, new) == abs(len(old) - len(new))
            near_in_size = len(old) <= 3 * len(new) and len(new) <= 2 * len(old) + 2
            if only_one_way and near_in_size and on_word_edges(text, first, last):
                yield [(first, last)]
