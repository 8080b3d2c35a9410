"""Saying what an evaluation scored: which model or file, at which revision, with which options."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from spanread.metrics.evaluation import System
from spanread.models.hub import hub_revision
from spanread.models.stored import (
    CARD_FILE,
    FIELD_WEIGHTS_FILE,
    FIELDS_FILE,
    MANIFEST_FILE,
    SMALL_FILES,
    weight_files,
)
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader

_DIGITS = 12


def short_name(path: str | os.PathLike[str]) -> str:
    """A file's or folder's own name. Its parents are left out, since reports are shared."""
    return Path(path).expanduser().resolve().name


def describe(source: object, reading: dict[str, Any], device: str | None) -> System:
    """A reader that has just run, or predictions: in a file, in memory or by a user's object."""
    if isinstance(source, BaseReader):
        return _describe_reader(source, source.options.replace(**reading), device)
    if not isinstance(source, str | os.PathLike):
        made = hasattr(source, "predict")
        return System("predictions", type(source).__name__ if made else "predictions in memory")
    path = Path(source).expanduser()
    return System("predictions", short_name(path), _digest([path]) if path.is_file() else None)


def _describe_reader(reader: BaseReader, options: ReadOptions, device: str | None) -> System:
    """Options that are off or unset are left out."""
    from spanread.heads.registry import head_of
    from spanread.reading.default import DefaultReader
    from spanread.reading.model import ModelReader

    chosen = {k: v for k, v in asdict(options).items() if v is not None and v is not False}
    chosen.pop("concurrency", None)
    if not reader.folders:
        name = getattr(getattr(reader, "endpoint", None), "model", type(reader).__name__)
        return System("model", name, reader.fingerprint[:_DIGITS], chosen)
    head = head_of(reader.settings)
    abstains = reader.settings.abstains and not options.always_answer
    if head.gives_all_answers or (abstains and not head.takes_options):
        chosen.setdefault("threshold", reader.settings.threshold)
    readers = reader.opened if isinstance(reader, DefaultReader) else [reader]
    models = [one for one in _parts(readers) if isinstance(one, ModelReader)]
    chosen["runtime"] = "+".join(sorted({model.runtime.name for model in models}))
    if device:
        chosen["device"] = device
    # The members of a blend never take shortcuts.
    if not options.exact and any(
        isinstance(one, ModelReader) and one.int8 and one.runtime.name == "onnx" for one in readers
    ):
        chosen["int8"] = True
    names, revisions = zip(*map(_identity, readers), strict=True)
    return System("model", " + ".join(names), " + ".join(revisions), chosen)


def _parts(readers: Iterable[Any]) -> list[BaseReader]:
    return [part for one in readers for part in _parts(getattr(one, "members", ())) or [one]]


def _identity(reader: BaseReader) -> tuple[str, str]:
    """A Hub model's id and commit, or a folder's name and a hash of the files that it reads by."""
    leaves = [folder.resolve() for folder in reader.folders]
    root = leaves[0]
    if hasattr(reader, "members"):
        root = Path(os.path.commonpath([leaf.parent for leaf in leaves]))
    elif published := hub_revision(root):
        return published
    files = {p / MANIFEST_FILE for leaf in leaves for p in leaf.parents if p.is_relative_to(root)}
    for leaf in leaves:
        names = (*SMALL_FILES, FIELDS_FILE, FIELD_WEIGHTS_FILE)
        files.update(weight_files(leaf), (leaf / name for name in names if name != CARD_FILE))
    return root.name, _digest(sorted(path for path in files if path.is_file()))


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:_DIGITS]
