"""`spanread convert`: write any supported data as JSON Lines."""

import json
from pathlib import Path
from typing import Any

import click

from spanread.cli.data_options import (
    FILE,
    data_argument,
    data_options,
    empty_negatives_option,
    output_option,
    questions_option,
)
from spanread.cli.terminal import tell
from spanread.errors import DataError
from spanread.files import claimed, refuse_overwriting
from spanread.records import BadRecord


@click.command("convert")
@data_argument
@output_option("OUT", "The .jsonl file to write.")
@click.option(
    "--labels",
    type=FILE,
    help="A table of file names and passages. DATA is then a folder of documents.",
)
@click.option("--rows-only", is_flag=True, help="Leave out NBME notes that have no rows.")
@empty_negatives_option
@questions_option
@data_options
def command(
    data: tuple[Path, ...], output: Path, labels: Path | None, rows_only: bool, **options: Any
) -> None:
    """Write any supported data as spanread's JSONL, with its labels repaired.

    \b
    Examples:
      spanread convert train.xlsx -o train.jsonl --column context=passage
      spanread convert papers/ --labels passages.csv -o papers.jsonl
    """
    from spanread.data.jsonl import example_to_dict
    from spanread.data.loading import stream
    from spanread.data.outputs.results import open_text
    from spanread.data.outputs.stamps import replacing_own
    from spanread.data.sources import data_files

    if output.suffix.lower() != ".jsonl" or output.is_dir():
        raise DataError(
            f"convert writes JSON Lines. Give -o a file that ends in .jsonl, not {output.name}."
        )
    files = data if labels else [file for path in data for file in data_files(path)]
    tables = labels, options["corrections"], options["questions"]
    refuse_overwriting(output, [*files, *filter(None, tables)])
    items = stream(data, unlabelled=not rows_only, labels=labels, **options)
    count = unlabelled = 0
    with claimed(output), replacing_own(output, "convert") as scratch, open_text(scratch) as file:
        for item in items:
            if isinstance(item, BadRecord):
                raise DataError(
                    f"{item.error} Nothing was written; `spanread check` lists every fault."
                )
            file.write(json.dumps(example_to_dict(item), ensure_ascii=False) + "\n")
            count += 1
            unlabelled += not item.labelled
    tell(f"Wrote {count:,} examples ({unlabelled:,} unlabelled) to {output}.")
