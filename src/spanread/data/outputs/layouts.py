"""Choosing how to write an output, and refusing what it could not hold before any work is done."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from spanread.data.outputs import answer_table, predictions, spreadsheets
from spanread.data.outputs.results import Result
from spanread.errors import DataError


@dataclass(frozen=True)
class Layout:
    write: Callable[[Path, Iterable[Result]], None]
    keyed: bool = False  # One entry for each id, and no place for an error.
    table: bool = False  # For people: it shows questions and sentences, and they may edit it.


def choose_layout(
    output: Path, *, documents: bool, nbme: bool, llm: bool = False, ocr: bool = False
) -> Layout:
    suffix = output.suffix.lower()
    if output.is_dir() or suffix not in (".jsonl", ".json", ".csv", ".xlsx"):
        raise DataError(
            f"{output} {'is a folder' if output.is_dir() else 'has no known extension'}. "
            "Give -o a file name that ends in .jsonl, .json, .csv or .xlsx."
        )
    if suffix == ".jsonl":
        return Layout(predictions.write_jsonl)
    if suffix == ".json":
        return Layout(predictions.write_squad, keyed=True)
    if suffix == ".csv" and nbme:
        return Layout(predictions.write_submission, keyed=True)
    write = spreadsheets.write_csv if suffix == ".csv" else spreadsheets.write_xlsx
    columns: tuple[str, ...] = answer_table.COLUMNS if documents else answer_table.EXAMPLE_COLUMNS
    columns += answer_table.LLM_COLUMNS if llm else ()
    columns += ("ocr",) if ocr else ()
    return Layout(
        lambda path, results: write(path, columns, answer_table.rows(results)), table=True
    )
