"""Choosing an output's format by its file name."""

from pathlib import Path

from spanread.data.outputs import answer_table, predictions, spreadsheets
from spanread.data.outputs.results import OutputFormat
from spanread.errors import DataError


def choose_output(
    output: Path, *, documents: bool, llm: bool = False, ocr: bool = False
) -> OutputFormat:
    suffix = output.suffix.lower()
    if output.is_dir() or suffix not in (".jsonl", ".json", ".csv", ".xlsx"):
        raise DataError(
            f"{output} {'is a folder' if output.is_dir() else 'has no known extension'}. "
            "Give -o a file name that ends in .jsonl, .json, .csv or .xlsx."
        )
    if suffix == ".jsonl":
        return OutputFormat(predictions.write_jsonl)
    if suffix == ".json":
        return OutputFormat(predictions.write_squad, keyed=True)
    write = spreadsheets.write_csv if suffix == ".csv" else spreadsheets.write_xlsx
    columns: tuple[str, ...] = answer_table.COLUMNS if documents else answer_table.EXAMPLE_COLUMNS
    columns += answer_table.LLM_COLUMNS if llm else ()
    columns += ("ocr",) if ocr else ()
    return OutputFormat(
        lambda path, results: write(path, columns, answer_table.rows(results)), table=True
    )
