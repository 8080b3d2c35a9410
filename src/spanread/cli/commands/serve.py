"""`spanread serve`."""

import os
from functools import partial
from pathlib import Path

import click

from spanread.cli.reading_options import Reading, reading_options
from spanread.errors import DataError, require
from spanread.server.limits import KEY_VARIABLE, Limits

_limit = partial(click.option, type=click.IntRange(min=1), metavar="N", show_default=True)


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
    "--multilingual",
    is_flag=True,
    help="First download the default model for Chinese and other scripts, if it is not cached.",
)
@_limit("--max-body-mb", default=Limits.body_mb, help="The size of the largest request.")
@_limit("--max-questions", default=Limits.questions, help="The most questions in a request.")
@_limit(
    "--max-queue",
    type=click.IntRange(min=0),
    default=Limits.queue,
    help="The most requests that wait in each lane.",
)
@reading_options
def command(
    host: str,
    port: int,
    multilingual: bool,
    max_body_mb: int,
    max_questions: int,
    max_queue: int,
    reading: Reading,
) -> None:
    """Answer over HTTP, and in a page for the browser.

    Serves the page at /, POST /v1/answers, GET /health and the API's documentation at /docs.
    Any address but loopback needs an API key, in the environment variable SPANREAD_API_KEY.

    \b
    Examples:
      spanread serve
      spanread serve --model my-run --port 9000
      SPANREAD_API_KEY=... spanread serve --host 0.0.0.0
    """
    require("serve", "The server", "fastapi", "fastapi_offline", "uvicorn")
    from spanread.server.guard import is_loopback
    from spanread.server.routes import create_app
    from spanread.server.running import claim, run, warm_up, with_models_open

    if multilingual and "model" in reading.given:
        raise DataError("--multilingual is for the default models. Leave it out with --model.")
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    if key and not (key.isascii() and key.isprintable()):
        raise DataError(f"{KEY_VARIABLE} cannot go in an HTTP header. Use printable ASCII.")
    with claim(host, port, key) as claimed:
        reader = with_models_open(reading.open(), multilingual)
        if "llm" not in reading.given:
            warm_up(reader)
        app = create_app(
            reader,
            Limits(max_body_mb, max_questions, max_queue),
            key=key,
            local=is_loopback(host),
            private=_private(reading),
        )
        run(app, claimed)


def _private(reading: Reading) -> list[str]:
    """The starts of paths and addresses that a reader's errors give, and clients may not see."""
    if url := reading.given.get("llm"):
        return ["/".join(url.strip().split("/")[:3])]
    model = reading.given.get("model")
    names = [str(Path(model).expanduser().resolve()), str(Path(model)), model] if model else []
    return sorted((name for name in names if len(Path(name).parts) > 1), key=len, reverse=True)
