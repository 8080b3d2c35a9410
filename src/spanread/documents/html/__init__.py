"""The text of an HTML file, as a browser shows it."""

import re
from itertools import accumulate

from spanread.documents import limits
from spanread.documents.blocks import assemble
from spanread.documents.decoding import decode
from spanread.errors import DataError
from spanread.records import Document

# Tags that hold blocks and must be closed. The parser's time grows with the square of their depth.
_NESTING = re.compile(r"<(/?)(?:div|span|table|ul|ol|dl|section|article|blockquote)\b", re.I)


def from_html(content: bytes, name: str) -> Document:
    """What a browser shows with the page's own styles, when it runs no script."""
    from selectolax.lexbor import LexborHTMLParser

    from spanread.documents.html.content import Content

    limits.HTML_TAGS.check(content.count(b"<"), name)
    text = decode(content, name)
    steps = (-1 if closes else 1 for closes in _NESTING.findall(text))
    limits.HTML_DEPTH.check(max(accumulate(steps), default=0), f"The nesting of {name}")
    try:
        return assemble(Content(LexborHTMLParser(text), text.count("<"), name).blocks(), name)
    except RecursionError:
        raise DataError(
            f"{name} has a style or an equation that is nested too deeply. Save the page as text."
        ) from None
