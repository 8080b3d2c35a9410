"""Time spanread and its peers in turn on the same weights, with F1 beside each ratio.

    python benchmarks/reading.py DATA [WORK[=QUESTIONS] ...] [--model M] [--peers NAME ...]

The peers' environments and exported models are made on first use, which needs the `train` extra.
They are kept in $BENCHMARK_CACHE, or else in ~/.cache/spanread-benchmarks.
"""

import argparse
import json
import logging
import os
import random
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import spanread
from spanread.models.folder import ModelFolder
from spanread.models.hub import CHINESE_MODEL, ENGLISH_MODEL

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("BENCHMARK_CACHE") or Path.home() / ".cache/spanread-benchmarks")
# The peers that read an exported model, in int8 unless the work is in float32.
FAST_PEERS = ["onnxruntime", "openvino"]
# The packages of each peer that needs an environment of its own.
ENVIRONMENTS = {
    "openvino": ["openvino", "nncf", "tokenizers<0.24"],
    "pipeline": ["torch==2.13.0", "transformers==4.57.*"],
    "haystack": ["torch==2.13.0", "transformers-haystack==2.*"],
}
ROUNDS, CALIBRATION_QUESTIONS = 10, 128


@dataclass(frozen=True)
class Work:
    file: str
    questions: int
    abstain: bool = False
    singly: bool = False
    float32: bool = False
    model: str = ENGLISH_MODEL
    metric: str = "squad"
    # The questions on which OpenVINO's int8 is calibrated.
    calibration: str = "squad/train-v1.1-part.json"


SQUAD = "squad/dev-v2.0-text-only.json"
WORKS = {
    "short": Work(SQUAD, 2000),
    "squad2": Work(SQUAD, 2000, abstain=True),
    "single": Work(SQUAD, 500, singly=True),
    "float32": Work(SQUAD, 2000, float32=True),
    "cmrc": Work(
        "cmrc2018/dev.json",
        1000,
        model=CHINESE_MODEL,
        metric="cmrc",
        calibration="cmrc2018/train.json",
    ),
    "xquad": Work("xquad/en.json", 1190),
    "papers": Work("covidqa.json", 150),
    "papers-abstaining": Work("covidqa.json", 150, abstain=True),
}


def python_for(name):
    if (name := name.removesuffix("_float32")) not in ENVIRONMENTS:
        return sys.executable
    if not ((folder := CACHE / name) / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *ENVIRONMENTS[name]], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


@cache
def exported(model, calibration):
    """The folder in which the fast peers find a model."""
    target = CACHE / f"model-{ModelFolder.open(model).weights_sha256[:16]}"
    if not (done := target / "calibration.json").exists():
        target.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, HERE / "export.py", model, target], check=True)
        sample = random.Random(0).sample(spanread.load(calibration), CALIBRATION_QUESTIONS)
        done.write_text(json.dumps(as_rows(sample)))
    return target


def as_rows(examples):
    return [{"question": e.question, "context": e.context} for e in examples]


class Worker:
    def __init__(self, name, model):
        self.name, self.log = name, CACHE / f"{name}.log"
        CACHE.mkdir(parents=True, exist_ok=True)
        with self.log.open("a") as log:
            command = [python_for(name), HERE / "worker.py", name, model]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )
        self.settings = self._reply()

    def read(self, examples, abstain, setting, singly=False):
        """The answers' texts, and the seconds."""
        request = [as_rows(examples), abstain, setting, singly]
        print(json.dumps(request), file=self.process.stdin, flush=True)
        texts, seconds, self.peak = self._reply()
        return texts, seconds

    def _reply(self):
        return json.loads(
            self.process.stdout.readline() or sys.exit(f"{self.name} failed; see {self.log}")
        )

    def close(self):
        self.process.communicate()


@dataclass
class Entrant:
    label: str
    worker: Worker
    setting: object
    share: float = 1.0
    texts: dict = field(default_factory=dict)
    seconds: float = 0.0


def entrants_for(work, examples, arguments, worker):
    """Our readers, and each peer with its fastest setting. All have been warmed up."""
    model, suffix = arguments.model or work.model, "_float32" * work.float32
    named = worker(f"spanread{suffix}", model)
    entrants = [Entrant("spanread, model named", named, False)]
    if not arguments.model:
        default = Entrant("spanread", worker(f"spanread{suffix}", ""), False)
        entrants = [default, *entrants] if model == ENGLISH_MODEL else [default]
    if arguments.exact:
        entrants.append(Entrant("spanread --exact", named, True))
    warm = [replace(e, context=e.context[1:2000]) for e in examples[:4]]
    for entrant in entrants:
        # The default reader opens its model for verdicts at the first yes/no question.
        yes_no = [replace(warm[0], question="Is it true?")] * (model == ENGLISH_MODEL)
        entrant.worker.read(warm + yes_no, work.abstain, entrant.setting, work.singly)
    trial = examples[: max(2, min(24, 12_000 // len(examples[0].context)))]
    for name in arguments.peers:
        if name in FAST_PEERS:
            peer = worker(name + suffix, exported(model, arguments.data / work.calibration))
        else:
            peer = worker(name, model)
        seconds = {}
        for setting in peer.settings:
            peer.read(warm, work.abstain, setting, work.singly)
            seconds[setting] = peer.read(trial, work.abstain, setting, work.singly)[1]
        print(name, "in a trial:", *(f"{s}, {len(trial) / t:.1f}/s;" for s, t in seconds.items()))
        best = min(seconds, key=seconds.get)
        entrants.append(Entrant(f"{name} ({best})", peer, best, arguments.peer_share))
    return entrants


def race(entrants, examples, work):
    """Every entrant answers a tenth of the questions in turn, so that all meet the same noise."""
    for turn in range(ROUNDS):
        part = examples[len(examples) * turn // ROUNDS : len(examples) * (turn + 1) // ROUNDS]
        for entrant in entrants[:: -1 if turn % 2 else 1]:
            some = (
                random.Random(turn).sample(part, max(1, round(len(part) * entrant.share)))
                if entrant.share < 1
                else part
            )
            texts, seconds = entrant.worker.read(some, work.abstain, entrant.setting, work.singly)
            entrant.texts |= dict(zip((e.id for e in some), texts, strict=True))
            entrant.seconds += seconds
    report(entrants, examples, work.metric)


def report(entrants, examples, metric="squad"):
    """Ratios are to the fastest peer."""

    def rate(entrant):
        return len(entrant.texts) / entrant.seconds

    base = max([e for e in entrants if not e.label.startswith("spanread")] or entrants, key=rate)
    print(f"{'':<32}{'questions':>10}{'per s':>8}{'ratio':>8}{'F1':>7}   first less this")
    for entrant in entrants:
        asked = [e for e in examples if e.id in entrant.texts]
        ours = {e.id: entrants[0].texts[e.id] for e in asked}
        paired = spanread.evaluate(asked, ours, metric, compare=entrant.texts).comparison
        low, high = paired.intervals["f1"]
        print(
            f"{entrant.label:<32}{len(asked):>10}{rate(entrant):>8.2f}"
            f"{rate(entrant) / rate(base):>7.2f}x{paired.scores['f1']:>7.2f}   "
            f"{paired.differences['f1']:+.2f} [{low:+.2f}, {high:+.2f}]",
            flush=True,
        )
    print(f"spanread's peak memory: {entrants[0].worker.peak:.0f} MB")


def start_up(names, model):
    """From a new process to a first answer. Ours goes through the command line."""
    example = spanread.Example(
        question="Where is the kiln?", context="The kiln stands in Old Lowick."
    )

    def ours():
        command = ["ask", example.question, "--text", example.context, "--model", model]
        subprocess.run(
            [sys.executable, "-m", "spanread", *command], check=True, capture_output=True
        )

    names = [name for name in names if name not in FAST_PEERS]  # Those need an export first.
    seconds = {name: [] for name in names}
    for _ in range(5):
        for name in names:
            began = time.perf_counter()
            worker = ours() if name == "spanread" else Worker(name, model)
            if worker:
                worker.read([example], False, 1)
            seconds[name].append(time.perf_counter() - began)
            if worker:
                worker.close()
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    for name, median in medians.items():
        print(
            f"{name:<26}{median:>6.2f} s{medians.get('pipeline', median) / median:>7.2f}x",
            flush=True,
        )


def questions(data, name, count):
    work = WORKS[name]
    examples = [e for e in spanread.load(data / work.file) if e.answers or work.abstain]
    size = min(len(examples), count or work.questions)
    examples = [examples[at] for at in sorted(random.Random(0).sample(range(len(examples)), size))]
    if name == "papers-abstaining":  # Every fifth question is put to a paper far down the list.
        for at in range(0, len(examples), 5):
            other = examples[(at + len(examples) // 2) % len(examples)]
            examples[at] = replace(examples[at], context=other.context, answers=[])
    return examples


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("works", nargs="*", metavar="WORK", help=" ".join(["start", *WORKS]))
    parser.add_argument("--model", help="Without it, the default reader is timed too.")
    peers = sorted({*FAST_PEERS, *ENVIRONMENTS})
    parser.add_argument("--peers", nargs="*", default=FAST_PEERS, choices=peers)
    parser.add_argument("--peer-share", type=float, default=1.0, help="Time peers on this share.")
    parser.add_argument("--exact", action="store_true", help="Also time spanread --exact.")
    arguments = parser.parse_args()
    logging.getLogger("spanread").setLevel(logging.ERROR)
    worker = cache(Worker)  # A worker ends when this process does, and closes its pipe.
    for name, _, count in (one.partition("=") for one in arguments.works or ["start", *WORKS]):
        print(f"\n{name}", flush=True)
        if name == "start":
            start_up(["spanread", *arguments.peers], arguments.model or ENGLISH_MODEL)
        else:
            work, examples = WORKS[name], questions(arguments.data, name, int(count or 0))
            race(entrants_for(work, examples, arguments, worker), examples, work)


if __name__ == "__main__":
    main()
