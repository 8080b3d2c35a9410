"""The text of a Word file, as a reader of its pages sees it."""

import io
import zlib
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from spanread.documents import limits
from spanread.documents.blocks import assemble
from spanread.documents.docx.content import Content
from spanread.documents.docx.package import Package
from spanread.errors import DataError
from spanread.records import Document

# zipfile raises RuntimeError for a password, and XML that is nested too deeply raises a subclass.
_DAMAGE = (BadZipFile, zlib.error, ParseError, EOFError, LookupError, RuntimeError, ValueError)


def from_docx(content: bytes, name: str) -> Document:
    """The body with its tables and notes, tracked changes accepted; then headers and footers."""
    try:
        # Parsed XML takes many times its size in memory. Pictures are never unpacked.
        limits.check_archive(io.BytesIO(content), name, lambda part: "media/" not in part)
        with ZipFile(io.BytesIO(content)) as archive:
            return assemble(Content(Package(archive, name)).blocks(), name)
    except DataError:
        raise
    except _DAMAGE:
        raise DataError(
            f"{name} is damaged, has a password or is not a Word document. "
            "Open it in Word and save it as .docx with no password."
        ) from None
