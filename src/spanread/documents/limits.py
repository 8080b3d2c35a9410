"""How large and how deep an input may be. docs/documents.md has the same table."""

from collections.abc import Callable
from typing import IO, NamedTuple

from spanread.errors import DataError

_MB = 10**6


class Limit(NamedTuple):
    most: int
    unit: str
    way_out: str

    def check(self, size: int, what: str) -> None:
        if size > self.most:
            raise DataError(f"{what} is over the limit of {self}. {self.way_out}")

    def __str__(self) -> str:
        return f"{self.most // _MB if self.unit == 'MB' else self.most:,} {self.unit}"


_SPLIT = "Split it into smaller files."

TEXT_FILE = Limit(50 * _MB, "MB", _SPLIT)
DOCUMENT_FILE = Limit(500 * _MB, "MB", _SPLIT)
DOCUMENT_TEXT = Limit(50_000_000, "characters", _SPLIT)
MARKUP = Limit(100 * _MB, "MB", _SPLIT)
UNPACKED = Limit(2**30, "MB", "Split it into smaller files, or save a table as CSV.")
HTML_TAGS = Limit(5_000_000, "tags", _SPLIT)
HTML_DEPTH = Limit(10_000, "levels", "Save the page as text.")
HTML_STYLING = Limit(10**9, "pairs of a tag and a style rule", "Save the page as text.")
TABLE_CELLS = Limit(5_000_000, "cells", "Split it, or save it as CSV.")
RECORD = Limit(2**28, "characters", "Give each record its own line, and split so long a text.")
JSON_FILE = Limit(2**30, "MB", "Save it as JSON Lines.")
DEPTH = Limit(50, "levels", "Flatten it.")
SHEET_ROWS = Limit(2**20, "rows", "Save it as CSV.")


def check_archive(
    file: IO[bytes], name: str, is_markup: Callable[[str], bool] = lambda part: False
) -> None:
    """Refuse an Office file that unpacks too far, before any part is held in memory."""
    from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

    with ZipFile(file) as archive:
        parts = archive.infolist()
        UNPACKED.check(sum(part.file_size for part in parts), f"{name}, unpacked,")
        markup = sum(part.file_size for part in parts if is_markup(part.filename))
        MARKUP.check(markup, f"The markup of {name}, unpacked,")
        # A part that is longer than it says fails its checksum, which is tested in small pieces.
        if {part.compress_type for part in parts} - {ZIP_STORED, ZIP_DEFLATED} or archive.testzip():
            raise BadZipFile("a part of it is damaged")
