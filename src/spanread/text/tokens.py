"""Text to tokens, with the characters that each token stands for."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np
import tokenizers
from numpy.typing import NDArray

from spanread.text.clauses import clause_numbers
from spanread.text.cleaning import Cleaned, clean, clean_pieces
from spanread.text.edges import MARK, SPACE, complete, kind, widen
from spanread.text.lexical import Ints as Ints
from spanread.text.lexical import WordIndex
from spanread.text.lookup import RowIndex
from spanread.text.rows import ADDED
from spanread.text.spans import merge_spans

# A long text is tokenized in pieces, which bounds the tokenizer's memory and uses every core.
_PIECE_LENGTH, _PIECES_AT_ONCE = 20_000, 16
_PIECE_END = re.compile(r"(?<=\w)(?= \w)|(?<=[。！？])(?=\w)")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, eq=False)
class Tokens:
    """A tokenized text. Token i is `text[starts[i]:ends[i]]`, with no white space at its edges.

    A token of white space alone has no characters. `named_rows` marks the table rows that a
    question names, and their `prior` is added to the margin of every span.
    """

    text: str
    ids: Ints
    starts: Ints
    ends: Ints
    named_rows: bool = field(default=False, kw_only=True)
    prior: float = field(default=0.0, kw_only=True)
    # Whether these are only the running headers and footers.
    margins: bool = field(default=False, kw_only=True)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def solid(self) -> NDArray[np.bool_]:
        """Which tokens have characters."""
        return self.ends > self.starts

    @property
    def shown(self) -> "Tokens":
        """The same tokens, with offsets into the cleaned text in place of the document."""
        return self

    @cached_property
    def words(self) -> WordIndex:
        return WordIndex(self.text)

    @cached_property
    def clauses(self) -> Ints:
        return clause_numbers(self.text, self.starts)

    @cached_property
    def quotable(self) -> NDArray[np.bool_]:
        """Which tokens can begin or end a span answer."""
        return self.solid

    @cached_property
    def cells(self) -> Ints | None:
        """If the text has tables, each token's cell number. A span answer stays within one cell."""
        return None

    def shown_text(self, run: range) -> str:
        """The cleaned text of some tokens."""
        shown = self.shown
        return shown.text[shown.starts[run[0]] : shown.ends[run[-1]]] if run else ""

    def covering(self, start: int, end: int) -> range:
        """The tokens from the first to the last that has a character in `text[start:end]`."""
        first = int(self.ends.searchsorted(start, "right"))
        stop = int(self.starts.searchsorted(end, "left"))
        inside = np.flatnonzero(self.solid[first:stop])
        return range(first + inside[0], first + inside[-1] + 1) if len(inside) else range(0)

    def characters(self, first: int, last: int, whole_words: bool = False) -> tuple[int, int]:
        """The character offsets of the tokens `first` to `last`, or of their whole words."""
        start, end = int(self.starts[first]), int(self.ends[last])
        return widen(self.text, start, end) if whole_words else (start, end)


@dataclass(frozen=True, eq=False)
class CleanedTokens(Tokens):
    """The tokens of a cleaned text, with their offsets in the document.

    A token that was added or copied has no characters there. `places` holds, for every token, the
    offsets in the cleaned text of its characters that were not added.
    """

    cleaned: Cleaned
    in_cleaned: Tokens
    places: Ints

    @classmethod
    def of(cls, text: str, cleaned: Cleaned, tokens: Tokens) -> "CleanedTokens":
        places = np.stack([tokens.starts, tokens.ends], axis=1)
        if len(cleaned.added):
            places = _trimmed(places, cleaned.origins != ADDED)
        own = places[:, 1] > places[:, 0]
        own[own] = ~cleaned.copied[places[own, 0]]
        offsets = np.zeros_like(places)
        offsets[own] = cleaned.origins[places[own] - np.array([0, 1])] + [0, 1]
        ends = np.maximum.accumulate(offsets[:, 1])
        starts = np.where(own, offsets[:, 0], ends)
        # The bytes of one character share its start, so a blank before them must not lie past it.
        starts = np.minimum.accumulate(starts[::-1])[::-1].copy()
        return cls(text, tokens.ids, starts, np.where(own, ends, starts), cleaned, tokens, places)

    @property
    def shown(self) -> Tokens:
        return self.in_cleaned

    @cached_property
    def row_index(self) -> RowIndex:
        return RowIndex(self.text, self.cleaned.rows)

    def excluding(self, spans: list[tuple[int, int]]) -> "CleanedTokens":
        """The same tokens, none of which is quotable if it stands for text in one of `spans`."""
        starts, ends = np.array(merge_spans(spans)).T
        origins = self.cleaned.origins.take(self.places[:, 0], mode="clip")
        excluded = starts.searchsorted(origins, "right") > ends.searchsorted(origins, "right")
        return replace(self, places=np.where(excluded[:, None], self.places[:, :1], self.places))

    @cached_property
    def quotable(self) -> NDArray[np.bool_]:
        return self.places[:, 1] > self.places[:, 0]

    @cached_property
    def cells(self) -> Ints | None:
        added = self.cleaned.added
        return added.searchsorted(self.places[:, 0]).astype(np.int32) if len(added) else None

    def characters(self, first: int, last: int, whole_words: bool = False) -> tuple[int, int]:
        start, end = int(self.places[first, 0]), int(self.places[last, 1])
        if whole_words:
            start, end = complete(self.cleaned.text, start, end, self.cleaned.stretch_at(start))
        return int(self.cleaned.origins[start]), int(self.cleaned.origins[end - 1]) + 1


@dataclass(frozen=True)
class Template:
    """Where a tokenizer puts its special tokens around one or two texts."""

    special_ids: tuple[Ints, ...]
    types: tuple[Ints, ...]
    text_types: tuple[int, ...]

    @property
    def size(self) -> int:
        return sum(map(len, self.special_ids))

    def fill(self, *texts: Ints) -> tuple[Ints, Ints, list[slice]]:
        """The token ids and type ids of the joined texts, and the slice that each text takes."""
        ids, types, places = [self.special_ids[0]], [self.types[0]], []
        for number, text in enumerate(texts):
            at = sum(map(len, ids))
            places.append(slice(at, at + len(text)))
            ids += [text, self.special_ids[number + 1]]
            types += [np.full(len(text), self.text_types[number], np.int32), self.types[number + 1]]
        return np.concatenate(ids), np.concatenate(types), places


class Tokenizer:
    """A model's tokenizer, made never to truncate, pad or find special tokens in a text."""

    def __init__(
        self, backend: tokenizers.Tokenizer, context_first: bool = False, cleans: bool = True
    ) -> None:
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True
        self.backend = backend
        self.context_first, self.cleans = context_first, cleans
        self.single, self.pair = self._template(1), self._template(2)
        names = ("[UNK]", "<unk>", getattr(backend.model, "unk_token", None) or "")
        self.unknown = next(
            (n for name in names if (n := backend.token_to_id(name)) is not None), -1
        )
        # A Unigram model has the special tokens in its own vocabulary and would still match them.
        special = [t.content for t in backend.get_added_tokens_decoder().values() if t.special]
        self._special = None
        if special and isinstance(backend.model, tokenizers.models.Unigram):
            self._special = re.compile("|".join(map(re.escape, special)))

    def __call__(
        self, text: str, running: Sequence[tuple[int, int]] = (), margins: bool = False
    ) -> Tokens:
        """The tokens of a text, which is first cleaned if the model expects that. See `clean`."""
        if not self.cleans:
            return self._verbatim("" if margins else text)
        cleaned = clean(text, running, self._is_word, margins)
        tokens = CleanedTokens.of(text, cleaned, self._verbatim(cleaned.text))
        return replace(tokens, margins=True) if margins else tokens

    def looked_up(self, question: str, tokens: Tokens) -> list[Tokens]:
        """The table rows that a question names, if there are any, and then the rest of the text."""
        if not (isinstance(tokens, CleanedTokens) and tokens.cleaned.rows):
            return [tokens]
        lookup = tokens.row_index.look_up(question)
        if not lookup.pieces:
            return [tokens]
        rows = clean_pieces(lookup.pieces, self._is_word)
        named = CleanedTokens.of(tokens.text, rows, self._verbatim(rows.text))
        return [
            replace(named, named_rows=True, prior=lookup.prior),
            tokens.excluding(lookup.replaced),
        ]

    def cleaning(self, cleans: bool) -> "Tokenizer":
        """A copy that does or does not clean the text before tokenizing it."""
        other = copy(self)
        other.cleans = cleans
        return other

    def _is_word(self, word: str) -> bool:
        return len(self.backend.encode(" " + word, add_special_tokens=False)) == 1

    def _verbatim(self, text: str) -> Tokens:
        ids, offsets = [np.empty(0, np.int32)], [np.empty((0, 2), np.int32)]
        pieces = self._pieces(_SURROGATE.sub("\ufffd", text))
        while batch := list(islice(pieces, _PIECES_AT_ONCE)):
            for (at, piece), encoding in zip(batch, self._encode(batch), strict=True):
                if len(encoding):
                    ids.append(np.array(encoding.ids, np.int32))
                    offsets.append(at + _tidy(piece, np.array(encoding.offsets, np.int32)))
        starts, ends = np.ascontiguousarray(np.concatenate(offsets).T)
        return Tokens(text, np.concatenate(ids), starts, ends)

    def lower_cased(self) -> "Tokenizer":
        """A copy that lower-cases the text. Its offsets are still those of the original text."""
        backend = tokenizers.Tokenizer.from_str(self.backend.to_str())
        last_sigma = tokenizers.Regex(r"(?<=\p{L})Σ(?!\p{L})")  # Lowercase sees no neighbours.
        steps = [
            tokenizers.normalizers.Replace(last_sigma, "ς"),
            tokenizers.normalizers.Lowercase(),
            backend.normalizer,
        ]
        backend.normalizer = tokenizers.normalizers.Sequence([s for s in steps if s is not None])
        return Tokenizer(backend, self.context_first, self.cleans)

    def _encode(self, batch: list[tuple[int, str]]) -> list[tokenizers.Encoding]:
        if len(batch) == 1:
            return [self.backend.encode(batch[0][1], add_special_tokens=False)]
        return list(self.backend.encode_batch([p for _, p in batch], add_special_tokens=False))

    def _pieces(self, text: str) -> Iterator[tuple[int, str]]:
        at = 0
        while at < len(text):
            cut = _PIECE_END.search(text, at + _PIECE_LENGTH, at + 2 * _PIECE_LENGTH)
            end = cut.start() if cut else at + 2 * _PIECE_LENGTH
            if self._special and (special := self._special.search(text, at, end)):
                end = special.start() + 1
            yield at, text[at:end]
            at = end

    def _template(self, texts: int) -> Template:
        encoding = self.backend.encode("a", "a" if texts == 2 else None)
        ids, types = np.array(encoding.ids, np.int32), np.array(encoding.type_ids, np.int32)
        places = np.flatnonzero(np.array(encoding.special_tokens_mask) == 0)
        runs = np.split(places, texts)
        starts, ends = [0, *(run[-1] + 1 for run in runs)], [*(run[0] for run in runs), len(ids)]
        gaps = list(map(slice, starts, ends))
        return Template(
            tuple(ids[gap] for gap in gaps),
            tuple(types[gap] for gap in gaps),
            tuple(int(types[run[0]]) for run in runs),
        )


def _tidy(text: str, offsets: Ints) -> Ints:
    """Trim white space from each token's offsets, and keep accents with their letters."""
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    kinds = _ASCII_KINDS[np.minimum(codes, 127)]
    if not text.isascii():
        wide = codes > 127
        distinct, which = np.unique(codes[wide], return_inverse=True)
        kinds[wide] = np.array([kind(chr(code)) for code in distinct.tolist()])[which]
    unmarked = np.append(np.flatnonzero(kinds != MARK), len(text))
    starts, ends = _trimmed(offsets, kinds != SPACE).T
    ends = np.where(ends > starts, unmarked[unmarked.searchsorted(ends)], starts)
    return np.maximum.accumulate(np.stack([starts, ends], axis=1).astype(np.int32))


def _trimmed(offsets: Ints, kept: NDArray[np.bool_]) -> Ints:
    """Each row of a start and an end, narrowed to its first and last character that is `kept`."""
    places = np.concatenate([[-1], np.flatnonzero(kept), [len(kept)]]).astype(np.int32)
    starts = places[places.searchsorted(offsets[:, 0])]
    ends = places[places.searchsorted(offsets[:, 1]) - 1] + 1
    return np.stack([starts, np.maximum(starts, ends)], axis=1)


_ASCII_KINDS = np.array([kind(chr(code)) for code in range(128)], np.int8)
