"""The choice head's input layout, and the logit of each option.

A sequence is a window of the passage, the question, and then one option or all of them. An option's
logit is the mean of its tokens' outputs, pooled over windows by log-sum-exp before the softmax.
"""

from collections.abc import Sequence

import numpy as np

from spanread.text.inputs import Floats, Inputs, Window, Windowing
from spanread.text.tokens import Ints, Tokenizer, Tokens

OUTPUTS = 1


def sequences(
    windowing: Windowing,
    question: str,
    choices: Sequence[str],
    documents: list[Tokens],
    one_pass: bool,
) -> list[Inputs]:
    """The inputs for one question, window by window. Every option sees the same windows."""
    options = option_ids(windowing.tokenizer, choices)
    return [
        sequence(window, group)
        for window in windowing.windows(question, documents, spare=max(map(len, options)))
        for group in ([options] if one_pass else [[option] for option in options])
    ]


def option_ids(tokenizer: Tokenizer, choices: Sequence[str]) -> list[Ints]:
    """Each option's tokens, and a separator after them."""
    return [np.append(tokenizer(c.strip()).ids, tokenizer.pair.special_ids[-1]) for c in choices]


def sequence(window: Window, options: Sequence[Ints]) -> Inputs:
    assert window.question is not None
    pair = window.tokenizer.pair
    ids, types, (context, asked) = pair.fill(window.ids, window.question)
    edges = np.cumsum([len(ids), *map(len, options)]).tolist()
    return Inputs(
        np.concatenate([ids, *options]),
        np.pad(types, (0, edges[-1] - len(ids)), constant_values=pair.text_types[1]),
        slice(asked.start, edges[-1]),
        context,
        tuple(map(slice, edges, edges[1:])),
    )


def option_logits(inputs: Sequence[Inputs], outputs: Sequence[Floats], count: int) -> np.ndarray:
    """The logit of each of `count` options, from the outputs for `sequences`."""
    means = [
        rows[at].mean() for one, rows in zip(inputs, outputs, strict=True) for at in one.options
    ]
    pooled: np.ndarray = np.logaddexp.reduce(np.array(means, np.float64).reshape(-1, count))
    return pooled
