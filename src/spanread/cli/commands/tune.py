"""`spanread tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import spanread
from spanread.cli.data_options import data_argument, data_options, int_option, output_option
from spanread.cli.display import echo_scores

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
@int_option("--seed", type=click.IntRange(min=0), default=0, help="Chooses the data to hold back.")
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

    given = {name: value for name, value in options.items() if value is not None}
    tuned = spanread.tune(data, output, **given)
    if tuned.trials:
        click.echo(f"On {tuned.held_back:,} questions, against no shortcut:")
        click.echo(
            f"  {'setting':<26}{'speed':>7}{'agreement':>11}{'expected loss':>15}{'score':>8}"
        )
    for trial in tuned.trials:
        click.echo(_row(trial) + "  <- chosen" * (trial is tuned.chosen))
    echo_scores("On the labelled examples, cross-fitted:", tuned.scores, tuned.calibration_error)
    click.echo(f"The model is in {output}.")


def _row(trial: "Trial") -> str:
    skimming = f"skim at {trial.pruning_threshold:g}" if trial.refitted else "its own probes"
    name = f"{skimming}, " * bool(trial.pruning_threshold) + ("int8" if trial.int8 else "float32")
    f1 = "-" if trial.f1 is None else f"{trial.f1:.2f}"
    figures = f"{trial.speed_up:>6.2f}x{trial.agreement:>11.2f}{trial.expected_loss:>15.2f}"
    return f"  {name:<26}{figures}{f1:>8}"
