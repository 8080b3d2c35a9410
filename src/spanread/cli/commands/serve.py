"""`spanread serve`."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import click

import spanread
from spanread.cli.data_options import (
    count_option,
)
from spanread.cli.reading_options import reading_options
from spanread.errors import DataError, require
from spanread.server.limits import KEY_VARIABLE, Limits

_limit = partial(count_option, show_default=True)


def _named_folders(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[tuple[str, Path]]:
    folders = []
    for value in values:
        name, _, path = value.partition("=")
        if not path or os.path.exists(value):  # noqa: PTH110
            name, path = Path(os.path.abspath(value)).name, value  # noqa: PTH100
        folders.append((name, Path(path).expanduser()))
    return folders


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    metavar="PORT",
    help="0 takes any that is free.",
)
@click.option(
    "--documents",
    "folders",
    multiple=True,
    metavar="[NAME=]FOLDER",
    callback=_named_folders,
    help="Load documents once, as a collection with the folder's name. Repeatable.",
)
@click.option(
    "--multilingual",
    is_flag=True,
    help="First download the default models for Chinese and other languages, if not cached.",
)
@click.option(
    "--options-model",
    is_flag=True,
    help="First download the default model for options and yes/no (1 GB), if it is not cached.",
)
@_limit("--max-body-mb", "body_mb", default=Limits.body_mb, help="The size of the largest request.")
@_limit("--max-questions", "questions", default=Limits.questions, help="The most in a request.")
@_limit(
    "--max-queue",
    "queue",
    type=click.IntRange(min=0),
    default=Limits.queue,
    help="The most requests that wait in each lane.",
)
@_limit(
    "--max-grid-mb",
    "grid_mb",
    default=Limits.grid_mb,
    help="The memory for the encoded documents of the page's grids.",
)
@_limit(
    "--max-collections-mb",
    "collections_mb",
    default=Limits.collections_mb,
    help="The text in all the collections together.",
)
@reading_options
def command(
    host: str,
    port: int,
    folders: list[tuple[str, Path]],
    multilingual: bool,
    options_model: bool,
    reading: dict[str, Any],
    **limits: int,
) -> None:
    """Answer over HTTP, and in a page for the browser.

    Serves the page at /, POST /v1/answers, /v1/collections, GET /health and the API's
    documentation at /docs. Any address but loopback needs an API key, in the environment
    variable SPANREAD_API_KEY.

    \b
    Examples:
      spanread serve
      spanread serve --model my-run --port 9000
      spanread serve --documents contracts/
      SPANREAD_API_KEY=... spanread serve --host 0.0.0.0
    """
    require("serve", "The server", "fastapi", "fastapi_offline", "uvicorn")
    from spanread.server.collections import load_folders
    from spanread.server.guard import is_loopback
    from spanread.server.routes import create_app
    from spanread.server.running import bind, run, warm_up, with_models_open

    if (multilingual or options_model) and "model" in reading:
        flag = "--multilingual" if multilingual else "--options-model"
        raise DataError(f"{flag} is for the default models. Leave it out with --model.")
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    if key and not (key.isascii() and key.isprintable()):
        raise DataError(f"{KEY_VARIABLE} cannot go in an HTTP header. Use printable ASCII.")
    with bind(host, port, key) as bound:
        limited = Limits(**limits)
        fixed = load_folders(folders, limited)
        reader = with_models_open(spanread.Reader.load(**reading), multilingual, options_model)
        if "llm" not in reading:
            warm_up(reader)
        local, private = is_loopback(host), _private_prefixes(reading)
        app = create_app(reader, limited, key=key, local=local, private=private, fixed=fixed)
        run(app, bound)


def _private_prefixes(reading: dict[str, Any]) -> list[str]:
    """The prefixes of the paths and addresses that must be hidden in errors sent to clients."""
    if url := reading.get("llm"):
        return ["/".join(url.strip().split("/")[:3])]
    model = reading.get("model")
    names = [str(Path(model).expanduser().resolve()), str(Path(model)), model] if model else []
    return sorted((name for name in names if len(Path(name).parts) > 1), key=len, reverse=True)
