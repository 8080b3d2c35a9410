"""The text of a Word file."""

import io
from typing import Any

from spanread.documents import limits
from spanread.documents.html import _BREAK, _tidy
from spanread.errors import DataError
from spanread.records import Document

_WORD_PARTS = ("footnotes", "endnotes", "header", "footer")
# Settings, tracked deletions, ruby glosses, and the second copy that Word keeps of a text box.
_WORD_UNSEEN = {"pPr", "del", "moveFrom", "rt", "Fallback"}
_WORD_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def from_docx(content: bytes, name: str) -> Document:
    """The body with its tables in place and tracked changes accepted; then notes and headers."""
    import docx
    from docx.oxml.parser import parse_xml

    try:
        # Parsed XML takes many times its size in memory, and a picture only its own.
        limits.check_archive(io.BytesIO(content), name, lambda part: "/media/" not in part)
        document = docx.Document(io.BytesIO(content))
        parts = [document.element] + [
            parse_xml(link.target_part.blob)
            for kind in _WORD_PARTS
            for link in document.part.rels.values()
            if link.reltype.endswith(f"/{kind}")
        ]
    except DataError:
        raise
    except Exception:  # zipfile, zlib, lxml and python-docx share no narrower class.
        raise DataError(
            f"{name} is damaged, has a password or is not a Word document. "
            "Open it in Word and save it as .docx with no password."
        ) from None
    if any(link.reltype.endswith("/aFChunk") for link in document.part.rels.values()):
        raise DataError(
            f"{name} keeps some of its text in an embedded file. Open it in Word and save it again."
        )
    return Document(_tidy("".join(map(_word_text, parts))), name)


def _word_text(element: Any) -> str:
    # python-docx's own `text` leaves out insertions, content controls and text boxes.
    tag = str(element.tag).rpartition("}")[2]
    if tag in _WORD_UNSEEN:
        return ""
    if tag == "t":
        return element.text or ""
    inner = _WORD_CHARACTERS.get(tag) or "".join(map(_word_text, element))
    if tag == "tc":
        return inner.strip() + "\t"
    return _BREAK + inner + _BREAK if tag in ("p", "tr") else inner
