"""A Markdown file: its text as stored, and where its headings are."""

import re

from spanread.documents.decoding import decode
from spanread.records import Document

_FRONT_MATTER = re.compile(r"---\r?\n(?:[\w-]+:.*\n)(?:.*\n)*?(?:---|\.\.\.)\r?$", re.MULTILINE)


def from_markdown(content: bytes, name: str) -> Document:
    """Each heading's span has its words, without the `#` signs or the underline."""
    from markdown_it import MarkdownIt

    text = decode(content, name)
    body = front.end() if (front := _FRONT_MATTER.match(text)) else 0
    starts = [body, *(body + end.end() for end in re.finditer(r"\r\n?|\n", text[body:])), len(text)]
    headings = []
    tokens = MarkdownIt().enable("table").disable("inline").parse(text[body:])
    for at, token in enumerate(tokens):
        inline = tokens[at + 1] if token.type == "heading_open" else None
        if inline and inline.map and inline.content:
            lines, (first, after) = inline.content.split("\n"), inline.map
            start = text.find(lines[0], starts[first], starts[first + 1])
            last = text.rfind(lines[-1].strip(), starts[after - 1], starts[after])
            if min(start, last) >= 0:
                headings.append((start, last + len(lines[-1].strip())))
    return Document(text, name, headings=tuple(headings))
