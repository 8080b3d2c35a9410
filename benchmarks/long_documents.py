"""Measure the default reader on long documents, its calibration, and a large collection.

    python benchmarks/long_documents.py DATA scores [--half choose] [--sets NAME...] [--every N]
    python benchmarks/long_documents.py DATA collection [--documents N]

Every set is split in two by document. The ranking's weights and the calibration were chosen on the
`choose` half, and figures are reported on the other. In each domain a fifth or more of the
questions have no answer. `scores` reads each question once, always answering, and gives F1 with and
without the threshold. For the answers that reach the threshold, it then gives each domain's
calibration error, with the shipped line and with one fitted on the other domains. An answer is
substantially right if its F1 is at least 50 or, in a contract, if it states the value of the grid's
cell.
"""

import argparse
import csv
import json
import logging
import random
import resource
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import spanread
from spanread import Answer, Document, Example
from spanread.metrics import open_metric
from spanread.reading.calibration import calibration_error, expit, fit_line
from spanread.text.values import ValueType
from spanread.text.values.words import letters

DOMAINS = {
    "papers": "papers",
    "papers-unrelated": "papers",
    "articles": "short passages",
    "paragraphs": "short passages",
    "contracts": "contracts",
}
QUESTIONS = [
    "Which state's or country's law governs this agreement?",
    "Who won the World Cup in 1998?",
    "How long is each renewal term?",
    "Who painted the ceiling of the chapel?",
    "How much insurance must be maintained?",
]


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines(keepends=True)))


@cache
def contracts(data: Path, part: str) -> list[Document]:
    rows = rows_of(data / f"contracts/{part}.csv")
    return list(spanread.load_documents([data / "contracts" / row["document"] for row in rows]))


def examples_of(data: Path, name: str, half: int) -> list[Example]:
    chance = random.Random(0)
    if name == "contracts":
        part = ("train", "dev")[half]
        fields = [row for row in rows_of(data / "contracts/fields.csv") if row["type"] != "yes/no"]
        grid = zip(rows_of(data / f"contracts/{part}.csv"), contracts(data, part), strict=True)
        return [
            Example(
                question=field["question"],
                documents=(document,),
                answers=[Answer(value) for value in row[field["name"]].split("; ") if value],
                meta={"type": field["type"]},
            )
            for row, document in grid
            for field in fields
        ]
    on_papers = name.startswith("papers")
    found = list(
        spanread.load(data / ("covidqa.json" if on_papers else "squad/dev-v2.0-half.json"))
    )
    keys = [one.context if on_papers else one.title for one in found]
    kept = list(dict.fromkeys(keys))[half::2]
    found = [one for one, key in zip(found, keys, strict=True) if key in kept]
    if name == "papers":
        return found
    if name == "papers-unrelated":
        return [
            replace(one, context=chance.choice([k for k in kept if k != one.context]), answers=[])
            for one in found[::5]
        ]
    count = 700 if name == "paragraphs" else 200
    asked = chance.sample([one for one in found if one.answers], count * 4 // 5)
    asked += chance.sample([one for one in found if not one.answers], count // 5)
    if name == "paragraphs":
        return asked
    whole = {k: "\n\n".join(dict.fromkeys(e.context for e in found if e.title == k)) for k in kept}
    asked.sort(key=lambda one: one.title or "")
    return [replace(one, context=whole[one.title]) for one in asked]


def f1_of(example: Example, answers: list[Answer]) -> float:
    """From 0 to 1. In a contract, an answer that states a value and little else counts 1."""
    if not (example.answers and answers):
        return float(not example.answers and not answers)
    if "type" not in example.meta:
        metric = open_metric([example], "squad")
        return metric.scores(metric.counts([example], [answers[:1]]))["f1"] / 100
    kind, given = ValueType.parse(example.meta["type"]), answers[0].text
    values = [answer.text for answer in example.answers]
    if kind.parsed:
        stated, *wanted = (kind.value(words, day_first=False) for words in [given, *values])
        return float(any(stated and value and kind.same(stated, value) for value in wanted))
    brief = len(letters(given)) < 2 * sum(len(letters(value)) for value in values) + 60
    return float(brief and any(letters(value) in letters(given) for value in values))


def scores(data: Path, names: list[str], half: int, every: int) -> None:
    reader = spanread.Reader.load()
    reader.ask("Is it raining?", "It is raining.")
    reader.ask("Where is it?", ["It is here.", "It is there.", "It is gone."])
    settings, found = reader.settings, {}
    for name in names:
        examples = examples_of(data, name, half)[::every]
        began, cpu = time.perf_counter(), time.process_time()
        given = [one.answers for one in reader.predict(examples, always_answer=True)]
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
        rows = []
        for example, answers in zip(examples, given, strict=True):
            score = (answers[0].score or 0) if answers else 0
            # A verdict is another model's, with a threshold and a calibration of its own.
            verdict = bool(answers and answers[0].value)
            answered = score >= (0.5 if verdict else settings.threshold)
            f1 = f1_of(example, answers)
            rows.append((f1, f1 if answered else not example.answers, answered, len(answers) > 1))
            if answered and not verdict:
                found.setdefault(DOMAINS[name], []).append((score, f1 >= 0.5))
        figures = dict(
            zip(["always", "abstaining", "answered", "rivals"], np.mean(rows, 0), strict=True)
        )
        figures = {key: round(100 * float(value), 1) for key, value in figures.items()}
        timing = {"seconds": round(seconds, 1), "cpu_seconds": round(cpu, 1)}
        print(json.dumps({"set": name, "questions": len(rows)} | figures | timing), flush=True)
    tables = {domain: np.array(rows, float) for domain, rows in found.items()}

    def log_odds(table: np.ndarray) -> np.ndarray:
        return np.array([settings.log_odds(score) for score in table[:, 0]])

    def line_of(some: list[np.ndarray]) -> tuple[float, float]:
        return fit_line(log_odds(table := np.concatenate(some)), table[:, 1])

    print(json.dumps({"line": line_of(list(tables.values()))}))
    for domain, table in tables.items() if len(tables) > 1 else ():
        slope, intercept = line_of([one for key, one in tables.items() if key != domain])
        refitted = expit(slope * log_odds(table) + intercept)
        errors = {
            "shipped": calibration_error(table[:, 0], table[:, 1]),
            "left_out": calibration_error(refitted, table[:, 1]),
        }
        sure = table[table[:, 0] >= 0.8, 1]
        errors = {key: round(error, 3) for key, error in errors.items()}
        print(
            json.dumps({"domain": domain, "right_at_0.8": f"{sure.sum():.0f}/{len(sure)}"} | errors)
        )


def collection(data: Path, count: int) -> None:
    """The contracts are repeated, each copy with a line of its own so that nothing is shared."""
    files = contracts(data, "dev")
    documents = [
        replace(one, text=f"{one.text}\nCopy {number}.", name=f"{number}.pdf")
        for number in range(count)
        for one in [files[number % len(files)]]
    ]
    reader = spanread.Reader.load()
    for question in QUESTIONS:
        began = time.perf_counter()
        answers = [answer.text for answer in reader.ask(question, documents)]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        figures = {"seconds": round(time.perf_counter() - began, 2), "peak_mb": peak}
        print(json.dumps({"question": question, "answers": answers} | figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", choices=["scores", "collection"])
    parser.add_argument("--half", choices=["choose", "report"], default="report")
    parser.add_argument("--sets", nargs="+", choices=DOMAINS, default=list(DOMAINS))
    parser.add_argument("--every", type=int, default=1, help="Ask only every Nth question.")
    parser.add_argument("--documents", type=int, default=1000)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    if args.work == "scores":
        scores(args.data, args.sets, int(args.half == "report"), args.every)
    else:
        collection(args.data, args.documents)


if __name__ == "__main__":
    main()
