"""What the labels say about how a model should read: lengths, questions, links and edges."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanread.errors import DataError
from spanread.heads.tag import decoding as tag
from spanread.metrics.profile import fixed_questions
from spanread.models.architectures import architecture_of
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.records import Example, Span
from spanread.text.edges import widen
from spanread.text.locate import locate
from spanread.text.tokens import Tokens
from spanread.training.recipe import Recipe

log = logging.getLogger("spanread")

_MOST_FIXED_QUESTIONS = 2000


@dataclass(frozen=True)
class Labelled:
    """An example's tokens and its answers' fragments.

    `unsure` are the places at which an answer that is known only by its text may stand. Where the
    labels are `taught` by a model, `chances` may hold its soft ones: a probability for each option,
    or a start, an end and a probability for each passage (span) or run of characters (tag).
    """

    example: Example
    tokens: Tokens
    mentions: list[list[Span]]
    unsure: list[Span]
    pseudo_labelled: bool = False
    probabilities: np.ndarray | None = None


def report_left_out(ids: Sequence[str], why: str) -> None:
    if ids:
        log.warning("Not learned from, as %s: %d examples. The first is %s.", why, len(ids), ids[0])


def tokenized(examples: Sequence[Example], tokenize: Callable[..., Tokens]) -> list[Labelled]:
    """An answer that cannot be placed leaves its example out. It never becomes "no answer"."""
    found, lost = [], []
    for example in examples:
        if len(example.sources) > 1:
            raise DataError(
                f"Example {example.id} has several contexts. For training, give it one."
            )
        [document], answers = example.sources, example.answers or []
        tokens = tokenize(document.text, document.running)
        mentions = [
            a.spans for a in answers if a.spans and any(tokens.covering(*s) for s in a.spans)
        ]
        places = []
        if example.multi or not mentions:
            places = [locate(tokens.text, a.text) for a in answers if not a.spans]
        mentions += [spans for spans in places if len(spans) == 1]
        if (example.multi and not all(places)) or (answers and not mentions and not any(places)):
            lost.append(example.id)
        else:
            found.append(
                Labelled(
                    example,
                    tokens,
                    mentions,
                    [s for spans in places if len(spans) > 1 for s in spans],
                )
            )
    report_left_out(lost, "an answer is not in the text")
    unsure = [one.example.id for one in found if one.example.multi and one.unsure]
    report_left_out(
        unsure, "an answer has no offsets and its text repeats (only in the windows that hold it)"
    )
    return found


def settings_for(
    data: Sequence[Labelled], base: ModelFolder, recipe: Recipe, questions: Sequence[str] = ()
) -> Settings:
    """A model for fixed questions also gets outputs for `questions`."""
    window = recipe.window or (base.settings.window if recipe.head == "span" else widest(base))
    settings = Settings(head=str(recipe.head), window=window, cleaned=base.tokenizer.cleans)
    lengths = [
        len(one.tokens.covering(mention[0][0], mention[-1][1]))
        for one in data
        for mention in map(sorted, one.mentions or [[span] for span in one.unsure])
    ]
    if recipe.joint and recipe.head != "span":
        raise DataError(f"joint is for the span head, and this is {recipe.head}. Leave it out.")
    if recipe.head == "choice":
        one_pass = architecture_of(base.model_type).block_mask
        if recipe.one_pass and not one_pass:
            raise DataError(
                f"one_pass needs a model of the BERT family, and {base.name} is {base.model_type}."
            )
        settings = replace(settings, one_pass=one_pass and recipe.one_pass is not False)
    elif not lengths:
        raise DataError(
            "No example has an answer that can be found in its text, so there is nothing to learn."
        )
    elif recipe.head == "tag":
        settings = _with_tag_settings(settings, data, recipe, questions)
    else:
        joint = base.settings.joint if recipe.joint is None else recipe.joint
        settings = replace(
            settings, joint=joint, abstains=any(not one.example.answers for one in data)
        )
    usual = math.ceil(1.25 * np.quantile(lengths or [0], 0.995)) + 2
    longest = recipe.max_answer_tokens or min(max(usual, 16), window // 3)
    spans = [
        (one.tokens.text, span) for one in data for mention in one.mentions for span in mention
    ]
    split_words = sum(
        widen(text, *span) != tuple(span) for text, span in spans if span[0] < span[1]
    )
    return replace(
        settings,
        max_answer_tokens=longest,
        overlap=max(longest + 1, recipe.overlap or min(longest + 32, window // 3)),
        whole_words=split_words <= len(spans) / 200,
    )


def widest(base: ModelFolder) -> int:
    return max(base.settings.window, min(base.positions, 512))


def suits_one_pass(examples: Sequence[Example]) -> bool:
    """Whether a tag model can give each of the questions outputs of its own."""
    questions = len({example.question for example in examples})
    titled = any(example.multi and example.title for example in examples)
    repeated = 2 * questions <= len(examples) or len({e.context for e in examples}) == 1
    return (
        fixed_questions(examples) and repeated and not titled and questions <= _MOST_FIXED_QUESTIONS
    )


def _with_tag_settings(
    settings: Settings, data: Sequence[Labelled], recipe: Recipe, others: Sequence[str]
) -> Settings:
    examples = [one.example for one in data]
    questions = sorted({*others, *(example.question for example in examples)})
    fixed = suits_one_pass(examples) if recipe.one_pass is None else recipe.one_pass
    gaps, trims = [], False
    for one in data:
        pieces, links = tag.pieces(one.tokens, one.mentions)
        gaps += [pieces[b].tokens.start - pieces[a].tokens.stop for a, b in links]
        trims = trims or any(piece.trim_start or piece.trim_end for piece in pieces)
    return replace(
        settings,
        questions=questions if fixed else None,
        link_reach=min(2 * max(0, *gaps) + 8, settings.window) if gaps else None,
        trims=trims,
    )
