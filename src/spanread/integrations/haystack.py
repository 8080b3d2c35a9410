"""A Haystack component that takes the place of its extractive reader."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from spanread.ensemble.loading import open_reader
from spanread.errors import require
from spanread.reading.contexts import as_documents
from spanread.reading.options import ReadOptions
from spanread.reading.reader import BaseReader
from spanread.records import Answer

require("haystack", "The Haystack component", "haystack")

from haystack import (  # noqa: E402
    Document,
    ExtractedAnswer,
    component,
    default_from_dict,
    default_to_dict,
)
from haystack.utils import ComponentDevice  # noqa: E402


@component
class SpanreadReader:
    """Finds the answers to a query in documents, as Haystack's `ExtractiveReader` does.

    `max_batch_size`, `answers_per_seq`, `calibration_factor` and `overlap_threshold` are accepted
    so that a pipeline needs no other change, and have no effect.
    """

    def __init__(
        self,
        model: Path | str | None = None,
        device: ComponentDevice | None = None,
        *,
        top_k: int = 20,
        score_threshold: float | None = None,
        max_seq_length: int | None = None,
        stride: int | None = None,
        no_answer: bool = True,
        exact: bool = False,
        max_batch_size: int | None = None,
        answers_per_seq: int | None = None,
        calibration_factor: float | None = None,
        overlap_threshold: float | None = None,
    ) -> None:
        self.model, self.device = None if model is None else str(model), device
        self.top_k, self.score_threshold, self.no_answer = top_k, score_threshold, no_answer
        self.max_seq_length, self.stride, self.exact = max_seq_length, stride, exact
        self._reader: BaseReader | None = None

    def to_dict(self) -> dict[str, Any]:
        return default_to_dict(
            self,
            model=self.model,
            device=self.device,
            top_k=self.top_k,
            score_threshold=self.score_threshold,
            max_seq_length=self.max_seq_length,
            stride=self.stride,
            no_answer=self.no_answer,
            exact=self.exact,
        )

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return default_from_dict(cls, data)

    def warm_up(self) -> None:
        """Open the model, unless it is open."""
        if self._reader is None:
            options = ReadOptions(always_answer=True, exact=self.exact)
            device = self.device.to_torch_str() if self.device else None
            self._reader = open_reader(self.model, options, device=device, verdicts=False)

    @component.output_types(answers=list[ExtractedAnswer])
    def run(
        self,
        query: str,
        documents: list[Document],
        top_k: int | None = None,
        score_threshold: float | None = None,
        max_seq_length: int | None = None,
        stride: int | None = None,
        max_batch_size: int | None = None,
        answers_per_seq: int | None = None,
        no_answer: bool | None = None,
        overlap_threshold: float | None = None,
    ) -> dict[str, Any]:
        """Up to `top_k` answers, best first. With `no_answer`, one more stands for "none"."""
        if not documents:
            return {"answers": []}
        self.warm_up()
        assert self._reader is not None
        top_k = top_k or self.top_k
        found = self._reader.ask(
            query,
            [replace(one, meta={"position": n}) for n, one in enumerate(as_documents(documents))],
            top_k,
            window=max_seq_length or self.max_seq_length,
            overlap=stride or self.stride,
        )
        answers = [_extracted(query, one, documents[one.meta["position"]]) for one in found]
        answers = sorted(answers, key=lambda one: -one.score)[:top_k]
        if self.no_answer if no_answer is None else no_answer:
            answers.append(ExtractedAnswer(query, math.prod(1 - one.score for one in answers)))
        least = (self.score_threshold if score_threshold is None else score_threshold) or 0
        kept = [one for one in answers if one.score >= least]
        return {"answers": sorted(kept, key=lambda one: -one.score)}


def _extracted(query: str, answer: Answer, document: Document) -> ExtractedAnswer:
    """As in Haystack, `data` is one slice of the document, even if the answer has fragments."""
    text, start, end = document.content or "", answer.spans[0][0], answer.spans[-1][1]
    first, last = answer.sentence_span or (start, end)
    meta: dict[str, Any] = {"rival": True} if answer.rival else {}
    if isinstance(page := document.meta.get("page_number"), int):
        meta["answer_page_number"] = page + text.count("\f", 0, start)
    return ExtractedAnswer(
        query=query,
        score=answer.score or 0.0,
        data=text[start:end],
        document=document,
        context=text[first : max(last, end)],
        document_offset=ExtractedAnswer.Span(start, end),
        context_offset=ExtractedAnswer.Span(start - first, end - first),
        meta=meta,
    )
