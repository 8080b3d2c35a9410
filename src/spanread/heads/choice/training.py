"""Training the choice head: a cross-entropy over the options."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spanread.errors import DataError
from spanread.heads.choice.inputs import option_ids, sequences
from spanread.heads.choice.packing import Question, packed_sequences, packs
from spanread.heads.choice.scores import ChoiceScores
from spanread.heads.training import HeadOptions, HeadTraining, Instance, TokenizedExample
from spanread.models.architectures import architecture_of
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.records import Example
from spanread.text.inputs import Windowing
from spanread.text.tokens import Tokenizer, Tokens


@dataclass(frozen=True, eq=False)
class ChoiceInstance(Instance):
    """All the sequences of one or more questions, and each question's target probabilities."""

    targets: list[np.ndarray]

    @property
    def losses(self) -> int:
        return len(self.targets)

    def loss(self, outputs: Sequence[Tensor]) -> Tensor:
        pairs = zip(self.inputs, outputs, strict=True)
        means = torch.stack([rows[at].mean() for one, rows in pairs for at in one.options])
        counts = list(map(len, self.targets))
        logits = means.view(-1, sum(counts)).logsumexp(0).split(counts)
        logs = torch.cat([each.log_softmax(0) for each in logits])
        return -logs @ logs.new_tensor(np.concatenate(self.targets))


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

    def input_key(self, one: TokenizedExample, settings: Settings) -> Hashable:
        # A run that was begun in format 1, which has no cleaning, keeps its batches.
        shared = settings.one_pass and settings.cleaned
        return (one.tokens.text, one.soft_labels is None) if shared else object()

    def instances(
        self, examples: Sequence[TokenizedExample], windowing: Windowing, settings: Settings
    ) -> list[ChoiceInstance]:
        first, made = examples[0], []
        questions = [_question(one, windowing.tokenizer) for one in examples]
        for group in packs(questions, windowing.window // 2):
            if settings.one_pass:
                inputs = packed_sequences(windowing, group, first.tokens)
            else:
                choices = first.example.choices or []
                inputs = sequences(windowing, group[0].text, choices, [first.tokens], False)
            if inputs:
                made.append(ChoiceInstance(inputs, [question.target for question in group]))
        return made

    def pseudo_label(
        self, example: Example, tokens: Tokens, scores: ChoiceScores, always_answer: bool
    ) -> TokenizedExample | None:
        if not len(scores.probabilities):
            return None
        example = replace(example, label=int(scores.probabilities.argmax()))
        return TokenizedExample(example, tokens, soft_labels=scores.probabilities)


def _question(one: TokenizedExample, tokenizer: Tokenizer) -> Question:
    text, choices, label = one.example.question, one.example.choices, one.example.label
    assert choices and label is not None
    target = np.eye(len(choices))[label] if one.soft_labels is None else one.soft_labels
    return Question(text, tokenizer(text.strip()).ids, option_ids(tokenizer, choices), target)
