"""The HTTP API, through real sockets."""

import json
import logging
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
import tasks
import tiny
from click.testing import CliRunner
from fake_llm import completion, fake_llm, quoting
from safetensors.numpy import load_file, save_file
from servers import PATIENCE, Dictated, echo, serving, wait_until

from spanread import ModelError, Prediction, Reader
from spanread.cli.main import cli
from spanread.reading.default import DefaultReader
from spanread.server import bodies, lanes, running
from spanread.server.limits import Limits

PATH = "/v1/answers"
GOOD = {"question": "brass key", "context": "🙂 Box 12 holds the brass key."}
HUGE = GOOD | {"context": "filler " * (lanes.HUGE // 6)}


@pytest.fixture(scope="module")
def reader(tiny_model):
    return Reader.load(tiny_model, always_answer=True)


@pytest.fixture(scope="module")
def client(reader):
    with serving(reader, Limits(body_mb=1, questions=20)) as client:
        yield client


def begin(client, body, length=None, more=""):
    """A connection on which a request has been sent, or the start of one."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE)
    head = f"POST {PATH} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}"
    connection.sendall(f"{head}\r\n{more}\r\n".encode() + body)
    return connection


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
def test_clients_at_once_get_what_the_library_gives(tiny_model, runtime):
    reader = Reader.load(tiny_model, runtime=runtime, always_answer=True)
    texts = [" ".join(tiny.WORDS[n:] * n) for n in range(1, 17)]
    rows = [{"id": str(n), "question": "what", "context": text} for n, text in enumerate(texts)]
    rows.append({"id": "several", "question": "where", "context": texts[:3]})
    with serving(reader) as client, ThreadPoolExecutor(8) as pool:
        singly = list(pool.map(lambda row: client.post(PATH, json=row).json(), rows))
        listed = client.post(PATH, json=rows).json()
    for expected, *replies in zip(reader.predict(rows), singly, listed, strict=True):
        [answer] = expected.to_dict()["answers"]
        close = answer | {"score": pytest.approx(answer["score"], abs=1e-4)}
        assert replies == [expected.to_dict() | {"answers": [close]}] * 2


@pytest.mark.parametrize("head", ["tag", "choice"])
def test_the_other_heads_are_served(trained, head):
    reader, rows = Reader.load(trained(head)), tasks.ROWS[head](16, 1)
    running.warm_up(reader)
    with serving(reader) as client, ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda row: client.post(PATH, json=row).json(), rows))
    expected = [[answer.text for answer in one.answers] for one in reader.predict(rows)]
    assert any(expected)
    assert [[answer["text"] for answer in reply["answers"]] for reply in replies] == expected


def test_an_llm_is_served():
    replies = quoting("brass key"), completion("{", finish="length")
    with fake_llm(*replies) as fake, serving(Reader.load("m", llm=fake.url)) as client:
        assert client.post(PATH, json=GOOD).json()["answers"][0]["spans"] == [[19, 28]]
        assert client.post(PATH, json=GOOD).status_code == 502
        assert client.post(PATH, json=GOOD | {"question": "Why? " * 30_000}).status_code == 422


def test_options_come_from_the_example_and_then_the_query(client):
    good = GOOD | {"question": "where is the key?"}
    rows = [good, good | {"top_k": 3}, good | {"always_answer": False, "threshold": 1}]
    replies = client.post(PATH, json=rows, params={"top_k": 2}).json()
    assert [len(reply["answers"]) for reply in replies] == [2, 3, 0]


def test_a_bad_example_in_a_list_does_not_stop_the_rest(client):
    reply = client.post(PATH, json=[GOOD, {"id": "b", "question": "why"}, 7, GOOD])
    assert reply.status_code == 200
    found = [(one["id"], "answers" in one, "error" in one) for one in reply.json()]
    assert found == [("0", True, False), ("b", False, True), ("2", False, True), ("3", True, False)]
    assert client.post(PATH, json=[7]).status_code == 422
    assert client.post(PATH, json=[]).json() == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "not JSON"),
        (b'{"question": "\xff"}', "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b"9" * 10_000, "number too long"),
        ("text", "not an object"),
        ({"question": "why"}, "context: Field required"),
        (GOOD | {"question": " "}, "blank"),
        (GOOD | {"question": "what " * 600}, "question takes"),
        (GOOD | {"context": {"path": "notes.txt"}}, "context: "),
        (GOOD | {"context": "a\ud800"}, "context"),
        (GOOD | {"id": "\ud800"}, "id"),
        (GOOD | {"top_k": 101}, "top_k: "),
        (GOOD | {"threshold": float("nan")}, "threshold: "),
        (GOOD | {"choices": ["tea", "milk"]}, "cannot choose"),
        (GOOD | {"model": "another"}, "names a model"),
        ([GOOD] * 21, "21 questions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_request_is_told_why_and_not_echoed(client, body, message):
    reply = client.post(PATH, content=body if isinstance(body, bytes) else json.dumps(body))
    assert reply.status_code == 422
    assert message in reply.json()["error"]
    assert "brass" not in reply.text


@pytest.mark.parametrize("query", ["top_k=0", "exact=maybe", "model=another"])
def test_a_faulty_query_is_refused(client, query):
    reply = client.post(f"{PATH}?{query}", json=GOOD)
    assert (reply.status_code, reply.json()["error"].split(":")[0]) == (422, query.split("=")[0])


def test_a_large_body_is_refused_with_or_without_its_length(client):
    with begin(client, b"", length=10**9) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    reply = client.post(PATH, content=(b" " * 100_000 for _ in range(30)))
    assert (reply.status_code, "1 MB" in reply.json()["error"]) == (413, True)
    assert client.post(PATH, content=iter([json.dumps(GOOD).encode()])).status_code == 200


def test_a_body_that_stalls_is_given_up(client, monkeypatch):
    monkeypatch.setattr(bodies, "TIMEOUT", 0.05)
    with begin(client, b"{", length=100) as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:9000", "Origin": "http://[::1]:9000"}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"}, 403),
    ],
)
def test_other_hosts_and_origins_are_refused(client, headers, status):
    reply = client.post(PATH, json=GOOD, headers=headers)
    assert reply.status_code == status
    assert "access-control-allow-origin" not in reply.headers


def test_with_a_key_every_post_needs_it():
    with serving(Dictated(), key="sesame", local=False) as client:
        for path in PATH, "/page/answers", "/page/file":
            for given in b"", b"Bearer", b"Bearer sesam", b"Basic sesame", b"Bearer \xe9":
                reply = client.post(path, json=GOOD, headers={"Authorization": given})
                assert reply.status_code == 401
        headers = {"Authorization": "Bearer sesame", "Host": "reader.example"}
        assert client.post(PATH, json=GOOD, headers=headers).status_code == 200
        assert client.get("/health").json() == {"status": "ok"}


def test_huge_documents_fill_only_their_own_lane():
    started, go = threading.Event(), threading.Event()

    def slow_if_huge(example):
        if len(example.context) > lanes.HUGE:
            started.set()
            go.wait(PATIENCE)
        return echo(example)

    with serving(Dictated(slow_if_huge), Limits(queue=1)) as client, ThreadPoolExecutor() as pool:
        sent = [pool.submit(client.post, PATH, json=HUGE) for _ in range(3)]
        wait_until(lambda: started.is_set() and any(one.done() for one in sent))
        assert client.get("/health").status_code == 200
        assert client.post(PATH, json=GOOD).json()["answers"][0]["spans"] == [[19, 28]]
        assert client.post(PATH, json=GOOD | {"context": "x" * 300_000}).status_code == 200
        go.set()
        replies = sorted((one.result() for one in sent), key=lambda reply: reply.status_code)
    assert [reply.status_code for reply in replies] == [200, 200, 503]
    assert replies[-1].headers["retry-after"]


class Held(Dictated):
    """Passes for a local model. It notes the questions of each call, and waits for `go`."""

    folders = (Path("model"),)

    def __init__(self):
        super().__init__(lambda one: 1 / 0 if one.question == "bug" else echo(one))
        self.calls, self.go = [], threading.Event()

    def read(self, records, options):
        records = list(records)
        self.calls.append([record.question for record in records])
        self.go.wait(PATIENCE)
        return super().read(records, options)


@pytest.fixture
def arrived(monkeypatch):
    """Grows as requests reach their lanes. Those of a local model have two threads."""
    tasks, run = [], lanes.Lane.run

    async def noting(lane, task, *more):
        tasks.append(task)
        return await run(lane, task, *more)

    monkeypatch.setattr(lanes, "cores", lambda: 2)
    monkeypatch.setattr(lanes.Lane, "run", noting)
    return tasks


@pytest.mark.parametrize(("fourth", "status"), [("12", 200), ("bug", 500)])
def test_requests_that_wait_are_read_together_and_answered_apart(arrived, fourth, status):
    reader, sent = Held(), []
    key, box, other = (GOOD | {"question": question} for question in ("key", "Box", fourth))
    large = GOOD | {"context": GOOD["context"].ljust(lanes.SHORT - 100)}
    with serving(reader) as client, ThreadPoolExecutor(7) as pool:
        for body in GOOD, GOOD, [key, box], other, [], box, large:
            sent.append(pool.submit(client.post, PATH, json=body))
            wait_until(lambda: len(arrived) == len(sent))
        reader.go.set()
        _, _, pair, middle, empty, last, _ = (one.result() for one in sent)
    assert ["key", "Box", fourth, "Box"] in reader.calls
    texts = [one["answers"][0]["text"] for one in [*pair.json(), last.json()]]
    assert texts == ["key", "Box", "Box"]
    assert (middle.status_code, empty.json()) == (status, [])


def test_a_client_that_leaves_the_queue_frees_its_place(arrived, caplog):
    caplog.set_level(logging.INFO, "spanread")
    reader = Held()
    with serving(reader, Limits(queue=1)) as client, ThreadPoolExecutor(3) as pool:
        sent = [pool.submit(client.post, PATH, json=GOOD) for _ in range(2)]
        wait_until(lambda: len(arrived) == 2)
        with begin(client, json.dumps(GOOD | {"question": "Box"}).encode()):
            wait_until(lambda: len(arrived) == 3)
            assert client.post(PATH, json=GOOD).status_code == 503
        wait_until(lambda: "gone" in caplog.text)
        sent.append(pool.submit(client.post, PATH, json=GOOD))
        wait_until(lambda: len(arrived) == 5)
        reader.go.set()
        assert [one.result().status_code for one in sent] == [200] * 3
    assert reader.calls == [["brass key"]] * 3


def test_reading_stops_when_the_client_goes(tmp_path, caplog):
    caplog.set_level(logging.INFO, "spanread")
    go, find = threading.Event(), tiny.finder("wordpiece", {})
    reader = tiny.scripted_reader(tmp_path, lambda inputs: go.wait(PATIENCE) and find(inputs))
    with serving(reader) as client:
        with begin(client, json.dumps(HUGE).encode()):
            wait_until(lambda: reader.runtime.batches)
        wait_until(lambda: "gone" in caplog.text)
        go.set()
        # This waits its turn in the same lane.
        client.post(PATH, json=GOOD | {"context": " " * lanes.HUGE}).raise_for_status()
    assert len([batch for batch in reader.runtime.batches if batch]) == 1


def test_failures_say_whose_they_are_and_leak_nothing(caplog):
    def fail(example):
        if example.question == "bug":
            raise ValueError(example.context)
        if example.question == "down":
            raise ModelError("Nothing answers at http://inner:1/v1 today.")
        failed = Prediction("", error="Cut off.", reader_failed=True)
        return echo(example) if example.question == "key" else failed

    caplog.set_level(logging.INFO, "spanread")
    with serving(Dictated(fail), private=["http://inner:1"]) as client:
        rows = [GOOD | {"question": question} for question in ("key", "down", "bug", "cut")]
        replies = [client.post(PATH, json=row) for row in rows]
        first, second = client.post(PATH, json=rows[:2]).json()
        client.get("/brass?context=brass")
    assert [reply.status_code for reply in replies] == [200, 502, 500, 502]
    assert first["answers"]
    assert second["error"].endswith("Nothing answers at [hidden] today.")
    ours = "".join(r.getMessage() for r in caplog.records if r.name.startswith("spanread"))
    assert "ValueError" in ours
    assert "brass" not in ours + replies[2].text


@pytest.mark.parametrize(
    "more", [{"page_starts": [5, 0]}, {"running": [[0, 99]]}, {"headings": [7]}]
)
def test_the_pages_route_refuses_offsets_that_do_not_fit(client, more):
    form = {"text": "A brass key.", "questions": ["what"]}
    assert client.post("/page/answers", json=form).status_code == 200
    assert client.post("/page/answers", json=form | more).status_code == 422


def test_the_page_can_ask_about_a_file_as_it_was_opened(client):
    opened = client.post("/page/file?suffix=.md", content=b"# Keys\n\nA brass key.").json()
    reply = client.post("/page/answers", json=opened["document"] | {"questions": ["what"]})
    assert reply.json()["results"][0]["prediction"]["answers"]


def test_damaged_weights_are_the_servers_fault(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "damaged")
    weights = load_file(folder / "model.safetensors")
    weights["qa_outputs.weight"] = weights["qa_outputs.weight"] * float("nan")
    save_file(weights, folder / "model.safetensors")
    with serving(Reader.load(folder)) as client:
        one, listed = (client.post(PATH, json=body) for body in (GOOD, [GOOD, GOOD]))
        assert client.post(PATH, json=GOOD | {"question": " "}).status_code == 422
    assert (one.status_code, listed.status_code) == (500, 500)
    assert "NaN" in one.json()["error"]


def test_a_local_models_failure_is_500():
    reader = Dictated(lambda one: Prediction(one.id, error="Damaged.", reader_failed=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Dictated, "folders", [Path("model")])
        with serving(reader) as client:
            reply = client.post(PATH, json=GOOD)
    assert (reply.status_code, reply.json()["error"]) == (500, "Damaged.")


@pytest.mark.parametrize(
    ("cached", "download", "status"), [(False, False, 422), (False, True, 200), (True, False, 200)]
)
def test_no_request_opens_a_model(monkeypatch, cached, download, status):
    monkeypatch.setattr(running, "is_cached", lambda name: cached and name != running.OPTIONS_MODEL)
    opened, expected = [], running.other_models() if status == 200 else []
    default = DefaultReader(Dictated(), lambda name: opened.append(name) or Dictated())
    with serving(running.with_models_open(default, download)) as client:
        assert opened == expected
        reply = client.post(PATH, json={"question": "青石镇", "context": "仓库位于青石镇东侧。"})
    assert (reply.status_code, opened) == (status, expected)
    assert status == 200 or "--multilingual" in reply.json()["error"]


@pytest.mark.parametrize(("cached", "download"), [(False, False), (False, True), (True, False)])
def test_the_options_model_is_served_if_cached_or_asked_for(monkeypatch, cached, download):
    monkeypatch.setattr(running, "is_cached", lambda name: cached and name == running.OPTIONS_MODEL)
    opened = []
    default = DefaultReader(Dictated(), lambda name: opened.append(name) or Dictated())
    with serving(running.with_models_open(default, False, download)) as client:
        assert opened == [running.OPTIONS_MODEL] * (cached or download)
        asked = {"question": "Is it red?", "context": "The kiln is red."}
        assert client.post(PATH, json=asked).status_code == 200
        reply = client.post(PATH, json=asked | {"choices": ["red", "blue"]})
        assert reply.status_code == (200 if opened else 422)
        assert opened or "--options-model" in reply.json()["error"]


@pytest.mark.parametrize("key", [None, "sesame"])
def test_the_openapi_document_describes_the_api_alone(key):
    with serving(Dictated(), key=key) as client:
        document = client.get("/openapi.json").json()
    operation = document["paths"][PATH]["post"]
    assert set(document["paths"]) == {PATH, "/health", "/v1/collections", "/v1/collections/{name}"}
    assert {"top_k", "exact"} <= {parameter["name"] for parameter in operation["parameters"]}
    assert operation["requestBody"]["required"]
    assert {"200", "413", "422", "500", "502", "503"} <= set(operation["responses"])
    assert operation.get("security") == (key and [{"key": []}])
    assert set(document["components"]["schemas"]) == {
        *("Example", "Prediction", "Answer", "Failure"),
        *("Collection", "NewCollection", "Document"),
    }
    assert "ocr" in document["components"]["schemas"]["Answer"]["properties"]


def test_schemathesis_finds_no_fault(client, tmp_path):
    # A list with one faulty example is answered, and a well-formed example may not suit the model.
    command = [
        *(shutil.which("schemathesis", path=Path(sys.executable).parent), "run"),
        *(f"{client.base_url}/openapi.json", "--max-examples=25", "--seed=0"),
        *("--suppress-health-check=all", f"--request-timeout={PATIENCE}"),
        "--exclude-checks=negative_data_rejection,positive_data_acceptance",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_command_checks_its_address_before_opening_a_model(client):
    def error(*arguments):
        command = ["serve", "--model", "no/such/model", *arguments]
        result = CliRunner().invoke(cli, command, env={"SPANREAD_API_KEY": " "})
        assert result.exit_code == 2
        return result.stderr

    assert "SPANREAD_API_KEY" in error("--host", "0.0.0.0")
    assert "Cannot listen" in error("--port", str(client.base_url.port))


def test_the_command_finishes_the_work_in_hand(tiny_model):
    command = [sys.executable, "-m", "spanread", "serve", "--port", "0", "--model", tiny_model]
    env = os.environ | {"SPANREAD_API_KEY": ""}
    process = subprocess.Popen(
        [*command, "--device=cpu"], stderr=subprocess.PIPE, text=True, env=env
    )
    log = []

    def logged(pattern):
        for line in process.stderr:
            log.append(line)
            if found := re.search(pattern, line):
                return found
        pytest.fail("".join(log))

    try:
        url = logged(r"Serving on (\S+)")[1]
        with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
            refused = client.post(PATH, json=GOOD | {"choices": ["tea", "milk"]})
            assert refused.json()["error"].startswith("[hidden] ")
            body = json.dumps(GOOD | {"context": "brass " * 20_000, "exact": True}).encode()
            with begin(client, b"", len(body), "Expect: 100-continue\r\n") as connection:
                assert connection.recv(12) == b"HTTP/1.1 100"  # The request is now in hand.
                process.send_signal(signal.SIGTERM)
                logged("Finishing")
                connection.sendall(body)
                reply = connection.makefile("rb").read()
        assert json.loads(reply.rpartition(b"\r\n\r\n")[2])["read"] == 1
        logged("POST /v1/answers 200")
        assert process.wait(PATIENCE) == 0
    finally:
        process.kill()
    assert "brass" not in "".join([*log, *process.stderr])
