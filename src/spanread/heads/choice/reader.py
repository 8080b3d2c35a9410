"""Reading with a choice model."""

from dataclasses import replace

import numpy as np

from spanread.errors import DataError
from spanread.heads.choice import inputs as choice
from spanread.models.settings import Settings
from spanread.reading.batching import ReadingTask
from spanread.reading.evidence import ChoiceScores
from spanread.reading.model import ModelReader
from spanread.reading.options import ReadOptions
from spanread.records import Answer, Example, Prediction
from spanread.text.inputs import Floats, Windowing
from spanread.text.tokens import Tokens

MOST_CHOICES = 1000
# Options share positions, so a sequence can outgrow its window. Attention's memory is its square.
_LONGEST_SEQUENCE = 8192


class ChoiceReader(ModelReader):
    def _answer(
        self, example: Example, texts: list[Tokens], windowing: Windowing, options: ReadOptions
    ) -> ReadingTask[Prediction]:
        logits = yield from self._logits(example, texts, windowing, self.int8 and not options.exact)
        return Prediction(example.id, choice_answers(logits, example, self.settings, options), 1.0)

    def _evidence(
        self, example: Example, texts: list[Tokens], windowing: Windowing, options: ReadOptions
    ) -> ReadingTask[ChoiceScores]:
        logits = yield from self._logits(example, texts, windowing, int8=False)
        return ChoiceScores(np.exp(logits - np.logaddexp.reduce(logits)))

    def _logits(
        self, example: Example, texts: list[Tokens], windowing: Windowing, int8: bool
    ) -> ReadingTask[np.ndarray]:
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
            return np.empty(0)
        if (longest := max(len(one.ids) for one in inputs)) > _LONGEST_SEQUENCE:
            raise DataError(
                f"With all its options the question takes {longest:,} tokens, and the limit is "
                f"{_LONGEST_SEQUENCE:,}. Give fewer or shorter options."
            )
        outputs: list[Floats] = []
        for batch in self.batches(inputs, windowing):
            outputs += map(self.sound, (yield [replace(one, int8=int8) for one in batch]))
        return choice.option_logits(inputs, outputs, len(choices))


def choice_answers(
    logits: np.ndarray, example: Example, settings: Settings, options: ReadOptions
) -> list[Answer]:
    """The options asked for, with their probabilities at the calibration's temperature."""
    scaled = logits * settings.calibration[0]
    scores = np.exp(scaled - np.logaddexp.reduce(scaled)).tolist()
    order = np.argsort(-logits, kind="stable").tolist()
    if options.threshold is not None and not options.always_answer:
        order = [at for at in order if scores[at] >= options.threshold]
    order = order if options.all_answers else order[: options.top_k]
    return [Answer((example.choices or [])[at], [], scores[at], at) for at in order]
