"""Starting the server: its socket, its models and uvicorn."""

import logging
import os
import signal
import socket

import uvicorn
from fastapi import FastAPI

from spanread.errors import DataError, ModelError
from spanread.heads.fields.reader import FieldsReader
from spanread.heads.registry import HEADS
from spanread.models.hub import OPTIONS_MODEL, is_cached
from spanread.models.machine import cores
from spanread.reading.default import DefaultReader
from spanread.reading.languages import other_models
from spanread.reading.reader import BaseReader
from spanread.records import Document, Example
from spanread.server.guard import is_loopback
from spanread.server.limits import KEY_VARIABLE

logger = logging.getLogger(__name__)


def bind(host: str, port: int, key: str | None) -> socket.socket:
    """A socket at the address. It refuses connections until the server runs."""
    if key is None and not is_loopback(host):
        raise DataError(
            f"--host {host} is not a loopback address, so it needs an API key. "
            f"Put a long random one in the environment variable {KEY_VARIABLE}."
        )
    # asyncio turns off Nagle's algorithm only on sockets that name their protocol.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    bound = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        bound.bind((host, port))
    except (OSError, TypeError) as error:
        bound.close()
        raise DataError(
            f"Cannot listen on {host}, port {port} ({getattr(error, 'strerror', error)}). "
            "Give another --host or --port."
        ) from None
    return bound


def with_models_open(reader: BaseReader, multilingual: bool, options: bool = False) -> BaseReader:
    """Open the default reader's models now, so that no request has to download or open one."""
    if isinstance(reader, FieldsReader):
        reader.ordinary = with_models_open(reader.ordinary, multilingual, options)
    if not isinstance(reader, DefaultReader):
        return reader
    downloads = dict.fromkeys(other_models(), multilingual) | {OPTIONS_MODEL: options}
    names = [name for name, download in downloads.items() if download or is_cached(name)]
    others = {name: reader.open_model(name) for name in names}

    def opened(name: str) -> BaseReader:
        if name not in others:
            flag = "--options-model" if name == OPTIONS_MODEL else "--multilingual"
            raise ModelError(
                f"a server downloads nothing during a request. Start it with {flag}, "
                "or with a --model that reads such questions."
            )
        return others[name]

    return DefaultReader(reader.english, opened)


def warm_up(reader: BaseReader) -> None:
    """Run the model on one window and then on many, so that no request waits for its set-up."""
    question = (reader.settings.questions or ["Which?"])[0]
    head = HEADS.get(reader.head or "")
    choices = ["a", "b"] if head and head.takes_options else None
    for count in 1, 2 * cores():
        texts = (f"Text {number} of {count}." for number in range(count))
        list(reader.predict(Example(question=question, context=t, choices=choices) for t in texts))
    # Several documents at once open the model that ranks passages, if the reader has one.
    several = tuple(Document(f"Text {number}.", number) for number in range(3))
    list(reader.predict([Example(question=question, documents=several, choices=choices)]))


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.server_state.tasks:
            logger.info("Finishing the requests in hand. Ctrl+C now gives them up.")
        await super().shutdown(sockets)


def run(app: FastAPI, bound: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM, and then finish the requests in hand."""
    config = uvicorn.Config(
        app,
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        http="h11",  # httptools, which uvicorn would take if it is there, lets headers be endless.
        ws="none",
        lifespan="off",
        timeout_keep_alive=75,
    )
    server = _Server(config)
    # uvicorn ends by raising the signal again, for the handler that it found.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    bound.listen(config.backlog)
    host, port = bound.getsockname()[:2]
    logger.info(
        "Serving on http://%s:%d (Ctrl+C stops it).", f"[{host}]" if ":" in host else host, port
    )
    server.run([bound])
