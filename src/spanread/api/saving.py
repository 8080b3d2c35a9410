"""Writing a new model folder whole or not at all, and what such a job gives back."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypeVar

from spanread.errors import DataError
from spanread.files import claimed_folder, is_vacant, staging
from spanread.models.stored import FORMAT_VERSION


@dataclass(frozen=True)
class SavedModel:
    """Can be given wherever its `path` can."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__


W = TypeVar("W", bound=SavedModel)


def write_new(output: str | os.PathLike[str], record: str, fill: Callable[[Path], W]) -> W:
    """Have `fill` write a scratch folder that becomes `output`, with its result as `record`."""
    path = Path(output).expanduser()
    with claimed_folder(path):
        if not is_vacant(path):
            raise DataError(f"{path} exists already. Give -o a new folder.")
        with staging(path) as scratch:
            result = fill(scratch)
            fields = {"format": FORMAT_VERSION} | asdict(result)
            del fields["path"]
            (scratch / record).write_text(json.dumps(fields, indent=2), "utf-8")
    return replace(result, path=path)
