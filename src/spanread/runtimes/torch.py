"""Any transformers encoder, on PyTorch, on any device."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
import transformers

from spanread.errors import ModelError
from spanread.models.adapter import Adapter
from spanread.models.architectures import architecture_of
from spanread.models.folder import ModelFolder
from spanread.models.stored import CONFIG_FILE
from spanread.runtimes.devices import out_of_memory
from spanread.text.inputs import HIDDEN, Floats, Inputs

log = logging.getLogger("spanread")

# This many windows are read in both precisions. float16 is kept if its relative error is small.
_CHECKED_WINDOWS, _MOST_HALF_ERROR = 32, 0.005


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hold back transformers' loading reports; we check what they report ourselves."""
    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def open_weights(folder: ModelFolder, plain: bool, **arguments: Any) -> tuple[Any, bool]:
    """A checkpoint as a model with a linear head on each token, and whether it had that head."""
    kind: Any = transformers.AutoModelForTokenClassification
    if plain:
        kind = transformers.AutoModelForQuestionAnswering
    return open_checkpoint(folder, kind, **arguments)


def open_checkpoint(folder: ModelFolder, kind: Any, **arguments: Any) -> tuple[Any, bool]:
    """A checkpoint as one of transformers' kinds of model, and whether it had that kind's head."""
    with folder.opening("the weights"), quiet_transformers():
        if folder.adapter:  # Its head, and its number of layers, may differ from the base's.
            own = {"config": load_config(folder), "ignore_mismatched_sizes": True}
            arguments = own | arguments
        model, report = kind.from_pretrained(
            folder.base.path,
            dtype=torch.float32,
            trust_remote_code=False,
            output_loading_info=True,
            **arguments,
        )
    # The weights are mapped from their file, and would change if it were overwritten.
    for tensor in (*model.parameters(), *model.buffers()):
        tensor.data = tensor.data.clone()
    missing = sorted(key for key in report["missing_keys"] if "pooler" not in key)
    if lost := [key for key in missing if key.startswith(model.base_model_prefix)]:
        raise ModelError(f"The weights of {folder.name} lack {lost[0]}. Copy the model again.")
    unloaded = {*missing, *(name for name, *_ in report["mismatched_keys"])}
    if folder.adapter:
        with folder.opening("the adapter"):
            _merge(folder.adapter, model, model.config.num_hidden_layers < folder.layers)
        unloaded -= folder.adapter.replaced.keys()
    return model, not unloaded


def _merge(adapter: Adapter, model: Any, truncated: bool) -> None:
    """Merge in place. The model may have another head, or be `truncated` to fewer layers."""
    weights = model.state_dict()
    if (absent := sorted(adapter.factors.keys() - weights.keys())) and not truncated:
        raise ValueError(f"its base has no {absent[0]}")
    for name in adapter.names & weights.keys():
        weights[name].copy_(torch.from_numpy(adapter.merged(name, weights[name].numpy)))


def load_config(folder: ModelFolder) -> Any:
    with folder.opening(CONFIG_FILE):
        path = folder.file(CONFIG_FILE)
        return transformers.AutoConfig.from_pretrained(path, trust_remote_code=False)


def load_model(folder: ModelFolder) -> Any:
    model, has_head = open_weights(folder, folder.settings.plain)
    if not has_head:
        raise folder.no_head()
    return model


def save_model(model: Any, path: Path) -> None:
    """Write config.json and one model.safetensors."""
    with quiet_transformers():
        model.save_pretrained(path, max_shard_size="1000GB")


def forward(model: Any, batch: Sequence[Inputs], first_position: int) -> torch.Tensor:
    """The output layer's logits for a padded batch, as [windows, tokens, outputs]."""
    config, longest = model.config, max(len(inputs.ids) for inputs in batch)
    architecture = architecture_of(config.model_type)

    def padded(each: Callable[[Inputs], np.ndarray], fill: float = 0) -> torch.Tensor:
        arrays = [each(inputs) for inputs in batch]
        kind = np.float32 if arrays[0].ndim == 2 else np.int64
        whole = np.full((len(batch), *[longest] * arrays[0].ndim), fill, kind)
        for row, array in zip(whole, arrays, strict=True):
            row[tuple(map(slice, array.shape))] = array
        return torch.from_numpy(whole).to(model.device)

    def global_tokens(inputs: Inputs) -> np.ndarray:
        seen: np.ndarray = np.arange(len(inputs.ids)) == 0
        seen[inputs.question] = True
        return seen

    given = {"input_ids": padded(lambda inputs: inputs.ids, config.pad_token_id or 0)}
    if any(len(inputs.options) > 1 for inputs in batch):
        given["attention_mask"] = padded(lambda inputs: inputs.attention_bias, HIDDEN)[:, None]
        given["position_ids"] = padded(lambda inputs: inputs.positions + first_position)
    else:
        given["attention_mask"] = padded(lambda inputs: np.ones_like(inputs.ids))
    if getattr(config, "type_vocab_size", 0) > 1 or architecture.token_types:
        given["token_type_ids"] = padded(lambda inputs: inputs.types)
    if architecture.global_attention:
        given["global_attention_mask"] = padded(global_tokens)
    if (layer := batch[0].hidden_layer) is not None:
        return cast(torch.Tensor, model(**given, output_hidden_states=True).hidden_states[layer])
    output = model(**given)
    if "logits" in output:
        return cast(torch.Tensor, output.logits)
    return torch.stack([output.start_logits, output.end_logits], dim=-1)


def like_lengths(lengths: Sequence[int], budget: int, padding: float = 0.1) -> Iterator[list[int]]:
    """Group indices into batches of at most `budget` padded tokens, with little padding."""
    batch: list[int] = []
    total = 0
    for at in sorted(range(len(lengths)), key=lambda at: -lengths[at]):
        padded = (len(batch) + 1) * lengths[batch[0]] if batch else 0
        if padded > min(budget, (1 + padding) * (total + lengths[at])):
            yield batch
            batch, total = [], 0
        batch.append(at)
        total += lengths[at]
    if batch:
        yield batch


class TorchRuntime:
    """With `half`, an input that allows int8 is read in float16, while that agrees with float32."""

    name = "torch"

    def __init__(self, model: Any, folder: ModelFolder, half: bool = False) -> None:
        self._model, self._first_position = model, folder.first_position
        self._half, self._unchecked = half, _CHECKED_WINDOWS
        self._budget = 2048 if model.device.type == "cpu" else 16384
        self.batch_tokens = 4 * self._budget
        self._lock = threading.Lock()

    def run(self, batch: Sequence[Inputs]) -> list[Floats]:
        """If memory runs out, this and all later calls take fewer windows at a time."""
        results: dict[int, Floats] = {}
        self._model.eval()
        with torch.inference_mode(), quiet_transformers():
            while todo := [at for at in range(len(batch)) if at not in results]:
                kinds = {at: (batch[at].hidden_layer, batch[at].int8) for at in todo}
                todo = [at for at in todo if kinds[at] == kinds[todo[0]]]
                for group in like_lengths([len(batch[at].ids) for at in todo], self._budget):
                    places = [todo[at] for at in group]
                    if not (outputs := self._outputs([batch[at] for at in places])):
                        break
                    results.update(zip(places, outputs, strict=True))
        return [results[at] for at in range(len(batch))]

    def _outputs(self, group: list[Inputs]) -> list[Floats]:
        """Each window's outputs, or none if the group does not fit in memory."""
        lengths = [len(inputs.ids) for inputs in group]
        try:
            with self._lock:
                return (group[0].int8 and self._in_half(group)) or self._forward(group)
        except RuntimeError as error:
            if not out_of_memory(error):
                raise
        if len(group) == 1:
            raise ModelError(
                f"{self._model.device} is out of memory on one window of {lengths[0]} tokens. Use "
                "a shorter window, a smaller model or another device."
            )
        self._budget = min(self._budget, sum(lengths) // 2)
        log.warning("Out of memory. Reading %d tokens at a time.", self._budget)
        return []

    def _forward(self, group: list[Inputs]) -> list[Floats]:
        found = forward(self._model, group, self._first_position).float().cpu().numpy()
        return [rows[: len(inputs.ids)] for rows, inputs in zip(found, group, strict=True)]

    def _in_half(self, group: list[Inputs]) -> list[Floats]:
        """The outputs in float16, or none from the time that it fails, overflows or disagrees."""
        if not self._half:
            return []
        try:
            with torch.autocast(self._model.device.type, torch.float16):
                found = self._forward(group)
        except RuntimeError as error:  # Some models and devices have no float16 operators.
            if out_of_memory(error):
                raise
            found = []
        self._half = bool(found) and all(np.isfinite(rows).all() for rows in found)
        if self._half and (checked := group[: self._unchecked]):
            exact, half = np.vstack(self._forward(checked)), np.vstack(found[: len(checked)])
            self._half = np.linalg.norm(half - exact) <= _MOST_HALF_ERROR * np.linalg.norm(exact)
            self._unchecked -= len(checked)
        if not self._half:
            log.info("This model does not give the same results in float16, so float32 is used.")
        return found if self._half else []
