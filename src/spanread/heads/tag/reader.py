"""Reading with a tag model, which reads every window and, for fixed questions, reads it once."""

import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spanread.errors import DataError
from spanread.heads.tag import decoding as tag
from spanread.heads.tag.characters import NO_SCORES, from_token_logits
from spanread.heads.tag.scores import TagScores, tag_answers
from spanread.models.folder import ModelFolder
from spanread.models.settings import logit
from spanread.reading.batching import ReadingTask
from spanread.reading.cache import LRUCache
from spanread.reading.model import ModelReader, Query
from spanread.reading.options import ReadOptions
from spanread.reading.prompt import prompt
from spanread.records import Answer, Example, Prediction
from spanread.runtimes.runtime import Runtime
from spanread.text.inputs import Floats, Windowing
from spanread.text.tokens import Ints, Tokens

# Raw scores leave out text that is less likely than this to be in a mention.
_LEAST_PROBABILITY = 0.01


class _Key(NamedTuple):
    text: Tokens
    question: str | None
    windowing: Windowing
    floor: float
    int8: bool


class _DocumentPass:
    """The forward passes over one document, which all its fixed questions share."""

    def __init__(self, key: _Key) -> None:
        self.windows = key.windowing.windows(key.question, [key.text])
        self.inputs = [replace(window.inputs, int8=key.int8) for window in self.windows]
        self.parts: dict[int, tuple[Ints, Floats]] = {}
        self.logits: tag.TokenLogits | None = None


class TagReader(ModelReader):
    gives_all_answers = True

    def __init__(self, folder: ModelFolder, runtime: Runtime, options: ReadOptions) -> None:
        super().__init__(folder, runtime, options)
        row = 4 * tag.outputs(self.settings)
        self._passes = LRUCache(_DocumentPass, lambda key: row * (len(key.text) + 10))
        known = list(enumerate(self.settings.questions or []))
        self._numbers = {_normalised(text): n for n, text in known} | {text: n for n, text in known}

    def _answer(self, query: Query) -> ReadingTask[Prediction]:
        example, options = query.example, query.options
        floor = logit(options.threshold_for(self.settings))
        number, logits = yield from self._token_logits(query, floor)
        found = [
            (document, one.peaks[number], partial(one.mentions, number))
            for document, one in zip(example.sources, logits, strict=True)
            if one
        ]
        return Prediction(example.id, tag_answers(found, self.settings, options), 1.0)

    def _raw_scores(self, query: Query) -> ReadingTask[TagScores]:
        options = query.options
        asked = 1 if options.threshold is None else options.threshold
        floor = logit(min(_LEAST_PROBABILITY, asked / 2))
        number, logits = yield from self._token_logits(query, floor)
        if options.always_answer:
            floor = min(floor, max((one.peaks[number] for one in logits if one), default=floor))
        usual = logit(self.settings.threshold)
        likely = [one if one and one.peaks[number] >= floor else None for one in logits]
        return TagScores(
            [from_token_logits(one, number, floor, usual) if one else NO_SCORES for one in likely]
        )

    def preference(self, example: Example, others: list[Answer]) -> float:
        """The mean distance from the threshold of the characters that only one side marks."""
        [scores], threshold = self.evidence([example]), self.settings.threshold
        assert isinstance(scores, TagScores)
        disputed = []
        for document, cells in zip(example.sources, scores.documents, strict=True):
            marked = np.zeros((2, len(document.text)), bool)
            for row, answers in zip(marked, (example.answers or [], others), strict=True):
                spans = (s for a in answers if a.document == document.name for s in a.spans)
                for start, end in spans:
                    row[start:end] = True
            solid = np.fromiter((not c.isspace() for c in document.text), bool)
            disputed.append(cells.characters(len(solid))[0][solid & (marked[0] != marked[1])])
        probabilities = np.concatenate(disputed)
        if not len(probabilities):
            return 1.0
        inside, outside = probabilities * (1 - threshold), (1 - probabilities) * threshold
        return float(np.mean(abs(inside - outside) / (inside + outside)))

    def _token_logits(
        self, query: Query, floor: float
    ) -> ReadingTask[tuple[int, list[tag.TokenLogits | None]]]:
        """The question's number, and the outputs for each text that is not blank."""
        example, texts, windowing, options = query
        int8 = self.int8 and not options.exact
        question, number = (None, self._number(example)) if self._numbers else (prompt(example), 0)
        keys = [_Key(text, question, windowing, floor, int8) for text in texts]
        passes = self._passes.get(keys) if self._numbers else list(map(_DocumentPass, keys))
        wanted = [(one, at) for one in passes if not one.logits for at in range(len(one.windows))]
        for batch in self.batches(wanted, windowing):
            if unread := [(one, at) for one, at in batch if at not in one.parts]:
                outputs = yield [one.inputs[at] for one, at in unread]
                for (one, at), rows in zip(unread, outputs, strict=True):
                    if at not in one.parts:
                        one.parts[at] = tag.likely_tokens(one.windows, at, self.finite(rows), floor)
        for one in passes:
            if one.windows and not one.logits:
                parts = [one.parts[at] for at in range(len(one.windows))]
                one.logits = tag.TokenLogits(one.windows[0].tokens, parts, self.settings)
        return number, [one.logits for one in passes]

    def _number(self, example: Example) -> int:
        number = self._numbers.get(example.question)
        if number is None and (number := self._numbers.get(_normalised(example.question))) is None:
            raise DataError(
                f"{self.folder.name} answers a fixed set of questions, and never learned "
                f"{example.question!r}. It knows: {'; '.join(self.settings.questions or [])}."
            )
        return number


def _normalised(question: str) -> str:
    """A question in lower case, with hyphens and underscores as spaces."""
    return re.sub(r"[-_\s]+", " ", question).strip(" ?").casefold()
