"""Compare keyword forms of a grid's value fields with their full questions.

    python benchmarks/keywords.py FIELDS.csv GRID.csv NAME=KEYWORDS... [--typed] [--shortest N]

Each NAME is a field of FIELDS.csv. Without `--typed`, a question has no type and is
asked as `ask` would ask it. `--scorer` names a script with a function `score(fields, gold,
predicted)` over lists of rows.
"""

import argparse
import csv
import json
import runpy
from pathlib import Path

import spanread
from spanread.records import Example


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines(keepends=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fields", type=Path)
    parser.add_argument("grid", type=Path)
    parser.add_argument("keywords", nargs="+", metavar="NAME=KEYWORDS")
    parser.add_argument("--scorer", type=Path, required=True)
    parser.add_argument("--typed", action="store_true", help="Give each question its type.")
    parser.add_argument("--shortest", type=int, help="Read only so many of the smallest files.")
    parser.add_argument("--model")
    args = parser.parse_args()
    keywords = dict(pair.split("=", 1) for pair in args.keywords)
    fields = [field for field in rows_of(args.fields) if field["name"] in keywords]
    folder = args.grid.parent
    gold = sorted(rows_of(args.grid), key=lambda row: (folder / row["document"]).stat().st_size)
    gold = gold[: args.shortest]
    documents = spanread.load_documents([folder / row["document"] for row in gold])
    reader, score = spanread.Reader.load(args.model), runpy.run_path(str(args.scorer))["score"]
    full = {field["name"]: field["question"] for field in fields}
    for form, questions in ("questions", full), ("keywords", keywords):
        rows = [{"document": row["document"]} for row in gold]
        for row, document in zip(rows, documents, strict=True):
            for field in fields:
                name, kind = field["name"], field["type"] if args.typed else None
                example = Example(question=questions[name], documents=(document,), type=kind)
                [found] = reader.predict([example])
                answers = found.answers if kind == "list" else found.answers[:1]
                row[name] = "; ".join(answer.value or answer.text for answer in answers)
        print(json.dumps({"asked as": form} | score(fields, gold, rows)), flush=True)


if __name__ == "__main__":
    main()
