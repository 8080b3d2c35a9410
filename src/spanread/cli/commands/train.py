"""`spanread train`."""

import os
import tomllib
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import spanread
from spanread.cli.data_options import (
    PATH,
    data_options,
    device_option,
    int_option,
    output_option,
    questions_option,
)
from spanread.cli.display import echo_scores
from spanread.cli.progress import progress

if TYPE_CHECKING:
    from spanread.api.fields import TrainedFields
    from spanread.api.train import Trained


def _recipe_keys(
    _context: click.Context, _option: click.Parameter, pairs: list[str]
) -> dict[str, Any]:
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
@click.argument("data", nargs=-1, type=PATH)
@output_option("RUN")
@click.option(
    "--dev", multiple=True, type=PATH, help="Data to score on. Default: a tenth of the documents."
)
@click.option(
    "--base", metavar="MODEL", help="A Hub id or folder to start from. Default: by the data."
)
@click.option(
    "--head", metavar="NAME", help="Such as fields, span, tag or choice. Default: by the data."
)
@int_option("--layers", help="Keep only the base's first N layers.")
@int_option("--lora", metavar="RANK", help="Train a small LoRA adapter of this rank, such as 16.")
@int_option("--frozen-layers", help="Leave the embeddings and the lowest N layers as they are.")
@int_option("--crop", help="Span head: train on about N tokens around each answer, such as 128.")
@click.option(
    "--joint", is_flag=True, default=None, help="Span head: condition the end on the start."
)
@int_option("--epochs", help="Default: by the head and the amount of data.")
@int_option("--seed", help="Default: 0.")
@int_option("--folds", metavar="K", help="Cross-validate. RUN averages the K folds' models.")
@int_option(
    "--adapt", "adapt_epochs", help="First, N epochs of masked-language training on the texts."
)
@click.option(
    "--unlabelled",
    multiple=True,
    type=PATH,
    help="Examples or documents for a teacher to label, and for --adapt.",
)
@click.option(
    "--teacher",
    metavar="MODEL",
    help="Any model, run or blend. Default: one that is first trained on DATA.",
)
@click.option("--llm", metavar="URL", help="An OpenAI-compatible endpoint that serves the teacher.")
@int_option("--rounds", help="Rounds of pseudo-labelling. Default: 1.")
@click.option("--pseudo-labels", type=click.Choice(["soft", "hard"]), help="Default: soft.")
@device_option
@click.option(
    "--report-to",
    multiple=True,
    type=click.Choice(["tensorboard", "wandb"]),
    help="Also log there.",
)
@click.option(
    "--recipe", type=PATH, metavar="FILE.toml", help="Settings, which the options override."
)
@click.option(
    "--set",
    "keys",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_recipe_keys,
    help="Any recipe key. Repeatable.",
)
@questions_option
@data_options
def command(data: tuple[Path, ...], output: Path, keys: dict[str, Any], **options: Any) -> None:
    """Train a reader on labelled data.

    RUN becomes a folder that --model opens. A grid or a reviewed table is learned in seconds, in
    the base install. Other data, or another --head, fine-tunes a model; if such a run is stopped,
    the same command resumes it.

    \b
    Examples:
      spanread train grid.csv --questions fields.csv -o my-fields
      spanread train reviewed.csv -o my-reader --head span
      spanread train nbme/ -o run --recipe recipes/nbme.toml
      spanread train train.json --dev dev.json -o run --base google-bert/bert-base-chinese
      spanread train nbme/ -o run --folds 5 --adapt 3 --unlabelled nbme/patient_notes.csv
      spanread train --unlabelled notes/ --teacher my-blend -o small
    """
    if taken := keys.keys() & signature(spanread.train).parameters.keys():
        raise click.BadParameter(f"{taken.pop()} is not a recipe key.", param_hint="--set")
    if not (data or options["unlabelled"]):
        raise click.UsageError("Missing argument 'DATA...'.")
    given = {name: value for name, value in options.items() if value not in (None, ())}
    trained = spanread.train(data or None, output, progress=progress, **keys | given)
    if os.environ.get("RANK", "0") == "0":
        _show(trained)
        click.echo(f"The model is in {output}.")


def _show(trained: "Trained | TrainedFields") -> None:
    from spanread.api.fields import TrainedFields

    if isinstance(trained, TrainedFields):
        click.echo("Cross-validated scores (F1; accuracy for yes/no and options)")
        for field in trained.fields:
            score = "-" if field.score is None else f"{field.score:.1f}"
            rows = f"{field.rows:,} row{'s' * (field.rows != 1)}"
            note = "" if field.learned else ", left to the ordinary reader"
            click.echo(f"  {field.name:<26} {score:>5}  {rows}{note}")
        return
    for number, scores in enumerate(trained.folds, 1):
        click.echo(f"Fold {number}: " + ", ".join(f"{k} {v:.2f}" for k, v in scores.items()))
    notes = {k: "  (95%: {:.2f} to {:.2f})".format(*v) for k, v in trained.intervals.items()}
    notes |= {k: f"  (before training: {v:.2f})" for k, v in (trained.before or {}).items()}
    title = f"{'Out-of-fold' if trained.folds else 'Dev'} scores ({trained.metric})"
    echo_scores(title, trained.scores, trained.calibration_error, notes)
    echo_scores(f"Dev scores of the averaged model ({trained.metric})", trained.dev_scores or {})
