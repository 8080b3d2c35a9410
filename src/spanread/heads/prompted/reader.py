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
from spanread.heads.prompted import judge
from spanread.heads.prompted.passages import passages, supporting_sentence
from spanread.models.folder import ModelFolder
from spanread.models.machine import multiplies_bytes
from spanread.models.settings import Settings
from spanread.reading.batching import ReadingTask
from spanread.reading.default import wants_verdict
from spanread.reading.model import ModelReader, Query
from spanread.reading.options import ReadOptions
from spanread.reading.ranking import coverage, retrieval_scores
from spanread.records import Answer, Document, Prediction
from spanread.runtimes.onnx.t5 import Prompt, Reply, T5Runtime
from spanread.text.inputs import Floats, Window
from spanread.text.tokens import Ints

# The weights of google/flan-t5-base, for which int8 was measured and the probe was fitted.
_BASE_SHA256 = "1dfb70afdcedceb9f9fae2f9b68e004ad934361fb35b9b2bd50b45ea90790fc8"

# A text is read whole if it has at most this many tokens. A longer one is cut into passages.
_WHOLE, _PASSAGE = 768, 192
# For options, the best passages are read together, up to this many tokens.
_TOGETHER = 512
# For a verdict, passages are read one by one, a round at a time, until one of them says.
_ROUND, _MOST_PASSAGES = 4, 12
# The more of a text's passages are tried, the likelier it is that one only seems to say. So a
# passage's odds are divided by this power of its rank in its own document.
_RANK_POWER = 1.5
# Among passages that say, the weight of the retrieval score beside the log-odds of saying.
_PER_RELEVANCE = 10.0
# The most tokens of a question with its options. The memory of attention grows with their square.
_LONGEST_QUESTION = 1280
_NOTHING = np.empty(0, np.int32)


def takes_prompts(folder: ModelFolder) -> bool:
    return folder.architecture.scores_text and folder.saved_for("ConditionalGeneration")


class PromptedReader(ModelReader):
    """Scores each possible answer as the model's output, and quotes the sentence it drew on."""

    takes_options = True

    @classmethod
    def open(cls, folder: ModelFolder, options: ReadOptions, threads: int | None = None) -> Self:
        folder = folder.replace(Settings(head=CHOICE.name))
        int8 = multiplies_bytes() and folder.weights_sha256 == _BASE_SHA256
        reader = cls(folder, T5Runtime(folder, threads, int8 and not options.exact), options)
        reader.int8 = int8
        return reader

    @cached_property
    def _probe(self) -> Floats | None:
        return np.load(judge.PROBE_FILE) if self.folder.weights_sha256 == _BASE_SHA256 else None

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
        text = np.concatenate([found[at].ids for at in read])
        prompt = self._prompt([_NOTHING, text, _NOTHING, asked, _NOTHING], targets, query.options)
        [row] = yield [prompt]
        reply = prompt.reply(self.finite(row))
        logits = reply.scores[[listed.index(option) for option in choices]].astype(np.float64)
        probabilities = np.exp(logits - np.logaddexp.reduce(np.sort(logits)))
        return ChoiceScores(probabilities), read, reply.attention

    def _verdicts(self, query: Query) -> ReadingTask[Prediction]:
        """Read the passages that match the question best, until enough of them say."""
        example, options, found = query.example, query.options, self._passages(query)
        relevance = retrieval_scores(example.question, found) if len(found) > 1 else np.ones(1)
        order = np.argsort(-relevance, kind="stable")[: len(found)].tolist()
        everything = options.exact or options.all_answers
        sure: list[Answer] = []
        unsure: list[Answer] = []
        read: list[int] = []
        tried = Counter[int]()
        for start in range(
            0, len(order) if everything else min(len(order), _MOST_PASSAGES), _ROUND
        ):
            read += (numbers := order[start : start + _ROUND])
            prompts = [
                self.verdict_prompt(example.question, found[at].ids, options) for at in numbers
            ]
            rows, judged = (yield list(prompts)), []
            for at, prompt, row in zip(numbers, prompts, rows, strict=True):
                passage, reply = found[at], prompt.reply(self.finite(row))
                tried[passage.document] += 1
                says = judge.log_odds_of_saying(reply, self._probe)
                says -= _RANK_POWER * np.log(tried[passage.document])
                answer = _verdict(example.sources, passage, reply, says)
                judged.append((says + _PER_RELEVANCE * relevance[at], says, answer))
            # Ranking within each round keeps the first answers the same for every `top_k`.
            for _, says, answer in sorted(judged, key=lambda one: -one[0]):
                (sure if says >= 0 else unsure).append(answer)
            if len(sure) >= options.top_k and not everything:
                break
        answers = sure + sorted(unsure, key=lambda one: -(one.score or 0))
        good = [a for a in answers if (a.score or 0) >= options.threshold_for(self.settings)]
        answers = good or answers[: options.always_answer]
        share, unread = coverage(found, set(read))
        wanted = answers if options.all_answers else answers[: options.top_k]
        return Prediction(example.id, wanted, share, unread=unread)

    def verdict_prompt(self, question: str, passage: Ints, options: ReadOptions) -> Prompt:
        before, between, after, *replies = self._verdict_words
        parts = [before, passage, between, self._ids(judge.as_asked(question)), after]
        return self._prompt(parts, [reply[:1] for reply in replies], options)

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
    def _verdict_words(self) -> list[Ints]:
        return list(map(self._ids, (judge.BEFORE, judge.BETWEEN, judge.AFTER, *judge.REPLIES)))

    def _prompt(self, parts: list[Ints], targets: Sequence[Ints], options: ReadOptions) -> Prompt:
        """The second of the five `parts` is the text, and the fourth is the question."""
        ids, types, [body] = self.folder.tokenizer.single.fill(np.concatenate(parts))
        ends = (body.start + np.cumsum([len(part) for part in parts])).tolist()
        context, question = slice(*ends[:2]), slice(*ends[2:4])
        int8 = self.int8 and not options.exact
        return Prompt(ids, types, question, context, int8=int8, targets=tuple(targets))


def _verdict(documents: Sequence[Document], passage: Window, reply: Reply, says: float) -> Answer:
    """The score is the smaller probability: that the passage says, or that the verdict is right."""
    yes = judge.log_odds_of_yes(reply)
    return replace(
        supporting_sentence(documents, [passage], reply.attention),
        value="yes" if yes >= 0 else "no",
        score=float(1 / (1 + np.exp(-min(says, abs(yes))))),
    )
