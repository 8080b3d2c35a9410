"""Where bytes become text. Newlines are never translated, and only the file's own BOM goes."""

import codecs
import logging
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from io import SEEK_END, BytesIO, TextIOWrapper
from pathlib import Path
from typing import BinaryIO

from spanread.documents import limits
from spanread.errors import DataError

_SAMPLE, _BLOCK, _STEP = 4 * 2**20, 2**20, 2**12
_WAY_OUT = "Name its encoding with --encoding, or save it as UTF-8."
_named: ContextVar[str | None] = ContextVar("encoding", default=None)


@contextmanager
def using_encoding(encoding: str | None) -> Iterator[None]:
    """Name the encoding of the text files that this thread reads inside the block.

    Files in UTF-8, or with a byte order mark, are still read as such, so that one run can mix them
    with older files. None changes nothing.
    """
    if encoding is not None:
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise DataError(
                f"{encoding!r} is not a text encoding. Give one such as cp1252, gbk or shift_jis."
            ) from None
    token = _named.set(codecs.lookup(encoding).name if encoding else _named.get())
    try:
        yield
    finally:
        _named.reset(token)


def decode(data: bytes, name: str = "The input") -> str:
    encoding = _encoding(data, name)
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        place = f" at byte {error.start:,}" if isinstance(error, UnicodeDecodeError) else ""
        raise DataError(f"{name} is damaged{place}, or is not in {encoding}. {_WAY_OUT}") from None
    return text.removeprefix(_mark(encoding))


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
    """The first line that is not blank. The warning about an encoding is left to `read_lines`."""
    with closing(read_lines(path, warn=False)) as lines:
        return next(filter(str.strip, lines), "")


def read_lines(path: Path, warn: bool = True) -> Generator[str, None, None]:
    """A file's lines with their endings, in bounded memory.

    The file's start decides the encoding. A later byte that does not fit it becomes a lone
    surrogate, so that one record is refused and not the file.
    """
    with open_bytes(path) as file:
        encoding = _encoding(file.read(_SAMPLE), str(path), warn)
        file.seek(0)
        text = TextIOWrapper(file, encoding, errors="surrogateescape", newline="")
        mark = _mark(encoding)
        try:
            while line := text.readline(_BLOCK):
                if len(line) == _BLOCK:
                    line = _whole_line(line, text, path)
                yield line.removeprefix(mark)
                mark = ""
        except UnicodeError:
            raise DataError(f"{path} is damaged, or is not in {encoding}. {_WAY_OUT}") from None


def _whole_line(start: str, text: TextIOWrapper, path: Path) -> str:
    """Read the rest of a long line in pieces, so that one past the limit is never joined."""
    pieces, size = [start], len(start)
    while not pieces[-1].endswith(("\n", "\r")) and (piece := text.readline(_BLOCK)):
        pieces.append(piece)
        limits.RECORD.check(size := size + len(piece), f"A line of {path}")
    return "".join(pieces)


def _mark(encoding: str) -> str:
    """The byte order mark, unless the codec takes it off by itself."""
    return "" if "".encode(encoding) else "\ufeff"


def _encoding(data: bytes, name: str, warn: bool = True) -> str:
    named = _named.get()
    wide = b"\0" in data[:4]  # English in UTF-16 is also valid as UTF-8.
    if data.isascii() and not wide:
        return named if named and not named.startswith("utf") else "utf-8"
    if _is_utf8(data) and not wide:
        return "utf-8"
    if named and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF8)):
        return named
    import chardet

    # chardet weighs only the start of a file, so a long opening in ASCII is cut short.
    plain = next(
        (at for at in range(0, len(data), _STEP) if not data[at : at + _STEP].isascii()), 0
    )
    era = chardet.EncodingEra
    guess = chardet.detect(
        data[:_STEP] + data[max(_STEP, plain) :],
        max_bytes=len(data),
        encoding_era=era.MODERN_WEB | era.LEGACY_ISO | era.LEGACY_MAC,
        prefer_superset=True,
        compat_names=False,
        no_match_encoding=None,
    )
    # Read in another encoding, a UTF-8 file with one bad byte would be garbled throughout.
    if guess["confidence"] < 0.9 and not wide and _is_utf8(data, tolerance=1 / 3):
        return "utf-8"
    if (found := guess["encoding"]) is None:
        raise DataError(f"{name} is not text in a known encoding. {_WAY_OUT}")
    if warn and not found.startswith("utf-8"):
        logging.getLogger("spanread").warning(
            "%s is not UTF-8; read as %s. If that is wrong, use --encoding.", name, found
        )
    return found


def _is_utf8(data: bytes, tolerance: float = 0) -> bool:
    """Whether the bytes outside ASCII are UTF-8, but for a share of them that may be damaged."""
    text, length = codecs.utf_8_decode(data, "ignore", len(data) != _SAMPLE)
    damaged = length - len(text.encode())
    return damaged <= tolerance * (length - len(text.encode("ascii", "ignore")))
