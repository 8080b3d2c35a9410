"""Judging by meaning how relevant passages are to a question, with a small English cross-encoder.

Its word embeddings give every passage a quick score, and the whole model scores the best of them.
"""

import logging
import threading
from collections.abc import Sequence
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from spanread.errors import ModelError
from spanread.metrics.base import Array
from spanread.models.folder import ModelFolder
from spanread.models.hub import RERANKER_MODEL
from spanread.models.machine import multiplies_bytes
from spanread.models.settings import Settings
from spanread.reading.stopping import stop_if_abandoned
from spanread.runtimes.onnx.runtime import OnnxRuntime
from spanread.runtimes.onnx.weights import Weights
from spanread.text.inputs import Inputs, States
from spanread.text.lexical import rarity
from spanread.text.passages import Passages
from spanread.text.tokens import Ints, Tokenizer, Tokens

log = logging.getLogger("spanread")

# Words whose embeddings have a lower cosine than this count as unrelated.
_RELATED = 0.2
# Only the ranking is limited to so many of a question's words and tokens, and not the reading.
_MOST_WORDS, _MOST_QUESTION_TOKENS = 32, 128
_BATCH = 64


class Reranker:
    def __init__(self, threads: int | None = None) -> None:
        self._folder = ModelFolder.open(RERANKER_MODEL).replace(Settings(head="relevance"))
        self._tokenizer = self._folder.tokenizer.cleaning(False)
        self._int8 = multiplies_bytes()
        self._runtime = OnnxRuntime(self._folder, threads, self._int8, 1)
        self._vectors = Weights(self._folder).read("embeddings.word_embeddings.weight")
        self._vectors -= self._vectors.mean(axis=0)
        self._vectors /= np.linalg.norm(self._vectors, axis=1, keepdims=True)
        self._vectors[self._tokenizer.unknown] = 0
        # For each token of a reader's vocabulary, its row in `_vectors`, or -1 until it is met.
        self._rows: WeakKeyDictionary[Tokenizer, Ints] = WeakKeyDictionary()

    def logits(self, question: str, passages: Sequence[str], exact: bool = False) -> Array:
        """Each passage's relevance: about 8 if it answers the question, and -10 if unrelated."""
        asked = self._tokenizer(question).ids[:_MOST_QUESTION_TOKENS]
        room = self._folder.positions - self._tokenizer.pair.size - len(asked)
        found = []
        for at in range(0, len(passages), _BATCH):
            stop_if_abandoned()
            pairs = (
                self._tokenizer.pair.fill(asked, self._tokenizer(passage).ids[:room])
                for passage in passages[at : at + _BATCH]
            )
            int8 = self._int8 and not exact
            batch = [
                Inputs(ids, types, first, second, int8=int8, between_layers=self._first_token)
                for ids, types, (first, second) in pairs
            ]
            found += [outputs[0, 0] for outputs in self._runtime.run(batch)]
        return np.array(found, np.float64)

    def _first_token(self, done: int, states: States) -> np.ndarray | None:
        """The last layer runs for the classification token alone."""
        return np.zeros(1, np.int64) if done == self._folder.layers - 1 else None

    def similarity(
        self, words: list[str], tokenizer: Tokenizer, texts: Sequence[tuple[Tokens, Passages]]
    ) -> Array:
        """For each passage, how close its words and its heading's come to each of `words`.

        The nearest one counts for each, weighted by how few passages have one as near.
        """
        asked = np.unique(self._word_rows(words[:_MOST_WORDS]))
        present = np.zeros(tokenizer.backend.get_vocab_size(), bool)
        for tokens, _ in texts:
            present[tokens.ids] = True
        cosines = self._vectors[asked] @ self._vectors[self._token_rows(tokenizer, present)].T
        nearness = np.zeros((len(asked), len(present)), np.uint8)
        nearness[:, present] = 255 * ((cosines - _RELATED) / (1 - _RELATED)).clip(0, 1)
        nearest = []
        for tokens, passages in texts:
            # One more column lets a range end with the text.
            near = nearness.take(np.append(tokens.ids, 0), axis=1)
            best = np.maximum.reduceat(near, passages.bounds.ravel(), axis=1)[:, ::2]
            if (headed := passages.headings[:, 1] > 0).any():
                above = np.maximum.reduceat(near, passages.headings[headed].ravel(), axis=1)
                best[:, headed] = np.maximum(best[:, headed], above[:, ::2])
            nearest.append(best)
        shares = np.concatenate(nearest, axis=1) / 255
        scores: Array = rarity(shares.sum(axis=1), shares.shape[1]) @ shares
        return scores

    def _token_rows(self, tokenizer: Tokenizer, wanted: np.ndarray) -> Ints:
        rows = self._rows.setdefault(tokenizer, np.full(len(wanted), -1, np.int32))
        new = np.flatnonzero(wanted & (rows < 0))
        rows[new] = self._word_rows([tokenizer.backend.decode([one]) for one in new.tolist()])
        found: Ints = rows[wanted]
        return found

    def _word_rows(self, words: list[str]) -> Ints:
        """Each word's row. One that is not in the vocabulary is left to exact word matching."""
        pieces = (self._tokenizer.backend.encode(one, add_special_tokens=False) for one in words)
        unknown = self._tokenizer.unknown
        return np.array([one.ids[0] if len(one) == 1 else unknown for one in pieces], np.int32)


_shared = cache(Reranker)


class LazyReranker:
    """Opens the reranker when a long text first needs it. If that fails, it warns once."""

    def __init__(self, threads: int | None = None) -> None:
        self._threads, self._lock = threads, threading.Lock()
        self._opened: list[Reranker | None] = []

    def __call__(self) -> Reranker | None:
        with self._lock:
            if not self._opened:
                try:
                    self._opened.append(_shared(self._threads))
                except ModelError as error:
                    log.warning("Passages are ranked by their words alone: %s", error)
                    self._opened.append(None)
            return self._opened[0]
