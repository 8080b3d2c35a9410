"""Writing a new model folder whole or not at all, and what such a job gives back."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypeVar

from spanread.errors import DataError
from spanread.files import claimed_folder, is_vacant, staging
from spanread.models.stored import write_json


@dataclass(frozen=True)
class SavedModel:
    """A model folder that was just written. It can be given wherever its `path` can."""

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
            stored = asdict(result, dict_factory=_with_stored_names)
            write_json(scratch / record, {k: v for k, v in stored.items() if k != "path"})
    return replace(result, path=path)


def _with_stored_names(fields: list[tuple[str, object]]) -> dict[str, object]:
    return {"price" if name == "pruning_threshold" else name: value for name, value in fields}
