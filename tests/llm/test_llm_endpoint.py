import json
import logging
import socket
import threading
import time
import traceback
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import copy_context
from itertools import count

import pytest
from fake_llm import Raw, failure, fake_llm, quoting
from servers import PATIENCE, wait_until

from spanread import DataError, Example, ModelError, Reader
from spanread.llm import address, endpoint
from spanread.reading.stopping import abandoned

KEY = "sk-a-secret-for-tests"
TIN = ["Tin"]


@pytest.fixture(autouse=True)
def settings(monkeypatch):
    monkeypatch.setattr(endpoint, "FIRST_WAIT", 0.001)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", address.KEY):
        monkeypatch.delenv(name, raising=False)


def examples(size=1):
    return [Example(id=str(n), question="What?", context=f"Tin {n}") for n in range(size)]


def predict(fake, size=1, **options):
    return list(Reader.load("m", llm=fake.url, **options).predict(examples(size)))


@pytest.mark.parametrize(
    "fault",
    [
        failure(429),
        failure(503),
        Raw(0),
        Raw(200, {"error": {"code": 429, "message": "Slow down"}}),
        Raw(200, {"error": "The upstream server is overloaded"}),
        Raw(200, {"choices": [{"error": {"code": 502}, "message": {"content": ""}}]}),
    ],
)
def test_a_passing_fault_is_retried_and_a_lasting_one_fails_its_row(fault):
    with fake_llm(fault, fault, TIN) as fake:
        assert predict(fake)[0].answers[0].text == "Tin"
    with fake_llm(lambda request: fault if "0" in request.document else TIN) as fake:
        first, second = predict(fake, 2)
    assert first.error and first.reader_failed and second.answers


def test_retry_after_pauses_every_thread():
    limited, times = [], []

    def limit(request):
        limited.append(time.monotonic())
        return failure(429, retry_after=0.6)

    def reply(request):
        times.append(time.monotonic())
        wait_until(lambda: reader.endpoint._paused_until)
        return TIN

    with fake_llm(limit, reply) as fake:
        reader = Reader.load("m", llm=fake.url, concurrency=2)
        assert all(one.answers for one in reader.predict(examples(4)))
    # One request may have been on its way already.
    assert sorted(times)[1] >= limited[0] + 0.6


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (failure(401), "wants a key"),
        (failure(404), "ends in /v1"),
        (failure(400, "The model `m` does not exist"), "model's name"),
        (failure(429, "insufficient_quota. See https://platform.openai.com/docs"), "credit"),
        (Raw(200, {"error": {"code": 402, "message": "Pay"}}), "credit"),
        (Raw(200, {"error": {"code": "invalid_api_key"}}), "wants a key"),
        (failure(429, retry_after=3600), "3,600 seconds"),
        (failure(429, retry_after="Fri, 01 Jan 2100 00:00:00 GMT"), "pause"),
    ],
)
def test_a_fault_that_no_request_escapes_stops_the_run(fault, message):
    with fake_llm(fault) as fake, pytest.raises(ModelError, match=message):
        predict(fake, 500)
    assert len(fake.requests) <= 4


@pytest.mark.parametrize("fault", [failure(500), Raw(200, "<html>Log in</html>")])
def test_failing_on_and_on_stops_the_run(fault):
    with fake_llm(fault) as fake, pytest.raises(ModelError, match="20 questions in a row"):
        predict(fake, 500)


def test_texts_that_a_working_endpoint_rejects_do_not():
    with fake_llm(lambda request: failure(400) if "Tin" in request.document else []) as fake:
        assert sum(one.error is not None for one in predict(fake, 22)) == 22


def test_a_port_where_nothing_listens_stops_the_run():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        reader = Reader.load("m", llm=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        with pytest.raises(ModelError, match="Nothing answers"):
            list(reader.predict(examples(500)))


@pytest.mark.parametrize("name", ["response_format", "temperature"])
@pytest.mark.parametrize("explains", [True, False])
def test_a_rejected_parameter_is_left_out_from_then_on(name, explains):
    def reply(request):
        return failure(400, f"Bad {name * explains}") if name in request.body else TIN

    with fake_llm(reply) as fake:
        assert all(one.answers for one in predict(fake, 5, concurrency=1))
    assert len(fake.requests) <= 7


@pytest.mark.parametrize("fault", [failure(403, "Your input was flagged"), Raw(403, "<h1>No</h1>")])
def test_a_text_that_is_forbidden_fails_only_its_own_row(fault):
    with fake_llm(lambda request: fault if "0" in request.document else TIN) as fake:
        first, *rest = predict(fake, 3, concurrency=1)
    assert "403" in first.error and all(one.answers for one in rest)


def test_a_key_that_is_forbidden_everything_stops_the_run():
    with fake_llm(failure(403)) as fake, pytest.raises(ModelError, match="wants a key"):
        predict(fake, 500)
    assert len(fake.requests) <= 8


def test_a_quota_is_waited_for_and_stops_the_run_only_if_it_lasts():
    error = {"code": "insufficient_quota", "message": "Allocated quota exceeded"}
    throttle = Raw(429, {"error": error})
    with fake_llm(*[throttle] * 7, TIN) as fake:
        assert predict(fake)[0].answers
    with fake_llm(throttle) as fake, pytest.raises(ModelError, match="credit"):
        predict(fake, 500)


def test_options_that_a_schema_cannot_hold_cost_no_other_question_its_schema():
    def reply(request):
        if '\\"' in json.dumps(request.body.get("response_format")):
            return failure(400, "Invalid schema for response_format: a quote is not allowed")
        return {"evidence": [], "answer": "Tin"}

    with fake_llm(reply) as fake:
        reader = Reader.load("m", llm=fake.url)
        for other in ('A 3" nail', "Lead"):
            assert reader.ask("What?", "Tin", choices=["Tin", other])[0].text == "Tin"
    schemas = [json.dumps(request.body["response_format"]) for request in fake.requests]
    assert ["enum" in schema for schema in schemas] == [True, False, True]


def test_a_schema_that_has_worked_is_not_given_up_for_one_failure():
    with fake_llm(TIN, failure(400), TIN) as fake:
        assert all(one.answers for one in predict(fake, 3, concurrency=1))
    assert ["response_format" in one.body for one in fake.requests] == [True, True, False, True]


@pytest.mark.parametrize(
    "fault",
    [
        Raw(400, {"object": "error", "message": "max_tokens must be at least 1, got -52."}),
        failure(400, "The prompt (length 9000) is longer than the maximum model length of 4096"),
        Raw(200, {"error": {"message": "This model's maximum context length is 4096"}}),
    ],
)
def test_a_window_that_is_too_long_is_split_however_the_server_says_so(fault):
    def reply(request):
        return fault if len(request.document) > 1500 else quoting("Tin")(request)

    with fake_llm(reply) as fake:
        [answer] = Reader.load("m", llm=fake.url).ask("What?", "Lead and " * 300 + "Tin")
    assert answer.spans[0][0] == 2700
    assert all("response_format" in request.body for request in fake.requests)


def test_text_goes_to_no_other_address(monkeypatch):
    with fake_llm(TIN) as other, fake_llm(failure(307, location=other.url)) as fake:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}\nAuthorization: {KEY}")
        monkeypatch.setenv("OPENAI_ORG_ID", KEY)
        with pytest.raises(ModelError, match="redirects"):
            predict(fake)
    assert not other.requests
    assert KEY not in str(fake.requests) and "authorization" not in fake.requests[0].headers


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://api.openai.com/v1", True),
        ("http://localhost:8080/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example.org/v1", False),
        ("http://127.0.0.1.example.org/v1", False),
    ],
)
def test_which_key_an_address_would_get(url, sent, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert address.key_for(url)[1] == KEY * sent
    monkeypatch.setenv(address.KEY, "mine")
    assert address.key_for(url)[1] == "mine"


@pytest.mark.parametrize("fault", [failure(401, KEY), failure(500, KEY), Raw(200, KEY), KEY])
def test_the_key_is_sent_and_never_shown(fault, monkeypatch, caplog):
    monkeypatch.setenv(address.KEY, KEY)
    caplog.set_level(logging.DEBUG)
    with fake_llm(fault) as fake:
        try:
            shown = predict(fake)[0].error
        except ModelError:
            shown = traceback.format_exc()
    assert fake.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in shown + caplog.text


@pytest.mark.parametrize("form", ["http://me:{}@localhost/v1", "http://localhost?key={}", "{}"])
def test_a_bad_address_is_refused_without_being_repeated(form):
    with pytest.raises(DataError, match="address") as error:
        Reader.load("m", llm=form.format(KEY))
    assert KEY not in str(error.value)


def test_concurrency_is_bounded_across_threads_and_order_is_kept():
    together, inside, most = threading.Barrier(3), [], []

    def reply(request):
        inside.append(1)
        most.append(len(inside))
        if len(most) <= 3:
            together.wait(PATIENCE)
        time.sleep(0.01)
        inside.pop()
        return quoting(r"\d+")(request)

    with fake_llm(reply) as fake, ThreadPoolExecutor(4) as pool:
        reader = Reader.load("m", llm=fake.url, concurrency=3)
        for run in pool.map(lambda _: list(reader.predict(examples(8))), range(4)):
            assert [one.answers[0].text for one in run] == list("01234567")
    assert max(most) == 3


def test_results_are_lazy():
    taken = count()
    endless = (Example(id=str(n), question="What?", context="Tin") for n in taken)
    with fake_llm(TIN) as fake:
        predictions = Reader.load("m", llm=fake.url, concurrency=2).predict(endless)
        assert next(predictions).id == "0"
        predictions.close()
    assert next(taken) <= 8


def test_an_abandoned_reading_sends_no_more_windows():
    gone, context = threading.Event(), copy_context()
    context.run(abandoned.set, gone)

    def reply(request):
        gone.set()
        time.sleep(0.05)
        return []

    with fake_llm(reply) as fake:
        reader = Reader.load("m", llm=fake.url, window=8, concurrency=1)
        with pytest.raises(CancelledError):
            context.run(reader.ask, "What?", "Tin " * 1000)
        sent = len(fake.requests)
        time.sleep(0.3)
    assert len(fake.requests) <= sent + 1
