"""Reading the records of a JSON document, or lazily those of a JSON Lines file."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import Any

from spanread.data.raw import FileFault, Record, numbered
from spanread.documents import limits
from spanread.documents.decoding import open_bytes, read_lines
from spanread.errors import DataError


class _Decimal(float):
    """A number that keeps its spelling, so that the answer 4.50 does not become 4.5."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def __str__(self) -> str:
        return self.spelling


_DECODER = json.JSONDecoder(parse_float=_Decimal, parse_constant=lambda _: None, strict=False)
_SPACE = re.compile(r"\s*")


def read_json(path: Path) -> Iterator[Record]:
    """One record for each line, or for each item of a top-level list."""
    lines = ((n, line) for n, line in enumerate(_lines(path), 1) if line.strip())
    head = list(islice(lines, 3))
    if len(head) > 1 and _one_per_line([line for _, line in head]):
        for n, line in chain(head, lines):
            try:
                value = _DECODER.decode(line.removeprefix("\ufeff"))
            except (ValueError, RecursionError) as error:
                value = DataError(_fault(error))
            yield Record(f"{path}, line {n}", value)
    elif head:
        yield from _document(path, head[0] if len(head) == 1 else None)


def is_gzipped_json(path: Path) -> bool:
    with open_bytes(path) as file:
        return file.read(2) == b"\x1f\x8b" and ".json" in path.name.lower().replace(".nd", ".")


def _lines(path: Path, warn: bool = True) -> Iterator[str]:
    if not is_gzipped_json(path):
        yield from read_lines(path, warn)
        return
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            while line := file.readline(limits.RECORD.most + 1):
                limits.RECORD.check(len(line), f"A line of {path}")
                yield line
    except (OSError, EOFError, zlib.error) as error:
        raise FileFault(f"{path} cannot be unpacked ({error}). Get the file again.") from None


def _whole(path: Path) -> str:
    text = StringIO(newline="")
    for line in _lines(path, warn=False):  # Its first lines were read before.
        text.write(line)
        limits.JSON_FILE.check(text.tell(), f"{path}, as one JSON document,")
    return text.getvalue()


def _one_per_line(head: list[str]) -> bool:
    """Whether the first line is a whole value, or a broken one that a whole object follows."""

    def whole(line: str) -> bool:
        try:
            return isinstance(_DECODER.decode(line), dict | list)
        except (ValueError, RecursionError):
            return False

    opens_list = head[0].lstrip().startswith("[")
    return whole(head[0]) or (
        not opens_list
        and not head[0].rstrip().endswith("[")
        and any(line.startswith("{") and whole(line) for line in head[1:])
    )


def _document(path: Path, only_line: tuple[int, str] | None) -> Iterator[Record]:
    limits.JSON_FILE.check(path.stat().st_size, f"{path}, as one JSON document,")
    line, text = only_line or (1, _whole(path))
    values: list[Any] = []
    at = 0
    try:
        while (space := _SPACE.match(text, at)) and space.end() < len(text):
            value, at = _DECODER.raw_decode(text, space.end())
            values.append(value)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1 if only_line is None else 0
        raise DataError(f"{path}, line {line}: {_fault(error)}") from None
    if len(values) == 1 and not isinstance(values[0], list):
        yield Record(f"{path}, line {line}" if only_line else str(path), values[0])
    else:
        yield from numbered(str(path), "record", values[0] if len(values) == 1 else values)


def _fault(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})."
    return "the JSON is nested too deeply, or holds a number too long, to be read."
