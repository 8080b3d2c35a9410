"""One question put to an LLM: to each window, and then to what the windows found."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from spanread.errors import DataError
from spanread.llm import prompts, replies
from spanread.llm.calls import Calls
from spanread.llm.endpoint import Endpoint
from spanread.llm.failures import TooLongError
from spanread.llm.joined_text import TOKEN, JoinedText
from spanread.llm.prompts import Kind, Query
from spanread.llm.refusals import is_refusal
from spanread.reading.options import ReadOptions
from spanread.reading.prompt import prompt
from spanread.records import Answer, Document, Example, Prediction, Span
from spanread.text.cleaning import clean
from spanread.text.lexical import WordIndex, match
from spanread.text.locate import fold
from spanread.text.quotations import place
from spanread.text.running import around_running
from spanread.text.spans import merge_spans

_WINDOW, _OVERLAP, _SMALLEST_WINDOW = 2000, 200, 100
# Findings are read again only if they are at most this share of the text, so that rounds end.
_SHRINKING = 0.8


def window_sizes(options: ReadOptions) -> tuple[int, int]:
    size = options.window or _WINDOW
    overlap = options.overlap or min(_OVERLAP, size // 4)
    if overlap >= size:
        raise DataError(
            f"Windows of {size} tokens cannot overlap by {overlap}. Give a smaller overlap."
        )
    return size, overlap


@dataclass(frozen=True)
class _Found:
    """A located quotation. A `cut` one touches an edge of its window, and may go on beyond."""

    document: int
    spans: list[Span]
    score: float
    window: Span
    cut: bool

    def meets(self, other: "_Found") -> bool:
        pairs = ((a, b) for a in self.spans for b in other.spans)
        return self.document == other.document and any(a < d and c < b for (a, b), (c, d) in pairs)


@dataclass
class _Said:
    """What the model said about one window, or in the end about them all."""

    found: list[_Found] = field(default_factory=list)
    answer: str | int | None = None
    lost: set[str] = field(default_factory=set)


class LLMQuery:
    def __init__(
        self,
        example: Example,
        options: ReadOptions,
        endpoint: Endpoint,
        calls: Calls,
        margins: bool = False,
    ) -> None:
        self._example, self._options = example, options
        self._endpoint, self._calls = endpoint, calls
        self._cleaned = [clean(one.text, one.running, margins=margins) for one in example.sources]
        self._sources, self._margins = [Document(one.text) for one in self._cleaned], margins
        self._heard: list[_Said] = []
        self._located: set[str] = set()

    def prediction(self) -> Prediction:
        example, options = self._example, self._options
        kind: Kind = "all" if example.multi or options.all_answers else "best"
        kind = "choice" if example.choices else "free" if options.free_form else kind
        query = Query(prompt(example), kind, tuple(example.choices or ()))
        query = replace(
            query,
            insistent=options.always_answer or kind == "choice",
            longest=options.max_answer_tokens if query.quotes else None,
        )
        said = self._read(JoinedText.whole(self._sources), query)
        answers = self._quoted(said, kind) if query.quotes else self._reasoned(said)
        if options.threshold is not None:
            good = [answer for answer in answers if (answer.score or 0) >= options.threshold]
            answers = good or answers[: options.always_answer]
        if not (answers or self._margins):  # Running headers and footers are read last.
            last = LLMQuery(example, options, self._endpoint, self._calls, margins=True)
            answers = last.prediction().answers if any(one.text for one in last._sources) else []
        lost = {words for one in self._heard for words in one.lost} - self._located
        return Prediction(example.id, answers, 1.0, unlocated=len(lost))

    def _read(self, joined: JoinedText, query: Query) -> _Said:
        windows = joined.windows((0, len(joined.text)), *window_sizes(self._options))
        if len(windows) <= 1:
            return self._weigh(joined, query, self._ask(joined, query, windows))
        # A window that cannot answer must be free to say so.
        said = self._weigh(
            joined, query, self._ask(joined, replace(query, insistent=False), windows)
        )
        if query.insistent and not (said.found if query.quotes else said.answer is not None):
            starts, ends = np.array(windows).T
            likeliest = match(query.question, [(WordIndex(joined.text), starts, ends)]).argmax()
            return self._weigh(joined, query, self._ask(joined, query, [windows[likeliest]]))
        return said

    def _weigh(self, joined: JoinedText, query: Query, parts: list[_Said]) -> _Said:
        """One verdict. Where windows compete, the model reads their findings side by side."""
        several = len(parts) > 1
        parts = [part for part in parts if part.found or part.answer is not None]
        found = _distinct([one for part in parts for one in part.found])
        votes = Counter(part.answer for part in parts if part.answer is not None)
        joint = _Said(found, max(votes, key=votes.__getitem__, default=None))
        if query.quotes:
            rivals = {fold(self._quote(one).text) for one in found}
            settled = query.kind == "all" or len(parts) < 2 or len(rivals) < 2
        else:
            settled = not several or (len(parts) == 1 and joint.answer is not None)
            joint.lost = {words for part in parts for words in part.lost} - self._located
        if settled or not found:
            return joint
        shortlist = joined.excerpts((one.document, span) for one in found for span in one.spans)
        if len(shortlist.text) < _SHRINKING * len(joined.text):
            last = self._read(shortlist, query)
            return _Said(last.found + found) if query.quotes else last
        if query.kind == "free" and len(votes) != 1:
            raise DataError(
                "The passages that bear on the question do not fit in one window. Give a larger "
                "--window, or less text."
            )
        return joint

    def _ask(self, joined: JoinedText, query: Query, windows: list[Span]) -> list[_Said]:
        def ask(window: Span) -> list[_Said]:
            try:
                return [self._request(joined, query, window)]
            except TooLongError:
                size = len(TOKEN.findall(joined.text, *window))
                if size < _SMALLEST_WINDOW:
                    raise
                halves = joined.windows(window, size * 3 // 5, size // 6)
                return [said for half in halves for said in ask(half)]

        return [said for group in self._calls.each(ask, windows) for said in group]

    def _request(self, joined: JoinedText, query: Query, window: Span) -> _Said:
        first, last = window
        text = joined.text[first:last]
        content = self._endpoint.complete(
            prompts.messages(query, text), prompts.schema(query), self._calls.stop
        )
        reply = replies.parse(content, query, text)
        said = _Said(answer=reply.answer)
        taken: set[Span] = set()
        # Where every mention is wanted, words that are quoted twice stand for two.
        quotations = reply.quotations if query.kind == "all" else dict.fromkeys(reply.quotations)
        for quotation in quotations:
            spans, score = place(text, quotation, query.question, taken) or ([], 0.0)
            taken.update(spans)
            origin = joined.origin([(first + a, first + b) for a, b in spans]) if spans else None
            if origin is None or not self._in_document(*origin):
                if not is_refusal(quotation.words):
                    said.lost.add(quotation.words)
                continue
            self._located.add(quotation.words)
            length = sum(len(TOKEN.findall(text, *span)) for span in spans)
            if length <= (query.longest or length):
                cut = spans[0][0] == 0 or spans[-1][1] == len(text)
                said.found.append(_Found(*origin, score, window, cut))
        self._heard.append(said)
        return said

    def _in_document(self, number: int, spans: list[Span]) -> list[Span]:
        places = [place for span in spans for place in self._cleaned[number].to_document(*span)]
        return around_running(self._example.sources[number].text, places)

    def _quote(self, found: _Found) -> Answer:
        spans = self._in_document(found.document, found.spans)
        return Answer.quote(self._example.sources[found.document], spans, found.score)

    def _quoted(self, said: _Said, kind: Kind) -> list[Answer]:
        if kind == "all":
            return [self._quote(one) for one in sorted(said.found, key=lambda one: -one.score)]
        best: list[_Found] = []
        for one in said.found:
            if len(best) < self._options.top_k and not any(map(one.meets, best)):
                best.append(one)
        scores = accumulate((one.score for one in best), min)
        return [self._quote(replace(one, score=s)) for one, s in zip(best, scores, strict=True)]

    def _reasoned(self, said: _Said) -> list[Answer]:
        if said.answer is None:
            return []
        if isinstance(said.answer, int):
            votes = [one.answer for one in self._heard if one.answer is not None]
            text = (self._example.choices or [])[said.answer]
            return [Answer(text, [], votes.count(said.answer) / len(votes), said.answer)]
        score = sum(one.score for one in said.found) / (len(said.found) + len(said.lost) or 1)
        evidence: dict[int, list[Span]] = {}
        for one in said.found:
            evidence.setdefault(one.document, []).extend(one.spans)
        quoted = [
            Answer.quote(
                self._example.sources[number], merge_spans(self._in_document(number, spans)), score
            )
            for number, spans in evidence.items()
        ]
        bare = [Answer("", [], score)]
        return [replace(answer, text=said.answer, generated=True) for answer in quoted or bare]


def _distinct(found: list[_Found]) -> list[_Found]:
    """Each passage once, though two windows saw it, and whole, though one saw only a part."""
    kept: list[_Found] = []
    first = 0  # Those before it are from windows that end before this one starts.
    for new in sorted(found, key=lambda one: one.window):
        while first < len(kept) and kept[first].window[1] <= new.window[0]:
            first += 1
        for at, old in enumerate(kept[first:], first):
            if (new.document, new.spans) == (old.document, old.spans):
                break
            plain = len(new.spans) == len(old.spans) == 1
            if plain and new.window != old.window and new.meets(old):
                if old.cut or new.cut:
                    spans = merge_spans(old.spans + new.spans)
                    kept[at] = replace(new, spans=spans, score=min(old.score, new.score))
                break
        else:
            kept.append(new)
    return kept
