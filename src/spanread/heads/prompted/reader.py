"""Reading with Flan-T5: choosing an option, or giving a verdict on a yes/no question."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from spanread.errors import DataError
from spanread.heads.choice.head import CHOICE
from spanread.heads.choice.reader import MOST_CHOICES
from spanread.heads.choice.scores import ChoiceScores
from spanread.heads.prompted.passages import passages, supporting_sentence
from spanread.metrics.base import Array
from spanread.models.folder import ModelFolder
from spanread.models.machine import multiplies_bytes
from spanread.models.settings import Settings
from spanread.reading.batching import ReadingTask
from spanread.reading.default import wants_verdict
from spanread.reading.model import ModelReader, Query
from spanread.reading.options import ReadOptions
from spanread.reading.ranking import coverage, retrieval_scores
from spanread.records import Answer, Prediction
from spanread.runtimes.onnx.t5 import Prompt, T5Runtime
from spanread.text.inputs import Floats, Window
from spanread.text.languages import FUNCTION_WORDS
from spanread.text.lexical import overlap
from spanread.text.tokens import Ints

# The weights of google/flan-t5-base, for which int8 was measured to agree with float32.
_INT8_SHA256 = "1dfb70afdcedceb9f9fae2f9b68e004ad934361fb35b9b2bd50b45ea90790fc8"

# A text is read whole if it has at most this many tokens. A longer one is cut into passages.
_WHOLE, _PASSAGE = 768, 192
# For options, the best passages are read together, up to this many tokens.
_TOGETHER = 512
# For a verdict, passages are read one by one, a round at a time, until one of them says.
_ROUND, _MOST_PASSAGES = 4, 24
# Among passages that say, the weight of the retrieval score beside the log-odds of saying.
_PER_RELEVANCE = 10.0
# The most tokens of a question with its options. The memory of attention grows with their square.
_LONGEST_QUESTION = 1280

_VERDICTS = ("yes", "no", "it is not possible to tell")
_VERDICT = "Based on the text above, {} OPTIONS: - yes - it is not possible to tell - no"
_RELEVANCE = (
    "Does the sentence contain the information needed to answer the question? OPTIONS: - yes - no"
)
# The log-odds that a passage says: the intercept, and the weight of the question's words in it.
_SAYS, _PER_OVERLAP = -1.2, 3.0
# With this share of the question's words and these log-odds, relevance is not asked about.
_PLAIN_OVERLAP, _PLAIN_ODDS = 0.5, 1.8
_IGNORED = FUNCTION_WORDS | {"can"}
_NOTHING = np.empty(0, np.int32)


def takes_prompts(folder: ModelFolder) -> bool:
    return folder.architecture.scores_text and folder.saved_for("ConditionalGeneration")


class PromptedReader(ModelReader):
    """Scores each possible answer as the model's output, and quotes the sentence it drew on."""

    takes_options = True

    @classmethod
    def open(cls, folder: ModelFolder, options: ReadOptions, threads: int | None = None) -> Self:
        folder = folder.replace(Settings(head=CHOICE.name))
        int8 = multiplies_bytes() and folder.weights_sha256 == _INT8_SHA256
        reader = cls(folder, T5Runtime(folder, threads, int8 and not options.exact), options)
        reader.int8 = int8
        return reader

    def _answer(self, query: Query) -> ReadingTask[Prediction]:
        example = query.example
        if wants_verdict(example):
            return (yield from self._verdicts(query))
        found = self._passages(query)
        scores, read, attention = yield from self._choose(query, found)
        answers = scores.answers(example, self.settings, query.options)
        if answers:  # The sentence supports the best option, and says nothing for the others.
            sentence = supporting_sentence(example.sources, [found[at] for at in read], attention)
            best = answers[0]
            answers[0] = replace(sentence, text=best.text, score=best.score, choice=best.choice)
        share, unread = coverage(found, read)
        return Prediction(example.id, answers, share, unread=unread)

    def _answered(self, prediction: Prediction) -> bool:
        return any(
            one.choice is not None or (one.score or 0) >= self.settings.threshold
            for one in prediction.answers
        )

    def _raw_scores(self, query: Query) -> ReadingTask[ChoiceScores]:
        scores, _, _ = yield from self._choose(query, self._passages(query))
        return scores

    def _choose(
        self, query: Query, found: list[Window]
    ) -> ReadingTask[tuple[ChoiceScores, list[int], Floats]]:
        """The options' scores, the numbers of the passages read, and the attention to these."""
        question, choices = query.example.question, query.example.choices or []
        if not 2 <= len(choices) <= MOST_CHOICES:
            raise DataError(
                f"{self.folder.name} answers yes/no questions and chooses between options, and the "
                f"question has {len(choices)}. Give from 2 to {MOST_CHOICES:,} choices."
            )
        if not found:
            return ChoiceScores(np.empty(0)), [], np.empty(0, np.float32)
        # The options are listed in sorted order, so the order in which they came cannot matter.
        listed = sorted(set(choices))
        targets = [self._target(option) for option in listed]
        distinct = Counter(target.tobytes() for target in targets)
        for option, target in zip(listed, targets, strict=True):
            if distinct[target.tobytes()] > 1 and self.folder.tokenizer.unknown in target:
                raise DataError(
                    f"{self.folder.name} cannot tell the option {option!r} from another, since it "
                    "does not know the characters in which they differ. Use English words."
                )
        asked = self._ids(f"{question} OPTIONS: - {' - '.join(listed)}")
        read = list(range(len(found)))
        if sum(len(one.stretch) for one in found) > _WHOLE:
            relevance = retrieval_scores(question, found)
            relevance = relevance + retrieval_scores(" ".join([question, *listed]), found)
            order = np.argsort(-relevance, kind="stable")
            sizes = np.cumsum([len(found[at].stretch) for at in order])
            read = sorted(order[: max(1, sizes.searchsorted(_TOGETHER, "right"))].tolist())
        prompt = self._prompt(query, [found[at] for at in read], asked, targets)
        [row] = yield [prompt]
        logits = self.finite(row)[[listed.index(option) for option in choices]].astype(np.float64)
        probabilities = np.exp(logits - np.logaddexp.reduce(np.sort(logits)))
        return ChoiceScores(probabilities), read, row[len(listed) :][prompt.context]

    def _verdicts(self, query: Query) -> ReadingTask[Prediction]:
        """Read the passages that match the question best, until enough of them say."""
        example, options, found = query.example, query.options, self._passages(query)
        relevance = retrieval_scores(example.question, found) if len(found) > 1 else np.ones(1)
        order = np.argsort(-relevance, kind="stable")[: len(found)].tolist()
        everything = options.exact or options.all_answers
        sure: list[Answer] = []
        unsure: list[Answer] = []
        read: list[int] = []
        for start in range(
            0, len(order) if everything else min(len(order), _MOST_PASSAGES), _ROUND
        ):
            read += (numbers := order[start : start + _ROUND])
            answers, says = yield from self._judge(query, [found[at] for at in numbers])
            # Ranking within each round keeps the first answers the same for every `top_k`.
            for at in np.argsort(-says - _PER_RELEVANCE * relevance[numbers], kind="stable"):
                (sure if says[at] >= 0 else unsure).append(answers[at])
            if len(sure) >= options.top_k and not everything:
                break
        answers = sure + sorted(unsure, key=lambda one: -(one.score or 0))
        good = [a for a in answers if (a.score or 0) >= options.threshold_for(self.settings)]
        answers = good or answers[: options.always_answer]
        share, unread = coverage(found, set(read))
        wanted = answers if options.all_answers else answers[: options.top_k]
        return Prediction(example.id, wanted, share, unread=unread)

    def _judge(self, query: Query, found: list[Window]) -> ReadingTask[tuple[list[Answer], Array]]:
        """Each passage's verdict, and the log-odds that the passage says one way or the other.

        The model seldom says that it cannot tell. So its leaning that way is added to the share of
        the question's words in the passage and, in doubt, to its answer on the passage's relevance.
        """
        question = query.example.question.strip().rstrip("?.") + "?"
        asked = self._ids(_VERDICT.format(question))
        prompts = [self._prompt(query, [one], asked, self._verdict_targets) for one in found]
        rows = list(map(self.finite, (yield list(prompts))))
        shares = np.array([overlap(question, _shown(one), _IGNORED) for one in found])
        yes, no, cannot_tell = np.array([row[:3] for row in rows], np.float64).T
        says = _SAYS + _PER_OVERLAP * shares + np.logaddexp(yes, no) - cannot_tell
        if doubtful := np.flatnonzero((shares < _PLAIN_OVERLAP) | (says < _PLAIN_ODDS)).tolist():
            before, after = self._ids(f"Question: {question} Sentence:"), self._ids(_RELEVANCE)
            targets = self._verdict_targets[:2]
            replies = yield [
                self._prompt(query, [found[at]], after, targets, before) for at in doubtful
            ]
            says[doubtful] += [row[0] - row[1] for row in replies]
        scores = 1 / (1 + np.exp(-np.minimum(says, np.abs(yes - no))))
        return [
            replace(
                supporting_sentence(
                    query.example.sources, [one], rows[at][3:][prompts[at].context]
                ),
                value="yes" if yes[at] >= no[at] else "no",
                score=float(scores[at]),
            )
            for at, one in enumerate(found)
        ], says

    def _passages(self, query: Query) -> list[Window]:
        return passages(self.folder.tokenizer, query.texts, _WHOLE, _PASSAGE)

    def _ids(self, text: str) -> Ints:
        if len(ids := self.folder.tokenizer(text).ids) > _LONGEST_QUESTION:
            raise DataError(
                f"With any options the question takes {len(ids):,} tokens, and the limit is "
                f"{_LONGEST_QUESTION:,}. Shorten it, or give fewer or shorter options."
            )
        return ids

    def _target(self, text: str) -> Ints:
        return np.append(self._ids(text), self.folder.config.get("eos_token_id", 1))

    @cached_property
    def _verdict_targets(self) -> list[Ints]:
        return [self._target(verdict) for verdict in _VERDICTS]

    def _prompt(
        self,
        query: Query,
        read: list[Window],
        after: Ints,
        targets: Sequence[Ints],
        before: Ints = _NOTHING,
    ) -> Prompt:
        text = np.concatenate([one.ids for one in read])
        ids, types, [body] = self.folder.tokenizer.single.fill(np.hstack([before, text, after]))
        context = slice(body.start + len(before), body.stop - len(after))
        int8 = self.int8 and not query.options.exact
        return Prompt(ids, types, slice(0, 0), context, int8=int8, targets=tuple(targets))


def _shown(passage: Window) -> str:
    shown, stretch = passage.tokens.shown, passage.stretch
    return shown.text[shown.starts[stretch[0]] : shown.ends[stretch[-1]]]
