"""A model folder: a checkpoint or a LoRA adapter, with `spanread.json` if spanread wrote it."""

import hashlib
import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from spanread.errors import DataError, ModelError
from spanread.models.adapter import Adapter, base_of
from spanread.models.architectures import Architecture, architecture_of
from spanread.models.card import Card
from spanread.models.hub import hub_revision, locate
from spanread.models.machine import multiplies_bytes, processor
from spanread.models.probes import SHIPPED_PROBES, Probes
from spanread.models.settings import IDLE_LOG_ODDS, Settings
from spanread.models.stored import (
    ADAPTER_WEIGHTS_FILE,
    CONFIG_FILE,
    PROBES_FILE,
    SETTINGS_FILE,
    TOKENIZER_CONFIG_FILE,
    TOKENIZER_FILES,
    VOCABULARIES,
    WEIGHTS_FILE,
    FolderKind,
    folder_kind,
    opening,
    read_foreign_json,
    weight_files,
)
from spanread.models.tokenizer import open_tokenizer
from spanread.text.inputs import Windowing
from spanread.text.tokens import Tokenizer

_JSON_FILES = (CONFIG_FILE, SETTINGS_FILE)
_OVERLAP = 80


@dataclass(frozen=True)
class ModelFolder:
    name: str
    path: Path
    # Settings that stand in for the stored ones, while a model is trained or tuned.
    trial: Settings | None = None

    @classmethod
    def open(cls, model: str | Path, weights: bool = True) -> Self:
        """Open a folder or a Hub id. Without `weights` only the small files are needed."""
        folder = cls(str(model), locate(model, weights))
        if folder.kind is FolderKind.BLEND:
            models = [p.parent for p in folder.path.rglob(CONFIG_FILE)]
            inner = min((p for p in models if p.name != "adapted"), default="fold-1")
            raise ModelError(
                f"{model} combines several models, and this takes one. Give one of the model "
                f"folders inside it, such as {inner}."
            )
        if folder.kind is FolderKind.FIELDS:
            raise ModelError(
                f"{model} holds fields that were learned on a frozen encoder, and this takes a "
                "whole model. To learn from more rows, run `spanread train` on all of them."
            )
        if folder.kind is FolderKind.UNFINISHED:
            raise ModelError(
                f"{model} is a training run that has not finished. The same `spanread train` "
                "command resumes it."
            )
        for what, found in [
            (CONFIG_FILE, folder.file(CONFIG_FILE).exists()),
            ("tokenizer", any(folder.file(name).exists() for name in VOCABULARIES)),
            (f"weights ({WEIGHTS_FILE})", not weights or weight_files(folder.path)),
        ]:
            if not found:
                raise ModelError(
                    f"{model} is not a whole model folder: it has no {what}. Give a folder that "
                    "`spanread train` or transformers' `save_pretrained` wrote, or a Hub id."
                )
        folder.check_unchanged()
        return folder

    def opening(self, part: str) -> AbstractContextManager[None]:
        return opening(f"{part} in {self.path}")

    @property
    def kind(self) -> FolderKind:
        return folder_kind(self.path)

    @cached_property
    def adapter(self) -> Adapter | None:
        is_adapter = self.path / ADAPTER_WEIGHTS_FILE in weight_files(self.path)
        return Adapter.load(self.path) if is_adapter else None

    @property
    def base(self) -> "ModelFolder":
        """The folder with the encoder's weights: an adapter's base, or else this one."""
        return self._adapter_base if self.adapter else self

    @cached_property
    def _adapter_base(self) -> "ModelFolder":
        name, revision = base_of(self.path)
        local = Path(name).is_absolute() or Path(name).is_dir()
        try:
            base = ModelFolder.open(name if local or not revision else f"{name}@{revision}")
            if base.adapter:
                raise ModelError(f"{name} is an adapter too. Merge it into its own base.")
            if local and revision and revision != base.weights_sha256:
                raise ModelError(f"The weights in {name} have changed. Put the old ones back.")
        except ModelError as error:
            raise ModelError(f"The adapter {self.name} needs its base. {error}") from error
        return base

    def exact_name(self) -> tuple[str, str]:
        """The Hub id and commit, or else the absolute path and a hash of the weights."""
        return hub_revision(self.path) or (str(self.path.resolve()), self.weights_sha256)

    def file(self, name: str) -> Path:
        """The path of a file. An adapter with no configuration or tokenizer uses its base's."""
        needed = {CONFIG_FILE: [CONFIG_FILE]} | dict.fromkeys(TOKENIZER_FILES, VOCABULARIES)
        if name in needed and not any((self.path / one).exists() for one in needed[name]):
            return self.base.path / name
        return self.path / name

    @cached_property
    def config(self) -> dict[str, Any]:
        return read_foreign_json(self.file(CONFIG_FILE))

    @property
    def model_type(self) -> str:
        return str(self.config.get("model_type", "bert"))

    @property
    def architecture(self) -> Architecture:
        return architecture_of(self.model_type)

    @property
    def is_classifier(self) -> bool:
        return self.saved_for("Classification")

    def saved_for(self, task: str) -> bool:
        """Whether the checkpoint was saved from one of transformers' classes for that task."""
        return any(task in kind for kind in self.config.get("architectures") or [])

    @cached_property
    def tokenizer(self) -> Tokenizer:
        config = read_foreign_json(path := self.file(TOKENIZER_CONFIG_FILE))

        def of_class(name: str | None) -> Tokenizer:
            with self.opening("the tokenizer"):
                given = config | {"tokenizer_class": name}
                found = open_tokenizer(path.parent, self.architecture, given)
            return found.cleaning(self.settings.cleaned)

        try:
            return of_class(config.get("tokenizer_class") or self.config.get("tokenizer_class"))
        except ModelError:
            if self.kind is FolderKind.CHECKPOINT:
                raise
            # Release 0.2.0 chose a tokenizer by the model's type, and its models need that one.
            return of_class(None)

    @property
    def layers(self) -> int:
        return int(self.config.get("num_hidden_layers") or self.config["n_layers"])

    @property
    def width(self) -> int:
        return int(self.config.get("hidden_size") or self.config["dim"])

    @property
    def heads(self) -> int:
        return int(self.config.get("num_attention_heads") or self.config["n_heads"])

    @cached_property
    def int8(self) -> bool:
        """Whether int8 was measured to hold for these weights, on a processor like this one."""
        if self.settings.int8_on or (self.path / PROBES_FILE).exists():
            return self.settings.int8_on == processor()
        return multiplies_bytes() and self.probes is not None

    @cached_property
    def weights_sha256(self) -> str:
        """The hash of the weights' file, or of the hashes of several."""
        files = [self.path / ADAPTER_WEIGHTS_FILE] if self.adapter else weight_files(self.path)
        first, *others = map(_sha256, files)
        return hashlib.sha256("".join([first, *others]).encode()).hexdigest() if others else first

    @cached_property
    def probes(self) -> Probes | None:
        """The probes of these very weights: the folder's own, or else those that spanread ships."""
        weights = self.path / (ADAPTER_WEIGHTS_FILE if self.adapter else WEIGHTS_FILE)
        if not weights.exists():
            return None
        size = weights.stat().st_size
        for path in [self.path / PROBES_FILE, *SHIPPED_PROBES.glob(f"*-{size}.npz")]:
            if path.exists() and (found := Probes.load(path)).weights_sha256 == self.weights_sha256:
                return found if found.pruning_threshold else None
        return None

    @property
    def first_position(self) -> int:
        shifted = self.architecture.shifted_positions
        return int(self.config.get("pad_token_id", 1)) + 1 if shifted else 0

    @property
    def positions(self) -> int:
        """The most tokens that the encoder takes at once."""
        with self.opening(CONFIG_FILE):
            stated = int(self.config.get("max_position_embeddings") or 0)
        return (stated if stated > 0 else 512) - self.first_position

    @cached_property
    def card(self) -> Card:
        return Card.read(self.path)

    @cached_property
    def settings(self) -> Settings:
        if self.trial:
            return self.trial
        if self.kind is not FolderKind.CHECKPOINT:
            return Settings.read(self.path)
        window = self.positions
        if not self.architecture.long_windows:
            window = min(window, Settings.window)
        abstains = not self.card.always_answers
        return Settings(
            window=window,
            max_answer_tokens=min(Settings.max_answer_tokens, window // 3),
            abstains=abstains,
            general=True,
            reranked=abstains and self.card.english_only,
            calibration=(1.0, 0.0 if abstains else -IDLE_LOG_ODDS),
        )

    def windowing(
        self,
        window: int | None = None,
        overlap: int | None = None,
        longest_answer: int | None = None,
    ) -> Windowing:
        """How documents are windowed for this model. Each argument overrides its own setting."""
        settings = self.settings
        size = window or settings.window
        if size > self.positions:
            raise ModelError(
                f"A window of {size} tokens is longer than the {self.positions} that {self.name} "
                "takes. Use a shorter window; long texts are read in several."
            )
        longest = longest_answer or min(settings.max_answer_tokens, size // (3 if window else 1))
        # One more than the longest answer keeps it clear of both edges in some window.
        shared = max(longest + 1, overlap or settings.overlap or min(_OVERLAP, size // 4))
        if (overlap or window) and shared + self.tokenizer.pair.size >= size:
            raise DataError(
                f"Windows of {size} tokens cannot overlap by {shared}, as answers of up to "
                f"{longest} tokens need. Use a longer window, or less overlap and shorter answers."
            )
        return Windowing(self.tokenizer, size, shared, window or self.positions, longest)

    def replace(self, settings: Settings, tokenizer: Tokenizer | None = None) -> Self:
        """The same files with other settings."""
        folder = replace(self, trial=settings)
        vars(folder).update(tokenizer=tokenizer or self.tokenizer, adapter=self.adapter)
        if self.adapter:
            vars(folder)["_adapter_base"] = self.base
        return folder

    def copy(self, names: Iterable[str], target: Path) -> None:
        """Copy those of the named files that exist into another folder."""
        for name in names:
            if self.file(name).exists():
                shutil.copyfile(self.file(name), target / name)

    def no_head(self) -> ModelError:
        return ModelError(
            f"{self.name} has no trained question-answering head, so its answers would be noise. "
            "Use a checkpoint that was fine-tuned for extractive question answering, or train "
            "this one with `spanread train`."
        )

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the weights, the tokenizer or the settings do."""
        digest = hashlib.sha256(repr((self.config, self.settings)).encode())
        for stamp in self._first_stamps:
            if stamp[0] not in _JSON_FILES:  # These count by their content, which is hashed above.
                digest.update(repr(stamp).encode())
        return digest.hexdigest()

    def _stamps(self) -> list[tuple[str, int, int]]:
        others = (self.path / name for name in (*VOCABULARIES, PROBES_FILE, *_JSON_FILES))
        found = [(p.name, p.stat()) for p in [*weight_files(self.path), *others] if p.exists()]
        return [(name, stat.st_size, stat.st_mtime_ns) for name, stat in found]

    @cached_property
    def _first_stamps(self) -> list[tuple[str, int, int]]:
        return self._stamps()

    def check_unchanged(self) -> None:
        """Raise if the files differ from those at the first call, which `open` makes."""
        if self._first_stamps != self._stamps():
            raise self.changed()

    def changed(self) -> ModelError:
        return ModelError(f"The files in {self.path} changed after it was opened. Load it again.")


def _sha256(path: Path) -> str:
    blob = path.readlink() if path.is_symlink() else path
    if blob.parent.name == "blobs" and len(blob.name) == 64:  # The Hub's cache names it so.
        return blob.name
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
