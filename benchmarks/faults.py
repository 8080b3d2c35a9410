"""Kill, race and starve each command that writes, on tiny models, and see that nothing is lost.

    python benchmarks/faults.py                          # everything, with 20 kills each
    python benchmarks/faults.py predict load --drill kill --times 5

A drill passes if what a fault leaves is whole or is refused, and the same command then gives what
an undisturbed run gives. The disk is a small tmpfs where mounting is allowed. Elsewhere
a limit on the size of a file stands in for it.
"""

import argparse
import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))

import tasks  # noqa: E402
from fake_hub import REPO, FakeHub  # noqa: E402

import spanread  # noqa: E402

MODEL, BASE = TESTS / "stored/models/span", TESTS / "stored/unfinished/base"
# In KiB: each is too little for the job at some other stage.
ROOMS = (8, 24, 48, 72, 120)


@dataclass(frozen=True)
class Job:
    """A command that is run in an empty folder, and a reading of what it leaves there."""

    arguments: list[Any]
    result: Callable[[Path], Any]
    hub: FakeHub

    def start(self, place: Path, **options: Any) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [sys.executable, "-m", "spanread", *map(str, self.arguments)],
            cwd=place,
            env=self.hub.environment(place / "cache"),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def left(self, place: Path) -> Any:
        """None unless the folder holds something that passes for a result."""
        try:
            return self.result(place)
        except (spanread.SpanreadError, FileNotFoundError):
            return None

    def recover(self, place: Path, expected: Any) -> str:
        left = self.left(place)
        assert left in (None, expected), "a partial result passes for a whole one"
        code, said = finish(self.start(place))
        assert code == 0 or (left and "exists already" in said), said
        assert self.left(place) == expected, "the result is not that of an undisturbed run"
        return "had finished" if left else "resumed" if "Resuming" in said else "began again"


def finish(process: subprocess.Popen[str]) -> tuple[int, str]:
    said = process.communicate(timeout=300)[1]
    assert "Traceback" not in said, said
    return process.returncode, said


def answers(model: Path, scores: bool = True) -> list[Any]:
    """Read exactly, since which shortcut `tune` takes depends on the clock."""
    if not model.is_dir():
        raise FileNotFoundError(model)
    reader = spanread.Reader.load(model, exact=True, threads=1)
    found = [p.answers for p in reader.predict(tasks.span_rows(20, 9))]
    return [[(a.spans, scores and round(a.score, 4)) for a in some] for some in found]


def cached(place: Path) -> dict[str, bytes]:
    """The files of the cached model, if it opens with no network."""
    code = f"from spanread.models.hub import locate; print(locate({REPO!r}))"
    variables = {"HF_HOME": str(place / "cache"), "HF_HUB_OFFLINE": "1"}
    found = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True)
    if found.returncode:
        raise FileNotFoundError(REPO)
    return {file.name: file.read_bytes() for file in Path(found.stdout.decode().strip()).iterdir()}


def jobs(work: Path, hub: FakeHub) -> dict[str, Job]:
    many = tasks.write(work / "many.jsonl", tasks.span_rows(1500))
    few = tasks.write(work / "few.jsonl", tasks.span_rows(60))
    steps = ["--epochs", 6, "--set", "batch_tokens=128", "--set", "checkpoint_seconds=0"]
    return {
        "predict": Job(
            ["predict", many, "--model", MODEL, "-o", "out.jsonl"],
            lambda place: (place / "out.jsonl").read_bytes(),
            hub,
        ),
        "train": Job(
            ["train", few, "--base", BASE, "-o", "out", *steps],
            lambda place: [answers(place / "out"), (place / "out/model.safetensors").read_bytes()],
            hub,
        ),
        "tune": Job(
            ["tune", few, "--model", MODEL, "-o", "out"],
            lambda place: [
                answers(place / "out", False),
                sorted(p.name for p in place.glob("out/[!.]*")),
            ],
            hub,
        ),
        "load": Job(["ask", "where", "--text", "north pier gate", "--model", REPO], cached, hub),
    }


def begin(job: Job, place: Path) -> subprocess.Popen[str]:
    """Start a job, and wait until it first touches the disk. A kill before that tests nothing."""
    process = job.start(place)
    while process.poll() is None and not any(place.iterdir()):
        time.sleep(0.002)
    return process


def kill(job: Job, place: Path, expected: Any, moment: float) -> str:
    process = begin(job, place)
    time.sleep(moment)
    process.kill()
    finish(process)
    return job.recover(place, expected)


def race(job: Job, place: Path, expected: Any) -> str:
    ends = sorted(map(finish, [job.start(place), job.start(place)]))
    (first, said), (second, refusal) = ends
    assert first == 0, said
    assert second == 0 or "Another run" in refusal or "exists already" in refusal, refusal
    assert job.left(place) == expected, "the result is not that of an undisturbed run"
    return "one was refused" if second else "both finished"


def fill(job: Job, place: Path, expected: Any, room: int) -> str:
    with small_disk(place, room) as (options, make_room):
        code, said = finish(job.start(place, **options))
        named = "No space left" in said or "File too large" in said
        assert code == 0 or (code == 2 and named), said
        make_room()
        return ("named the cause, " if code else "had room, ") + job.recover(place, expected)


@contextmanager
def small_disk(place: Path, room: int) -> Iterator[tuple[dict[str, Any], Callable[[], Any]]]:
    """Options for the process that is to run short, and a way to make room afterwards."""

    def mount(options: str) -> bool:
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", str(place)]
        return subprocess.run(command, capture_output=True).returncode == 0

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room * 256,) * 2)

    if not mount(f"size={room}k"):
        yield {"preexec_fn": limit}, lambda: None
        return
    try:
        yield {}, lambda: mount("remount,size=64m")
    finally:
        subprocess.run(["umount", "--lazy", str(place)], check=True)


@contextmanager
def empty(work: Path) -> Iterator[Path]:
    place = Path(tempfile.mkdtemp(dir=work))
    yield place
    shutil.rmtree(place)


def undisturbed(job: Job, work: Path) -> tuple[float, Any]:
    """For how long the job writes, and its result."""
    with empty(work) as place:
        process, begun = begin(job, place), time.time()
        code, said = finish(process)
        assert code == 0, said
        return max(path.lstat().st_mtime for path in place.rglob("*")) - begun, job.result(place)


def drill(job: Job, work: Path, drills: list[str], times: int, seed: int) -> Counter[str]:
    (cold, expected), (warm, again) = undisturbed(job, work), undisturbed(job, work)
    assert expected == again, "two undisturbed runs differ"
    rng = random.Random(seed)
    rounds = [(kill, [rng.uniform(0, min(cold, warm))]) for _ in range(times)]
    rounds += [(race, []), *((fill, [room]) for room in ROOMS)]
    outcomes: Counter[str] = Counter()
    for run, arguments in rounds:
        if run.__name__ in drills:
            with empty(work) as place:
                try:
                    outcomes[f"{run.__name__}: {run(job, place, expected, *arguments)}"] += 1
                except AssertionError as error:
                    print(f"{run.__name__} {arguments}: {error}", file=sys.stderr)
                    outcomes["FAILED"] += 1
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", help="predict, train, tune or load. Default: all.")
    parser.add_argument("--drill", action="append", choices=["kill", "race", "fill"])
    parser.add_argument("--times", type=int, default=20, help="Kills for each job.")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    drills, failed = given.drill or ["kill", "race", "fill"], 0
    with tempfile.TemporaryDirectory() as folder, FakeHub(MODEL) as hub:
        hub.delay = 0.15
        known = jobs(Path(folder), hub)
        for name in given.jobs or known:
            outcomes = drill(known[name], Path(folder), drills, given.times, given.seed)
            print(name, json.dumps(dict(sorted(outcomes.items()))), flush=True)
            failed += outcomes["FAILED"]
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
