"""Write stored work with the installed release, for every later release to open.

    python tests/stored/make.py NAME...

To add a kind, add a line to MODELS and run this with its name. The tests find it by themselves.
What is stored is never made again.
"""

import random
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

import tasks  # noqa: E402
import tiny  # noqa: E402

import spanread  # noqa: E402
from spanread.app.cli import cli  # noqa: E402
from spanread.fitting.speed import Trial  # noqa: E402

KEYS = {"epochs": 25, "dropout": 0.0, "learning_rate": 8e-3, "batch_tokens": 256}
# Stands in stored files for the folder that they were made in.
PLACE = "PLACE"


def base(path, width=16, layers=2):
    sizes = {"hidden_size": width, "intermediate_size": 16, "num_hidden_layers": layers}
    sizes |= {"max_position_embeddings": 128, "initializer_range": 0.05}
    return tiny.save_model(path, head="AutoModel", **sizes)


def trained(head, **keys):
    def make(path):
        rows = tasks.ROWS[head]
        spanread.train(
            rows(), path, dev=rows(40, 1), base=base(path.parent / "base"), **KEYS | keys
        )
        return rows(8, 2)

    return make


def long_rows(count, seed):
    rng = random.Random(seed)
    return [
        row | {"context": row["context"] + "。" + "仓库位于青石镇东侧。" * rng.randint(3, 6)}
        for row in tasks.span_rows(count, seed)
    ]


def tuned(path):
    """It skims, whatever the clock says, and has no int8, which is for one processor."""
    run = spanread.train(
        long_rows(100, 0), path.parent / "run", base=base(path.parent / "base"), **KEYS
    )
    with (
        patch("spanread.fitting.speed._WORTHWHILE", 0),
        patch.object(Trial, "within", lambda trial, _: trial.price == 3e-4 and not trial.int8),
    ):
        assert spanread.tune(long_rows(100, 1), path, model=run).chosen.price
    return long_rows(8, 2)


def folded(path, head="tag", seed=0):
    rows, keys = tasks.ROWS[head], KEYS | {"folds": 2, "seed": seed, "lower_case": True}
    spanread.train(rows(), path, base=base(path.parent / "base", layers=1), **keys)
    return rows(8, 2)


def blended(head, **keys):
    def make(path):
        runs = [path.with_name(f"run-{seed}") for seed in (0, 1)]
        rows = [folded(run, head, seed) for seed, run in enumerate(runs)]
        spanread.blend(runs, path, **keys)
        return rows[0]

    return make


MODELS = {
    "span": trained("span"),
    "joint-span": trained("span", joint=True),
    "tag-fixed": trained("tag"),
    "tag-free": trained("tag", one_pass=False),
    "choice": trained("choice"),
    "tuned": tuned,  # Its probes take no cues.
    "tuned-cues": tuned,
    "folds": folded,
    "blend": blended("span"),
    "stacked": blended("tag", stacker=True),
}


def store(source, target, scratch, *unwanted):
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("*.png", ".*", *unwanted))
    for file in target.rglob("*"):
        if file.suffix in (".json", ".md"):
            file.write_text(file.read_text("utf-8").replace(str(scratch), PLACE), "utf-8")


def store_model(name, scratch):
    """The folder, the rows that it is asked, and what `predict` wrote for them."""
    rows = MODELS[name](scratch / name)
    model = HERE / "models" / name
    store(scratch / name, model, scratch, "metrics.jsonl")
    (HERE / "answers").mkdir(exist_ok=True)
    rows = [{"id": f"q{n}"} | row for n, row in enumerate(rows)]
    data = tasks.write(HERE / "answers" / f"{name}.rows.jsonl", rows)
    output = HERE / "answers" / f"{name}.jsonl"
    cli(["predict", str(data), "--model", str(model), "-o", str(output)], standalone_mode=False)


def store_unfinished(scratch):
    """A run stopped two steps from its end, and the log of the same run left alone."""

    def stopping(steps, total, *_):
        for n, step in enumerate(steps):
            if n == total - 2:
                raise KeyboardInterrupt
            yield step

    work = scratch / "unfinished"
    keys = {"base": base(work / "base", 8, 1), "epochs": 2, "batch_tokens": 128}
    data = tasks.write(work / "rows.jsonl", tasks.span_rows(30))
    whole = spanread.train(data, scratch / "whole", **keys)
    shutil.copyfile(whole.path / "metrics.jsonl", work / "metrics.jsonl")
    try:
        spanread.train(data, work / "run", progress=stopping, checkpoint_seconds=0, **keys)
    except KeyboardInterrupt:
        store(work, HERE / "unfinished", scratch)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder).resolve()
            store_unfinished(scratch) if name == "unfinished" else store_model(name, scratch)
