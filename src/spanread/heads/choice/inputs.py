"""The choice head's input layout, and the logit of each option.

A sequence is a window of the passage, the question, and then one option or all of them. An option's
logit is the mean of its tokens' outputs, pooled over windows by log-sum-exp before the softmax.
"""

from collections.abc import Sequence

import numpy as np

from spanread.text.inputs import Floats, Inputs, Windowing
from spanread.text.tokens import Tokens

OUTPUTS = 1


def sequences(
    windowing: Windowing,
    question: str,
    choices: Sequence[str],
    documents: list[Tokens],
    one_pass: bool,
) -> list[Inputs]:
    """The inputs for one question, window by window. Every option sees the same windows."""
    pair = windowing.tokenizer.pair
    options = [np.append(windowing.tokenizer(c.strip()).ids, pair.special_ids[-1]) for c in choices]
    found = []
    for window in windowing.windows(question, documents, spare=max(map(len, options))):
        assert window.question is not None
        ids, types, (context, asked) = pair.fill(window.ids, window.question)
        for group in [options] if one_pass else [[option] for option in options]:
            edges = np.cumsum([len(ids), *map(len, group)]).tolist()
            found.append(
                Inputs(
                    np.concatenate([ids, *group]),
                    np.pad(types, (0, edges[-1] - len(ids)), constant_values=pair.text_types[1]),
                    slice(asked.start, edges[-1]),
                    context,
                    tuple(map(slice, edges, edges[1:])),
                )
            )
    return found


def option_logits(inputs: Sequence[Inputs], outputs: Sequence[Floats], count: int) -> np.ndarray:
    """The logit of each of `count` options, from the outputs for `sequences`."""
    means = [
        rows[at].mean() for one, rows in zip(inputs, outputs, strict=True) for at in one.options
    ]
    pooled: np.ndarray = np.logaddexp.reduce(np.array(means, np.float64).reshape(-1, count))
    return pooled
