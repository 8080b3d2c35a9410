"""Measure how well a grid is filled after learning from 0, 10, 20 and 50 rows.

    python benchmarks/fields.py FOLDER [--rows 0 10 20 50] [--draws 3]

FOLDER holds fields.csv and two filled grids, train.csv and dev.csv. Each document is encoded once,
and each score is the mean over random draws of training rows. `--scorer` names a script with a
function `score(fields, gold, predicted)` over lists of rows, to use in place of spanread's metric.
"""

import argparse
import csv
import json
import random
import runpy
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import mean

import spanread
from spanread.heads.fields.learner import Learner
from spanread.metrics import score
from spanread.records import Example, Prediction

Scorer = Callable[[Sequence[Example], Sequence[Prediction]], dict[str, float]]


def outside_scores(
    script: Path, folder: Path, examples: Sequence[Example], found: Sequence[Prediction]
) -> dict[str, float]:
    rows: dict[object, dict[object, object]] = {}
    for example, prediction in zip(examples, found, strict=True):
        name = example.sources[0].name
        cell = "; ".join(answer.value or answer.text for answer in prediction.answers)
        rows.setdefault(name, {"document": name})[example.name] = cell
    fields, gold = (
        list(csv.DictReader((folder / name).read_text("utf-8-sig").splitlines(keepends=True)))
        for name in ("fields.csv", "dev.csv")
    )
    return dict(runpy.run_path(str(script))["score"](fields, gold, list(rows.values())))


def measure(
    learner: Learner,
    train: Sequence[Example],
    dev: Sequence[Example],
    rows: int,
    draws: int,
    scorer: Scorer,
) -> dict[str, float]:
    """The mean scores, and the CPU seconds that are left once the documents are encoded."""
    names = list(dict.fromkeys(example.sources[0].name for example in train))
    results = []
    for seed in range(draws if 0 < rows < len(names) else 1):
        drawn = set(random.Random(seed).sample(names, min(rows, len(names))))
        began = time.process_time()
        model = learner.learn(e for e in train if e.sources[0].name in drawn) if rows else None
        learned = time.process_time()
        found = list(learner.predict(dev, model))
        seconds = {"learning_s": learned - began, "predicting_s": time.process_time() - learned}
        results.append(scorer(dev, found) | seconds)
    return {key: round(mean(one[key] for one in results), 1) for key in results[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[0, 10, 20, 50])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--model")
    parser.add_argument("--scorer", type=Path)
    args = parser.parse_args()
    train, dev = (
        spanread.load(args.folder / f"{part}.csv", questions=args.folder / "fields.csv")
        for part in ("train", "dev")
    )
    learner = Learner(spanread.Reader.load(args.model))
    for part, examples in ("train", train), ("dev", dev):
        began = time.process_time()
        learner.encode(examples)
        each = (time.process_time() - began) / len({e.sources[0].name for e in examples})
        print(json.dumps({"encoded": part, "cpu_s_per_document": round(each, 2)}), flush=True)
    scorer: Scorer = partial(outside_scores, args.scorer, args.folder)
    for rows in args.rows:
        found = measure(learner, train, dev, rows, args.draws, scorer if args.scorer else score)
        print(json.dumps({"rows": rows} | found), flush=True)


if __name__ == "__main__":
    main()
