"""Processes that read PDFs and images within limits on memory and time.

A small file can unpack to any size, in more ways than could be checked beforehand. So the reading
is done by a process that watches its own use and exits when it passes a limit. That process is
kept for the next file. It is a fresh interpreter, so the caller's script is never imported again.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from spanread.documents import limits
from spanread.errors import DataError, SpanreadError

WAY_OUT = "Split it into smaller files, or print it to a new PDF."
_SERVING = "spanread.documents.pdf.serving"

# "pictured" and "unread" pages need OCR, which is not installed. The first has some text besides.
Source = Literal["text", "ocr", "pictured", "unread"]


class Page(NamedTuple):
    blocks: list[tuple[str, float, bool]]  # The text, its size (0 for a table), and if it is bold.
    source: Source


class Caps(NamedTuple):
    """The limits on reading a file. Seconds are CPU time, which a busy machine does not add to."""

    megabytes: int = 1000
    page_seconds: float = 30
    file_seconds: float = 300
    ocr_megabytes: int = 3000
    ocr_page_seconds: float = 300
    ocr_pages: int = 2000


CAPS = Caps()

_idle: list["subprocess.Popen[bytes]"] = []
_turns = threading.BoundedSemaphore(min(4, os.cpu_count() or 1))


def read_pages(kind: Literal["pdf", "image"], content: bytes, name: str, ocr: bool) -> list[Page]:
    """Have a worker read a file. Several threads may call this at once."""
    request = {"kind": kind, "size": len(content), "name": name, "ocr": ocr, "caps": CAPS}
    request["characters"] = limits.DOCUMENT_TEXT.most
    with _turns:
        worker = _take()
        assert worker.stdin and worker.stdout
        reply: dict[str, Any] = {}
        try:
            with suppress(OSError, ValueError):  # The worker has died.
                worker.stdin.writelines([json.dumps(request).encode(), b"\n", content])
                worker.stdin.flush()
                reply = json.loads(worker.stdout.readline())
        finally:
            if reply.get("reusable"):
                _idle.append(worker)
            else:
                _stop(worker)
    if "pages" not in reply:
        raise DataError(reply.get("error", f"{name} is damaged: it crashed its reader. {WAY_OUT}"))
    return [Page(*page) for page in reply["pages"]]


def _take() -> "subprocess.Popen[bytes]":
    with suppress(IndexError):
        while (worker := _idle.pop()).poll() is not None:
            _stop(worker)
        return worker
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    worker = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {_SERVING} as s; s.serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # Ctrl-C is for the caller to handle.
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    assert worker.stdout
    said = b""
    while said != b"ready\n" and (said := worker.stdout.readline()):
        pass
    if not said:
        _stop(worker)
        raise SpanreadError(
            f"The process that reads PDFs could not start. To see why, run: "
            f'{sys.executable} -c "import {_SERVING}"'
        )
    return worker


def _stop(worker: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), worker:
        worker.kill()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _stop(_idle.pop())


def _forget() -> None:
    """A forked process must not share its parent's workers."""
    global _turns
    _idle.clear()
    _turns = threading.BoundedSemaphore(min(4, os.cpu_count() or 1))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
