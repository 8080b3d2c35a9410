"""Simple English and Chinese grammar: the items of an enumeration, and negation."""

from itertools import pairwise

import regex

from spanread.text.spans import Span
from spanread.text.values.dates import dates
from spanread.text.values.durations import durations

NEGATION = regex.compile(
    r"(?i)\b(no(?!\.\s?\d)|not|never|neither|nor|cannot|den(y|ies|ied)|prohibited|forbidden|banned)\b"
    r"|n['’]t\b|[不没沒無无未]|禁止|严禁"
)

# Brackets before a capital are part of a name, as in "Acme (UK) Limited".
_ASIDE = r"[(（][^()（）]*(?:[)）](?!\s\p{Lu}\p{Ll})|$)"
# A description or an address after a name runs up to the "and" before the next name.
_APPOSITION = r"""(?:,?\s+(?:an?|whose|which|who|having|located)\s | ,\s+(?:with|as)\s
    | [,\n]\s*\d{2,}\s+\p{Lu}) (?s:.*?) (?=[,;)）\n]\s*and\s+(?:the\s+)?\p{Lu}|$)"""
# A name may end in a comma and an abbreviation, as in "Acme, Inc." and "Smith, Jr.".
_SUFFIX = r"(?i:inc|ltd|llc|llp|plc|corp|co|lp|jr|sr|ag|gmbh|limited|(?:\p{L}\.){1,3}\p{L})\b"
_CONJUNCTION = r"""(?<=\s)(?i:and/or|and|or|as\ well\ as)(?=\s) | 以及|或者?
    | (?<![共缓温总饱协调柔昭呼中])和(?![平谐解尚田])
    | (?<![参參给])[与與] | (?<![埃普涉波])及(?![时其格])"""
_LABEL = r"(?<!\w)\(?(?:[a-h]|[ivx]{1,4}|\d)\)(?=\s)"
_SEPARATOR = regex.compile(
    rf"""{_LABEL} | {_ASIDE} | (?<=\p{{Lu}}[\w.]*(?:\s*{_ASIDE})?){_APPOSITION} | [;；、，•]|\n\s*\n
        | {_CONJUNCTION} | ,(?!\d|\s*{_SUFFIX})""",
    regex.VERBOSE,
)
_ITEM = regex.compile(r"(?s)[\w$€£¥].*[\w%+#](?:(?<=\b\p{Lu}\p{L}{0,3})\.)?|\w")
# Words that belong together, whatever separators they hold.
_UNIT = regex.compile(
    rf"""“[^“”]*” | (?<!\w)"\w[^"]*" | 《[^《》]*》 | \band\s+(?:{_SUFFIX}|Company|Sons?)\b
    | \b\p{{Ll}}+(?:al|ic|ive|ous|ly|-)\s+(?:and|or)\s+\p{{Ll}}+(?:al|ic|ive|ous|ly|-\w+)\s+\w
    | \b(\p{{Lu}}\w+)\s+and\s+\1\b
    | (?i: \bbetween\s+(?:\S+\s+){{1,3}}and\s+(?:\w+\s+)?\W?\d | \b(?:hundred|thousand)\s+and\s
        | \band\s+(?:a|one)[\s-](?:half|quarter) | \bor\s+(?:more|less|so|not|older|later|over)\b
        | \b(?: research\s+and\s+development | terms\s+and\s+conditions | health\s+and\s+safety
            | mergers\s+and\s+acquisitions | profit\s+and\s+loss | supply\s+and\s+demand
            | wear\s+and\s+tear | food\s+and\s+drug | rock\s+and\s+roll | bed\s+and\s+breakfast
            | and\s+(?:tobago|herzegovina|barbuda|nevis) ))""",
    regex.VERBOSE,
)
_MAJOR = regex.compile(rf"[;；•]|\n\s*\n|{_LABEL}")
_COMMA, _JOINING = regex.compile("[,，、]"), regex.compile(_CONJUNCTION, regex.VERBOSE)
_COMPANY = regex.compile(rf"\b{_SUFFIX}\.?$")
_CLAUSE = regex.compile(
    r"\b(?:is|are|was|were|has|have|had|shall|will|may|must|can|would|it|he|she|they|we|but)\b"
)
_PREPOSITION = regex.compile(r"\b(?:of|in|on|to|for|with|by|from|at)\s+(?!\p{Lu})")
# An item with more words is a clause, unless semicolons or labels set it apart.
_LONGEST_ITEM = 8


def list_items(text: str, start: int, end: int) -> list[Span]:
    """The items that `text[start:end]` enumerates, without the asides that describe them."""
    cuts = [at for found in _SEPARATOR.finditer(text, start, end) for at in found.span()]
    edges = [start, *cuts, end]
    found = (_ITEM.search(text, *piece) for piece in zip(edges[::2], edges[1::2], strict=True))
    if not (pieces := [piece.span() for piece in found if piece]):
        return [(start, end)]
    units = [unit.span() for unit in _UNIT.finditer(text, max(0, start - 8), end + 1)]
    values = (value for find in (dates, durations) for value in find(text[start:end]))
    units += [(start + value.start, start + value.end) for value in values]
    inside = [any(a <= c + 1 and d - 1 <= b for a, b in units) for c, d in _gaps(pieces)]
    pieces = _joined(pieces, inside)
    return _joined(pieces, _inner_gaps(text, pieces))


def _gaps(pieces: list[Span]) -> list[Span]:
    return [(before[1], after[0]) for before, after in pairwise(pieces)]


def _joined(pieces: list[Span], joins: list[bool]) -> list[Span]:
    items = pieces[:1]
    for (start, end), join in zip(pieces[1:], joins, strict=True):
        items.append((items.pop()[0] if join else start, end))
    return items


def _inner_gaps(text: str, pieces: list[Span]) -> list[bool]:
    """Which gaps between pieces lie inside an item, because a stronger kind separates the items."""
    gaps = [text[start:end] for start, end in _gaps(pieces)]
    major, comma, joining = ([bool(p.search(g)) for g in gaps] for p in (_MAJOR, _COMMA, _JOINING))
    names = all(text[start].isupper() for start, _ in pieces)
    company = [bool(_COMPANY.search(text, *piece)) for piece in pieces]
    if names and comma[::2] == [True, True] and joining == [False, True, False]:
        return [not company[0], False, not company[2]]  # "Austin, Texas and Reno, Nevada"
    # A list has one closing conjunction: the last that follows an item's plain end, or the last.
    ranks = [(joining[n], major[n] or comma[n] or company[n], n) for n in range(len(gaps))]
    inner = []
    for n, (before, after) in enumerate(pairwise(pieces)):
        if major[n] or company[n]:
            inner.append(False)
        elif joining[n] and not comma[n]:
            other = any(major[n:]) or (ranks[n] < max(ranks) and any(comma + major))
            inner.append(other or _always_together(text, before, after))
        else:
            inner.append(any(major) if comma[n] else text[after[0]].islower())
    return inner


def _always_together(text: str, before: Span, after: Span) -> bool:
    """Whether the text repeats a pair, such as "Marks and Spencer", and has neither word alone."""
    left, right = text[slice(*before)].split()[-1], text[slice(*after)].split()[0]
    pair = text[before[1] - len(left) : after[0] + len(right)]
    return 1 < text.count(pair) == text.count(left) == text.count(right)


def enumerated(text: str, start: int, end: int) -> list[Span]:
    """The items of a span that is plainly a list. Any other span is returned whole."""
    items = list_items(text, start, end)
    words = [text[a:b] for a, b in items]
    gaps = " ".join(text[a:b] for a, b in _gaps(items))
    if len(items) < 2 or _MAJOR.search(gaps):
        listed = len(items) > 1
    elif "，" in gaps or any(map(_CLAUSE.search, words)):
        listed = False
    elif not _JOINING.search(gaps) and "、" not in gaps:  # Commas alone also make up addresses.
        listed = len(items) > 2 and not any(regex.search(r"^\d+ \p{Lu}|\d{4}", w) for w in words)
    else:
        listed = len(items) > 2 or not _PREPOSITION.search(words[0])
    short = _MAJOR.search(gaps) or all(len(one.split()) <= _LONGEST_ITEM for one in words)
    return items if listed and short else [(start, end)]
