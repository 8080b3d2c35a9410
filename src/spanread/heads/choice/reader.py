"""Reading with a choice model."""

from dataclasses import replace

import numpy as np

from spanread.errors import DataError
from spanread.heads.choice import inputs as choice
from spanread.heads.choice.scores import ChoiceScores
from spanread.reading.batching import ReadingTask
from spanread.reading.model import ModelReader, Query
from spanread.records import Answer, Example
from spanread.text.inputs import Floats

MOST_CHOICES = 1000
# Options share positions, so a sequence can outgrow its window. Attention's memory is its square.
_LONGEST_SEQUENCE = 8192


class ChoiceReader(ModelReader):
    takes_options = True

    def _raw_scores(self, query: Query) -> ReadingTask[ChoiceScores]:
        example, texts, windowing, options = query
        choices = example.choices or []
        if not 2 <= len(choices) <= MOST_CHOICES:
            raise DataError(
                f"{self.folder.name} chooses between options, and the question has {len(choices)}. "
                f"Give from 2 to {MOST_CHOICES:,} choices."
            )
        inputs = choice.sequences(
            windowing, example.question, choices, texts, self.settings.one_pass
        )
        if not inputs:
            return ChoiceScores(np.empty(0))
        if (longest := max(len(one.ids) for one in inputs)) > _LONGEST_SEQUENCE:
            raise DataError(
                f"With all its options the question takes {longest:,} tokens, and the limit is "
                f"{_LONGEST_SEQUENCE:,}. Give fewer or shorter options."
            )
        int8 = self.int8 and not options.exact
        outputs: list[Floats] = []
        for batch in self.batches(inputs, windowing):
            outputs += map(self.finite, (yield [replace(one, int8=int8) for one in batch]))
        logits = choice.option_logits(inputs, outputs, len(choices))
        return ChoiceScores(np.exp(logits - np.logaddexp.reduce(logits)))

    def preference(self, example: Example, others: list[Answer]) -> float:
        [scores] = self.evidence([example])
        assert isinstance(scores, ChoiceScores)
        own, other = scores.probabilities[example.label], scores.probabilities[others[0].choice]
        return float((own - other) / (own + other))
