"""Replacing a file only if the same command wrote it and nobody has changed it since.

Each output is stamped with the command's name and the SHA-256 of its bytes. The stamp is an
extended attribute of the file or, where the system has none, a hidden file beside it.
"""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spanread.errors import DataError
from spanread.files import replacing

_ATTRIBUTE = "user.spanread"


@contextmanager
def replacing_own(path: Path, command: str, option: str = "-o") -> Iterator[Path]:
    """Like `replacing`, but it refuses to erase someone's work, and stamps the new file."""
    refuse_erasing(path, command, option)
    with replacing(path) as scratch:
        yield scratch
        stamp = _stamp(scratch, command)
        attached = _attach(scratch, stamp)
        refuse_erasing(path, command, option)  # Someone may have edited it in the meantime.
    if not attached:
        with replacing(_beside(path)) as scratch:
            scratch.write_bytes(stamp)


def refuse_erasing(path: Path, command: str, option: str = "-o") -> None:
    """Stop unless `path` is absent, empty, or exactly as `command` last wrote it."""
    if not path.exists():
        return
    if not path.is_file():
        raise DataError(f"{path} is not a regular file. Give {option} another path.")
    if not path.stat().st_size:
        return
    stamps = [stamp for stamp in _stamps(path) if stamp.startswith(f"{command} ".encode())]
    if not stamps:
        reason = f"exists, and has no record of being written by `spanread {command}`"
    elif _stamp(path, command) not in stamps:
        reason = f"has been changed since `spanread {command}` wrote it"
    else:
        return
    raise DataError(
        f"{path} {reason}, so replacing it could erase someone's work. "
        f"Give {option} another path, or move or delete the file and run the command again."
    )


def _stamp(path: Path, command: str) -> bytes:
    with path.open("rb") as file:
        return f"{command} {hashlib.file_digest(file, 'sha256').hexdigest()}".encode()


def _attach(path: Path, stamp: bytes) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, _ATTRIBUTE, stamp)
            return True
    return False


def _stamps(path: Path) -> Iterator[bytes]:
    if sys.platform == "linux":
        with suppress(OSError):
            yield os.getxattr(path, _ATTRIBUTE)
    with suppress(OSError):
        yield _beside(path).read_bytes()


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.spanread")
