"""Training the tag head: targets for each token, link and trimmed edge, and their loss."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Linear
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from spanread.heads.tag import decoding as tag
from spanread.heads.tag.scores import TagScores
from spanread.heads.training import HeadOptions, HeadTraining, Instance, TokenizedExample
from spanread.metrics.profile import fixed_questions
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.reading.calibration import expit
from spanread.reading.prompt import prompt
from spanread.records import Answer, Example, Span
from spanread.text.inputs import Window, Windowing, as_slice
from spanread.text.tokens import Tokens

_MOST_FIXED_QUESTIONS = 2000
# Few tokens are inside a mention. Starting from a low logit saves the steps to learn that.
_INSIDE_PRIOR = -4.0


@dataclass(frozen=True, eq=False)
class TagInstance(Instance):
    """A window with its targets. Positions count from the window's first context token."""

    solid: np.ndarray  # The positions of the tokens that are not white space.
    asked: np.ndarray  # The questions that are labelled here. The others have no loss.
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
        inside = np.zeros(own.shape[:2], np.float32)
        inside[tuple(self.inside[:, :2].astype(int).T)] = self.inside[:, 2]
        at, question, begins = self.marked.T
        labelled = np.ix_(self.solid, self.asked)
        total = _binary_loss(own[:, :, tag.INSIDE][labelled], inside[labelled])
        total = total + _binary_loss(own[at, question, tag.BEGINS], begins)
        if len(self.links):
            last, first, question, linked = self.links.T
            pair = (rows[last, tag.LINK_FROM] * rows[first, tag.LINK_TO]).sum(1)
            logits = pair + own[last, question, tag.LINKS_OUT] + own[first, question, tag.LINKS_IN]
            total = total + _binary_loss(logits, linked)
        if len(self.trims):
            at, is_end, characters = self.trims.T
            both = torch.stack([rows[:, tag.TRIM_START], rows[:, tag.TRIM_END]], 1)
            target = torch.tensor(characters, device=rows.device)
            total = total + cross_entropy(both[at, is_end], target, reduction="sum")
        return total


def _binary_loss(logits: Tensor, target: np.ndarray) -> Tensor:
    return binary_cross_entropy_with_logits(logits, logits.new_tensor(target), reduction="sum")


class TagTraining(HeadTraining):
    """Soft labels have a row for each run of characters: its start, its end and its probability."""

    purpose = "marks every passage that answers a question"
    boosts_new_layer = True  # It has many outputs, and each of them sees few positives.

    def default_options(self, examples: Sequence[Example]) -> dict[str, Any]:
        """Read each text once, with outputs for every question, if the questions are fixed."""
        questions = len({example.question for example in examples})
        titled = any(example.multi and example.title for example in examples)
        repeated = 2 * questions <= len(examples) or len({e.context for e in examples}) == 1
        few = questions <= _MOST_FIXED_QUESTIONS
        return {"one_pass": fixed_questions(examples) and repeated and few and not titled}

    def settings(
        self, data: Sequence[TokenizedExample], base: ModelFolder, options: HeadOptions
    ) -> dict[str, Any]:
        gaps, trims = [], False
        for one in data:
            pieces, links = tag.pieces(one.tokens, one.mentions)
            gaps += [pieces[b].tokens.start - pieces[a].tokens.stop for a, b in links]
            trims = trims or any(piece.trim_start or piece.trim_end for piece in pieces)
        return {
            "questions": options.questions if options.one_pass else None,
            "link_reach": min(2 * max(0, *gaps) + 8, options.window) if gaps else None,
            "trims": trims,
        }

    def input_key(self, one: TokenizedExample, settings: Settings) -> Hashable:
        return one.tokens.text, None if settings.questions else prompt(one.example)

    def instances(
        self, examples: Sequence[TokenizedExample], windowing: Windowing, settings: Settings
    ) -> list[TagInstance]:
        numbers = {question: n for n, question in enumerate(settings.questions or [])}
        tokens, question = examples[0].tokens, None if numbers else prompt(examples[0].example)
        mentions: dict[int, list[list[Span]]] = defaultdict(list)
        ambiguous, soft = [], {}
        for one in examples:
            number = numbers.get(one.example.question, 0)
            mentions[number] += one.mentions
            ambiguous += [(number, tokens.covering(*place)) for place in one.ambiguous]
            if one.soft_labels is not None:
                soft[number] = _token_probabilities(tokens, one.soft_labels)
        targets = {number: tag.pieces(tokens, found) for number, found in mentions.items()}
        made = []
        for window in windowing.windows(question, [tokens]):
            unknown = {number for number, run in ambiguous if _overlap(run, window.stretch)}
            if known := {n: target for n, target in targets.items() if n not in unknown}:
                made.append(_instance(window, known, soft, settings))
        return made

    def pseudo_label(
        self, example: Example, tokens: Tokens, scores: TagScores, always_answer: bool
    ) -> TokenizedExample:
        [found] = scores.documents
        runs = np.column_stack([found.rows[:, :2], expit(found.rows[:, 2])])
        mentions = [m for m, _ in found.mentions(tokens.text, 0, False)] if len(runs) else []
        example = replace(example, answers=[Answer.quote(example.sources[0], m) for m in mentions])
        return TokenizedExample(example, tokens, mentions, soft_labels=runs)

    def initialize(self, layer: Linear, settings: Settings) -> None:
        layer.bias[tag.column(0, tag.INSIDE) :: tag.PER_QUESTION] = _INSIDE_PRIOR
        layer.weight[tag.LINK_TO] = 0

    def inherit(self, layer: Linear, settings: Settings, old: Linear, before: Settings) -> bool:
        """With fixed questions, only those that the base also had keep their outputs."""
        if not (settings.questions and before.questions):
            return super().inherit(layer, settings, old, before)
        common = [question for question in settings.questions if question in before.questions]
        here, there = _columns(settings.questions, common), _columns(before.questions, common)
        layer.weight[here], layer.bias[here] = old.weight[there], old.bias[there]
        return len(here) == layer.out_features


def _columns(questions: Sequence[str], wanted: list[str]) -> list[int]:
    """The shared outputs, then those of the `wanted` questions, in a layer for `questions`."""
    own = (tag.column(questions.index(q), n) for q in wanted for n in range(tag.PER_QUESTION))
    return [*range(tag.SHARED), *own]


def _token_probabilities(tokens: Tokens, runs: np.ndarray) -> np.ndarray:
    """The highest probability among each token's characters."""
    highest = np.zeros(len(tokens), np.float32)
    firsts = tokens.ends.searchsorted(runs[:, 0], "right")
    stops = tokens.starts.searchsorted(runs[:, 1])
    for first, stop, probability in zip(firsts, stops, runs[:, 2], strict=True):
        highest[first:stop] = np.maximum(highest[first:stop], probability)
    return highest


def _overlap(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))


def _instance(
    window: Window,
    targets: dict[int, tuple[list[tag.Piece], set[tuple[int, int]]]],
    soft: dict[int, np.ndarray],
    settings: Settings,
) -> TagInstance:
    """`targets` has each question's pieces and links, and `soft` its token probabilities."""
    stretch, shift, reach = window.stretch, window.stretch.start, settings.link_reach
    marked, links, trims = [], [], []
    for number, (pieces, linked) in targets.items():
        here = [(n, piece) for n, piece in enumerate(pieces) if _overlap(piece.tokens, stretch)]
        for order, (a, piece) in enumerate(here):
            first, last = piece.tokens[0], piece.tokens[-1]
            marked += [(at - shift, number, at == first) for at in _overlap(piece.tokens, stretch)]
            for at, is_end, trim in [(first, 0, piece.trim_start), (last, 1, piece.trim_end)]:
                if settings.trims and at in stretch and trim <= tag.LONGEST_TRIM:
                    trims.append((at - shift, is_end, trim))
            for b, later in here[order + 1 :]:
                if reach is not None and last < (start := later.tokens.start) <= last + 1 + reach:
                    links.append((last - shift, start - shift, number, (a, b) in linked))
    inside = [(at, number, 1.0) for at, number, _ in marked if number not in soft]
    for number, each in soft.items():
        inside += [(at, number, p) for at, p in enumerate(each[as_slice(stretch)].tolist()) if p]
    return TagInstance(
        [window.inputs],
        solid=np.flatnonzero(window.solid),
        asked=np.array(list(targets)),
        inside=np.array(inside, np.float32).reshape(-1, 3),
        marked=np.array(marked, np.int64).reshape(-1, 3),
        links=np.array(links, np.int64).reshape(-1, 4),
        trims=np.array(trims, np.int64).reshape(-1, 3),
    )
