"""Training the choice head: a cross-entropy over the options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spanread.errors import DataError
from spanread.heads.choice.inputs import sequences
from spanread.heads.choice.scores import ChoiceScores
from spanread.heads.training import HeadOptions, HeadTraining, Instance, TokenizedExample
from spanread.models.architectures import architecture_of
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.records import Example
from spanread.text.inputs import Windowing
from spanread.text.tokens import Tokens


@dataclass(frozen=True, eq=False)
class ChoiceInstance(Instance):
    """All the sequences of one question, and the target probability of each option."""

    probabilities: np.ndarray

    def loss(self, outputs: Sequence[Tensor]) -> Tensor:
        pairs = zip(self.inputs, outputs, strict=True)
        means = torch.stack([rows[at].mean() for one, rows in pairs for at in one.options])
        logs = means.view(-1, len(self.probabilities)).logsumexp(0).log_softmax(0)
        return -logs @ logs.new_tensor(self.probabilities)


class ChoiceTraining(HeadTraining):
    """Soft labels are the probability of each option."""

    purpose = "chooses one of several options"

    def settings(
        self, data: Sequence[TokenizedExample], base: ModelFolder, options: HeadOptions
    ) -> dict[str, Any]:
        possible = architecture_of(base.model_type).block_mask
        if options.one_pass and not possible:
            raise DataError(
                f"one_pass needs a model of the BERT family, and {base.name} is {base.model_type}."
            )
        return {"one_pass": possible and options.one_pass is not False}

    def instances(
        self, examples: Sequence[TokenizedExample], windowing: Windowing, settings: Settings
    ) -> list[ChoiceInstance]:
        [one] = examples
        question, choices, label = one.example.question, one.example.choices, one.example.label
        assert choices and label is not None
        inputs = sequences(windowing, question, choices, [one.tokens], settings.one_pass)
        target = np.eye(len(choices))[label] if one.soft_labels is None else one.soft_labels
        return [ChoiceInstance(inputs, target)] if inputs else []

    def pseudo_label(
        self, example: Example, tokens: Tokens, scores: ChoiceScores, always_answer: bool
    ) -> TokenizedExample | None:
        if not len(scores.probabilities):
            return None
        example = replace(example, label=int(scores.probabilities.argmax()))
        return TokenizedExample(example, tokens, soft_labels=scores.probabilities)
