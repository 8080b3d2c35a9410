"""`spanread evaluate`: official scores for a predictions file or a model."""

import json
from pathlib import Path
from typing import Any

import click

import spanread
from spanread.cli.data_options import FILE, PATH, data_options, json_option, questions_option
from spanread.cli.progress import progress
from spanread.cli.reading_options import reading_options
from spanread.cli.terminal import BAD_INPUT, printable, tell


@click.command("evaluate")
@click.argument("gold", nargs=-1, required=True, type=PATH)
@click.option(
    "--predictions",
    type=FILE,
    multiple=True,
    help="Our JSONL, JSON from id to text or to a list, a Kaggle submission or a grid. "
    "Without it, a model is run.",
)
@click.option(
    "--metric",
    metavar="NAME",
    help="squad, cmrc, char, token, multispan, accuracy, rouge, bleu or grid. "
    "Default: by the data.",
)
@click.option("--compare", type=FILE, help="Other predictions, for a paired comparison.")
@click.option(
    "--by",
    default="auto",
    metavar="FIELD",
    help="Break the scores down by question, name, group, case, title or none. "
    "Default: by the data.",
)
@click.option(
    "--resamples",
    type=click.IntRange(0, 1_000_000),
    default=1000,
    metavar="N",
    help="Bootstrap resamples; 0 for no intervals. Default: 1000.",
)
@click.option("--seed", type=int, default=0, metavar="N", help="The bootstrap's seed. Default: 0.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.html",
    help="Also write a page with the scores, plots and the worst errors.",
)
@json_option
@questions_option
@data_options
@reading_options
def command(
    gold: tuple[Path, ...],
    predictions: tuple[Path, ...],
    as_json: bool,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Score predictions, or a model, against labelled data.

    \b
    Examples:
      spanread evaluate dev.json --predictions predictions.jsonl
      spanread evaluate dev.json --model deepset/roberta-base-squad2 --json
      spanread evaluate filled.csv --questions fields.csv --predictions grid.xlsx
      spanread evaluate nbme/ --predictions new.csv --compare old.csv --report report.html
    """
    if len(predictions) > 1:
        raise click.UsageError("Give --predictions once, and a second file as --compare.")
    file = predictions[0] if predictions else None
    result = spanread.evaluate(gold, file, progress=progress, **options, **reading)
    text = json.dumps(result.to_dict(), ensure_ascii=False) if as_json else printable(str(result))
    click.echo(text)
    if options["report"]:
        tell(f"Wrote {options['report']}.")
    if file is None and "failed" in result.notes:
        click.get_current_context().exit(BAD_INPUT)
