"""Writing files so that a partial one never passes for a whole one."""

import glob
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spanread.errors import DataError

_FOLDER_LOCK, _STAGING = ".spanread.lock", ".spanread.partial"
_MOVING = ".moving.json"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write, which becomes `path` in one step if the block succeeds."""
    with _no_empty_folders(path.parent):
        scratch = _scratch(path, path.parent)
        try:
            yield scratch
            _flush(scratch)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def _no_empty_folders(folder: Path) -> Iterator[None]:
    """Remove `folder` and those above it, if the block made them and put nothing in them."""
    new = [one for one in (folder, *folder.parents) if not os.path.lexists(os.path.realpath(one))]
    try:
        yield
    finally:
        for path in new:
            with suppress(OSError):
                path.rmdir()


def _scratch(path: Path, folder: Path) -> Path:
    """A new, empty file for `path`. A place that cannot be written fails before any work."""
    scratch = folder / f".{path.name}.{os.getpid()}.tmp"
    try:
        with suppress(FileExistsError):  # The next line says that it is not a folder.
            folder.mkdir(parents=True, exist_ok=True)
        scratch.touch()
    except OSError as error:
        raise DataError(
            f"{path} cannot be written ({error.strerror}). Mend that, or give another path."
        ) from None
    return scratch


def _flush(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Keep any other spanread process from writing the file or existing folder `path` meanwhile."""
    from filelock import FileLock, Timeout

    with _no_empty_folders(path.parent):
        name = path / _FOLDER_LOCK if path.is_dir() else path.with_name(f".{path.name}.lock")
        _scratch(path, name.parent).unlink(missing_ok=True)
        lock = FileLock(name, blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise DataError(
                f"Another run is writing {path}. Wait for it to end, or give -o another path."
            ) from None
        try:
            for scratch in path.parent.glob(f".{glob.escape(path.name)}.[0-9]*.tmp"):
                scratch.unlink(missing_ok=True)  # From a run that was killed while it wrote.
            yield
        finally:
            with suppress(OSError):  # filelock tries again if a file goes as it is being locked.
                name.unlink()
            lock.release()


@contextmanager
def claimed_folder(path: Path) -> Iterator[None]:
    """Claim a folder, which is made if need be, and removed again if nothing is put in it."""
    if path.is_file():
        raise DataError(f"{path} is a file. Give -o a new folder.")
    with _no_empty_folders(path):
        path.mkdir(parents=True, exist_ok=True)
        with claimed(path):
            _discard_staged(path)
            yield


def scratch_files(folder: Path) -> list[Path]:
    """What `replacing` leaves in a folder when its process is killed."""
    return list(folder.glob(".*.[0-9]*.tmp"))


def is_vacant(folder: Path, but: Iterable[Path] = ()) -> bool:
    """Whether a folder holds nothing but locks, scratch files and the files in `but`."""
    ours = {folder / _FOLDER_LOCK, folder / _STAGING, *scratch_files(folder), *but}
    return ours.issuperset(folder.iterdir())


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Give a scratch folder whose files move into `folder` if the block succeeds.

    Folders move first and weights last, so a model folder that has its weights is whole.
    """
    scratch = folder / _STAGING
    _discard_staged(folder)
    scratch.mkdir()
    try:
        yield scratch
        for file in filter(Path.is_file, scratch.rglob("*")):
            _flush(file)
        items = sorted(
            scratch.iterdir(), key=lambda f: (f.is_file(), f.suffix in (".safetensors", ".bin"))
        )
        with replacing(scratch / _MOVING) as names:
            names.write_text(json.dumps([item.name for item in items]))
        for item in items:
            item.replace(folder / item.name)
    finally:
        _discard_staged(folder)


def _discard_staged(folder: Path) -> None:
    """If a move was cut short, take back what had moved, so that the job can be run again."""
    scratch = folder / _STAGING
    names = json.loads((scratch / _MOVING).read_bytes()) if (scratch / _MOVING).exists() else []
    if names and (scratch / names[-1]).exists():
        for name in set(names) & {item.name for item in folder.iterdir()}:
            if not (scratch / name).exists():
                (folder / name).replace(scratch / name)
    (scratch / _MOVING).unlink(missing_ok=True)
    shutil.rmtree(scratch, ignore_errors=True)


def refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    """Stop before an output replaces a file that the same command reads."""
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise DataError(f"{output} is both an input and the output. Give -o another path.")
