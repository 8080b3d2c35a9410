"""A real server on a loopback port, and a reader whose answers a test dictates."""

import re
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn

from spanread import Answer, Prediction, Reader
from spanread.reading.options import ReadOptions
from spanread.records import BadRecord
from spanread.server.routes import create_app
from spanread.server.running import bind

# Seconds. No test waits this long unless it is failing, however busy the machine is.
PATIENCE = 120


@contextmanager
def serving(reader, *arguments, **keys):
    """A client of a server that runs in a thread."""
    server = uvicorn.Server(uvicorn.Config(create_app(reader, *arguments, **keys), log_config=None))
    with bind("127.0.0.1", 0, None) as socket:
        socket.listen()
        url = f"http://127.0.0.1:{socket.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([socket],), daemon=True)
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join(PATIENCE)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def echo(example):
    """The question is the answer, with `+` between fragments. Of options, the last is."""
    if example.choices:
        return Prediction(
            example.id, [Answer(example.choices[-1], [], 0.8, len(example.choices) - 1)], 1
        )
    [document] = example.sources
    found = [re.search(re.escape(part), document.text) for part in example.question.split("+")]
    answers = [Answer.quote(document, [one.span() for one in found], 0.9)] if all(found) else []
    return Prediction(example.id, answers, 1.0)


class Dictated(Reader):
    fingerprint, options = "dictated", ReadOptions()

    def __init__(self, predict=echo):
        self._predict = predict

    def read(self, records, options):
        for record in records:
            bad = isinstance(record, BadRecord)
            yield Prediction(record.id, error=record.error) if bad else self._predict(record)
