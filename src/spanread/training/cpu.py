"""Changes that speed up training on a CPU.

Times are CPU time on one Zen 5 core with PyTorch 2.13, forward and backward, for 1,024 tokens
through a model of MiniLM-L6's size. The whole pass takes about 400 ms in bfloat16.
"""

import ctypes
import platform
from typing import Any

import torch

from spanread.runtimes.torch import quiet_transformers

# Parameters of glibc's mallopt.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


class FastDropout(torch.nn.Dropout):
    """Dropout that takes four decisions from each random number, where PyTorch takes one.

    Each of a pass's 13 calls takes 1.7 ms in place of 2.7. Stored runs also need these same random
    draws to repeat their losses when they resume.
    """

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not (self.training and self.p):
            return x
        draws = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.int16)[: x.numel()].view(x.shape) >= round((self.p - 0.5) * 2**16)
        return (x * kept.to(x.dtype)).mul_(1 / (1 - self.p))


def _keep_freed_memory() -> None:
    """Have glibc keep up to 2 GB that was freed, in place of returning it after each pass.

    Faulting those pages in again takes from a tenth to a quarter of a step's time.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 2**25)
        mallopt(_TRIM_THRESHOLD, 2**31 - 1)


def _bfloat16_mask(_: Any, arguments: Any, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A float32 mask would widen the attention logits, which costs BERT 5% at 500 tokens."""
    if (mask := given.get("attention_mask")) is not None and mask.is_floating_point():
        given = given | {"attention_mask": mask.bfloat16()}
    return arguments, given


def optimize_for_cpu(model: Any, bfloat16: bool, window: int) -> None:
    _keep_freed_memory()
    # Adding a batch's few rows to a gradient that stays allocated takes 1 ms in place of 24.
    words = model.get_input_embeddings()
    if words.weight.requires_grad:
        words.sparse, words.weight.grad = True, torch.zeros_like(words.weight)
    for name, module in list(model.named_modules()):
        if type(module) is torch.nn.Dropout:
            model.set_submodule(name, FastDropout(module.p))
    # At 256 tokens a layer's attention takes 13 ms in place of 28. At 512 the two are level.
    if bfloat16 and window <= 512:
        with quiet_transformers():  # It warns of models that have no other kind, such as MPNet.
            model.set_attn_implementation("eager")
        model.register_forward_pre_hook(_bfloat16_mask, with_kwargs=True)
