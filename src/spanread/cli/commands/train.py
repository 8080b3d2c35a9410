"""`spanread train`."""

import os
import tomllib
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spanread.cli.data_options import data_options, output_option
from spanread.cli.progress import progress

if TYPE_CHECKING:
    from spanread.api.train import Trained

_DATA = click.Path(exists=True, path_type=Path)


def _keys(_context: click.Context, _option: click.Parameter, pairs: list[str]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE, as in learning_rate=3e-5.")
        try:
            keys |= tomllib.loads(pair)
        except tomllib.TOMLDecodeError:  # A bare word.
            keys[key.strip()] = value.strip()
    return keys


@click.command("train")
@click.argument("data", nargs=-1, type=_DATA)
@output_option("RUN")
@click.option(
    "--dev", multiple=True, type=_DATA, help="Data to score on. Default: a tenth of the documents."
)
@click.option(
    "--base", metavar="MODEL", help="A Hub id or folder to start from. Default: by the data."
)
@click.option("--head", type=click.Choice(["span", "tag", "choice"]), help="Default: by the data.")
@click.option("--layers", type=int, metavar="N", help="Keep only the base's first N layers.")
@click.option(
    "--joint", is_flag=True, default=None, help="Span head: condition the end on the start."
)
@click.option(
    "--epochs", type=int, metavar="N", help="Default: by the head and the amount of data."
)
@click.option("--seed", type=int, metavar="N", help="Default: 0.")
@click.option(
    "--folds", type=int, metavar="K", help="Cross-validate. RUN averages the K folds' models."
)
@click.option(
    "--adapt",
    "adapt_epochs",
    type=int,
    metavar="N",
    help="First, N epochs of masked-language training on the texts.",
)
@click.option(
    "--unlabelled",
    multiple=True,
    type=_DATA,
    help="Examples or documents for a teacher to label, and for --adapt.",
)
@click.option(
    "--teacher",
    metavar="MODEL",
    help="Any model, run or blend. Default: one that is first trained on DATA.",
)
@click.option("--llm", metavar="URL", help="An OpenAI-compatible endpoint that serves the teacher.")
@click.option("--rounds", type=int, metavar="N", help="Rounds of pseudo-labelling. Default: 1.")
@click.option("--pseudo-labels", type=click.Choice(["soft", "hard"]), help="Default: soft.")
@click.option("--device", metavar="NAME", help="cpu, cuda, mps or npu.")
@click.option(
    "--report-to",
    multiple=True,
    type=click.Choice(["tensorboard", "wandb"]),
    help="Also log there.",
)
@click.option(
    "--recipe", type=_DATA, metavar="FILE.toml", help="Settings, which the options override."
)
@click.option(
    "--set",
    "keys",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_keys,
    help="Any recipe key. Repeatable.",
)
@data_options
def command(
    data: tuple[Path, ...],
    output: Path,
    dev: tuple[Path, ...],
    unlabelled: tuple[Path, ...],
    keys: dict[str, Any],
    **options: Any,
) -> None:
    """Train a reader on labelled data.

    RUN becomes a folder that --model opens. If a run is stopped, the same command resumes it.

    \b
    Examples:
      spanread train reviewed.csv -o my-reader
      spanread train nbme/ -o run --recipe recipes/nbme.toml
      spanread train train.json --dev dev.json -o run --base google-bert/bert-base-chinese
      spanread train nbme/ -o run --folds 5 --adapt 3 --unlabelled nbme/patient_notes.csv
      spanread train --unlabelled notes/ --teacher my-blend -o small
    """
    from spanread.api.train import train

    if taken := keys.keys() & signature(train).parameters.keys():
        raise click.BadParameter(f"{taken.pop()} is not a recipe key.", param_hint="--set")
    if not (data or unlabelled):
        raise click.UsageError("Missing argument 'DATA...'.")
    given = {name: value for name, value in options.items() if value not in (None, ())}
    given |= {"dev": dev or None, "unlabelled": unlabelled or None}
    trained = train(data or None, output, progress=progress, **keys | given)
    if os.environ.get("RANK", "0") == "0":
        _show(trained)
        click.echo(f"The model is in {output}.")


def _show(trained: "Trained") -> None:
    for number, scores in enumerate(trained.folds, 1):
        click.echo(f"Fold {number}: " + ", ".join(f"{k} {v:.2f}" for k, v in scores.items()))
    if trained.scores:
        click.echo(f"{'Out-of-fold' if trained.folds else 'Dev'} scores ({trained.metric})")
    for name, value in trained.scores.items():
        aside = ""
        if trained.before and name in trained.before:
            aside = f"  (before training: {trained.before[name]:.2f})"
        elif name in trained.intervals:
            aside = "  (95%: {:.2f} to {:.2f})".format(*trained.intervals[name])
        click.echo(f"  {name:<26}{value:6.2f}{aside}")
    if trained.calibration_error is not None:
        click.echo(f"  {'calibration error':<26}{trained.calibration_error:6.3f}")
    if trained.dev_scores:
        click.echo(f"Dev scores of the averaged model ({trained.metric})")
        for name, value in trained.dev_scores.items():
            click.echo(f"  {name:<26}{value:6.2f}")
