"""Predictions for programs: spanread's JSON Lines, and SQuAD's JSON from id to text."""

import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from spanread.data.outputs.results import Result, open_text

logger = logging.getLogger(__name__)


def write_jsonl(path: Path, results: Iterable[Result]) -> None:
    with open_text(path) as file:
        for result in results:
            file.write(json.dumps(result["prediction"], ensure_ascii=False) + "\n")


def write_squad(path: Path, results: Iterable[Result]) -> None:
    several = 0
    with open_text(path) as file:
        file.write("{")
        for number, (name, answers) in enumerate(answered(results)):
            several += len(answers) > 1
            # ASCII, since the official scorers open the file in the system's encoding.
            best = json.dumps(answers[0]["text"] if answers else "")
            file.write(f"{',' if number else ''}\n{json.dumps(name)}: {best}")
        file.write("\n}\n")
    if several:
        logger.warning(
            "A .json output holds only the best answer, and %d of the predictions had more. "
            "A .jsonl output keeps them all.",
            several,
        )


def answered(results: Iterable[Result]) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Each id and its answers, for an output that has no place for an error.

    A failed example is left out, which a scorer reports. An empty answer would mean "no answer".
    """
    generated = 0
    for result in results:
        if "error" not in (prediction := result["prediction"]):
            generated += any(answer.get("generated") for answer in prediction["answers"])
            yield prediction["id"], prediction["answers"]
    if generated:
        logger.warning(
            "This layout cannot mark answers that are in an LLM's own words, as %d are. "
            "A .jsonl output does.",
            generated,
        )
