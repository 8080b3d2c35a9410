"""The table of answers for people: one row for each answer, or for each question without one."""

from collections.abc import Iterable, Iterator
from typing import Any

from spanread.data.outputs.results import Result
from spanread.data.outputs.spreadsheets import Row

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
# A table has these columns only when they apply.
OPTIONAL_COLUMNS = ("value", "type", *LLM_COLUMNS, "ocr")


def recognises(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() >= {"document", "question", "correction"}


def rows(results: Iterable[Result]) -> Iterator[Row]:
    for result in results:
        prediction = result["prediction"]
        shared = {
            "id": prediction["id"],
            "document": result["document"],
            "question": result["question"],
            "type": result.get("type"),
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
            if "value" in answer:
                row["value"] = answer["value"]
            if "score" in answer:
                row["score"] = round(answer["score"], 4)
            if answer.get("ocr"):
                row["ocr"] = "yes"
            if answer.get("generated"):  # Its spans are supporting quotations, not its position.
                row["generated"] = "yes"
            elif spans := answer.get("spans"):
                row |= {"start": spans[0][0], "end": spans[-1][1]}
            yield shared | row
