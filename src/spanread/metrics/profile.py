"""Properties of a data set, such as its language, and the default metric for it."""

from collections.abc import Sequence

import regex

from spanread.records import Example
from spanread.text.scripts import UNSPACED, WORD

_UNSPACED = regex.compile(f"[{UNSPACED}]")


def texts(examples: Sequence[Example]) -> set[str]:
    """The distinct texts that the examples ask about."""
    found = {example.context for example in examples}
    return found.union(document.text for e in examples for document in e.documents)


def has_chinese(examples: Sequence[Example]) -> bool:
    """Whether any document is mostly in Chinese, or in another script without spaces."""
    return any(
        2 * len(_UNSPACED.findall(text)) >= len(WORD.findall(text))
        for text in texts(examples)
        if not text.isascii() and _UNSPACED.search(text)
    )


def fixed_questions(examples: Sequence[Example]) -> bool:
    """Whether one set of questions is put to many documents, as labels or features are."""
    if all(example.case is not None for example in examples):
        return True
    return 2 * len({example.question for example in examples}) <= len(examples)


def choose_metric(examples: Sequence[Example]) -> str:
    """The name of the metric that suits the labelled examples."""
    from spanread.data.formats import format_of_examples  # `ask` imports this module.

    examples = [e for e in examples if e.answers is not None or e.label is not None]
    if any(example.choices for example in examples):
        return "accuracy"
    if examples and all(example.type for example in examples):
        return "grid"
    if not any(example.multi for example in examples):
        return "cmrc" if has_chinese(examples) else "squad"
    golds = [answer for example in examples if example.answers for answer in example.answers]
    if 2 * sum(not answer.spans for answer in golds) > len(golds):
        return "multispan"
    if (source := format_of_examples(examples)) and source.metric:
        return source.metric
    if not fixed_questions(examples):
        return "multispan"
    return "token" if all(e.title is not None and e.case is None for e in examples) else "char"
