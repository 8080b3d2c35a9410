"""The arguments and options that several commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from spanread.documents.decoding import using_encoding

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(exists=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

data_argument = click.argument("data", nargs=-1, required=True, type=PATH)
device_option = click.option("--device", metavar="NAME", help="cpu, cuda, mps or npu.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
empty_negatives_option = click.option(
    "--empty-negatives",
    is_flag=True,
    help="Take a text with no label at all in a doccano export as a negative, not as unlabelled.",
)
questions_option = click.option(
    "--questions", type=FILE, help="The fields of a grid: a table of question, name and type."
)
# An integer option that is None unless it is given.
int_option = partial(click.option, type=int, metavar="N")
count_option = partial(int_option, type=click.IntRange(min=1))


def _use_encoding(context: click.Context, _option: click.Parameter, name: str | None) -> None:
    if name is not None:
        # The root's context is closed even if a later argument is refused.
        context.find_root().with_resource(using_encoding(name))


ENCODING = click.Option(
    ["--encoding"],
    metavar="NAME",
    expose_value=False,
    callback=_use_encoding,
    help="The encoding of text files that are not UTF-8, such as cp1252 or gbk. Default: detected.",
)


def output_option(metavar: str, help: str = "The folder to write.") -> Callable[[Command], Command]:
    return click.option(
        "-o", "--output", required=True, type=click.Path(path_type=Path), metavar=metavar, help=help
    )


def data_options(command: Command) -> Command:
    """Add the parameters `columns` and `corrections`, to be passed on to `load` or `stream`."""
    command = click.option(
        "--corrections", type=FILE, help="A table or JSONL file of ids and their corrected labels."
    )(command)
    return click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="FIELD=NAME",
        callback=_pairs,
        help="Read a field from a column of another name, as in context=passage. Repeatable.",
    )(command)


def _pairs(_context: click.Context, _option: click.Parameter, values: list[str]) -> dict[str, str]:
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f"{value!r} is not FIELD=NAME, as in context=passage.")
    return dict(value.split("=", 1) for value in values)
