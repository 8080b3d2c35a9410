"""How a span model is shown an example: as ranked passages or as plain windows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from spanread.heads.span.decoding import SpanSearch
from spanread.models.settings import Settings
from spanread.reading.model import Query
from spanread.reading.passages import PassageOrder
from spanread.reading.ranking import FEW_WINDOWS, ReadingOrder, WindowOrder
from spanread.reading.reranker import Reranker
from spanread.records import Example
from spanread.text.headings import may_answer
from spanread.text.inputs import Window
from spanread.text.passages import LONGEST_PASSAGE, OVERLAP, Passages, heading_tokens, passages_of
from spanread.text.tokens import Ints, Tokens
from spanread.text.values import ValueType
from spanread.text.windows import windows


def lay_out(
    question: str, query: Query, settings: Settings, open_reranker: Callable[[], Reranker | None]
) -> tuple[ReadingOrder, SpanSearch]:
    """The windows for a question, and an empty search with the rules that apply to it."""
    example, texts, windowing, options = query
    search = SpanSearch(windowing.longest_answer, options.whole_words_for(settings))
    if settings.general:
        search.barred = partial(_barred_headings, question, example)
    kind = ValueType.parse(example.type)
    if settings.general and _is_long(question, query) and (found := _passages(question, query)):
        reranker = open_reranker() if settings.reranked else None
        one_quotation = not (example.type or example.multi or options.all_answers)
        search.widens = one_quotation and reranker is not None
        return PassageOrder(question, windowing.tokenizer, found, reranker, options.exact), search
    plain = windowing.windows(question, texts, look_up=True)
    if kind.parsed:
        bounds = ((one, np.array([[one.stretch.start, one.stretch.stop]])) for one in plain)
        plain = [window for window, own in bounds if _mentions(kind, window.tokens, own)[0]]
    # A field is often stated in a document's opening, and not in its question's words.
    return WindowOrder(example.question, plain, opening_first=bool(example.type)), search


def _is_long(question: str, query: Query) -> bool:
    """Whether the texts take many windows, and the question and the options suit passages."""
    _, texts, windowing, options = query
    if options.window or options.overlap or windowing.longest_answer >= OVERLAP:
        return False
    if len(texts) == 1 and len(texts[0]) <= LONGEST_PASSAGE:
        return False
    room = windowing.window - windowing.tokenizer.pair.size - len(windowing.tokenizer(question))
    counts = (len(windows(len(text), room, windowing.overlap)) for text in texts)
    return room >= LONGEST_PASSAGE and sum(counts) > FEW_WINDOWS


def _passages(question: str, query: Query) -> list[tuple[int, Tokens, Passages]]:
    """Each text's document number, its tokens, and those of its passages that could answer."""
    example, texts, windowing, _ = query
    kind, found = ValueType.parse(example.type), []
    for number, (document, whole) in enumerate(zip(example.sources, texts, strict=True)):
        for tokens in windowing.tokenizer.looked_up(question, whole):
            passages = passages_of(tokens, document.headings)
            useful = passages.holding(tokens.quotable)
            if kind.parsed:
                useful &= _mentions(kind, tokens, passages.bounds)
            if useful.any():
                found.append((number, tokens, passages[useful]))
    return found


def _mentions(kind: ValueType, tokens: Tokens, bounds: Ints) -> np.ndarray:
    """Whether each range of tokens holds any value of a type. If not, it need not be read."""
    shown = tokens.shown
    starts, ends = np.array([one[:2] for one in kind.mentions(shown.text)]).reshape(-1, 2).T
    begun = starts.searchsorted(shown.ends[bounds[:, 1] - 1])
    return np.asarray(begun > ends.searchsorted(shown.starts[bounds[:, 0]], "right"))


def _barred_headings(question: str, example: Example, window: Window) -> list[range]:
    """The tokens of each heading in a window that cannot answer the question."""
    tokens, stretch = window.tokens, window.stretch
    return [
        run
        for run in heading_tokens(tokens, example.sources[window.document].headings)
        if run.start < stretch.stop and stretch.start < run.stop
        if not may_answer(question, tokens.shown_text(run))
    ]
