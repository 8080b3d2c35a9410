"""What each step of the competition workflow gains on PHEE, with few labels.

    python benchmarks/competition.py DATA --runs FOLDER [ROW...]

Some training sentences keep their labels, and the rest are unlabelled. A tenth of the labelled ones
is held back to choose epochs, thresholds and weights; phee/dev is only scored. Each row adds a step
to the one before, and starts from its stages. The same command resumes, and recalls finished rows.
"""

import argparse
import logging
import random
import time
import tomllib
from functools import cache
from pathlib import Path

import spanread
from spanread.api.blend import blend
from spanread.data.identity import disjoint, hashes
from spanread.data.splitting import split

ROWS = {
    "plain": "plain",
    "adapted": "+ adaptation",
    "pseudo": "+ pseudo-labels",
    "perturbed": "+ perturbation",
    "second": "the second encoder alone",
    "blend": "blend of the two",
    "pupil": "the second encoder, taught by the first",
    "pupil-blend": "blend with that",
}


def sets(arguments):
    """The examples to train on, to choose by, to leave unlabelled and to score."""
    scored = spanread.load(arguments.data / "phee/dev")
    examples = disjoint(spanread.load(arguments.data / "phee/train"), hashes(scored))
    groups = sorted({example.group for example in examples})
    random.Random(arguments.seed).shuffle(groups)
    labelled = set(groups[: arguments.labelled])
    rest = set(groups[arguments.labelled :][: arguments.unlabelled])
    train, held = split([e for e in examples if e.group in labelled], 0.1, arguments.seed)
    return train, held, [e for e in examples if e.group in rest], scored


def trainer(arguments, train, held, unlabelled):
    """Gives the function that returns a row's folder, after training whatever that needs."""

    def keys(row):
        if row == "plain":
            return {}
        if row == "adapted":
            return {"unlabelled": unlabelled, "adapt_epochs": 4, "rounds": 0}
        if row == "second":
            return {"base": arguments.second}
        if row == "pupil":
            cheap = {"base": arguments.second, "epochs": 4, "adversarial": 0}
            return cheap | {"unlabelled": unlabelled, "teacher": run("pseudo")}
        teacher = run("adapted")
        pseudo_labelled = {
            "unlabelled": unlabelled,
            "teacher": teacher,
            "base": teacher / "adapted",
        }
        return pseudo_labelled | ({"perturbation": 0.002} if row == "perturbed" else {})

    @cache
    def run(row):
        path = arguments.runs / row
        if row.endswith("blend"):
            second = "second" if row == "blend" else "pupil"
            if not (path / "blend.json").exists():
                blend([run("perturbed"), run(second)], path, dev=held)
            return path
        given = {"base": arguments.first, "seed": arguments.seed} | keys(row)
        for setting in map(tomllib.loads, arguments.set):
            given |= setting.get("all", {}) | setting.get(row, {})
        began = time.perf_counter()
        spanread.train(train, path, dev=held, **given)
        print(f"{row}: {time.perf_counter() - began:.0f} s", flush=True)
        return path

    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=" ".join(ROWS))
    parser.add_argument("--runs", type=Path, required=True, help="Where the models are kept.")
    parser.add_argument("--labelled", type=int, default=600, help="Sentences that keep labels.")
    parser.add_argument("--unlabelled", type=int, help="Default: all the others.")
    parser.add_argument("--first", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--second", default="deepset/tinyroberta-squad2")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], metavar="ROW.KEY=VALUE")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.rows) - ROWS.keys():
        parser.error(f"There is no row {unknown.pop()}.")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("spanread").setLevel(logging.INFO)

    train, held, unlabelled, scored = sets(arguments)
    run = trainer(arguments, train, held, unlabelled)
    found, lines = {}, []
    for row in [row for row in ROWS if row == "plain" or row in (arguments.rows or ROWS)]:
        found[row] = list(spanread.Reader.load(run(row), exact=True).predict(scored))
        result = spanread.evaluate(scored, found[row], "char")
        cells = [ROWS[row], "{:.2f} [{:.1f}, {:.1f}]".format(result["f1"], *result.intervals["f1"])]
        before = [name for name in found if name != row and name in list(ROWS)[:4]] or [row]
        for other in ("plain", before[-1]):
            gain = spanread.evaluate(scored, found[row], "char", compare=found[other]).comparison
            paired = "{:+.2f} [{:+.1f}, {:+.1f}]".format(
                gain.differences["f1"], *gain.intervals["f1"]
            )
            cells.append("" if row == other else paired)
        lines.append(f"| {' | '.join(cells)} |")
        print(lines[-1], flush=True)
    counts = [len({e.group for e in part}) for part in (train, held, unlabelled, scored)]
    print("\nSentences: {} trained on, {} held back, {} unlabelled, {} scored.\n".format(*counts))
    print("| Step | Character F1 | Against plain | Against the first encoder's row above |")
    print("|---|---|---|---|")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
