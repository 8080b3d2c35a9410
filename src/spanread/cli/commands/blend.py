"""`spanread blend`."""

from pathlib import Path
from typing import Any

import click

import spanread
from spanread.cli.data_options import PATH, data_options, output_option


@click.command("blend")
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@output_option("DIR")
@click.option("--stacker", is_flag=True, help="Fit a LightGBM stacker in place of weights.")
@click.option("--metric", metavar="NAME", help="The threshold's metric. Default: by the data.")
@click.option(
    "--dev",
    multiple=True,
    type=PATH,
    metavar="DATA",
    help="For runs without folds: labelled data that none of them learned from.",
)
@click.option("--device", metavar="NAME", help="Where to read --dev: cpu, cuda, mps or npu.")
@data_options
def command(runs: tuple[str, ...], output: Path, dev: tuple[Path, ...], **options: Any) -> None:
    """Combine runs into one model, whatever their tokenizers.

    The runs have the same data and folds. Weights and thresholds are fitted on their out-of-fold
    predictions. DIR becomes a folder that --model opens, and that needs the runs no more.

    \b
    Examples:
      spanread blend runs/deberta runs/roberta -o blended
      spanread blend runs/deberta runs/roberta -o stacked --stacker
      spanread blend first-model second-model --dev dev.jsonl -o blended
    """
    result = spanread.blend(runs, output, dev=dev or None, **options)
    key = result.judged_by
    click.echo(f"{result.metric}, cross-fitted on {result.examples:,} examples:")
    click.echo(f"  {'weight':>6}{key:>10}{'95% interval':>18}")
    for one in result.members:
        weight = "-" if one.weight is None else f"{one.weight:.2f}"
        name = one.run + " (left out)" * (one.weight == 0)
        click.echo(_row(weight, f"{one.scores[key]:.2f}", one.intervals.get(key), name))
    click.echo(_row("", f"{result.scores[key]:.2f}", result.intervals.get(key), "the blend"))
    click.echo(_row("", f"{result.gain:+.2f}", result.gain_interval, "against the best run"))
    click.echo(f"The model is in {output}.")


def _row(weight: str, score: str, interval: tuple[float, float] | None, name: str) -> str:
    between = "{:.2f} to {:.2f}".format(*interval) if interval else "-"
    return f"  {weight:>6}{score:>10}{between:>18}  {name}"
