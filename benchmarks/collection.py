"""Measure how often a question that names a contract by its parties is answered from that contract.

    python benchmarks/collection.py GRID.csv [--wordings NAME...] [--no-reading]

GRID.csv has the columns `document`, `parties` and `law`. Each contract with two parties and a law
is asked for over the whole collection, with the parties as the grid writes them. Questions about
absent documents are asked too: with that contract taken out, and with parties of two different
ones. For those, only a refusal before any reading counts.
"""

import argparse
import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import spanread
from spanread.reading.catalogue import select
from spanread.reading.reader import BaseReader
from spanread.records import Document

# {0} and {1} are the parties in full, {2} and {3} without their legal forms, and {4} and {5} their
# first words. A wording in lower case is asked in lower case.
WORDINGS = {
    "between": "Which law governs the agreement between {0} and {1}?",
    "fronted": "In the contract between {2} and {3}, which state's law applies?",
    "short": "what law governs the {4} {5} deal",
    "lower": "which law governs the contract between {2} and {3}",
    "no noun": "Which law did {2} and {3} choose to govern their agreement?",
    # These were kept out of development.
    "signed": "What is the governing law of the contract signed by {1} and {0}?",
    "possessive": "Under which law is {2}'s agreement with {3} construed?",
    "slash": "Which jurisdiction's laws apply to the {2}/{3} agreement?",
}
_FORM = re.compile(r"(?i)[,.\s]+(?:inc|corp|corporation|co|ltd|limited|llc|l\.?p|plc|ag)\b\.?")


def worded(wording: str, first: str, second: str) -> str:
    short = [_FORM.sub("", party).strip(" ,") for party in (first, second)]
    words = [re.sub(r"(?i)^the ", "", party).split()[0] for party in short]
    question = wording.format(first, second, *short, *words)
    return question.lower() if wording.islower() else question


def measure(
    reader: BaseReader | None,
    documents: Sequence[Document],
    rows: Sequence[dict[str, str]],
    wording: str,
) -> dict[str, float]:
    """Percentages of the questions. With no reader, only the choice of documents is measured."""
    cases = [(at, row["parties"].split("; "), row["law"]) for at, row in enumerate(rows)]
    cases = [case for case in cases if len(case[1]) > 1 and case[2]]
    results = []
    for number, (at, parties, law) in enumerate(cases):
        question = worded(wording, *parties[:2])
        chosen = select(question, documents)
        kept = chosen.positions if chosen else range(len(documents))
        result = {"kept": at in kept, "alone": list(kept) == [at]}
        absent = {
            "removed": (question, [*documents[:at], *documents[at + 1 :]]),
            "mixed": (worded(wording, parties[0], cases[number - 1][1][1]), documents),
        }
        for name, asked in absent.items():
            chosen = select(*asked)
            result[f"{name}_refused"] = bool(chosen and not chosen.positions)
        if reader:
            cited = [a for a in reader.ask(question, documents) if a.document == documents[at].name]
            result["cited"] = bool(cited)
            result["right_law"] = any(
                law.lower() in " ".join(a.text.lower().split()) for a in cited
            )
        results.append(result)
    shares = {key: round(100 * mean(one[key] for one in results), 1) for key in results[0]}
    return {"questions": len(results)} | shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", type=Path)
    parser.add_argument("--wordings", nargs="+", choices=WORDINGS, default=list(WORDINGS))
    parser.add_argument("--no-reading", action="store_true", help="Only choose the documents.")
    parser.add_argument("--model")
    args = parser.parse_args()
    rows = list(csv.DictReader(args.grid.read_text("utf-8-sig").splitlines(keepends=True)))
    documents = spanread.load_documents([args.grid.parent / row["document"] for row in rows])
    reader = None if args.no_reading else spanread.Reader.load(args.model)
    for name in args.wordings:
        print(json.dumps({"wording": name} | measure(reader, documents, rows, WORDINGS[name])))


if __name__ == "__main__":
    main()
