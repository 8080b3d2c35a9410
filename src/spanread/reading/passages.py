"""Ranking the passages of long or many documents by their relevance to a question.

Relevance sets the order of reading. It also gives each passage a prior, which is added to the
margins of its spans, so that answer-shaped words in a passage about something else do not win.
"""

import math
import re
from collections.abc import Sequence
from itertools import islice

import numpy as np

from spanread.reading.ranking import Coverage, ReadingOrder, coverage_of
from spanread.reading.reranker import Reranker
from spanread.text.inputs import Window
from spanread.text.lexical import WordIndex, content_words, match
from spanread.text.passages import Passages
from spanread.text.tokens import Ints, Tokenizer, Tokens

# The cross-encoder scores this many passages first, and the next so many if they give no answer.
_ROUNDS = (8, 16)
# For each of them, so many copies of one passage may be passed over.
_MOST_COPIES = 1000
# Of each round, between these numbers of passages are read.
_FEWEST_READ, _MOST_READ = 2, 5
# The reader seldom gives a higher margin, so a passage with too low a prior need not be read.
_HIGH_MARGIN = 13.0
# The margin that a passage loses for each unit by which it trails the best one: in the
# cross-encoder's logit, in BM25, and in BM25 where there is no cross-encoder.
_PER_LOGIT, _PER_BM25, _PER_BM25_ALONE = 2.0, 1.0, 4.0
_LARGEST_LOSS = 20.0
# All passages gain this much, less the amount by which the best logit is below 0.
_GAIN = 3.0
# Margins are more often wrong in a long text than in one paragraph, and count for this share.
_TRUST = 0.4
# A rival answer is looked for in passages whose prior is within this of the answer's own.
_PEERS = 12.0
# For a vague question, margins in a document's first tokens count for more.
_OPENING_TOKENS, _OPENING_FACTOR = 96, 1.5
# A word that this share of the passages has does not tell them apart.
_COMMON = 0.25
_THIS_DOCUMENT = re.compile(r"(?i)\bthis \w+")


class PassageOrder(ReadingOrder):
    """`texts` holds each text's document number, tokens and passages."""

    def __init__(
        self,
        question: str,
        tokenizer: Tokenizer,
        texts: Sequence[tuple[int, Tokens, Passages]],
        reranker: Reranker | None,
        exact: bool = False,
    ) -> None:
        self._question, self._tokenizer, self._texts = question, tokenizer, texts
        self._asked, self._reranker, self._exact = tokenizer(question.strip()).ids, reranker, exact
        counts = [len(passages) for _, _, passages in texts]
        self._owners = np.repeat(np.arange(len(texts)), counts)
        self._firsts = np.cumsum([0, *counts])
        self._documents = np.array([number for number, _, _ in texts])[self._owners]
        words = content_words(question)
        stretches = [_stretches(tokens, passages.bounds) for _, tokens, passages in texts]
        self._bm25 = match(" ".join(words), stretches)
        self.scores = 2 * self._bm25
        if reranker:
            self.scores += reranker.similarity(words, tokenizer, [text[1:] for text in texts])
        starts = np.concatenate([passages.bounds[:, 0] for _, _, passages in texts])
        self._opening = (starts < _OPENING_TOKENS) & _is_vague(question, stretches)
        # With many documents, their openings must not crowd out the passages that match best.
        self.scores[self._opening] += self.scores.max() / math.sqrt(len(texts))
        self._waiting = np.argsort(-self.scores, kind="stable")
        self._bm25 -= self._bm25.max()
        self._logits: dict[int, float] = {}
        self._best_logit = -math.inf
        self._windows: dict[int, Window] = {}
        self._ranked: list[int] = []
        self._listed: set[bytes] = set()
        self._round = 0

    def __len__(self) -> int:
        return len(self._owners)

    def __getitem__(self, at: int) -> Window:
        if at not in self._windows:
            self._rerank([at])
            number, tokens, passages, row = self._place(at)
            prior, trust = self._prior(at), _TRUST if self._reranker else 1.0
            self._windows[at] = Window(
                self._tokenizer,
                self._asked,
                tokens,
                range(*passages.bounds[row].tolist()),
                number,
                cut=tuple(passages.cut[row].tolist()),
                heading=range(*passages.headings[row].tolist()),
                prior=prior,
                weight=trust * (_OPENING_FACTOR if self._opening[at] else 1),
            )
        return self._windows[at]

    def all(self) -> list[Window]:
        self._rerank(self._shortlist(_ROUNDS[0]))
        self._rerank(list(range(len(self))))
        return [self[at] for at in range(len(self))]

    def next_round(self) -> list[int]:
        if not self._reranker:
            found: list[int] = self._waiting.tolist()
            self._waiting = self._waiting[:0]
            return found
        while self._round < len(_ROUNDS):
            new = self._shortlist(_ROUNDS[self._round])
            self._round += 1
            self._rerank(new)
            ranked = sorted(self._ranked + new, key=lambda at: -self.best_possible(at))
            hopeful = sum(self.best_possible(at) > 0 for at in ranked[:_MOST_READ])
            if count := min(len(ranked), max(hopeful, _FEWEST_READ * (self._round == 1))):
                self._ranked = ranked[count:]
                return ranked[:count]
            self._ranked = ranked
        return []

    def leave_document(self, number: int) -> None:
        self._waiting = self._waiting[self._documents[self._waiting] != number]
        self._ranked = [at for at in self._ranked if self._documents[at] != number]
        self._round = 0
        self._listed.clear()

    def document_of(self, at: int) -> int:
        return int(self._documents[at])

    def settled_at(self, at: int, confident: float) -> float:
        return max(confident, self.best_possible(at))

    def best_possible(self, at: int) -> float:
        """The highest margin that a passage is likely to give, with its prior."""
        return self[at].weight * (_HIGH_MARGIN + self[at].prior)

    def peers(self, window: Window) -> list[Window]:
        ranked = sorted(self._windows.values(), key=lambda one: -one.prior)
        near = (w for w in ranked if w.tokens is window.tokens and w.prior > window.prior - _PEERS)
        return [window, *islice((w for w in near if w is not window), _MOST_READ)]

    def coverage(self, read: set[int]) -> Coverage:
        if len(read) == len(self):
            return 1.0, ()
        seen = np.zeros(len(self), bool)
        seen[list(read)] = True
        parts = zip(self._texts, np.split(seen, self._firsts[1:-1]), strict=True)
        return coverage_of((n, tokens, p.bounds, done) for (n, tokens, p), done in parts)

    def _place(self, at: int) -> tuple[int, Tokens, Passages, int]:
        return *self._texts[self._owners[at]], at - self._firsts[self._owners[at]]

    def _shortlist(self, size: int) -> list[int]:
        """Take the best waiting passages. Copies, such as boilerplate, wait for a runner-up."""
        taken: list[int] = []
        for place, at in enumerate(self._waiting[: size * _MOST_COPIES].tolist()):
            _, tokens, passages, row = self._place(at)
            parts = passages.headings[row], passages.bounds[row]
            key = b"".join(tokens.ids[start:stop].tobytes() for start, stop in parts)
            if key not in self._listed:
                self._listed.add(key)
                taken.append(place)
            if len(taken) == size:
                break
        chosen: list[int] = self._waiting[taken].tolist()
        self._waiting = np.delete(self._waiting, taken)
        return chosen

    def _rerank(self, chosen: list[int]) -> None:
        chosen = [at for at in chosen if at not in self._logits]
        if not (self._reranker and chosen):
            return
        texts = []
        for at in chosen:
            _, tokens, passages, row = self._place(at)
            parts = passages.headings[row], passages.bounds[row]
            texts.append(" ".join(tokens.shown_text(range(*part)) for part in parts))
        logits = self._reranker.logits(self._question, texts, self._exact)
        # The first round sets the standard, so that no prior depends on how much is read.
        if not self._logits:
            self._best_logit = float(logits.max())
        self._logits.update(zip(chosen, logits.tolist(), strict=True))

    def _prior(self, at: int) -> float:
        # The rows that a question names in a table are relevant, whatever their words.
        if self._opening[at] or self._place(at)[1].named_rows:
            return _GAIN if self._reranker else 0.0
        gain, loss = 0.0, -_PER_BM25_ALONE * self._bm25[at]
        if self._reranker:
            best = max(self._best_logit, self._logits[at])
            gain = _GAIN + min(0.0, best)
            loss = _PER_LOGIT * (best - self._logits[at]) - _PER_BM25 * self._bm25[at]
        return gain - _LARGEST_LOSS * math.tanh(loss / _LARGEST_LOSS)


def _stretches(tokens: Tokens, bounds: Ints) -> tuple[WordIndex, Ints, Ints]:
    shown = tokens.shown
    return shown.words, shown.starts[bounds[:, 0]], shown.ends[bounds[:, 1] - 1]


def _is_vague(question: str, stretches: list[tuple[WordIndex, Ints, Ints]]) -> bool:
    """Whether a question has at most one telling word, as "What is the date of this lease?" has.

    It then says little about where to look, and is often about the document itself.
    """
    words = content_words(_THIS_DOCUMENT.sub("", question))
    if len(words) > 2:
        return False
    return sum(float(np.mean(match(word, stretches) > 0)) < _COMMON for word in words) <= 1
