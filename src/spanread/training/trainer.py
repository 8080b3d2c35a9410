"""One optimizer step. Its result does not depend on how the batch is split into micro-batches."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor

from spanread.errors import ModelError
from spanread.heads.training import Instance
from spanread.runtimes.devices import out_of_memory
from spanread.runtimes.torch import forward, like_lengths, quiet_transformers
from spanread.text.inputs import Inputs
from spanread.training.cpu import optimize_for_cpu
from spanread.training.model import layer_depths
from spanread.training.recipe import Recipe

log = logging.getLogger("spanread")

# The learning rate of `boosted` weights, as a multiple of that of the others.
_BOOST = 5.0


def _forward(model: Any, inputs: Sequence[Inputs], recipe: Recipe, first_position: int) -> Tensor:
    dtype = torch.float16 if recipe.precision == "fp16" else torch.bfloat16
    with torch.autocast(model.device.type, dtype, recipe.precision != "fp32"), quiet_transformers():
        return forward(model, inputs, first_position).float()


def usable_precision(recipe: Recipe, model: Any, trial: Instance, first_position: int) -> Recipe:
    """The recipe, changed to fp32 if the model fails on one instance in half precision.

    DeBERTa v1 raises an error there, and the activations of some other models overflow.
    """
    if recipe.precision == "fp32":
        return recipe
    try:
        with torch.no_grad():
            if _forward(model.eval(), trial.inputs[:1], recipe, first_position).isfinite().all():
                return recipe
    except RuntimeError as error:
        if out_of_memory(error):
            return recipe
    log.warning("This model does not work in %s, so it is trained in fp32.", recipe.precision)
    return recipe.model_copy(update={"precision": "fp32"})


class Trainer:
    """A model and its optimizer. `boosted` are the weights of a new head, which learn faster."""

    def __init__(
        self,
        model: Any,
        recipe: Recipe,
        accelerator: Accelerator,
        first_position: int,
        boosted: Iterable[torch.nn.Parameter] = (),
    ) -> None:
        self.model, self.recipe, self._accelerator = model, recipe, accelerator
        self._first_position = first_position
        self._micro_tokens = recipe.micro_batch_tokens or 1
        self._parameters = [weight for weight in model.parameters() if weight.requires_grad]
        boosts = {p: recipe.layer_decay**depth for p, depth in layer_depths(model).items()}
        boosts |= dict.fromkeys(boosted, _BOOST)
        # Checkpoints store these groups by position, the empty ones included.
        groups: dict[tuple[float, bool], dict[str, Any]] = {
            (boost, matrix): {"params": [], "boost": boost, "weight_decay": decay}
            for boost in sorted({1.0, _BOOST, *boosts.values()})
            for matrix, decay in [(False, 0.0), (True, recipe.weight_decay)]
        }
        for weight in self._parameters:
            groups[boosts.get(weight, 1), weight.ndim > 1]["params"].append(weight)
        fused = model.device.type in ("cpu", "cuda")
        self.optimizer = torch.optim.AdamW(groups.values(), fused=fused)
        self.scaler = torch.amp.GradScaler(model.device.type, enabled=recipe.precision == "fp16")
        # The scaler is initialized by its first loss, and a process may be given no instances.
        self.scaler.scale(torch.zeros((), device=model.device))
        if model.device.type == "cpu":
            optimize_for_cpu(model, recipe.precision == "bf16", recipe.window or 0)
        if recipe.gradient_checkpointing and model.supports_gradient_checkpointing:
            model.activation_checkpointing_enable()
        elif recipe.gradient_checkpointing:
            kind = model.config.model_type
            log.warning("%s models have no gradient checkpointing, so it is not used.", kind)

    def step(
        self, batch: Sequence[Instance], scale: float, rate: float, seed: int, done: float = 0
    ) -> tuple[float, float]:
        """Learn from a batch. Returns the sum of its instances' losses, and the gradient's norm.

        The gradient is that of `scale` times that sum. `done` is the finished share of the run.
        """
        recipe, adversarial = self.recipe, self.recipe.adversarial or 0
        perturb = recipe.perturbation and done >= recipe.perturb_after
        loss = self._gradient(batch, scale, seed, 0 if perturb else adversarial)
        if perturb:
            with self._perturbed():
                self._gradient(batch, scale, seed, adversarial)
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
        """Adversarial weight perturbation: move each matrix along its gradient, and then back."""
        layers = [m for m in self.model.modules() if isinstance(m, torch.nn.Linear)]
        kept = {m.weight: m.weight.detach().clone() for m in layers if m.weight.grad is not None}
        for weight in kept:
            assert weight.grad is not None
            gradient = weight.grad.nan_to_num(0, 0, 0)
            length = self.recipe.perturbation * weight.data.norm()
            weight.data += gradient / gradient.norm().clamp(min=1e-20) * length
        try:
            yield
        finally:
            for weight, before in kept.items():
                weight.data.copy_(before)

    def _gradient(self, batch: Sequence[Instance], scale: float, seed: int, size: float) -> Tensor:
        """Accumulate the batch's gradient. If memory runs out, start again in smaller parts."""
        processes = self._accelerator.num_processes
        own = batch[self._accelerator.process_index :: processes]
        while True:
            self.model.train().zero_grad(set_to_none=False)
            torch.manual_seed(seed)
            total = torch.zeros((), device=self.model.device)
            try:
                for part in like_lengths([i.length for i in own], self._micro_tokens, padding=0.3):
                    total += self._backward([own[at] for at in part], scale, size)
                break
            except RuntimeError as error:
                if not out_of_memory(error):
                    raise
            self._use_less_memory(len(part), sum(own[at].length for at in part))
        return self._sum_over_processes(total) if processes > 1 else total

    def _backward(self, instances: Sequence[Instance], scale: float, size: float) -> Tensor:
        """With a `size`, half the loss is taken on adversarial embeddings (FGM)."""
        if not size:
            self.scaler.scale((loss := self._loss(instances)) * scale).backward()
            return loss.detach()
        model, seen = self.model, []
        embeddings = getattr(model.base_model, "embeddings", None) or model.get_input_embeddings()
        with embeddings.register_forward_hook(lambda _, __, out: seen.append(out.requires_grad_())):
            loss = self._loss(instances)
        seen[0].retain_grad()
        self.scaler.scale(loss * scale / 2).backward()
        # Each sequence moves by `size` times its norm. Padding has no gradient, so it is left out.
        gradient = seen[0].grad.nan_to_num(0, 0, 0)
        states = seen[0].detach() * gradient.any(dim=2, keepdim=True)
        lengths = [
            torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True) for x in (states, gradient)
        ]
        shift = gradient / lengths[1].clamp(min=1e-20) * size * lengths[0]
        with embeddings.register_forward_hook(lambda _, __, output: output + shift):
            self.scaler.scale(self._loss(instances) * scale / 2).backward()
        return loss.detach()

    def _outputs(self, inputs: Sequence[Inputs]) -> Tensor:
        return _forward(self.model, inputs, self.recipe, self._first_position)

    def _loss(self, instances: Sequence[Instance]) -> Tensor:
        rows = iter(self._outputs([inputs for one in instances for inputs in one.inputs]).unbind())
        return torch.stack([one.loss([next(rows) for _ in one.inputs]) for one in instances]).sum()

    def _use_less_memory(self, instances: int, tokens: int) -> None:
        model = self.model
        if instances > 1:
            self._micro_tokens = tokens // 2
            log.warning("Out of memory. Going on with %d tokens at a time.", self._micro_tokens)
        elif model.supports_gradient_checkpointing and not model.is_activation_checkpointing:
            model.activation_checkpointing_enable()
            log.warning("Out of memory. Going on with gradient checkpointing.")
        else:
            raise ModelError(
                f"Out of memory on one example of {tokens} tokens. Use a shorter window, fewer "
                "layers, a smaller base or another device."
            )

    def _sum_over_processes(self, loss: Tensor) -> Tensor:
        """All-reduce after the backward passes, so that processes need not make equally many."""
        grads = [torch.zeros_like(p) if p.grad is None else p.grad for p in self._parameters]
        used = loss.new_tensor([p.grad is not None for p in self._parameters])
        flat = torch.cat([loss[None], used, *(grad.flatten() for grad in grads)])
        loss, used, *sums = self._accelerator.reduce(flat, "sum").split(
            [1, len(used), *(g.numel() for g in grads)]
        )
        for parameter, count, total in zip(self._parameters, used.tolist(), sums, strict=True):
            parameter.grad = total.view_as(parameter) if count else None
        return loss[0]
