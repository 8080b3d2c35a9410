"""The worker's own side: it reads one file after another, and watches what that takes."""

import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import psutil

from spanread.documents import limits
from spanread.documents.pdf.pages import image_pages, pdf_pages
from spanread.documents.pdf.words import PageBlock
from spanread.documents.pdf.worker import WAY_OUT, Caps, Page, Source
from spanread.errors import SpanreadError

_MB = 10**6
_PROCESS = psutil.Process()


def serve() -> None:
    """Answer requests until the input closes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints stays out of the replies.
    replies.write(b"\nready\n")
    replies.flush()
    while line := sys.stdin.buffer.readline():
        request = json.loads(line)
        _FileReading(request, replies).run(sys.stdin.buffer.read(request["size"]))


def _megabytes() -> float:
    return float(_PROCESS.memory_info().rss / _MB)


def _plain(blocks: list[PageBlock], source: Source) -> Page:
    return Page([(block.text, block.size, block.bold) for block in blocks], source)


class _FileReading:
    def __init__(self, request: dict[str, Any], replies: BinaryIO) -> None:
        self.request, self.replies = request, replies
        self.name, self.caps = request["name"], Caps(*request["caps"])
        self.megabytes = (
            self.caps.ocr_megabytes if request["kind"] == "image" else self.caps.megabytes
        )
        self.file_deadline = time.process_time() + self.caps.file_seconds
        self.allow(self.caps.page_seconds)
        self.ocr_pages = 0
        self.done = threading.Event()

    def allow(self, seconds: float) -> None:
        self.page_deadline = time.process_time() + seconds, seconds

    def run(self, content: bytes) -> None:
        watcher = threading.Thread(target=self.watch)
        watcher.start()
        read = pdf_pages if self.request["kind"] == "pdf" else image_pages
        recognising = self.recognising if self.request["ocr"] else None
        limit = limits.DOCUMENT_TEXT._replace(most=self.request["characters"])
        pages, size = [], 0
        reply: dict[str, Any]
        try:
            for blocks, source in read(content, self.name, recognising):
                pages.append((blocks, source))
                size += sum(len(block.text) for block in blocks)
                limit.check(size, f"The text of {self.name}")
                self.allow(self.caps.page_seconds)
            reply = {"pages": [_plain(*page) for page in pages]}
        except SpanreadError as error:
            reply = {"error": str(error)}
        except Exception as error:  # One odd file must not end a run over many.
            place = f"Page {len(pages) + 1} of {self.name}"
            reply = {"error": f"{place} cannot be read ({error!r}). {WAY_OUT}"}
        self.done.set()
        watcher.join()
        # Memory that this file leaves in use would count against the next one.
        self.send(reply | {"reusable": _megabytes() < self.caps.megabytes / 2})

    @contextmanager
    def recognising(self) -> Iterator[None]:
        """OCR has limits of its own, and its time does not count towards the file's."""
        self.ocr_pages += 1
        limit = limits.Limit(self.caps.ocr_pages, "scanned pages", "Split it into smaller files.")
        limit.check(self.ocr_pages, self.name)
        self.megabytes = self.caps.ocr_megabytes
        left, self.file_deadline = self.file_deadline - time.process_time(), float("inf")
        self.allow(self.caps.ocr_page_seconds)
        yield
        self.file_deadline = time.process_time() + left
        self.allow(self.caps.page_seconds)

    def watch(self) -> None:
        """PDFium is called without the interpreter's lock, so this thread runs while it works."""
        while not self.done.wait(0.02):
            deadline, seconds = self.page_deadline
            if _megabytes() > self.megabytes:
                passed = f"{self.megabytes:,} MB of memory"
            elif time.process_time() > deadline:
                passed = f"{seconds:g} seconds for a page"
            elif time.process_time() > self.file_deadline:
                passed = f"{self.caps.file_seconds:g} seconds"
            else:
                continue
            try:
                self.send(
                    {"error": f"Reading {self.name} is over the limit of {passed}. {WAY_OUT}"}
                )
            finally:
                os._exit(1)

    def send(self, reply: dict[str, Any]) -> None:
        self.replies.write(json.dumps(reply).encode() + b"\n")
        self.replies.flush()
