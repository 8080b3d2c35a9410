"""`spanread predict`."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import spanread
from spanread.cli.data_options import FILE, data_argument, data_options, output_option
from spanread.cli.display import show_unlocated
from spanread.cli.progress import progress
from spanread.cli.reading_options import reading_options
from spanread.cli.terminal import tell
from spanread.errors import DataError

if TYPE_CHECKING:
    from spanread.reading.reader import BaseReader


@click.command("predict")
@data_argument
@output_option("OUT", "A .jsonl, .json, .csv or .xlsx file.")
@click.option(
    "--questions",
    type=FILE,
    help="Put each of these to each document in DATA: lines of text, or a table of question, "
    "name and type.",
)
@click.option(
    "--grid", is_flag=True, help="Write a row for each document, a column for each field."
)
@click.option(
    "--ray",
    metavar="ADDRESS",
    help="Read on the Ray cluster at HOST:PORT. `local` starts one on this machine.",
)
@data_options
@reading_options
def command(
    data: tuple[Path, ...],
    output: Path,
    questions: Path | None,
    grid: bool,
    ray: str | None,
    reading: dict[str, Any],
    columns: dict[str, str],
    corrections: Path | None,
) -> None:
    """Answer many questions, and write the answers to a file.

    DATA is data files or, with --questions or --grid, documents and folders of them. The extension
    of OUT chooses its layout: .jsonl has everything, .json is SQuAD's id-to-text, and .csv and
    .xlsx are tables for people. For NBME data, .csv is a Kaggle submission. A model that was
    trained on a grid knows its fields, and needs no --questions.

    If a run is stopped, the same command finishes it. An existing OUT is replaced only if predict
    wrote it and it is unchanged.

    \b
    Examples:
      spanread predict dev.json -o predictions.jsonl
      spanread predict contracts/ --questions questions.txt -o answers.xlsx
      spanread predict contracts/ --questions fields.csv --grid -o grid.xlsx
      spanread predict nbme/ --model my-run -o submission.csv
      spanread predict shards/ -o predictions.jsonl --ray head:6379
    """
    from spanread.api.jobs import documents_job, examples_job, fields_to_ask
    from spanread.api.predict import predict_to_file

    if corrections:
        tell("Warning: --corrections changes only labels, which predict does not read.")
    if (questions or grid) and columns:
        raise DataError("--column is for data files. Leave it out with --questions or --grid.")
    llm = "llm" in reading
    if llm and ray:
        raise DataError(
            "--ray spreads a local model's work, and with --llm the endpoint does the work. "
            "Leave out --ray, and raise --concurrency to send more requests at once."
        )
    load: Callable[..., BaseReader] = spanread.Reader.load
    if ray is not None:
        from spanread.api.ray import RayReader, cluster

        load = RayReader
    reader = cache(lambda: load(**reading))
    if questions or grid:
        fields = fields_to_ask(questions, reader() if "model" in reading and not llm else None)
        job = documents_job(
            data, fields, output, grid=grid, others=[questions] if questions else []
        )
    else:
        job = examples_job(data, columns)

    def open_reader() -> "BaseReader":
        opened = reader()  # A bad model fails before a cluster starts.
        if ray is not None:
            stack.enter_context(cluster(ray))
        return opened

    with ExitStack() as stack:
        tally = predict_to_file(job, output, open_reader, progress, llm=llm)
    if tally.unlocated:
        tell(show_unlocated(tally.unlocated))
    if tally.failed:
        fate = "are left out of" if tally.left_out else "have an error in"
        again = " The same command asks again for those that failed." * tally.kept
        raise DataError(
            f"{tally.failed:,} of {tally.total:,} questions failed, and {fate} {output}. "
            f"The rest are written.{again}"
        )
    count, noun = (tally.total // len(job.grid), "row") if job.grid else (tally.total, "prediction")
    tell(f"Wrote {count:,} {noun}{'s' * (count != 1)} to {output}.")
