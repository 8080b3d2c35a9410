"""One update of the weights, the same however its batch is split."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from accelerate import Accelerator

from spanread.errors import ModelError
from spanread.heads.registry import HEADS
from spanread.heads.training import Instance
from spanread.runtimes.devices import out_of_memory
from spanread.runtimes.torch import forward, like_lengths, quiet_transformers
from spanread.text.inputs import Inputs
from spanread.training.cpu import suit_to_cpu
from spanread.training.model import depths, output_layer
from spanread.training.recipe import Recipe

log = logging.getLogger("spanread")

# A new tag head has many outputs, each of which sees few positives, and so has far to go.
_NEW_HEAD_RATE = 5.0


def forward_in(
    precision: str | None, model: Any, inputs: Sequence[Inputs], first_position: int
) -> torch.Tensor:
    kind = torch.float16 if precision == "fp16" else torch.bfloat16
    with torch.autocast(model.device.type, kind, precision != "fp32"), quiet_transformers():
        return forward(model, inputs, first_position).float()


class Trainer:
    def __init__(
        self,
        model: Any,
        recipe: Recipe,
        accelerator: Accelerator,
        first_position: int,
        new_head: bool,
    ) -> None:
        self.model, self.recipe, self._accelerator = model, recipe, accelerator
        self._first_position = first_position
        self._micro_tokens = recipe.micro_batch_tokens or 1
        self._parameters = list(model.parameters())
        boosts = {p: recipe.layer_decay**depth for p, depth in depths(model).items()}
        boosts |= dict.fromkeys(self._fast_weights() if new_head else [], _NEW_HEAD_RATE)
        groups = [
            {
                "params": [
                    p for p in self._parameters if (boosts.get(p, 1), p.ndim > 1) == (boost, matrix)
                ],
                "boost": boost,
                "weight_decay": recipe.weight_decay * matrix,
            }
            for boost in sorted({1.0, _NEW_HEAD_RATE, *boosts.values()})
            for matrix in (False, True)
        ]
        self.optimizer = torch.optim.AdamW(groups, fused=model.device.type in ("cpu", "cuda"))
        self.scaler = torch.amp.GradScaler(model.device.type, enabled=recipe.precision == "fp16")
        # The scaler sets itself up at its first loss, which a process with no share never has.
        self.scaler.scale(torch.zeros((), device=model.device))
        if model.device.type == "cpu":
            suit_to_cpu(model, recipe.precision == "bf16", recipe.window or 0)
        if recipe.gradient_checkpointing and model.supports_gradient_checkpointing:
            model.activation_checkpointing_enable()
        elif recipe.gradient_checkpointing:
            log.warning(
                "%s models have no gradient checkpointing, so training goes on without it.",
                model.config.model_type,
            )

    def _fast_weights(self) -> list[torch.nn.Parameter]:
        """Those of a new head that take a higher rate."""
        boosted = HEADS[str(self.recipe.head)].training().boosts_new_layer
        return list(output_layer(self.model).parameters()) if boosted else []

    def step(
        self, batch: Sequence[Instance], scale: float, rate: float, seed: int, done: float = 0
    ) -> tuple[float, float]:
        """Learn from a batch. Returns the sum of its instances' losses, and the gradient's norm.

        The gradient is that of `scale` times that sum. `done` is the share of the run behind it.
        """
        recipe = self.recipe
        perturb = recipe.perturbation and done >= recipe.perturb_after
        loss = self._whole_gradient(batch, scale, seed, 0 if perturb else recipe.adversarial)
        if perturb:
            with self._perturbed():
                self._whole_gradient(batch, scale, seed, recipe.adversarial)
        self.scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self._parameters, self.recipe.clip)
        # Under float16 an infinite gradient is how the scaler finds its scale; it skips that step.
        if not loss.isfinite() or not (norm.isfinite() or self.scaler.is_enabled()):
            raise ModelError(
                f"The loss or its gradient became NaN, at a learning rate of {rate:.2g}. Nothing "
                "from this step was saved. Train into a new folder with a lower learning_rate"
                + ("." if recipe.precision == "fp32" else ', or resume with precision = "fp32".')
            )
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["boost"]
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return float(loss), float(norm.nan_to_num(0, 0))

    @contextmanager
    def _perturbed(self) -> Iterator[None]:
        """Move each matrix up its gradient for a while, by a share of its own length."""
        layers = [m for m in self.model.modules() if isinstance(m, torch.nn.Linear)]
        kept = {m.weight: m.weight.detach().clone() for m in layers if m.weight.grad is not None}
        for weight in kept:
            assert weight.grad is not None
            slope = weight.grad.nan_to_num(0, 0, 0)
            length = self.recipe.perturbation * weight.data.norm()
            weight.data += slope / slope.norm().clamp(min=1e-20) * length
        try:
            yield
        finally:
            for weight, before in kept.items():
                weight.data.copy_(before)

    def _whole_gradient(
        self, batch: Sequence[Instance], scale: float, seed: int, size: float | None
    ) -> torch.Tensor:
        at, processes = self._accelerator.process_index, self._accelerator.num_processes
        loss = self._gradient(batch[at::processes], scale, seed, size)
        return self._sum_over_processes(loss) if processes > 1 else loss

    def _gradient(
        self, instances: Sequence[Instance], scale: float, seed: int, size: float | None
    ) -> torch.Tensor:
        """Out of memory, it starts the batch again in smaller parts, and keeps to those."""
        while True:
            self.model.train().zero_grad(set_to_none=False)
            torch.manual_seed(seed)
            total = torch.zeros((), device=self.model.device)
            try:
                for part in like_lengths(
                    [instance.length for instance in instances], self._micro_tokens, padding=0.3
                ):
                    total += self._backward([instances[at] for at in part], scale, size)
                return total
            except RuntimeError as error:
                if not out_of_memory(error):
                    raise
            self._use_less_memory(len(part), sum(instances[at].length for at in part))

    def _backward(
        self, instances: Sequence[Instance], scale: float, size: float | None
    ) -> torch.Tensor:
        """With a `size`, half the loss is taken with the embeddings nudged the worst way."""
        if not size:
            self.scaler.scale((loss := self._loss(instances)) * scale).backward()
            return loss.detach()
        model, seen = self.model, []
        embeddings = getattr(model.base_model, "embeddings", None) or model.get_input_embeddings()
        with embeddings.register_forward_hook(lambda _, __, output: seen.append(output)):
            loss = self._loss(instances)
        seen[0].retain_grad()
        self.scaler.scale(loss * scale / 2).backward()
        # Each sequence moves by `size` times its own length. Padding has no gradient and no say.
        slope = seen[0].grad.nan_to_num(0, 0, 0)
        states = seen[0].detach() * slope.any(dim=2, keepdim=True)
        lengths = [torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True) for x in (states, slope)]
        nudge = slope / lengths[1].clamp(min=1e-20) * size * lengths[0]
        with embeddings.register_forward_hook(lambda _, __, output: output + nudge):
            self.scaler.scale(self._loss(instances) * scale / 2).backward()
        return loss.detach()

    def _outputs(self, inputs: Sequence[Inputs]) -> torch.Tensor:
        return forward_in(self.recipe.precision, self.model, inputs, self._first_position)

    def _loss(self, instances: Sequence[Instance]) -> torch.Tensor:
        rows = iter(
            self._outputs([one for instance in instances for one in instance.inputs]).unbind()
        )
        return torch.stack(
            [instance.loss([next(rows) for _ in instance.inputs]) for instance in instances]
        ).sum()

    def _use_less_memory(self, instances: int, tokens: int) -> None:
        if instances > 1:
            self._micro_tokens = tokens // 2
            log.warning("Out of memory. Going on with %d tokens at a time.", self._micro_tokens)
        elif (
            self.model.supports_gradient_checkpointing
            and not self.model.is_activation_checkpointing
        ):
            self.model.activation_checkpointing_enable()
            log.warning("Out of memory. Going on with gradient checkpointing.")
        else:
            raise ModelError(
                f"Out of memory on one example of {tokens} tokens. Use a shorter window, fewer "
                "layers, a smaller base or another device."
            )

    def _sum_over_processes(self, loss: torch.Tensor) -> torch.Tensor:
        """Summed after backward, so that each process can split its share in its own way."""
        grads = [torch.zeros_like(p) if p.grad is None else p.grad for p in self._parameters]
        used = loss.new_tensor([p.grad is not None for p in self._parameters])
        flat = torch.cat([loss[None], used, *(grad.flatten() for grad in grads)])
        loss, used, *sums = self._accelerator.reduce(flat, "sum").split(
            [1, len(used), *(g.numel() for g in grads)]
        )
        for parameter, count, total in zip(self._parameters, used.tolist(), sums, strict=True):
            parameter.grad = total.view_as(parameter) if count else None
        return loss[0]
