"""The table of answers for people: one row for each answer, or for each question without one."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from spanread.data.outputs.results import Result
from spanread.data.outputs.spreadsheets import Row
from spanread.data.raw import blank
from spanread.data.tables import is_binary, read_table
from spanread.documents.decoding import read_lines
from spanread.errors import DataError

# For documents by questions. This table can be read back as labelled data.
COLUMNS = (
    "document",
    "question",
    "answer",
    "score",
    "page",
    "start",
    "end",
    "sentence",
    "correction",
    "error",
)
# For a data file's examples.
EXAMPLE_COLUMNS = ("id", "question", "answer", "score", "start", "end", "sentence", "error")
# These follow when the reader is an LLM.
LLM_COLUMNS = ("generated", "unlocated")


def rows(results: Iterable[Result]) -> Iterator[Row]:
    for result in results:
        prediction = result["prediction"]
        shared = {
            "id": prediction["id"],
            "document": result["document"],
            "question": result["question"],
            "correction": "",
            "error": prediction.get("error"),
            "unlocated": prediction.get("unlocated"),
        }
        if not prediction.get("answers"):
            yield shared
        for answer, sentence in zip(
            prediction.get("answers", []), result["sentences"], strict=True
        ):
            row = {"answer": answer["text"], "page": answer.get("page"), "sentence": sentence}
            if "score" in answer:
                row["score"] = round(answer["score"], 4)
            if answer.get("generated"):  # Its spans are evidence, and must not pass for its place.
                row["generated"] = "yes"
            elif spans := answer.get("spans"):
                row |= {"start": spans[0][0], "end": spans[-1][1]}
            yield shared | row


def refuse_losing_corrections(path: Path) -> None:
    """Stop before replacing a table in which someone has, or may have, written corrections."""
    if not path.is_file():
        return
    way_out = "Move or rename it and run the command again, or give -o another path."
    try:
        if not is_binary(path) and not any(
            "correction" in line.lower() for line in read_lines(path)
        ):
            return
        for where, row in read_table(path, ("correction", "question", "answer", "id")):
            if isinstance(row, DataError):
                raise DataError(f"{where}: {row}")
            if not blank(row.get("correction")):
                break
        else:
            return
    except DataError as error:
        raise DataError(
            f"{path} exists, but cannot be checked for corrections that would be lost. {way_out}"
        ) from error
    raise DataError(f"{where} holds a correction, which a new table would erase. {way_out}")
