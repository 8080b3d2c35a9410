"""Where bytes become text. Newlines are never translated, and only the file's own BOM goes."""

import logging
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from io import SEEK_END, BytesIO, TextIOWrapper
from pathlib import Path
from typing import BinaryIO

from spanread.documents import limits
from spanread.errors import DataError

_SAMPLE, _BLOCK = 4 * 2**20, 2**20
# Every other byte is a whole character in UTF-8 and in GB18030.
_WITHIN_CHARACTERS = bytes(range(0x30, 0x100))
_BOM = "\ufeff"
_MARKED = ("utf_32_le", "utf_32_be", "utf_16_le", "utf_16_be", "gb18030")
# What GB18030 usually holds, and Windows-1252 seldom: its accents stand within Latin words.
_CHINESE = re.compile(
    rb"""(?<![A-Za-z\xab]) (?!\xab)  # Any run, or one rare character, that is in no word or quote.
      (?: (?:[\x81-\xfe][@-~\x80-\xfe]){2,} | [\xd8-\xfe][\xa1-\xfe] ) (?![A-Za-z])
    | (?<![A-Z]) [\xb0-\xd7][\xa1-\xfe] (?![a-z])  # A common character.
    | [\xa1-\xa3\xa6\xa8][\xa1-\xfe] (?<!\xa1[\xc1\xc9\xda]) | \xa8[CD]  # Signs, but not Spanish.
    | [\x81-\x84\x94-\x9a][0-9][\x81-\xfe][0-9]""",
    re.VERBOSE,
)
_UNREADABLE = "is not text in UTF-8, UTF-16, GB18030 or Windows-1252. Save it as UTF-8."


def decode(data: bytes, name: str = "The input") -> str:
    encoding = _encoding(data, name)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise DataError(
            f"{name} is damaged at byte {error.start:,}. Save it anew as UTF-8."
        ) from None
    return text.removeprefix(_BOM)


def read_text(path: str | Path) -> str:
    with open_bytes(Path(path)) as file:
        return decode(read_bytes(file, limits.TEXT_FILE, str(path)), str(path))


def read_bytes(stream: BinaryIO, limit: limits.Limit, name: str) -> bytes:
    if stream.seekable():  # Refused without being read.
        at = stream.tell()
        limit.check(stream.seek(0, SEEK_END) - at, name)
        stream.seek(at)
    content = BytesIO()
    while block := stream.read(_BLOCK):
        content.write(block)
        limit.check(content.tell(), name)
    return content.getvalue()


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def first_line(path: Path) -> str:
    """The first line that is not blank, if any. The reading proper names a guessed encoding."""
    with closing(read_lines(path, warn=False)) as lines:
        return next(filter(str.strip, lines), "")


def read_lines(path: Path, warn: bool = True) -> Generator[str, None, None]:
    """A file's lines with their endings, in bounded memory.

    The file's start decides the encoding. A later byte that does not fit it becomes a lone
    surrogate, so that one record is refused and not the file.
    """
    with open_bytes(path) as file:
        sample = file.read(_SAMPLE)
        if len(sample) == _SAMPLE and b"\0" not in sample:  # End on a whole character.
            sample = sample.rstrip(_WITHIN_CHARACTERS) or sample
        encoding = _encoding(sample, str(path), warn)
        file.seek(0)
        text = TextIOWrapper(file, encoding, errors="surrogateescape", newline="")
        mark = _BOM
        try:
            while line := text.readline(_BLOCK):
                if len(line) == _BLOCK:
                    line = _whole_line(line, text, path)
                yield line.removeprefix(mark)
                mark = ""
        except UnicodeError:
            raise DataError(f"{path} {_UNREADABLE}") from None


def _whole_line(start: str, text: TextIOWrapper, path: Path) -> str:
    """In pieces, so that a line past the limit is never joined."""
    pieces, size = [start], len(start)
    while not pieces[-1].endswith(("\n", "\r")) and (piece := text.readline(_BLOCK)):
        pieces.append(piece)
        limits.RECORD.check(size := size + len(piece), f"A line of {path}")
    return "".join(pieces)


def _high_bytes(data: bytes) -> int:
    return len(data) - len(data.decode("ascii", "ignore"))


def _encoding(data: bytes, name: str, warn: bool = True) -> str:
    """Left to choose freely, detectors misread sound UTF-8, and Chinese amid English."""
    for encoding in _MARKED:
        if data.startswith(_BOM.encode(encoding)):
            return encoding
    high = _high_bytes(data)
    damaged = len(data) - len(data.decode(errors="ignore").encode())
    if 3 * damaged <= high and b"\0" not in data[:4]:  # A few bad bytes leave it UTF-8.
        return "utf_8"
    from charset_normalizer import from_bytes

    candidates = ["gb18030" if 2 * _high_bytes(_CHINESE.sub(b"", data)) < high else "cp1252"]
    candidates += ["utf_16_le", "utf_16_be"] * (b"\0" in data)
    match = from_bytes(
        data, steps=64, threshold=0.6, cp_isolation=candidates, preemptive_behaviour=False
    ).best()
    if match is None:
        raise DataError(f"{name} {_UNREADABLE}")
    if warn:
        logging.getLogger("spanread").warning("%s is not UTF-8; read as %s.", name, match.encoding)
    return match.encoding
