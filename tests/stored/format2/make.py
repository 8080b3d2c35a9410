"""Write model folders in format 2, for every later release to open.

    python tests/stored/format2/make.py NAME...

This ran on commit d7783cc, and imports that commit's modules. What is stored is never made again.
"""

import random
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

import tasks  # noqa: E402
import tiny  # noqa: E402

import spanread  # noqa: E402
from spanread.cli.main import cli  # noqa: E402
from spanread.skimming.tuning import Trial  # noqa: E402

KEYS = {"epochs": 25, "dropout": 0.0, "learning_rate": 8e-3, "batch_tokens": 256}
# Stands in stored files for the folder that they were made in.
PLACE = "PLACE"
# An adapter and a `fields` head hold no encoder, so their base is stored beside them.
NEEDS_BASE = ("adapter", "fields")
FIELDS = {"code": "text", "wait": "duration", "fever": "yes/no", "colour": "red|blue"}


def base(path, head="AutoModel"):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 128}
    folder = path.with_name(f"{path.name}-base")
    return tiny.save_model(folder, head=head, initializer_range=0.05, **sizes)


def with_untidy_copies(rows):
    """The questions without labels, and again about texts that the reader has to clean."""
    asked = [{k: v for k, v in row.items() if k not in ("answers", "label")} for row in rows]
    untidy = [row["context"].replace(" ", " \n  ").replace("kiln", "ki\xadln") for row in asked]
    return asked + [row | {"context": text} for row, text in zip(asked, untidy, strict=True)]


def trained(head, **keys):
    def make(path):
        rows = tasks.ROWS[head]
        spanread.train(rows(), path, dev=rows(40, 1), base=base(path), **KEYS | keys)
        return with_untidy_copies(rows(4, 2))

    return make


def long_rows(count, seed):
    rng = random.Random(seed)
    return [
        row | {"context": row["context"] + "。" + "仓库位于青石镇东侧。" * rng.randint(3, 6)}
        for row in tasks.span_rows(count, seed)
    ]


def tuned(path):
    """It skims, whatever the clock says, and has no int8, which is for one processor."""
    run = spanread.train(long_rows(100, 0), path.parent / "run", base=base(path), **KEYS)
    with (
        patch("spanread.skimming.tuning._WORTHWHILE", 0),
        patch.object(Trial, "within", lambda trial, _: trial.price == 3e-4 and not trial.int8),
    ):
        assert spanread.tune(long_rows(100, 1), path, model=run).chosen.price
    return with_untidy_copies(long_rows(4, 2))


def document(number):
    """A made-up text, and its cell for each of FIELDS."""
    rng = random.Random(number)
    code, days = rng.choice(["brass", "north", "milk", "pier"]), rng.randint(2, 9)
    sick, colour = number % 2, rng.choice(["red", "blue"])
    text = (
        f"The gate code is\n{code}\nThe kiln stands {days} days in Old Low. The Box is {colour}. "
        f"{'The fever holds. ' * sick}{'Filler tea. ' * rng.randint(1, 4)}The key holds 1 year."
    )
    return text, [code, f"{days} days", "yes" if sick else "no", colour]


def fields(path):
    grid, table = path.with_name("grid.csv"), path.with_name("fields.csv")
    lines = [f"{name},what {name},{kind}" for name, kind in FIELDS.items()]
    table.write_text("\n".join(["name,question,type", *lines]), "utf-8")
    lines = [",".join(["document", *FIELDS])]
    for number in range(16):
        text, cells = document(number)
        path.with_name(f"{number}.txt").write_text(text, "utf-8")
        lines.append(",".join([f"{number}.txt", *cells]))
    grid.write_text("\n".join(lines), "utf-8")
    encoder = base(path, "AutoModelForQuestionAnswering")
    learned = spanread.train(grid, path, questions=table, base=encoder)
    assert all(field.learned for field in learned.fields)
    return [
        {"question": f"what {name}", "context": document(number)[0]}
        for number in (100, 101)
        for name in FIELDS
    ]


MODELS = {
    "span": trained("span"),
    "tag": trained("tag"),
    "choice": trained("choice"),
    "tuned": tuned,
    "adapter": trained("span", lora=4, learning_rate=1e-2),
    "fields": fields,
}


def store(source, scratch):
    unwanted = shutil.ignore_patterns("*.png", ".*", "metrics.jsonl")
    target = shutil.copytree(source, HERE / "models" / source.name, ignore=unwanted)
    for file in target.iterdir():
        if file.suffix in (".json", ".md"):
            file.write_text(file.read_text("utf-8").replace(str(scratch), PLACE), "utf-8")


def store_model(name, scratch):
    """The folder, the rows that it is asked, and what `predict` wrote for them."""
    model, answers = scratch / name, HERE / "answers"
    rows = [{"id": f"q{n}"} | row for n, row in enumerate(MODELS[name](model))]
    answers.mkdir(exist_ok=True)
    data, output = tasks.write(answers / f"{name}.rows.jsonl", rows), scratch / f"{name}.jsonl"
    cli(["predict", str(data), "--model", str(model), "-o", str(output)], standalone_mode=False)
    shutil.copyfile(output, answers / output.name)
    store(model, scratch)
    if name in NEEDS_BASE:
        store(scratch / f"{name}-base", scratch)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            store_model(name, Path(folder).resolve())
