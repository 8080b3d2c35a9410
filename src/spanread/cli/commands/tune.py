"""`spanread tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spanread.cli.data_options import data_argument, data_options, output_option

if TYPE_CHECKING:
    from spanread.skimming.tuning import Trial


@click.command("tune")
@data_argument
@output_option("DIR")
@click.option("--model", metavar="NAME", help="A Hub id or a folder. Default: the English model.")
@click.option(
    "--max-loss",
    type=float,
    default=0.5,
    show_default=True,
    help="The most points of F1 or accuracy to give up for speed.",
)
@click.option(
    "--always-answer", is_flag=True, help="Measure as the model will be used: never abstaining."
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Chooses the data to hold back.",
)
@data_options
def command(data: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Make a model faster on your data, and calibrate its scores.

    Speed needs only questions and texts. With labels, the threshold and the scores are fitted too.
    DIR becomes a folder that --model opens.

    \b
    Examples:
      spanread tune questions.jsonl -o fast
      spanread tune dev.json --model my-run -o my-run-tuned --max-loss 1
    """
    from spanread.api.tune import tune

    tuned = tune(
        data, output, **{name: value for name, value in options.items() if value is not None}
    )
    if tuned.trials:
        click.echo(f"On {tuned.held_back:,} questions, against no shortcut:")
        click.echo(
            f"  {'setting':<26}{'speed':>7}{'agreement':>11}{'expected loss':>15}{'score':>8}"
        )
    for trial in tuned.trials:
        click.echo(_row(trial) + "  <- chosen" * (trial is tuned.chosen))
    if tuned.scores:
        click.echo("On the labelled examples, cross-fitted:")
    for name, value in tuned.scores.items():
        click.echo(f"  {name:<26}{value:6.2f}")
    if tuned.calibration_error is not None:
        click.echo(f"  {'calibration error':<26}{tuned.calibration_error:6.3f}")
    click.echo(f"The model is in {output}.")


def _row(trial: "Trial") -> str:
    skimming = f"skim at {trial.price:g}" if trial.refitted else "its own probes"
    name = f"{skimming}, " * bool(trial.price) + ("int8" if trial.int8 else "float32")
    f1 = "-" if trial.f1 is None else f"{trial.f1:.2f}"
    figures = f"{trial.speed_up:>6.2f}x{trial.agreement:>11.2f}{trial.expected_loss:>15.2f}"
    return f"  {name:<26}{figures}{f1:>8}"
