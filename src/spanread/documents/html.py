"""The text of an HTML file."""

import re
from itertools import accumulate
from typing import Any

from spanread.documents import limits
from spanread.documents.decoding import decode
from spanread.records import Document

_BREAK = "\n\n"
_HTML_UNSEEN = ["head", "script", "style", "template", "noscript", "iframe", "svg", "rt", "rp"]
_HTML_BLOCKS = (
    "address article aside blockquote caption dd details div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre section summary "
    "table tr ul"
)
_HTML_ENDINGS = dict.fromkeys(_HTML_BLOCKS.split(), _BREAK) | {"br": "\n", "td": "\t", "th": "\t"}
# In UTF-8, the replacement character or a C1 control: signs of a wrong declaration.
_MISREAD = re.compile(rb"\xef\xbf\xbd|\xc2[\x80-\x9f]")
# Tags that hold blocks and must be closed. The parser's time grows with the square of their depth.
_HTML_NESTING = re.compile(rb"<(/?)(?:div|span|table|ul|ol|dl|section|article|blockquote)\b", re.I)


def from_html(content: bytes, name: str) -> Document:
    """What a browser would show, with a blank line between blocks and a tab between cells."""
    from selectolax.lexbor import LexborHTMLParser

    limits.HTML_TAGS.check(content.count(b"<"), name)
    steps = (-1 if closes else 1 for closes in _HTML_NESTING.findall(content))
    limits.HTML_DEPTH.check(max(accumulate(steps), default=0), f"The nesting of {name}")
    try:
        content.decode()  # A page that was saved anew as UTF-8 often keeps its old declaration.
    except UnicodeDecodeError:
        declared = LexborHTMLParser(content, encoding=True).raw_html
        content = content if _MISREAD.search(declared) else declared
    page = LexborHTMLParser(decode(content, name))
    page.strip_tags(_HTML_UNSEEN)
    pieces = []
    pending: list[tuple[Any, bool]] = [(page.root, False)]  # Too deep for recursion.
    while pending:
        node, verbatim = pending.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif node.is_text_node:
            text = node.text_content
            if not verbatim:
                text = re.sub(r"[ \t\r\n\f]+", " ", text)
                text = text.lstrip(" ") if not pieces or pieces[-1][-1].isspace() else text
            pieces += [text] if text else []
        elif node.is_element_node:
            if ending := _HTML_ENDINGS.get(node.tag):
                pieces += [_BREAK] if ending == _BREAK else []
                pending.append((ending, verbatim))
            children = reversed(list(node.iter(include_text=True)))
            pending += [(child, verbatim or node.tag == "pre") for child in children]
    return Document(_tidy("".join(pieces)), name)


def _tidy(text: str) -> str:
    """No white space at the ends of lines, and one blank line at most between them."""
    lines = "\n".join(line.rstrip() for line in text.split("\n"))
    return re.sub(r"\n{3,}", _BREAK, lines).strip()
