"""A reader that is a language model behind an endpoint."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from itertools import islice
from threading import Semaphore

from spanread.errors import DataError, SpanreadError
from spanread.heads.choice.reader import MOST_CHOICES
from spanread.heads.scores import AnswerOnlyReader
from spanread.llm.calls import Calls, spawn
from spanread.llm.endpoint import Endpoint
from spanread.llm.failures import EndpointError, ReplyError, RequestError
from spanread.llm.query import LLMQuery, window_sizes
from spanread.reading.model import check_question
from spanread.reading.options import ReadOptions
from spanread.reading.reader import ExampleOrError
from spanread.reading.stopping import stop_if_abandoned
from spanread.records import BadRecord, Example, Prediction

_CONCURRENCY, _MOST_CONCURRENCY = 4, 256
# Questions started for each concurrent request, so that a slow reply leaves no slot idle.
_AHEAD = 4
_MOST_FAILURES_IN_A_ROW = 20
_POLL_SECONDS = 0.1
_TEST_EXAMPLE = Example(question="Where is the key?", context="The key is in the box.")


class LLMReader(AnswerOnlyReader):
    def __init__(self, endpoint: Endpoint, options: ReadOptions) -> None:
        self.endpoint, self.options = endpoint, options
        self._concurrency = options.concurrency or _CONCURRENCY
        if self._concurrency > _MOST_CONCURRENCY:
            raise DataError(
                f"concurrency is {self._concurrency}. Give {_MOST_CONCURRENCY} at most."
            )
        self._slots = Semaphore(self._concurrency)
        window_sizes(options)

    @property
    def fingerprint(self) -> str:
        parts = self.endpoint.url, self.endpoint.model, self.options, self.options.free_form
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def read(self, records: Iterable[ExampleOrError], options: ReadOptions) -> Iterator[Prediction]:
        if options.concurrency != self.options.concurrency:
            raise DataError("concurrency bounds all of a reader's calls. Give it to Reader.load.")
        window_sizes(options)
        return self._predictions(iter(records), options)

    def _predictions(
        self, records: Iterator[ExampleOrError], options: ReadOptions
    ) -> Iterator[Prediction]:
        calls = Calls(self._slots)

        def answer(record: ExampleOrError) -> Prediction:
            if isinstance(record, BadRecord):
                return Prediction(record.id, error=record.error)
            check_question(record)
            if record.choices and not 2 <= len(record.choices) <= MOST_CHOICES:
                raise DataError(
                    f"The number of choices is {len(record.choices)}. Give 2 to {MOST_CHOICES:,}."
                )
            return LLMQuery(record, options, self.endpoint, calls).prediction()

        running: deque[tuple[str, Future[Prediction]]] = deque()
        failures = 0
        try:
            while True:
                for record in islice(records, _AHEAD * self._concurrency - len(running)):
                    running.append((record.id, spawn(answer, record)))
                if not running:
                    return
                name, future = running.popleft()
                stop_if_abandoned()
                while not wait([future], _POLL_SECONDS).done:
                    stop_if_abandoned()
                try:
                    prediction, failures = future.result(), 0
                except SpanreadError as error:
                    if calls.fatal:
                        raise calls.fatal from None
                    failures = failures + 1 if isinstance(error, RequestError) else 0
                    reader_failed = isinstance(error, ReplyError | RequestError)
                    prediction = Prediction(name, error=str(error), reader_failed=reader_failed)
                if failures == _MOST_FAILURES_IN_A_ROW:
                    self._stop_unless_working(calls)
                    failures = 0
                yield prediction
        finally:
            calls.stop.set()

    def _stop_unless_working(self, calls: Calls) -> None:
        """Ask a trivial question, to tell a broken endpoint from texts that it rejects."""
        try:
            with suppress(ReplyError):
                LLMQuery(_TEST_EXAMPLE, ReadOptions(), self.endpoint, calls).prediction()
        except RequestError as error:
            raise calls.fatal or EndpointError(
                f"{_MOST_FAILURES_IN_A_ROW} questions in a row failed, so the run stops. {error}"
            ) from None
