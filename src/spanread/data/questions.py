"""A list of questions to put to every document."""

import logging
from pathlib import Path

from spanread.data.tables import is_binary, read_rows
from spanread.documents.decoding import read_text
from spanread.errors import DataError

logger = logging.getLogger(__name__)


def read_questions(path: Path) -> list[str]:
    """The lines of a text file, or the `question` column of a table. Blank ones are passed over."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".xlsx"):
        lines = [row["question"] for _, row in read_rows(path, "question")]
    elif is_binary(path) or suffix in (".json", ".jsonl", ".rtf"):
        raise DataError(
            f"{path} is not a list of questions. Give a text file with one on each line, "
            "or a .csv or .xlsx table with a `question` column."
        )
    else:
        lines = read_text(path).splitlines()
    asked = [question for line in lines if (question := " ".join(line.split()))]
    questions = list(dict.fromkeys(asked))
    if not questions:
        raise DataError(f"{path} has no questions in it. Write one on each line.")
    if repeats := len(asked) - len(questions):
        logger.warning("%s repeats %d of its questions. Each is asked once.", path, repeats)
    return questions
