"""Masked-language training on the task's own text, before fine-tuning."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.functional import cross_entropy

from spanread.data.identity import hashes
from spanread.errors import DataError
from spanread.heads.training import Instance, TokenizedExample, widest_window
from spanread.models.folder import ModelFolder
from spanread.models.provenance import Provenance
from spanread.records import Span
from spanread.runtimes.devices import move
from spanread.runtimes.torch import open_checkpoint
from spanread.text.inputs import Windowing, as_slice
from spanread.text.tokens import Ints, Tokens
from spanread.training import defaults
from spanread.training.loop import Loop
from spanread.training.model import config_for, open_base
from spanread.training.recipe import Recipe
from spanread.training.stage import Stage
from spanread.training.trainer import Trainer, usable_precision

log = logging.getLogger("spanread")

# A new head's first gradients are noise. The encoder is frozen for this share of the steps.
_HEAD_ALONE = 0.2
# With `mask_answers`, a token of an answer is this many times as likely to be masked as another.
_ANSWER_ODDS = 4.0


@dataclass(frozen=True, eq=False)
class TextInstance(Instance):
    """A window of text. `probabilities` are its tokens' chances of being drawn for masking."""

    number: int
    probabilities: np.ndarray


class MaskedLMTrainer(Trainer):
    """Masks each window afresh at each step, in a way that depends on nothing but the seed."""

    def __init__(
        self, model: Any, recipe: Recipe, stage: Stage, base: ModelFolder, corpus: Ints, new: bool
    ) -> None:
        """Random tokens are drawn from `corpus`. `new` says that the model's head is untrained."""
        head = set(model.parameters()) - set(model.base_model.parameters())
        super().__init__(model, recipe, stage.accelerator, base.first_position, head if new else ())
        known = map(base.tokenizer.backend.token_to_id, ("[MASK]", "<mask>"))
        self._mask = next((n for n in known if n is not None), max(base.tokenizer.unknown, 0))
        self._corpus, self._new_head = corpus, new

    def step(
        self, batch: Sequence[Instance], scale: float, rate: float, seed: int, done: float = 0
    ) -> tuple[float, float]:
        self._seed = seed
        self.model.base_model.requires_grad_(not self._new_head or done >= _HEAD_ALONE)
        return super().step(batch, scale, rate, seed, done)

    def masked(self, instance: TextInstance) -> tuple[Ints, np.ndarray]:
        """The ids that the model sees, and the positions whose true ids it must give."""
        random = np.random.default_rng([self._seed, instance.number])
        [one], weights = instance.inputs, instance.probabilities
        count = max(1, round(self.recipe.mask_share * np.count_nonzero(weights)))
        places = one.context.start + random.choice(len(weights), count, False, weights)
        ids, draws = one.ids.copy(), random.random(count)
        replacements = [np.full(count, self._mask), random.choice(self._corpus, count)]
        ids[places] = np.select([draws < 0.8, draws < 0.9], replacements, ids[places])
        return ids, places

    def _loss(self, instances: Sequence[Any]) -> torch.Tensor:
        inputs, rows, places, wanted = [], [], [], []
        for row, instance in enumerate(instances):
            ids, hidden = self.masked(instance)
            inputs.append(replace(instance.inputs[0], ids=ids))
            rows += [row] * len(hidden)
            places += hidden.tolist()
            wanted += instance.inputs[0].ids[hidden].tolist()

        def only_masked(_: Any, __: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state[rows, places][None]

        # The head is as wide as the vocabulary, so it runs only on the masked positions.
        with self.model.base_model.register_forward_hook(only_masked):
            [logits] = self._outputs(inputs)
        losses = cross_entropy(logits, torch.tensor(wanted, device=logits.device), reduction="none")
        return (losses / losses.new_tensor(np.bincount(rows)[rows])).sum()


def text_instances(
    texts: Iterable[Tokens], gold: Sequence[TokenizedExample], windowing: Windowing
) -> list[TextInstance]:
    answers: dict[str, list[Span]] = defaultdict(list)
    for one in gold:
        answers[one.tokens.text] += [span for mention in one.mentions for span in mention]
    instances: list[TextInstance] = []
    for tokens in texts:
        odds = np.ones(len(tokens))
        for span in answers.get(tokens.text, ()):
            odds[as_slice(tokens.covering(*span))] = _ANSWER_ODDS
        for window in windowing.windows(None, [tokens]):
            if (own := odds[as_slice(window.stretch)] * window.solid).any():
                instances.append(TextInstance([window.inputs], len(instances), own / own.sum()))
    return instances


def adapt(
    stage: Stage,
    recipe: Recipe,
    base: ModelFolder,
    texts: Iterable[Tokens],
    gold: Sequence[TokenizedExample],
) -> ModelFolder:
    """The base, adapted to the texts. With `mask_answers`, those in `gold` are masked the most."""
    if not stage.finished:
        gold = gold if recipe.mask_answers else []
        window = min(recipe.window or widest_window(base), base.positions)
        windowing = Windowing(base.tokenizer, window, 0, base.positions, 1)
        instances = text_instances(texts, gold, windowing)
        if not instances:
            raise DataError("Every text is blank, so none can be adapted to. Leave out --adapt.")
        corpus = np.concatenate([one.ids[one.context] for i in instances for one in i.inputs])
        model, new_head = _masked_model(base, recipe, corpus)
        own = {"epochs": recipe.adapt_epochs, "learning_rate": recipe.adapt_rate, "window": window}
        plain = {"adversarial": 0.0, "perturbation": 0.0, "layer_decay": 1.0, "patience": None}
        recipe = stage.resumed(recipe.model_copy(update=own | plain))
        recipe = defaults.optimisation(recipe, instances, model.config, True, stage.device)
        move(model, stage.device)
        recipe = usable_precision(recipe, model, instances[0], base.first_position)
        log.info("Adapting %s: %d windows, %d epochs.", base.name, len(instances), recipe.epochs)
        trainer = MaskedLMTrainer(model, recipe, stage, base, corpus, new_head)
        result = {"epoch": Loop(stage, trainer).fit(instances), "windows": len(instances)}
        provenance = Provenance.of(base.path) | Provenance(hashes(one.example for one in gold))
        stage.on_main(lambda: _save(stage, recipe, base, model, provenance))
        stage.finish(lambda: result)
    return ModelFolder(base.name, stage.run.path).replace(base.settings, base.tokenizer)


def _masked_model(base: ModelFolder, recipe: Recipe, corpus: Ints) -> tuple[Any, bool]:
    """The base with a masked-language head, and whether that head is untrained."""
    torch.manual_seed(recipe.seed)
    model, had_head = open_checkpoint(
        base, transformers.AutoModelForMaskedLM, config=config_for(base, recipe, 2)
    )
    if not had_head and (bias := model.get_output_embeddings().bias) is not None:
        # Starting from the tokens' frequencies saves the steps that would learn them.
        counts = np.bincount(corpus, minlength=len(bias)) + 0.01
        bias.data.copy_(torch.from_numpy(np.log(counts / counts.sum())))
    return model, not had_head or model.config.num_hidden_layers < base.layers


def _save(
    stage: Stage, recipe: Recipe, base: ModelFolder, model: Any, provenance: Provenance
) -> None:
    """A base that could answer questions keeps its head, on the adapted encoder."""
    original, had_head = open_base(base, recipe)
    if had_head and model.config.num_hidden_layers == base.layers:
        original.base_model.load_state_dict(model.base_model.state_dict(), strict=False)
        model = original
    stage.run.save_model(model, base, recipe, provenance)
