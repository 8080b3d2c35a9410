"""Lists that are laid out with an item on each line."""

import regex

from spanread.text.languages import FUNCTION_WORDS
from spanread.text.lexical import overlap
from spanread.text.spans import Span

_MARKER = r"""[^\S\n]* (?: [-–*+]\ | [•◦▪‣●○■·] | \(?(?:\d{1,2}|[a-zA-Z]|[ivx]{2,4})[.)]\s
    | \d{1,2}[、．.](?=\p{Han}) | （[\d一二三四五六七八九十]{1,2}） ) [^\S\n]*"""
# An item goes on in a line that is indented or in lower case, or after a line that is full.
_BULLETED = regex.compile(
    rf"""^(?P<marker>{_MARKER}) (?P<item> \S.*
        (?: \n (?!{_MARKER}) (?:[^\S\n]+\S|\p{{Ll}}|(?<=.{{70}}[^.;:。；\s]\s+)\S) .* )* )""",
    regex.VERBOSE | regex.MULTILINE,
)
_ENDING = regex.compile(r"(?:[,;]\s*(?:and|or)|(?<!\b\p{Lu}\p{L}{0,3})\.|[,;，；。])?\s*$")
# Lines with no marker count only if they are short. Those with a digit are likely an address.
_PLAIN = regex.compile(
    r"(?m)(?:^[^\S\n]*(?P<item>[^\s\d:][^\n\d:]{0,40}[^\s\d:.,])[^\S\n]*(?:\n|\Z))+"
)
# How far a list is followed on either side of an answer, in characters.
_REACH = 3000


def line_items(text: str, start: int, end: int, question: str = "") -> list[Span]:
    """The items of a list of lines that a span runs through; empty if it is no such list.

    If the line that introduces the list has the words of `question`, the whole list is given.
    """
    lines = list(_BULLETED.finditer(text, max(0, start - _REACH), end + _REACH))
    items = [_trimmed(text, *line.span("item")) for line in lines]
    met = [n for n, (a, b) in enumerate(items) if a < end and start < b]
    if not met:
        plain = _PLAIN.match(text, text.rfind("\n", 0, start) + 1, end + _REACH)
        found = [(a, b) for a, b in plain.spans("item") if start <= a and b <= end] if plain else []
        introduced = text[max(0, start - 20) : start].rstrip().endswith((":", "："))
        return found if len(found) > (1 if introduced else 2) else []

    def follows(n: int) -> bool:
        return 0 < n < len(lines) and not text[lines[n - 1].end() : lines[n].start()].strip()

    first, last = met[0], met[-1]
    while follows(first):
        first -= 1
    while follows(last + 1):
        last += 1
    opening = lines[first].start()
    lead_in = text[max(0, opening - 200) : opening].rstrip().rpartition("\n")[2]
    has_item = any(start <= a and b - 1 <= end for a, b in items)
    if has_item and last > first and overlap(question, lead_in, FUNCTION_WORDS | {"all"}) > 0.5:
        return items[first : last + 1]
    return [(max(start, items[n][0]), min(end, items[n][1])) for n in met] if met[1:] else []


def _trimmed(text: str, start: int, end: int) -> Span:
    """An item without the punctuation that closes it."""
    ending = _ENDING.search(text, max(start + 1, end - 20), end)
    return start, ending.start() if ending else end
