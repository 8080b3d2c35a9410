"""Three changes that speed up training on a CPU.

The figures are CPU time on one Zen 5 core with PyTorch 2.13, forward and backward, for 1,024 tokens
through a model of MiniLM-L6's size. The whole pass takes about 400 ms in bfloat16.
"""

from typing import Any

import torch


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


def optimize_for_cpu(model: Any, bfloat16: bool, window: int) -> None:
    # Adding a batch's few rows to a gradient that stays allocated takes 1 ms in place of 24.
    words = model.get_input_embeddings()
    if words.weight.requires_grad:
        words.sparse, words.weight.grad = True, torch.zeros_like(words.weight)
    for name, module in list(model.named_modules()):
        if type(module) is torch.nn.Dropout:
            model.set_submodule(name, FastDropout(module.p))
    # At 256 tokens a layer's attention takes 13 ms in place of 28. At 512 the two are level.
    if bfloat16 and window <= 512:
        model.set_attn_implementation("eager")
