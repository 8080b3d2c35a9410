"""Examples as what a training step takes: sequences, and the loss on their outputs.

No loss looks at a question's tokens or at padding.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from spanread.errors import DataError
from spanread.heads.choice import inputs as choice
from spanread.heads.span import decoding as span
from spanread.heads.tag import decoding as tag
from spanread.models.settings import Settings
from spanread.reading.prompt import prompt
from spanread.text.inputs import Inputs, Window, Windowing, as_slice
from spanread.text.tokens import Tokens
from spanread.training.labels import Labelled, report_left_out


@dataclass(frozen=True, eq=False)
class Item:
    inputs: list[Inputs]
    pseudo_labelled: bool = field(default=False, kw_only=True)

    @cached_property
    def tokens(self) -> int:
        return sum(len(one.ids) for one in self.inputs)

    @property
    def empty(self) -> bool:
        """Whether this is a window with nothing to mark, of which an epoch needs only some."""
        return False

    def loss(self, outputs: Sequence[Tensor]) -> Tensor:
        """`outputs` has [tokens, outputs] for each of `inputs`, with any padding after."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class SpanItem(Item):
    """Any one of `targets` is right, or each with its probability in `chances`."""

    null: int
    targets: list[tuple[int, int]]
    longest: int
    probabilities: list[float] | None = None

    def loss(self, outputs: Sequence[Tensor]) -> Tensor:
        context = self.inputs[0].context
        rows = torch.cat([outputs[0][self.null, None], outputs[0][context]])
        places = [
            [0 if at == self.null else at - context.start + 1 for at in pair]
            for pair in self.targets
        ]
        firsts, lasts = torch.tensor(places, device=rows.device).T
        if rows.shape[1] == 2:
            logs = rows.log_softmax(0)
            return (
                self._negative_log_likelihood(logs[firsts, span.START] + logs[lasts, span.END]) / 2
            )
        pairs = (
            rows[:, span.START, None]
            + rows[:, span.END]
            + rows[:, span.AS_START] @ rows[:, span.AS_END].T
        )
        valid = torch.ones_like(pairs, dtype=torch.bool).triu().tril(self.longest - 1)
        valid[0, 1:] = False
        valid[firsts, lasts] = True
        return (pairs[valid].logsumexp(0) + self._negative_log_likelihood(pairs[firsts, lasts])) / 2

    def _negative_log_likelihood(self, logs: Tensor) -> Tensor:
        return -(
            logs @ logs.new_tensor(self.probabilities) if self.probabilities else logs.logsumexp(0)
        )


@dataclass(frozen=True, eq=False)
class ChoiceItem(Item):
    probabilities: np.ndarray

    def loss(self, outputs: Sequence[Tensor]) -> Tensor:
        means = [
            rows[at].mean()
            for one, rows in zip(self.inputs, outputs, strict=True)
            for at in one.options
        ]
        logs = torch.stack(means).view(-1, len(self.probabilities)).logsumexp(0).log_softmax(0)
        return -logs @ logs.new_tensor(self.probabilities)


@dataclass(frozen=True, eq=False)
class TagItem(Item):
    """Positions count from the window's first token of text. Questions not `asked` have no loss."""

    solid: np.ndarray
    asked: np.ndarray
    inside: np.ndarray  # A row for each token that may be inside: position, question, probability.
    marked: np.ndarray  # A row for each token inside a piece: position, question, begins.
    links: np.ndarray  # A row for each pair of pieces: last position, first, question, linked.
    trims: np.ndarray  # A row for each edge of a piece: position, is an end, characters.

    @property
    def empty(self) -> bool:
        return not len(self.marked)

    def loss(self, outputs: Sequence[Tensor]) -> Tensor:
        rows = outputs[0][self.inputs[0].context]
        own = rows[:, tag.SHARED :].unflatten(1, (-1, tag.PER_QUESTION))

        def binary(logits: Tensor, wanted: np.ndarray) -> Tensor:
            return binary_cross_entropy_with_logits(
                logits, logits.new_tensor(wanted), reduction="sum"
            )

        inside = np.zeros(own.shape[:2], np.float32)
        inside[tuple(self.inside[:, :2].astype(int).T)] = self.inside[:, 2]
        at, question, begins = self.marked.T
        cells = np.ix_(self.solid, self.asked)
        total = binary(own[:, :, tag.INSIDE][cells], inside[cells])
        total = total + binary(own[at, question, tag.BEGINS], begins)
        if len(self.links):
            last, first, question, linked = self.links.T
            logits = (rows[last, tag.LINK_FROM] * rows[first, tag.LINK_TO]).sum(1)
            total = total + binary(
                logits + own[last, question, tag.LINKS_OUT] + own[first, question, tag.LINKS_IN],
                linked,
            )
        if len(self.trims):
            at, is_end, characters = self.trims.T
            both = torch.stack([rows[:, tag.TRIM_START], rows[:, tag.TRIM_END]], 1)
            total = total + cross_entropy(
                both[at, is_end], torch.tensor(characters, device=rows.device), reduction="sum"
            )
        return total


def make_items(data: Sequence[Labelled], windowing: Windowing, settings: Settings) -> list[Item]:
    if settings.head == "tag":
        return list(_tag_items(data, windowing, settings))
    items: list[Item] = []
    lost = []
    for one in data:
        try:
            made = (
                _choice_items(one, windowing, settings)
                if one.example.choices
                else _span_items(one, windowing)
            )
        except DataError as error:
            raise DataError(f"Example {one.example.id}: {error}") from None
        items += made
        lost += [one.example.id] * (not made)
    report_left_out(lost, "the text is empty or no window holds the answer whole")
    return items


def _choice_items(one: Labelled, windowing: Windowing, settings: Settings) -> list[Item]:
    example = one.example
    assert example.choices and example.label is not None
    inputs = choice.sequences(
        windowing, example.question, example.choices, [one.tokens], settings.one_pass
    )
    probabilities = (
        np.eye(len(example.choices))[example.label]
        if one.probabilities is None
        else one.probabilities
    )
    return (
        [ChoiceItem(inputs, probabilities, pseudo_labelled=one.pseudo_labelled)] if inputs else []
    )


def _span_items(one: Labelled, windowing: Windowing) -> list[Item]:
    windows = windowing.windows(prompt(one.example), [one.tokens])
    if one.probabilities is not None:
        return [
            _soft_span_item(window, one.probabilities, windowing.longest_answer)
            for window in windows
        ]
    places = [(min(m)[0], max(m)[1]) for m in one.mentions] + one.unsure
    answers = [run for place in places if (run := one.tokens.covering(*place))]
    items = [
        SpanItem(
            [w.inputs],
            span.null_token(w),
            span.targets(w, answers),
            windowing.longest_answer,
            pseudo_labelled=one.pseudo_labelled,
        )
        for w in windows
    ]
    reached = any(item.targets[0][0] != item.null for item in items)
    return list(items) if reached or not one.example.answers else []


def _soft_span_item(window: Window, passages: np.ndarray, longest: int) -> SpanItem:
    """Whatever probability lies outside the window goes to "no answer"."""
    null = span.null_token(window)
    probabilities = defaultdict(float, {(null, null): max(0.0, 1 - passages[:, 2].sum())})
    for start, end, probability in passages.tolist():
        run = window.tokens.covering(int(start), int(end))
        probabilities[span.targets(window, [run] if run else [])[0]] += probability
    return SpanItem(
        [window.inputs],
        null,
        list(probabilities),
        longest,
        list(probabilities.values()),
        pseudo_labelled=True,
    )


def _token_chances(tokens: Tokens, runs: np.ndarray) -> np.ndarray:
    """The highest probability among each token's characters."""
    probabilities = np.zeros(len(tokens), np.float32)
    firsts = tokens.ends.searchsorted(runs[:, 0], "right")
    for first, stop, probability in zip(
        firsts, tokens.starts.searchsorted(runs[:, 1]), runs[:, 2], strict=True
    ):
        probabilities[first:stop] = np.maximum(probabilities[first:stop], probability)
    return probabilities


def _tag_items(
    data: Sequence[Labelled], windowing: Windowing, settings: Settings
) -> Iterator[Item]:
    numbers = {question: n for n, question in enumerate(settings.questions or [])}
    passes: dict[tuple[str, str | None], list[Labelled]] = defaultdict(list)
    for one in data:
        passes[one.tokens.text, None if numbers else prompt(one.example)].append(one)
    for (_, question), shared in passes.items():
        tokens = shared[0].tokens
        mentions: dict[int, list[list[tuple[int, int]]]] = defaultdict(list)
        unsure: list[tuple[int, range]] = []
        soft: dict[int, np.ndarray] = {}
        for one in shared:
            number = numbers.get(one.example.question, 0)
            mentions[number] += one.mentions
            unsure += [(number, tokens.covering(*place)) for place in one.unsure]
            if one.probabilities is not None:
                soft[number] = _token_chances(tokens, one.probabilities)
        pseudo_labelled = all(one.pseudo_labelled for one in shared)
        targets = {number: tag.pieces(tokens, found) for number, found in mentions.items()}
        try:
            windows = windowing.windows(question, [tokens])
        except DataError as error:
            raise DataError(f"Example {shared[0].example.id}: {error}") from None
        for window in windows:
            doubted = {number for number, run in unsure if _within(run, window.stretch)}
            if sure := {
                number: target for number, target in targets.items() if number not in doubted
            }:
                yield _tag_item(window, sure, soft, pseudo_labelled, settings)


def _within(run: range, stretch: range) -> range:
    return range(max(run.start, stretch.start), min(run.stop, stretch.stop))


def _tag_item(
    window: Window,
    targets: dict[int, tuple[list[tag.Piece], set[tuple[int, int]]]],
    soft: dict[int, np.ndarray],
    pseudo_labelled: bool,
    settings: Settings,
) -> TagItem:
    stretch, shift = window.stretch, window.stretch.start
    marked, links, trims = [], [], []
    for number, (pieces, linked) in targets.items():
        here = [(n, piece) for n, piece in enumerate(pieces) if _within(piece.tokens, stretch)]
        for order, (a, piece) in enumerate(here):
            first, last = piece.tokens[0], piece.tokens[-1]
            marked += [(at - shift, number, at == first) for at in _within(piece.tokens, stretch)]
            for is_end, (at, trim) in enumerate(
                [(first, piece.trim_start), (last, piece.trim_end)]
            ):
                if settings.trims and at in stretch and trim <= tag.LONGEST_TRIM:
                    trims.append((at - shift, is_end, trim))
            for b, later in here[order + 1 :] if settings.link_reach is not None else ():
                if last < later.tokens.start <= last + 1 + (settings.link_reach or 0):
                    links.append(
                        (last - shift, later.tokens.start - shift, number, (a, b) in linked)
                    )
    tables = (
        np.array(rows, np.int64).reshape(-1, n) for rows, n in [(marked, 3), (links, 4), (trims, 3)]
    )
    inside = [(at, number, 1.0) for at, number, _ in marked if number not in soft]
    for number, probabilities in soft.items():
        inside += [
            (at, number, p) for at, p in enumerate(probabilities[as_slice(stretch)].tolist()) if p
        ]
    return TagItem(
        [window.inputs],
        np.flatnonzero(window.solid),
        np.array(list(targets)),
        np.array(inside, np.float32).reshape(-1, 3),
        *tables,
        pseudo_labelled=pseudo_labelled,
    )
