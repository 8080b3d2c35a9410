"""Training the span head: start and end targets, and their loss."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Linear

from spanread.heads.span import decoding as span
from spanread.heads.span.scores import SpanScores
from spanread.heads.training import HeadOptions, HeadTraining, Instance, TokenizedExample
from spanread.models.folder import ModelFolder
from spanread.models.hub import CHINESE_MODEL, ENGLISH_MODEL
from spanread.models.settings import Settings
from spanread.reading.prompt import prompt
from spanread.records import Answer, Example
from spanread.text.inputs import Window, Windowing
from spanread.text.tokens import Tokens


@dataclass(frozen=True, eq=False)
class SpanInstance(Instance):
    """A window with (start, end) targets. Any is right, unless `probabilities` weigh them."""

    null: int
    targets: list[tuple[int, int]]
    longest: int
    probabilities: list[float] | None = None

    def loss(self, outputs: Sequence[Tensor]) -> Tensor:
        """The softmax covers the null token and the context, but not the question or padding."""
        context = self.inputs[0].context
        rows = torch.cat([outputs[0][self.null, None], outputs[0][context]])
        places = [
            [0 if at == self.null else at - context.start + 1 for at in pair]
            for pair in self.targets
        ]
        starts, ends = torch.tensor(places, device=rows.device).T
        if rows.shape[1] == 2:
            logs = rows.log_softmax(0)
            return -self._log_likelihood(logs[starts, span.START] + logs[ends, span.END]) / 2
        pairs = rows[:, span.START, None] + rows[:, span.END]
        pairs = pairs + rows[:, span.AS_START] @ rows[:, span.AS_END].T
        valid = torch.ones_like(pairs, dtype=torch.bool).triu().tril(self.longest - 1)
        valid[0, 1:] = False
        valid[starts, ends] = True
        return (pairs[valid].logsumexp(0) - self._log_likelihood(pairs[starts, ends])) / 2

    def _log_likelihood(self, logs: Tensor) -> Tensor:
        weights = self.probabilities
        return logs @ logs.new_tensor(weights) if weights else logs.logsumexp(0)


class SpanTraining(HeadTraining):
    """Soft labels have a row for each candidate span: its start, its end and its probability."""

    purpose = "quotes the passage that best answers a question"
    equal_batches = True
    default_base, chinese_base = ENGLISH_MODEL, CHINESE_MODEL

    def __init__(self, crop: Callable[[list[Window], list[range]], list[Window]] | None = None):
        """`crop` chooses what to train on, given an example's windows and its answers' tokens."""
        self._crop = crop

    def default_window(self, base: ModelFolder) -> int:
        return base.settings.window

    def settings(
        self, data: Sequence[TokenizedExample], base: ModelFolder, options: HeadOptions
    ) -> dict[str, Any]:
        return {
            "joint": base.settings.joint if options.joint is None else options.joint,
            "abstains": any(not one.example.answers for one in data),
        }

    def instances(
        self, examples: Sequence[TokenizedExample], windowing: Windowing, settings: Settings
    ) -> list[SpanInstance]:
        [one], longest = examples, windowing.longest_answer
        windows = windowing.windows(prompt(one.example), [one.tokens])
        if one.soft_labels is not None:
            return [_soft_instance(window, one.soft_labels, longest) for window in windows]
        places = [*((min(m)[0], max(m)[1]) for m in one.mentions), *one.ambiguous]
        answers = [run for place in places if (run := one.tokens.covering(*place))]
        windows = self._crop(windows, answers) if self._crop else windows
        made = [
            SpanInstance([w.inputs], span.null_token(w), span.targets(w, answers), longest)
            for w in windows
        ]
        reached = any(instance.targets[0][0] != instance.null for instance in made)
        return made if reached or not one.example.answers else []

    def pseudo_label(
        self, example: Example, tokens: Tokens, scores: SpanScores, always_answer: bool
    ) -> TokenizedExample | None:
        each, null = (replace(scores, null=-np.inf) if always_answer else scores).probabilities()
        mentions = [[(start, end)] for _, start, end in scores.places[: int(null < 0.5)].tolist()]
        if always_answer and not mentions:
            return None
        example = replace(example, answers=[Answer.quote(example.sources[0], m) for m in mentions])
        soft_labels = np.column_stack([scores.places[:, 1:], each])
        return TokenizedExample(example, tokens, mentions, soft_labels=soft_labels)

    def initialize(self, layer: Linear, settings: Settings) -> None:
        if settings.joint:  # With no score for any pairing, it starts as a plain span model.
            layer.weight[span.AS_END] = 0

    def inherit(self, layer: Linear, settings: Settings, old: Linear, before: Settings) -> bool:
        super().inherit(layer, settings, old, before)
        return True  # The start and end outputs are enough, even for a joint model.


def _soft_instance(window: Window, candidates: np.ndarray, longest: int) -> SpanInstance:
    """The probability of the candidates outside the window goes to "no answer"."""
    null = span.null_token(window)
    weights = defaultdict(float, {(null, null): max(0.0, 1 - candidates[:, 2].sum())})
    for start, end, probability in candidates.tolist():
        run = window.tokens.covering(int(start), int(end))
        weights[span.targets(window, [run] if run else [])[0]] += probability
    return SpanInstance([window.inputs], null, list(weights), longest, list(weights.values()))
