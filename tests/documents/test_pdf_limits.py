import io
import json
import multiprocessing
import os
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from made_pdfs import drawn, lines, raw, read

from spanread import DataError
from spanread.documents import limits
from spanread.documents.pdf import pages, serving, worker

SOUND = drawn(lines("Sound."))


def packed(content, times):
    for _ in range(times):
        content = zlib.compress(content, 1)
    return raw(content.decode("latin-1"), filters=f"/Filter[{'/FlateDecode' * times}]")


@pytest.mark.parametrize(
    "make",
    [
        lambda: packed(b"0 0 m 1 1 l S " * 3 * 10**6, 1),
        lambda: packed(b" " * 3 * 10**8, 2),
    ],
    ids=["many objects", "packed twice"],
)
def test_memory_is_limited_whatever_the_filters(monkeypatch, make):
    monkeypatch.setattr(worker, "CAPS", worker.Caps(megabytes=200))
    with pytest.raises(DataError, match=r"a\.pdf is over the limit of 200 MB of memory"):
        read(make())
    assert read(SOUND).text == "Sound."


@pytest.mark.parametrize("cap", ["page_seconds", "file_seconds"])
def test_time_is_limited(monkeypatch, cap):
    monkeypatch.setattr(worker, "CAPS", worker.Caps(**{cap: 0.01}))
    with pytest.raises(DataError, match=r"a\.pdf is over the limit of 0\.01 seconds"):
        read(packed(b"0 0 m 1 1 l S " * 10**6, 1))


def test_text_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_TEXT", limits.DOCUMENT_TEXT._replace(most=12))
    assert read(drawn(lines("Ten chars."))).text == "Ten chars."
    with pytest.raises(DataError, match=r"The text of a\.pdf is over the limit of 12"):
        read(drawn(lines("Ten chars."), lines("And more.")))


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_page_that_cannot_be_read_is_named(monkeypatch, number):
    sound_pages = [[]] * (number - 1)
    monkeypatch.setattr(pages, "blocks_of", lambda *_: sound_pages.pop())
    request = {"kind": "pdf", "name": "a.pdf", "ocr": False, "caps": worker.CAPS, "characters": 99}
    reading = serving._FileReading(request, replies := io.BytesIO())
    reading.megabytes = float("inf")  # Past the limit, it would end the process of the tests.
    reading.run(drawn(*map(lines, "abc")))
    assert json.loads(replies.getvalue())["error"].startswith(f"Page {number} of a.pdf cannot be")


def test_one_worker_reads_file_after_file_and_is_replaced_if_it_dies():
    read(SOUND)
    used = worker._idle[-1]
    with pytest.raises(DataError, match="damaged"):
        read(b"junk")
    assert read(SOUND).text == "Sound." and worker._idle[-1] is used
    used.kill()
    used.wait()
    assert read(SOUND).text == "Sound."


def test_pdfs_can_be_read_from_several_threads():
    texts = [[f"File {n}, page {page}." for page in range(5)] for n in range(30)]
    files = [drawn(*map(lines, pages)) for pages in texts]
    with ThreadPoolExecutor(8) as pool:
        assert [d.text for d in pool.map(read, files)] == ["\n\f".join(pages) for pages in texts]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_processes_have_workers_of_their_own():
    read(SOUND)
    texts = [f"File {n}." for n in range(20)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert [d.text for d in pool.map(read, [drawn(lines(text)) for text in texts])] == texts
    assert read(SOUND).text == "Sound."


def test_a_script_needs_no_main_guard_and_leaves_no_process(tmp_path):
    (tmp_path / "a.pdf").write_bytes(SOUND)
    (tmp_path / "script.py").write_text(
        "import psutil, spanread\n"
        "print(spanread.load_documents('a.pdf')[0].text, psutil.Process().children()[0].pid)\n"
    )
    command = [sys.executable, "-W", "error", "script.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    text, pid = result.stdout.split()
    assert (text, result.stderr) == ("Sound.", "") and not psutil.pid_exists(int(pid))
