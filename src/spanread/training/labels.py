"""From labelled examples to what a model trains on: tokens, settings and instances."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from spanread.errors import DataError
from spanread.heads.registry import HEADS
from spanread.heads.span.crops import crops
from spanread.heads.span.training import SpanTraining
from spanread.heads.training import HeadOptions, Instance, TokenizedExample
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.records import Example
from spanread.text.edges import widen
from spanread.text.locate import locate
from spanread.text.tokens import Tokens
from spanread.training.recipe import Recipe

log = logging.getLogger("spanread")


def tokenized(
    examples: Sequence[Example], tokenize: Callable[..., Tokens]
) -> list[TokenizedExample]:
    """Tokenize the examples. One whose answer is not in its text is left out, with a warning."""
    found, lost = [], []
    for example in examples:
        if len(example.sources) > 1:
            raise DataError(
                f"Example {example.id} has several contexts. For training, give it one."
            )
        [document], answers = example.sources, example.answers or []
        tokens = tokenize(document.text, document.running)
        mentions = [a.spans for a in answers if any(tokens.covering(*s) for s in a.spans or ())]
        places = []
        if example.multi or not mentions:
            # A value with no place is a verdict or a cell that was not found, and quotes nothing.
            places = [
                [] if a.value else locate(tokens.text, a.text) for a in answers if not a.spans
            ]
        mentions += [spans for spans in places if len(spans) == 1]
        ambiguous = [span for spans in places if len(spans) > 1 for span in spans]
        if (example.multi and not all(places)) or (answers and not mentions and not ambiguous):
            lost.append(example.id)
        else:
            found.append(TokenizedExample(example, tokens, mentions, ambiguous))
    _report_left_out(lost, "an answer is not in the text")
    _report_left_out(
        [one.example.id for one in found if one.example.multi and one.ambiguous],
        "an answer has no offsets and its text repeats (only in the windows that hold it)",
    )
    return found


def settings_for(
    data: Sequence[TokenizedExample],
    base: ModelFolder,
    recipe: Recipe,
    questions: Sequence[str] = (),
) -> Settings:
    """The settings that suit the labels. `questions` are those of the run's other folds."""
    head, examples = HEADS[str(recipe.head)], [one.example for one in data]
    training = head.training()
    recipe = recipe.filled(**training.default_options(examples))
    window = recipe.window or training.default_window(base)
    questions = sorted({*questions, *(example.question for example in examples)})
    own = training.settings(
        data, base, HeadOptions(recipe.joint, recipe.one_pass, window, questions)
    )
    if recipe.joint and "joint" not in own:
        raise DataError(f"joint is for the span head, and this is {head.name}. Leave it out.")
    lengths = [
        len(one.tokens.covering(mention[0][0], mention[-1][1]))
        for one in data
        for mention in map(sorted, one.mentions or [[span] for span in one.ambiguous])
    ]
    if not (lengths or head.takes_options):
        raise DataError(
            "No example has an answer that can be found in its text, so there is nothing to learn."
        )
    usual = math.ceil(1.25 * np.quantile(lengths or [0], 0.995)) + 2
    longest = recipe.max_answer_tokens or min(max(usual, 16), window // 3)
    spans = [(one.tokens.text, a, b) for one in data for m in one.mentions for a, b in m]
    split_words = sum(widen(text, a, b) != (a, b) for text, a, b in spans if a < b)
    settings = Settings(
        head=head.name,
        window=window,
        cleaned=base.tokenizer.cleans,
        max_answer_tokens=longest,
        overlap=max(longest + 1, recipe.overlap or min(longest + 32, window // 3)),
        whole_words=split_words <= len(spans) / 200,
    )
    return replace(settings, **own)


def make_instances(
    data: Sequence[TokenizedExample], folder: ModelFolder, crop: int | None = None, seed: int = 0
) -> list[Instance]:
    """The training instances of the examples, for a model with the folder's settings."""
    settings, windowing = folder.settings, folder.windowing()
    training, groups = HEADS[settings.head].training(), defaultdict(list)
    if crop:
        if not isinstance(training, SpanTraining):
            raise DataError(
                f"crop is for the span head, and this is {settings.head}. Leave it out."
            )
        training = SpanTraining(partial(crops, size=crop, random=np.random.default_rng(seed)))
    for one in data:
        groups[training.input_key(one, settings)].append(one)
    instances, lost = [], []
    for group in groups.values():
        try:
            made = training.instances(group, windowing, settings)
        except DataError as error:
            raise DataError(f"Example {group[0].example.id}: {error}") from None
        pseudo = all(one.soft_labels is not None for one in group)
        instances += [replace(instance, pseudo_labelled=pseudo) for instance in made]
        if not made:  # `tokenized` has reported those with several answers, one of them ambiguous.
            lost += [one.example.id for one in group if not (one.example.multi and one.ambiguous)]
    _report_left_out(lost, "the text is empty or no window holds the answer whole")
    return instances


def _report_left_out(ids: Sequence[str], why: str) -> None:
    if ids:
        log.warning("Not learned from, as %s: %d examples. The first is %s.", why, len(ids), ids[0])
