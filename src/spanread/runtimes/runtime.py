"""The interface of a runtime, and choosing one for a model and a machine."""

import platform
import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Protocol

from spanread.errors import DataError, ModelError, require
from spanread.models.folder import ModelFolder
from spanread.runtimes.onnx import runtime as onnx
from spanread.text.inputs import Floats, Inputs


class Runtime(Protocol):
    name: str
    # How many tokens to give `run` at once to keep the hardware busy.
    batch_tokens: int

    def run(self, batch: Sequence[Inputs]) -> list[Floats]:
        """For each sequence, the output layer's logits as [tokens, outputs]."""


def open_runtime(
    folder: ModelFolder,
    name: str | None = None,
    device: str | None = None,
    threads: int | None = None,
    int8: bool = False,
    outputs: int | None = None,
) -> Runtime:
    """ONNX Runtime on a CPU if the architecture has a graph, and otherwise PyTorch.

    `int8` says which graphs to build now. Any others are built when they are first used.
    `outputs` is how many numbers the model must give for each token, if that is known.
    """
    if name not in (None, "onnx", "torch"):
        raise DataError(f"There is no runtime {name!r}. Use onnx or torch.")
    if folder.settings.plain and folder.is_classifier:
        raise folder.no_head()
    obstacle = onnx.unsupported(folder) if device in (None, "cpu") else f"the device is {device}"
    if name == "onnx" and obstacle:
        raise ModelError(f"The onnx runtime cannot run {folder.name}: {obstacle}. Use torch.")
    runtime: Runtime
    if name == "onnx" or not (name or obstacle or (device is None and _has_accelerator())):
        runtime = onnx.OnnxRuntime(folder, threads, int8, outputs)
        _ = folder.probes
    else:
        why = f" ({obstacle})" if obstacle else ""
        require("torch", f"Running {folder.name}{why}", "torch", "transformers")
        from spanread.runtimes import devices, torch

        chosen = devices.choose_device(device)
        devices.limit_threads()
        model = devices.move(torch.load_model(folder), chosen)
        runtime = torch.TorchRuntime(model, folder, half=chosen.type != "cpu")
    # Read all else that a reader needs now, so that it is sure to belong to the same weights.
    _ = folder.tokenizer, folder.card
    folder.check_unchanged()
    return runtime


def numbered_device(index: int) -> str:
    """The device that transformers means by a number, or the CPU if there is no accelerator."""
    if index < 0 or not _has_torch():
        return "cpu"
    from spanread.runtimes.devices import accelerator_type

    return "cpu" if (kind := accelerator_type()) == "cpu" else f"{kind}:{index}"


def _has_torch() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def _has_accelerator() -> bool:
    """Whether PyTorch has one. Importing it takes seconds, so look for the drivers first."""
    apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    drivers = apple or any(map(shutil.which, ("nvidia-smi", "rocm-smi", "npu-smi")))
    if not (drivers and _has_torch()):
        return False
    from spanread.runtimes.devices import choose_device

    return choose_device().type != "cpu"
