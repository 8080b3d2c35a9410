"""Choosing an output's format by its file name."""

from collections.abc import Sequence
from pathlib import Path

from spanread.data.outputs import answer_table, grid, predictions, spreadsheets
from spanread.data.outputs.results import OutputFormat
from spanread.data.questions import Field
from spanread.errors import DataError


def choose_output(
    output: Path,
    *,
    documents: bool,
    llm: bool = False,
    ocr: bool = False,
    values: bool = False,
    fields: Sequence[Field] | None = None,
) -> OutputFormat:
    """With `fields` the output is a grid. `llm`, `ocr` and `values` add to an answer table."""
    suffix = output.suffix.lower()
    if fields is not None:
        if output.is_dir() or suffix not in (".csv", ".xlsx"):
            raise DataError(f"A grid is a table. Give -o a .csv or .xlsx file, not {output}.")
        write_grid = grid.write_csv if suffix == ".csv" else grid.write_xlsx
        return OutputFormat(
            lambda path, results: write_grid(path, fields, grid.PredictedRows(fields, results)),
            table=True,
        )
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
    if values:
        at = columns.index("answer") + 1
        columns = (*columns[:at], "value", *columns[at:], "type")
    columns += answer_table.LLM_COLUMNS if llm else ()
    columns += ("ocr",) if ocr else ()
    return OutputFormat(
        lambda path, results: write(path, columns, answer_table.rows(results)), table=True
    )
