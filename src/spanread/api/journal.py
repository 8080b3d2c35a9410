"""Finished results kept on disk beside an output, so that a killed run can go on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from spanread.files import claimed


class Journal:
    """One line per result, in input order, each under a key for all that the result depends on.

    A second file has `mends`: results that take the place of earlier ones with the same key.
    """

    def __init__(self, file: BinaryIO, mends: BinaryIO) -> None:
        self.keep = False
        self._file, self._mends = file, mends
        self._mended: dict[str, Any] = {}
        while entry := _next(mends):
            self._mended[entry[0]] = entry[1]

    def skip(self, key: str) -> Any:
        """Step over the next line and give its result, if it is whole and has this key.

        Otherwise forget that line and all after it, and give None.
        """
        entry = _next(self._file, key)
        return entry and self._mended.get(*entry)

    def add(self, key: str, result: Any) -> None:
        _write(self._file, key, result)
        if key in self._mended:
            self.mend(key, result)

    def mend(self, key: str, result: Any) -> None:
        _write(self._mends, key, result)
        self._mended[key] = result

    def __iter__(self) -> Iterator[Any]:
        """All that was skipped or added, and nothing that a longer input left after it."""
        self._file.truncate(self._file.tell())
        self._file.seek(0)
        return (self._mended.get(*_entry(line)) for line in self._file)


def _next(file: BinaryIO, key: str = "") -> tuple[str, Any] | None:
    """The next entry. The file is cut short at one that is torn or has another key."""
    at = file.tell()
    line = file.readline()
    if line.startswith(key.encode()) and line.endswith(b"\n"):
        with suppress(ValueError):
            return _entry(line)
    file.seek(at)
    file.truncate()
    return None


def _entry(line: bytes) -> tuple[str, Any]:
    key, _, result = line.partition(b" ")
    return key.decode(), json.loads(result)


def _write(file: BinaryIO, key: str, result: Any) -> None:
    file.write(f"{key} {json.dumps(result)}\n".encode())
    file.flush()


@contextmanager
def open_journal(output: Path) -> Iterator[Journal]:
    """The journal of `output`, for one process at a time.

    It is removed if the block succeeds, unless told to `keep`.
    """
    paths = [output.with_name(f".{output.name}.{ending}") for ending in ("partial", "mends")]
    with claimed(output):
        finished = False
        try:
            for path in paths:
                path.touch()
            with paths[0].open("rb+") as file, paths[1].open("rb+") as mends:
                journal = Journal(file, mends)
                yield journal
            finished = not journal.keep
        finally:
            for path in paths:
                with suppress(OSError):
                    if finished or not path.stat().st_size:
                        path.unlink()
