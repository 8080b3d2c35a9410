"""Choosing a device for PyTorch, and recognising when it is out of memory."""

import logging
import os
import re
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import torch

from spanread.errors import ModelError
from spanread.models.machine import cores

log = logging.getLogger("spanread")

# Only some allocators raise torch.OutOfMemoryError. cuBLAS and cuDNN have messages of their own.
_NO_MEMORY = re.compile(
    r"out of memory|can't allocate memory|not enough memory|ALLOC(ATION)?_FAILED"
    r"|CUDNN_STATUS_NOT_SUPPORTED"
)


def accelerator_type() -> str:
    """The kind of accelerator that this machine has, or else "cpu". No device is opened."""
    if find_spec("torch_npu"):
        __import__("torch_npu")
    for kind in ("cuda", "npu"):
        if (module := getattr(torch, kind, None)) and module.is_available():
            return kind
    return "mps" if torch.backends.mps.is_available() else "cpu"


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or else the usable accelerator with most free memory, or else the CPU.

    Under torchrun a process takes the GPU of its local rank, and touches no other.
    """
    kind = accelerator_type()
    if kind in ("cuda", "npu"):
        module, rank = getattr(torch, kind), os.environ.get("LOCAL_RANK")
        if name in (None, kind) and rank and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            name = f"{kind}:{int(rank) % module.device_count()}"
        if name is None:
            for index in sorted(range(module.device_count()), key=lambda n: -_free(module, n)):
                with suppress(RuntimeError):  # It is full, or another process has sole use of it.
                    module.mem_get_info(index)
                    return torch.device(kind, index)
            log.warning("Every %s device is busy, so the CPU is used.", kind)
            kind = "cpu"
    if name is None:
        return torch.device(kind)
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise ModelError(f"The device {name!r} cannot be used ({cause}). Try cpu.") from error


def _free(module: Any, index: int) -> int:
    """A device's free bytes. The driver's monitor is asked first, as that opens no context."""
    with suppress(Exception):  # The monitor may be absent, and has its own classes of error.
        used = module.device_memory_used(index)
        return int(module.get_device_properties(index).total_memory - used)
    with suppress(RuntimeError):
        return int(module.mem_get_info(index)[0])
    return 0


def limit_threads() -> None:
    """PyTorch counts the host's cores, and would overrun a container's CPU quota."""
    if torch.get_num_threads() > cores():
        torch.set_num_threads(cores())


def out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or bool(_NO_MEMORY.search(str(error)))


def move(model: Any, device: torch.device) -> Any:
    try:
        return model.to(device)
    except RuntimeError as error:
        if not out_of_memory(error):
            raise
        raise ModelError(
            f"The model does not fit in the free memory of {device}. Give another device, such as "
            "cpu, or a smaller model."
        ) from None
