"""Checking that writing a report will not overwrite another file."""

import os
from collections.abc import Iterable
from pathlib import Path

from spanread.errors import DataError

OPENING = '<!doctype html><html lang="en"><head><meta charset="utf-8"><!-- spanread report -->'


def refuse_replacing(report: Path, inputs: Iterable[object]) -> None:
    """Name the likely mistake when `report` is one of the paths among `inputs`, or is not HTML."""
    if not report.is_file():
        return
    for path in (Path(one).expanduser() for one in inputs if isinstance(one, str | os.PathLike)):
        if path.exists() and path.samefile(report):
            raise DataError(f"{report} is an input, and would be lost. Give --report another path.")
    if report.stat().st_size and report.suffix.lower() not in (".html", ".htm"):
        with report.open("rb") as file:
            if file.read(len(OPENING)) != OPENING.encode():
                raise DataError(
                    f"{report} is not a report, and would be lost. Give --report a name such as "
                    "report.html. A file to score goes after --predictions."
                )
