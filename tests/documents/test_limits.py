"""Input past a limit is refused by a process that could not have held it."""

import io
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from spanread import DataError, load
from spanread.documents import decoding, limits
from spanread.documents.loading import read_stream

CAPPED = """
import resource, sys
from spanread import DataError
from spanread import load
from spanread import load_documents
resource.setrlimit(resource.RLIMIT_DATA, (500 * 2**20,) * 2)
read = load if sys.argv[1].endswith(("json", "jsonl", "csv", "xlsx")) else load_documents
try:
    read(sys.argv[1])
except DataError as error:
    print(error)
"""


def sparse(start, size):
    """The rest is zeros that take no room on disk."""

    def write(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(size)

    return write


def archive(size):
    """An Office file with one part, which says that it unpacks to `size`."""

    def write(path):
        with zipfile.ZipFile(path, "w") as packed:
            packed.writestr("word/document.xml", "<a/>")
        content = bytearray(path.read_bytes())
        struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, size)
        path.write_bytes(content)

    return write


def holding(make):
    return lambda path: path.write_bytes(make())


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
@pytest.mark.parametrize(
    ("name", "write", "limit"),
    [
        ("a.txt", sparse(b"", 10**10), limits.TEXT_FILE),
        ("a.docx", sparse(b"PK", 10**10), limits.DOCUMENT_FILE),
        ("a.docx", archive(2 * 10**8), limits.MARKUP),
        ("a.xlsx", archive(4 * 10**9), limits.UNPACKED),
        ("a.html", holding(lambda: b"<div>" * 10**6), limits.HTML_DEPTH),
        ("a.html", holding(lambda: b"<p>a" * 6 * 10**6), limits.HTML_TAGS),
        (
            "a.html",
            holding(lambda: b"<table><tr>" + b"<td colspan=999>a" * 4000 + b"<tr>" * 9),
            limits.TABLE_CELLS,
        ),
        (
            "a.html",
            holding(lambda: b"<style>" + b"i{top:0}" * 3000 + b"</style>" + b"<br>" * 4 * 10**5),
            limits.HTML_STYLING,
        ),
        ("a.jsonl", sparse(b'{"context": "' + b"a" * 5 * 10**6, 10**10), limits.RECORD),
        ("a.json", sparse(b"[\n" + b"{},\n" * 2 * 10**6, 10**10), limits.JSON_FILE),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_needs_little_memory(tmp_path, name, write, limit):
    write(tmp_path / name)
    command = [sys.executable, "-c", CAPPED, tmp_path / name]
    said = subprocess.check_output(command, text=True, timeout=60)
    (tmp_path / name).unlink()
    assert name in said and f"over the limit of {limit}" in said


def test_an_endless_upload_is_refused():
    class Endless(io.RawIOBase):
        def read(self, size):
            return b"a" * size

    with pytest.raises(DataError, match="over the limit of 50 MB"):
        read_stream(Endless(), "a.txt")


def test_a_part_that_is_longer_than_it_says_is_refused(tmp_path):
    archive(2)(tmp_path / "a.xlsx")
    with pytest.raises(DataError, match="a part of it is damaged"):
        load(tmp_path / "a.xlsx")


@pytest.mark.parametrize("others", [0, 500])
def test_a_parquet_row_is_limited_but_its_file_is_not(tmp_path, monkeypatch, others):
    monkeypatch.setattr(limits, "RECORD", limits.RECORD._replace(most=1000))
    rows = [{"question": "Who?", "context": f"text number {n}"} for n in range(others + 1)]
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert len(load(tmp_path / "a.parquet")) == others + 1
    rows[-1]["context"] = "a" * 5000
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    with pytest.raises(DataError, match=r"A row of .* over the limit of 1,000"):
        load(tmp_path / "a.parquet")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_long_lines_are_read_whole(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(decoding, "_BLOCK", 4)
    text = "".join("仓" * length + ending for length in range(12)) + "last"
    (tmp_path / "a.csv").write_bytes(text.encode())
    lines = list(decoding.read_lines(tmp_path / "a.csv"))
    assert "".join(lines) == text
    assert [line.strip() for line in lines if line.strip()] == text.split()


def test_the_docs_state_each_limit():
    page = (Path(__file__).parents[2] / "docs/documents.md").read_text("utf-8")
    stated = [limit for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    assert [limit for limit in stated if f"| {limit} |" not in page] == []
