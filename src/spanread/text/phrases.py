"""Simple English and Chinese grammar: the items of an enumeration, and negation."""

import regex

from spanread.text.spans import Span

NEGATION = regex.compile(
    r"(?i)\b(no(?!\.\s?\d)|not|never|neither|nor|cannot|den(y|ies|ied)|prohibited|forbidden|banned)\b"
    r"|n['’]t\b|[不没沒无無未]|禁止|严禁"
)

# Brackets before a capital are part of a name, as in "Acme (UK) Limited".
_ASIDE = r"[(（][^()（）]*(?:[)）](?!\s\p{Lu}\p{Ll})|$)"
# A description or an address after a name runs up to the "and" before the next name.
_APPOSITION = r"""(?:,?\s+(?:an?|whose|which|who|having|located)\s | ,\s+(?:with|as)\s
    | [,\n]\s*\d{2,}\s+\p{Lu}) (?s:.*?) (?=[,;)）\n]\s*and\s+(?:the\s+)?\p{Lu}|$)"""
# A name may end in a comma and an abbreviation, as in "Acme, Inc." and "Smith, Jr.".
_SUFFIX = r"(?i:inc|ltd|llc|llp|plc|corp|co|lp|jr|sr|ag|gmbh|limited|(?:\p{L}\.){1,3}\p{L})\b"
_SEPARATOR = regex.compile(
    rf"""(?:{_ASIDE} | (?<=\p{{Lu}}[\w.]*(?:\s*{_ASIDE})?){_APPOSITION} | [;；、，]|以及|\n\s*\n
        | (?<=\s)(?i:and)(?=\s) | ,(?!\d|\s*{_SUFFIX}))""",
    regex.VERBOSE,
)
_ITEM = regex.compile(r"(?s)[\w$€£¥].*[\w%](?:(?<=\b\p{Lu}\p{L}{0,3})\.)?|\w")


def list_items(text: str, start: int, end: int) -> list[Span]:
    """The items that `text[start:end]` enumerates, without the asides that describe them."""
    cuts = [at for found in _SEPARATOR.finditer(text, start, end) for at in found.span()]
    edges = [start, *cuts, end]
    items = (_ITEM.search(text, *piece) for piece in zip(edges[::2], edges[1::2], strict=True))
    return [item.span() for item in items if item] or [(start, end)]
