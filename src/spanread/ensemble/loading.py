"""Opening a folder or a Hub id as a reader, whether it is one model or a blend."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from spanread.ensemble.reader import BlendReader
from spanread.ensemble.stacker import Stacker
from spanread.heads.fields.reader import FieldsReader
from spanread.heads.prompted.reader import PromptedReader, takes_prompts
from spanread.heads.registry import head_of, reader_for
from spanread.heads.span.reader import SpanReader
from spanread.models.folder import ModelFolder
from spanread.models.hub import ENGLISH_MODEL
from spanread.models.manifest import Manifest, is_blend
from spanread.models.stored import FolderKind, folder_kind
from spanread.reading.default import ENGLISH_CALIBRATION, DefaultReader
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader
from spanread.reading.reranker import LazyReranker
from spanread.runtimes.runtime import open_runtime

_DEFAULTS = ReadOptions()


def open_reader(
    model: str | Path | None,
    options: ReadOptions = _DEFAULTS,
    runtime: str | None = None,
    device: str | None = None,
    threads: int | None = None,
    english: str = ENGLISH_MODEL,
    verdicts: bool = True,
    plain: bool = False,
) -> BaseReader:
    """With no `model`, this reads English with `english` and other languages with their defaults.

    A `plain` reader gives each span model's own answers and scores, as transformers' pipeline did.
    """

    def open_model(name: str | Path, exact: bool = options.exact, **settings: Any) -> BaseReader:
        if is_blend(path := Path(name).expanduser()):
            manifest = Manifest.read(path)
            stacker = Stacker.read(path, manifest.stacker) if manifest.stacker else None
            members = [open_model(path / member, exact=True) for member in manifest.members]
            return BlendReader(members, manifest, options, stacker)
        if folder_kind(path) is FolderKind.FIELDS:
            return FieldsReader.open(path, open_model, default)
        folder = ModelFolder.open(name)
        if takes_prompts(folder):
            return PromptedReader.open(folder, options, threads)
        if settings := {"general": False} if plain else settings:
            folder = folder.replace(replace(folder.settings, **settings))
        folder.windowing(options.window, options.overlap, options.max_answer_tokens)
        int8 = not exact and folder.int8
        outputs = head_of(folder.settings, folder.name).outputs(folder.settings)
        opened = open_runtime(folder, runtime, device, threads, int8, outputs)
        reader = reader_for(folder, opened, options)
        if isinstance(reader, SpanReader):
            reader.reranker = LazyReranker(threads)
        return reader

    def default() -> BaseReader:
        return DefaultReader(open_model(english, **ENGLISH_CALIBRATION), open_model, verdicts)

    return default() if model is None else open_model(model)
