"""Time `spanread serve` on loopback, and watch its statuses and memory under mixed requests.

    python benchmarks/serving.py DATA [WORK ...] [--model M] [--questions N] [--requests N]

throughput: 8 clients, against the library in bulk and a FastAPI wrapper around the pipeline.
fairness: short requests and /health while a 5 MB document is read.
mixed: good and bad requests.
"""

import argparse
import http.client
import json
import random
import select
import socket
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from queue import SimpleQueue

from reading import HERE, ROUNDS, Entrant, Worker, python_for, questions, report

CLIENTS = 8
PATH = "/v1/answers"


@dataclass
class Server:
    port: int
    pid: int

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=300))

    def memory(self):
        """Resident megabytes."""
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.pid)])) / 1024

    def send_all(self, requests):
        """Each request's status and reply, from clients that keep their connections."""

        def borrow(request):
            connection = connections.get()
            try:
                return send(connection, *request)
            finally:
                connections.put(connection)

        connections = SimpleQueue()
        with ExitStack() as stack, ThreadPoolExecutor(CLIENTS) as pool:
            for _ in range(CLIENTS):
                connections.put(stack.enter_context(self.connect()))
            return list(pool.map(borrow, requests))


def send(connection, path, body=None, headers=()):
    body = json.dumps(body).encode() if isinstance(body, dict | list) else body
    headers = {"Content-Type": "application/json", **dict(headers)}
    connection.request("GET" if body is None else "POST", path, body, headers)
    reply = connection.getresponse()
    return reply.status, reply.read()


@contextmanager
def started(name, command):
    """A server, whose command ends with its port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = HERE / ".peers" / f"{name}-server.log"
    log.parent.mkdir(exist_ok=True)
    with log.open("w") as file:
        process = subprocess.Popen([*command, str(port)], stdout=file, stderr=file)
    try:
        server = Server(port, process.pid)
        while process.poll() is None:
            with suppress(ConnectionError), server.connect() as connection:
                send(connection, "/health")
                break
            time.sleep(0.2)
        else:
            sys.exit(f"{name} failed; see {log}")
        yield server
    finally:
        process.terminate()
        process.wait()


def row(example):
    return {"question": example.question, "context": example.context}


@dataclass
class Clients:
    """Stands in for a `Worker`, over HTTP."""

    server: Server
    path: str

    def read(self, examples, abstain, setting):
        began = time.perf_counter()
        replies = self.server.send_all([(self.path, row(example)) for example in examples])
        seconds, self.peak = time.perf_counter() - began, self.server.memory()
        assert {status for status, _ in replies} == {200}, Counter(s for s, _ in replies)
        return [json.loads(reply)["answers"][0]["text"] for _, reply in replies], seconds


def throughput(server, examples, arguments):
    """Every entrant answers a tenth of the questions in turn. The peers answer a share of those."""
    python = python_for("pipeline")
    subprocess.run([python, "-m", "pip", "install", "--quiet", "fastapi", "uvicorn"], check=True)
    wrapper = [python, HERE / "pipeline_server.py", arguments.model]
    with started("pipeline", wrapper) as peer, closing(Worker("spanread", arguments.model)) as bulk:
        entrants = [
            Entrant("spanread serve", Clients(server, f"{PATH}?always_answer=true"), None),
            Entrant("spanread in bulk", bulk, False),
            Entrant("pipeline, threads", Clients(peer, PATH), None, arguments.peer_share),
            Entrant("pipeline, in turn", Clients(peer, "/in-turn"), None, arguments.peer_share),
        ]
        warm = [replace(example, context=example.context[1:]) for example in examples[:CLIENTS]]
        for entrant in entrants:
            entrant.worker.read(warm, False, entrant.setting)
        for turn in range(ROUNDS):
            part = examples[len(examples) * turn // ROUNDS : len(examples) * (turn + 1) // ROUNDS]
            for entrant in entrants[:: -1 if turn % 2 else 1]:
                some = part[:: round(1 / entrant.share)]
                texts, seconds = entrant.worker.read(some, False, entrant.setting)
                entrant.texts |= dict(zip((e.id for e in some), texts, strict=True))
                entrant.seconds += seconds
    report(entrants, examples)
    ours, library, *peers = (len(entrant.texts) / entrant.seconds for entrant in entrants)
    print(f"{ours / library:.1%} of the library in bulk; {ours / max(peers):.2f}x the better peer")


def fairness(server, examples, arguments):
    def latencies(label):
        times = {"/health": [], PATH: []}
        end = time.perf_counter() + arguments.seconds
        with server.connect() as connection:
            for example in cycle(examples):
                for path, body in ("/health", None), (PATH, row(example)):
                    began = time.perf_counter()
                    assert send(connection, path, body)[0] == 200
                    times[path].append(1000 * (time.perf_counter() - began))
                if time.perf_counter() > end:
                    break
        for path, each in times.items():
            print(
                f"{label:<14}{path:<13}{len(each):>5} requests, median "
                f"{statistics.median(each):>5.0f} ms, worst {max(each):>5.0f} ms"
            )

    latencies("idle")
    text = "\n\n".join(example.context for example in examples)
    text = (text * (5_000_000 // len(text) + 1))[:5_000_000]
    with server.connect() as huge:  # No answer reaches the threshold, so every window is read.
        huge.request(
            "POST", PATH, json.dumps({"question": "Who?", "context": text, "threshold": 1})
        )
        latencies("beside 5 MB")
        assert not select.select([huge.sock], [], [], 0)[0], "The large request ended too soon."


def mixed(server, examples, arguments):
    probability = random.Random(0)

    def request(number):
        example = probability.choice(examples)
        # Each text is new, so that anything kept for each would show.
        good = {"question": example.question, "context": f"{number}. {example.context[:200]}"}
        bad = [
            (PATH, json.dumps(good).encode()[:-9]),
            (PATH, probability.randbytes(200)),
            (PATH, b"[" * 50_000),
            (PATH, [{}] * 1001),
            (PATH, {"question": example.question}),
            (PATH, good | {"context": "\ud800"}),
            (PATH, good | {"threshold": float("nan")}),
            (PATH, good | {"question": "why " * 600}),
            (PATH, good | {"choices": ["a", "b"]}),
            (PATH, good, {"Origin": "https://other.example"}),
            (PATH, good, {"Host": "other.example"}),
            ("/page/file?suffix=.pdf", probability.randbytes(200)),
            ("/missing", None),
        ]
        fine = [
            (PATH, good),
            (PATH, [good, 7]),
            (PATH, good | {"context": ""}),
            ("/page/answers", {"text": good["context"], "questions": [example.question]}),
        ]
        if number % 250 == 0:
            return PATH, too_large
        return probability.choice(fine if number % 2 else bad)

    too_large, statuses = b" " * 21_000_000, Counter()
    print(f"{0:>6} requests{server.memory():>7.0f} MB")
    step = max(1, arguments.requests // 10)
    for at in range(0, arguments.requests, step):
        statuses.update(status for status, _ in server.send_all(map(request, range(at, at + step))))
        print(f"{at + step:>6} requests{server.memory():>7.0f} MB", flush=True)
    print("statuses:", dict(sorted(statuses.items())))


def main():
    works = {work.__name__: work for work in (throughput, fairness, mixed)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("works", nargs="*", metavar="WORK", help=" ".join(works))
    parser.add_argument("--model", default="deepset/tinyroberta-squad2")
    parser.add_argument("--questions", type=int, default=800, help="How many to sample.")
    parser.add_argument("--peer-share", type=float, default=1 / 3, help="Time peers on this share.")
    parser.add_argument("--seconds", type=float, default=10, help="For each half of fairness.")
    parser.add_argument("--requests", type=int, default=5000, help="How many mixed requests.")
    arguments = parser.parse_args()
    examples = questions(arguments.data, "xquad", arguments.questions)
    command = [sys.executable, "-m", "spanread", "serve", "--model", arguments.model]
    for name in arguments.works or works:
        print(f"\n{name}: {arguments.model}", flush=True)
        with started("spanread", [*command, "--device", "cpu", "--port"]) as server:
            works[name](server, examples, arguments)


if __name__ == "__main__":
    main()
