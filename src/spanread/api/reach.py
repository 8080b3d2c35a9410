"""The gold answers that a model could never give, however well it were trained."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from spanread.errors import DataError
from spanread.reading.prompt import prompt
from spanread.records import Answer, Example
from spanread.text.inputs import Windowing
from spanread.text.tokens import Tokens


def obstacles(
    examples: Iterable[Example], windowing: Windowing, longest: int | None
) -> Iterator[list[str | None]]:
    """For each example, what puts each located answer out of reach, or None where nothing does.

    `longest` is None for the tag head, whose answers have any length and run across windows.
    """
    tokenize = lru_cache(maxsize=64)(windowing.tokenizer.__call__)
    for example in examples:
        located = [answer for answer in example.answers or () if answer.spans]
        if not located:
            yield []
            continue
        tokens = tokenize(example.context)
        try:
            stretches = [window.stretch for window in windowing.windows(prompt(example), [tokens])]
        except DataError as error:
            yield [str(error)] * len(located)
        else:
            yield [_obstacle(answer, tokens, stretches, longest) for answer in located]


def _obstacle(
    answer: Answer, tokens: Tokens, stretches: list[range], longest: int | None
) -> str | None:
    fragments = [tokens.covering(*span) for span in answer.spans]
    place = f"the answer at {answer.spans[0][0]}"
    if not all(fragments):
        return f"{place} has no tokens"
    if longest is None:
        return None
    if (length := max(map(len, fragments))) > longest:
        return f"{place} has {length} tokens, and --max-answer-tokens is {longest}"
    first, last = min(f[0] for f in fragments), max(f[-1] for f in fragments)
    if not any(first in stretch and last in stretch for stretch in stretches):
        return f"{place} spreads over {last - first + 1} tokens, and no window holds them all"
    return None
