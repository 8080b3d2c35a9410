"""The files of a model folder: their names, their format version, and the kinds of folder.

Each of spanread's own JSON files has a schema, which is a dataclass or a `TypedDict` in this
package. `read_json` checks a file's version and its schema, and `write_json` stamps the version.
"""

import fnmatch
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import Any, Required, TypedDict, TypeVar

from spanread.errors import ModelError, SpanreadError
from spanread.files import replacing

T = TypeVar("T")

# Format 2 added the cleaned text. docs/architecture.md says how older formats are read.
FORMAT_VERSION = 2

# A transformers checkpoint.
CONFIG_FILE, CARD_FILE, WEIGHTS_FILE = "config.json", "README.md", "model.safetensors"
TOKENIZER_FILE, TOKENIZER_CONFIG_FILE = "tokenizer.json", "tokenizer_config.json"
VOCABULARIES = (
    TOKENIZER_FILE,
    "vocab.txt",
    "vocab.json",
    "spm.model",
    "spiece.model",
    "sentencepiece.bpe.model",
)
TOKENIZER_FILES = (
    *VOCABULARIES,
    TOKENIZER_CONFIG_FILE,
    "merges.txt",
    "special_tokens_map.json",
    "added_tokens.json",
)
_WEIGHTS = (
    WEIGHTS_FILE,
    "model-*-of-*.safetensors",
    "pytorch_model.bin",
    "pytorch_model-*-of-*.bin",
)
# A LoRA adapter, as peft saves it. These two stand in for the weights.
ADAPTER_WEIGHTS_FILE, ADAPTER_CONFIG_FILE = "adapter_model.safetensors", "adapter_config.json"
# What spanread adds to one model, and the report of `tune`.
SETTINGS_FILE, PROVENANCE_FILE, PROBES_FILE = "spanread.json", "learned.json", "probes.npz"
TUNING_FILE = "tuning.json"
# A `fields` head.
FIELDS_FILE, FIELD_WEIGHTS_FILE = "fields.json", "fields.safetensors"
# A training run.
RUN_FILE, CHECKPOINT_FILE = "run.json", "checkpoint.pt"
METRICS_FILE, CURVES_FILE = "metrics.jsonl", "curves.png"
# A training run with folds.
FOLDED_RUN_FILE, FOLDS_FILE = "training.json", "folds.json"
EXAMPLES_FILE, PREDICTIONS_FILE = "examples.jsonl", "oof.jsonl"
# A blend, which a finished run with folds is too, and the report of `blend`.
MANIFEST_FILE, STACKER_FILE, SCORES_FILE = "blend.json", "stacker.json", "scores.json"

# All that reading with one model takes, apart from its weights.
SMALL_FILES = (
    *TOKENIZER_FILES,
    CARD_FILE,
    CONFIG_FILE,
    SETTINGS_FILE,
    PROVENANCE_FILE,
    PROBES_FILE,
    "model.safetensors.index.json",
    "pytorch_model.bin.index.json",
)


class RunRecord(TypedDict, total=False):
    """The schema of a run's record, which is filled in as the run goes on."""

    format: int
    id: Required[str]
    # A hash of the data, and the recipe as the user gave it. Together they identify the run.
    data: Required[str]
    asked: Required[dict[str, Any]]
    # The number of dev examples, and the recipe with every default filled in.
    held: int
    recipe: dict[str, Any]
    # The dev scores before training, and the result of a run that has finished.
    before: dict[str, float]
    result: dict[str, Any]


class FolderKind(Enum):
    CHECKPOINT = auto()  # Any folder that spanread did not write.
    TRAINED = auto()
    TUNED = auto()
    BLEND = auto()
    FIELDS = auto()
    UNFINISHED = auto()


def folder_kind(folder: Path) -> FolderKind:
    def has(*names: str) -> bool:
        return any((folder / name).exists() for name in names)

    if has(MANIFEST_FILE):
        return FolderKind.BLEND
    if has(FIELD_WEIGHTS_FILE) or (has(FIELDS_FILE) and not has(CONFIG_FILE)):
        return FolderKind.FIELDS
    if has(RUN_FILE, FOLDED_RUN_FILE, FOLDS_FILE) and not weight_files(folder):
        return FolderKind.UNFINISHED
    if has(TUNING_FILE):
        return FolderKind.TUNED
    # Other tools write a run.json too. One of ours means that the settings were lost.
    if has(SETTINGS_FILE) or "asked" in read_foreign_json(folder / RUN_FILE):
        return FolderKind.TRAINED
    return FolderKind.CHECKPOINT


def weight_files(folder: Path) -> list[Path]:
    """A folder's weights, safetensors by preference."""
    return [folder / name for name in weights_among(path.name for path in folder.glob("*"))]


def weights_among(names: Iterable[str]) -> list[str]:
    """The model's own weights. Those in a subfolder, such as `checkpoint-500`, are another's."""
    at_root = sorted(name for name in names if "/" not in name)
    adapter = [ADAPTER_WEIGHTS_FILE, ADAPTER_CONFIG_FILE]
    whole = filter(None, (fnmatch.filter(at_root, pattern) for pattern in _WEIGHTS))
    return next(whole, adapter if set(adapter) <= set(at_root) else [])


def read_json(path: Path, schema: type[T]) -> T:
    """Read one of spanread's own files."""
    import msgspec

    with opening(path):
        fields = json.loads(path.read_bytes())
        refuse_newer(path.parent, fields["format"])
        return msgspec.convert(fields, schema)


def write_json(path: Path, fields: Mapping[str, Any]) -> None:
    """Write one of spanread's own files, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(json.dumps({"format": FORMAT_VERSION, **fields}, indent=2), "utf-8")


def read_foreign_json(path: Path) -> dict[str, Any]:
    """Read a file whose schema is another library's. One that is absent is empty."""
    with opening(path):
        return dict(json.loads(path.read_bytes())) if path.exists() else {}


def refuse_newer(folder: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise ModelError(
            f"{folder} is in folder format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade spanread."
        )


@contextmanager
def opening(what: Path | str) -> Iterator[None]:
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
