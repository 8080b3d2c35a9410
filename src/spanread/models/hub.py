"""Finding a model on disk, and downloading it only if it is not there."""

import errno
import logging
import os
from contextlib import suppress
from pathlib import Path

import huggingface_hub as hub

from spanread.errors import ModelError
from spanread.models.adapter import base_of
from spanread.models.stored import (
    CARD_FILE,
    CONFIG_FILE,
    SMALL_FILES,
    VOCABULARIES,
    weight_files,
    weights_among,
)

log = logging.getLogger("spanread")

ENGLISH_MODEL = "deepset/tinyroberta-squad2"
# The name of the adapter that ships in the package. No Hub id has a colon.
CHINESE_MODEL = "spanread:chinese"
SHIPPED = {CHINESE_MODEL: Path(__file__).parent / "chinese"}
# The default for English questions with options, and for yes/no questions.
OPTIONS_MODEL = "google/flan-t5-base"
# It ranks the passages of long English texts.
RERANKER_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
_PINNED = {
    RERANKER_MODEL: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    ENGLISH_MODEL: "12b287c9df677e28b07f0a023850dba68c997dbf",
    OPTIONS_MODEL: "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
}
_PURPOSES = {
    OPTIONS_MODEL: " (about 1 GB, once) for yes/no questions and options",
    RERANKER_MODEL: " (91 MB, once) to rank the passages of long texts",
}
_CANNOT_STORE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)


def locate(model: str | Path, weights: bool = True) -> Path:
    """The folder of a model, given as a path or as a Hub id with an optional `@revision`."""
    if str(model) in SHIPPED:
        return SHIPPED[str(model)]
    if Path(model).expanduser().is_dir():
        return Path(model).expanduser()
    if Path(model).expanduser().is_file():
        raise ModelError(f"{model} is a file. Give the folder that holds the model.")
    repo, _, revision = str(model).partition("@")
    try:
        return _fetch(repo, revision or _PINNED.get(repo), weights)
    except hub.errors.HFValidationError:
        raise ModelError(f"There is no model folder at {model}.") from None
    except Exception as error:  # The client raises its own errors, its transport's and the OS's.
        raise ModelError(_failure(str(model), error)) from error


def hub_revision(folder: Path) -> tuple[str, str] | None:
    """The Hub id and commit of a folder in the Hub's cache."""
    if folder.parent.name == "snapshots" and folder.parents[1].name.startswith("models--"):
        return "/".join(folder.parents[1].name.split("--")[1:]), folder.name
    return None


def is_cached(model: str) -> bool:
    """Whether a Hub model, or the base of a shipped adapter, opens without a download."""
    repo, revision = base_of(SHIPPED[model]) if model in SHIPPED else (model, _PINNED.get(model))
    return _cached(repo, revision, weights=True) is not None


def _cached(repo: str, revision: str | None, weights: bool) -> Path | None:
    config = hub.try_to_load_from_cache(repo, CONFIG_FILE, revision=revision)
    folder = Path(config).parent if isinstance(config, str) else None
    return folder if folder and _is_whole(folder, weights) else None


def _failure(model: str, error: Exception) -> str:
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    way_out = "Check the name and the connection and try again, or give a folder."
    if isinstance(error, hub.errors.GatedRepoError):
        cause = "it is gated"
        way_out = "Accept its terms on the Hub, and set HF_TOKEN."
    elif isinstance(error, hub.errors.RepositoryNotFoundError | hub.errors.RevisionNotFoundError):
        cause = "it has no such model or revision"
        way_out = "Check the name, or set HF_TOKEN if the model is private."
    elif isinstance(error, hub.errors.RemoteEntryNotFoundError):
        cause, way_out = f"it has no {CONFIG_FILE}", "Give a checkpoint in transformers' layout."
    elif cause.startswith("Consistency check failed"):
        cause = "a download was cut short"
    elif any(os.strerror(number) in str(error) for number in _CANNOT_STORE):
        # By its words, as the Xet client's errors have no number.
        way_out = f"Make room in {hub.constants.HF_HUB_CACHE}, or set HF_HOME to another folder."
    return (
        f"{model} is not a folder, is not whole in the cache, and could not be downloaded from the "
        f"Hugging Face Hub ({cause}). {way_out}"
    )


def _fetch(repo: str, revision: str | None, weights: bool) -> Path:
    if folder := _cached(repo, revision, weights):
        # Other libraries fill the cache without the card and the settings, which change answers.
        if hub.try_to_load_from_cache(repo, CARD_FILE, revision=folder.name) is None:
            with suppress(Exception):
                _reach(repo, folder.name, timeout=2)
                _download_small_files(repo, folder.name)
        return folder
    _reach(repo, revision, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
    offered = weights_among(hub.list_repo_files(repo, revision=revision))
    # A large download that nobody named is a warning, which Python shows with no logging set up.
    level = logging.WARNING if repo in _PURPOSES else logging.INFO
    log.log(level, "Downloading %s from the Hugging Face Hub%s.", repo, _PURPOSES.get(repo, ""))
    folder = _download_small_files(repo, revision)
    if weights and offered:
        hub.snapshot_download(repo, revision=folder.name, allow_patterns=offered)
    return folder


def _reach(repo: str, revision: str | None, timeout: float) -> None:
    """One quick try. The client's other calls go on retrying when there is no network."""
    hub.get_hf_file_metadata(hub.hf_hub_url(repo, CONFIG_FILE, revision=revision), timeout=timeout)


def _download_small_files(repo: str, revision: str | None) -> Path:
    """The card and the configuration come last, so that having them means having the rest."""
    rest = [name for name in SMALL_FILES if name not in (CARD_FILE, CONFIG_FILE)]
    folder = Path(hub.snapshot_download(repo, revision=revision, allow_patterns=rest))
    with suppress(hub.errors.RemoteEntryNotFoundError):  # The cache notes that there is none.
        hub.hf_hub_download(repo, CARD_FILE, revision=folder.name)
    hub.hf_hub_download(repo, CONFIG_FILE, revision=folder.name)
    return folder


def _is_whole(folder: Path, weights: bool) -> bool:
    if not any((folder / name).exists() for name in VOCABULARIES):
        return False
    files = weight_files(folder)
    shards = files[0].stem.partition("-of-")[2] if files else ""
    return not weights or len(files) >= int(shards or 1)
