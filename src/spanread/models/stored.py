"""What all the files that spanread stores have in common: a format version, and ways to be bad."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spanread.errors import ModelError, SpanreadError

FORMAT_VERSION = 2


def refuse_newer(folder: Path | str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise ModelError(
            f"{folder} is in folder format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade spanread."
        )


def unfinished(folder: Path | str) -> ModelError:
    return ModelError(
        f"{folder} is a training run that has not finished. The same `spanread train` command "
        "resumes it."
    )


@contextmanager
def stored(what: Path | str) -> Iterator[None]:
    """Report whatever goes wrong in reading a stored file, in any library, as a fault of it."""
    try:
        yield
    except SpanreadError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise ModelError(
            f"Cannot open {what} ({type(error).__name__}: {cause}). If the folder is damaged or "
            "incomplete, copy, download or write it again."
        ) from error
