"""Answering one question with an LLM: ask each window, then compare what they found."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from spanread.errors import DataError
from spanread.llm import replies
from spanread.llm.calls import Calls
from spanread.llm.endpoint import Endpoint
from spanread.llm.failures import TooLongError
from spanread.llm.joined_text import TOKEN, JoinedText
from spanread.llm.prompts import Mode, Prompt
from spanread.llm.refusals import is_refusal
from spanread.reading.options import ReadOptions
from spanread.reading.prompt import prompt as question_text
from spanread.records import Answer, Example, Prediction, Span
from spanread.text.cleaning import clean
from spanread.text.lexical import WordIndex, match
from spanread.text.locate import fold
from spanread.text.quotations import place
from spanread.text.running import around_running
from spanread.text.spans import merge_spans

_WINDOW, _OVERLAP, _SMALLEST_WINDOW = 2000, 200, 100
# Candidates are reread only if they are under this share of the text, so that the recursion ends.
_MOST_REREAD = 0.8


def window_sizes(options: ReadOptions) -> tuple[int, int]:
    size = options.window or _WINDOW
    overlap = options.overlap or min(_OVERLAP, size // 4)
    if overlap >= size:
        raise DataError(
            f"Windows of {size} tokens cannot overlap by {overlap}. Give a smaller overlap."
        )
    return size, overlap


@dataclass(frozen=True)
class _Candidate:
    """A located quotation. A `cut` one touches an edge of its window, and may go on beyond."""

    document: int
    spans: list[Span]
    score: float
    window: Span
    cut: bool

    def overlaps(self, other: "_Candidate") -> bool:
        pairs = ((a, b) for a in self.spans for b in other.spans)
        return self.document == other.document and any(a < d and c < b for (a, b), (c, d) in pairs)


@dataclass
class _Result:
    """The LLM's quotations and answer for one window, or combined over all windows."""

    found: list[_Candidate] = field(default_factory=list)
    answer: str | int | None = None
    unlocated: set[str] = field(default_factory=set)


class LLMQuery:
    """The work on one example. With `margins`, only running headers and footers are read."""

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
        self._margins = margins
        self._results: list[_Result] = []
        self._located: set[str] = set()

    def prediction(self) -> Prediction:
        example, options = self._example, self._options
        mode: Mode = "all" if example.multi or options.all_answers else "best"
        mode = "choice" if example.choices else "free" if options.free_form else mode
        must_answer = options.always_answer or mode == "choice"
        max_words = options.max_answer_tokens if mode in ("best", "all") else None
        choices = tuple(example.choices or ())
        prompt = Prompt(question_text(example), mode, choices, must_answer, max_words)
        result = self._read(JoinedText.whole([one.text for one in self._cleaned]), prompt)
        answers = self._extracted(result, mode) if prompt.extractive else self._generated(result)
        if options.threshold is not None:
            good = [answer for answer in answers if (answer.score or 0) >= options.threshold]
            answers = good or answers[: options.always_answer]
        if not (answers or self._margins):  # Running headers and footers are read last.
            last = LLMQuery(example, options, self._endpoint, self._calls, margins=True)
            answers = last.prediction().answers
        unlocated = {words for one in self._results for words in one.unlocated} - self._located
        return Prediction(example.id, answers, 1.0, unlocated=len(unlocated))

    def _read(self, joined: JoinedText, prompt: Prompt) -> _Result:
        windows = joined.windows((0, len(joined.text)), *window_sizes(self._options))
        if len(windows) <= 1:
            return self._combine(joined, prompt, self._ask(joined, prompt, windows))
        # A window that cannot answer must be free to say so.
        parts = self._ask(joined, replace(prompt, must_answer=False), windows)
        result = self._combine(joined, prompt, parts)
        answered = result.found if prompt.extractive else result.answer is not None
        if prompt.must_answer and not answered:
            starts, ends = np.array(windows).T
            likeliest = match(prompt.question, [(WordIndex(joined.text), starts, ends)]).argmax()
            return self._combine(joined, prompt, self._ask(joined, prompt, [windows[likeliest]]))
        return result

    def _combine(self, joined: JoinedText, prompt: Prompt, parts: list[_Result]) -> _Result:
        """Combine the windows' results. If they disagree, the LLM rereads their candidates."""
        several = len(parts) > 1
        parts = [part for part in parts if part.found or part.answer is not None]
        found = _distinct([one for part in parts for one in part.found])
        votes = Counter(part.answer for part in parts if part.answer is not None)
        merged = _Result(found, max(votes, key=votes.__getitem__, default=None))
        if prompt.extractive:
            texts = {fold(self._quote(one).text) for one in found}
            settled = prompt.mode == "all" or len(parts) < 2 or len(texts) < 2
        else:
            settled = not several or (len(parts) == 1 and merged.answer is not None)
            merged.unlocated = {words for part in parts for words in part.unlocated} - self._located
        if settled or not found:
            return merged
        shortlist = joined.excerpts((one.document, span) for one in found for span in one.spans)
        if len(shortlist.text) < _MOST_REREAD * len(joined.text):
            last = self._read(shortlist, prompt)
            return _Result(last.found + found) if prompt.extractive else last
        if prompt.mode == "free" and len(votes) != 1:
            raise DataError(
                "The passages that bear on the question do not fit in one window. Give a larger "
                "--window, or less text."
            )
        return merged

    def _ask(self, joined: JoinedText, prompt: Prompt, windows: list[Span]) -> list[_Result]:
        def ask(window: Span) -> list[_Result]:
            try:
                return [self._request(joined, prompt, window)]
            except TooLongError:
                size = len(TOKEN.findall(joined.text, *window))
                if size < _SMALLEST_WINDOW:
                    raise
                halves = joined.windows(window, size * 3 // 5, size // 6)
                return [result for half in halves for result in ask(half)]

        return [result for group in self._calls.map(ask, windows) for result in group]

    def _request(self, joined: JoinedText, prompt: Prompt, window: Span) -> _Result:
        first, last = window
        text = joined.text[first:last]
        content = self._endpoint.complete(prompt, text, self._calls.stop)
        reply = replies.parse(content, prompt, text)
        result = _Result(answer=reply.answer)
        taken: set[Span] = set()
        # Where every mention is wanted, words that are quoted twice stand for two.
        quotations = reply.quotations if prompt.mode == "all" else dict.fromkeys(reply.quotations)
        for quotation in quotations:
            spans, score = place(text, quotation, prompt.question, taken) or ([], 0.0)
            taken.update(spans)
            origin = joined.origin([(first + a, first + b) for a, b in spans]) if spans else None
            if origin is None or not self._in_document(*origin):
                if not is_refusal(quotation.words):
                    result.unlocated.add(quotation.words)
                continue
            self._located.add(quotation.words)
            length = sum(len(TOKEN.findall(text, *span)) for span in spans)
            if length <= (prompt.max_words or length):
                cut = spans[0][0] == 0 or spans[-1][1] == len(text)
                result.found.append(_Candidate(*origin, score, window, cut))
        self._results.append(result)
        return result

    def _in_document(self, number: int, spans: list[Span]) -> list[Span]:
        places = [place for span in spans for place in self._cleaned[number].to_document(*span)]
        return around_running(self._example.sources[number].text, places)

    def _quote(self, found: _Candidate) -> Answer:
        spans = self._in_document(found.document, found.spans)
        return Answer.quote(self._example.sources[found.document], spans, found.score)

    def _extracted(self, result: _Result, mode: Mode) -> list[Answer]:
        if mode == "all":
            return [self._quote(one) for one in sorted(result.found, key=lambda one: -one.score)]
        best: list[_Candidate] = []
        for one in result.found:
            if len(best) < self._options.top_k and not any(map(one.overlaps, best)):
                best.append(one)
        scores = accumulate((one.score for one in best), min)
        return [self._quote(replace(one, score=s)) for one, s in zip(best, scores, strict=True)]

    def _generated(self, result: _Result) -> list[Answer]:
        if result.answer is None:
            return []
        if isinstance(result.answer, int):
            votes = [one.answer for one in self._results if one.answer is not None]
            text = (self._example.choices or [])[result.answer]
            return [Answer(text, [], votes.count(result.answer) / len(votes), result.answer)]
        count = len(result.found) + len(result.unlocated)
        score = sum(one.score for one in result.found) / (count or 1)
        evidence: dict[int, list[Span]] = {}
        for one in result.found:
            evidence.setdefault(one.document, []).extend(one.spans)
        places = {n: merge_spans(self._in_document(n, spans)) for n, spans in evidence.items()}
        quoted = [Answer.quote(self._example.sources[n], at, score) for n, at in places.items()]
        bare = [Answer("", [], score)]
        return [replace(answer, text=result.answer, generated=True) for answer in quoted or bare]


def _distinct(found: list[_Candidate]) -> list[_Candidate]:
    """Drop candidates that two windows share, and merge those cut by a window's edge."""
    kept: list[_Candidate] = []
    first = 0  # Those before it are from windows that end before this one starts.
    for new in sorted(found, key=lambda one: one.window):
        while first < len(kept) and kept[first].window[1] <= new.window[0]:
            first += 1
        for at, old in enumerate(kept[first:], first):
            if (new.document, new.spans) == (old.document, old.spans):
                break
            plain = len(new.spans) == len(old.spans) == 1
            if plain and new.window != old.window and new.overlaps(old):
                if old.cut or new.cut:
                    spans = merge_spans(old.spans + new.spans)
                    kept[at] = replace(new, spans=spans, score=min(old.score, new.score))
                break
        else:
            kept.append(new)
    return kept
