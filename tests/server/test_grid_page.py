"""The grid page, in Chromium and with the default model."""

import csv
import io
import secrets
import tempfile
import zipfile

import openpyxl
import pytest
from playwright.sync_api import expect
from servers import serving

from spanread import Document, Reader
from spanread.data.questions import Field
from spanread.server.limits import Limits
from spanread.server.workspaces import Workspaces

NAMES = "Ada Quill", "Ben Okoro", "Cleo Marsh", "Dov Harel", "Eva Lindt", "Finn Adair"
# The reader takes the question to mean the seller. Only the corrections say that it is the driver.
FIELDS = [
    {"name": "person", "question": "Who sold the goods?", "type": "text"},
    {"name": "day", "question": "On what date were they sold?", "type": "date"},
]


def note(n):
    return (
        f"🙂 <b>𠮷</b> Note {n}\r\nThe goods were sold by Hugo Brandt on {n + 13} March 2024.\r\n"
        f"Driver: {NAMES[n]}\r\nKeep them dry."
    )


def files(count):
    return [
        {"name": f"{n}.txt", "mimeType": "text/plain", "buffer": note(n).encode()}
        for n in range(count)
    ]


@pytest.fixture(scope="module")
def client(default_reader):
    with serving(default_reader) as client:
        yield client


@pytest.fixture(scope="module")
def url(client):
    return f"{client.base_url}/grid"


def fill(page, given):
    for at, field in enumerate(FIELDS):
        page.locator("[name=name]").nth(at).fill(field["name"])
        page.locator("[name=question]").nth(at).fill(field["question"])
        page.click("#more")
    page.set_input_files("#file", given)
    expect(page.locator("thead")).to_contain_text("daydate")
    expect(page.locator("#status")).to_have_text(f"0 of {len(given)} rows reviewed")


def cell(page, row, field=0):
    return page.locator("#table tbody tr").nth(row).locator("td").nth(1 + field)


def select(page, words):
    page.evaluate(
        "words => { getSelection().collapse(document.getElementById('view'), 0); find(words) }",
        words,
    )
    page.click("#use")


def download(page, button):
    with page.expect_download() as coming:
        page.click(button)
    return io.BytesIO(coming.value.path().read_bytes())


def test_corrected_rows_teach_the_rest_and_are_exported(page, tmp_path, monkeypatch):
    fill(page, files(6))
    cell(page, 0).click()
    expect(page.locator("#view mark")).to_have_text("Hugo Brandt")
    select(page, NAMES[0])
    expect(page.locator("#view mark")).to_have_text(NAMES[0])
    page.click("#next")
    for name in NAMES[1:5]:
        page.keyboard.type(name)
        for key in "Enter", "Space", "ArrowDown":
            page.keyboard.press(key)
    page.click("#learn")
    expect(page.locator("#status")).to_contain_text("Learned from 5 rows · 1 cell changed")
    expect(cell(page, 5)).to_have_text(NAMES[5])
    expect(page.locator("thead")).to_contain_text("datescore 100")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "no scratch file can be made"))
    rows = list(csv.reader(io.TextIOWrapper(download(page, "#csv"), "utf-8-sig")))
    assert rows[0] == ["document", "person", "day", "reviewed"]
    assert rows[5:] == [
        ["4.txt", NAMES[4], "2024-03-17", "x"],
        ["5.txt", NAMES[5], "2024-03-18", ""],
    ]
    assert openpyxl.load_workbook(download(page, "#xlsx")).active["B2"].value == NAMES[0]
    zipfile.ZipFile(download(page, "#model")).extractall(tmp_path)
    monkeypatch.undo()
    example = Field(**FIELDS[0]).example(Document(note(5)), 1)
    assert next(Reader.load(tmp_path).predict([example])).answers[0].value == NAMES[5]


def test_a_reload_and_a_server_that_forgot_lose_nothing(page, browser, client, url):
    page.set_viewport_size({"width": 390, "height": 800})
    fill(page, [*files(2), {"name": "bad.pdf", "mimeType": "text/plain", "buffer": b"\0\1"}])
    expect(page.locator("tbody .failed")).to_have_count(1)
    page.get_by_label("0.txt is reviewed").check()
    with page.expect_request("**/learn") as sent:
        page.click("#learn")
    expect(page.locator("#status")).to_contain_text("Learned from 1 row")
    cell(page, 1, 1).click()
    page.fill("#value", "2 May 1999")
    client.post("/page/grid/forget", json={"workspace": sent.value.post_data_json["workspace"]})
    page.reload()
    expect(cell(page, 1, 1)).to_have_text("2 May 1999")
    expect(page.locator("#fault")).to_contain_text("is not in 1.txt")
    expect(page.get_by_label("0.txt is reviewed")).to_be_checked()
    assert zipfile.ZipFile(download(page, "#model")).namelist()
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    with browser.new_page() as stranger:
        stranger.goto(url)
        expect(stranger.locator("[name=question]")).to_be_empty()
        expect(stranger.locator("#empty")).to_be_visible()
    page.context.new_page().goto(url)
    expect(page.locator("#displaced")).to_be_visible()


def learning(*texts):
    rows = [{"document": {"text": text}, "cells": ["Hugo Brandt", None]} for text in texts]
    keys = {"workspace": secrets.token_hex(16), "model": secrets.token_hex(16)}
    return keys | {"fields": FIELDS, "rows": rows}


def test_a_model_is_only_its_visitors(client):
    mine = learning(note(0))
    assert client.post("/page/grid/learn", json=mine).status_code == 200
    theirs = mine | {"workspace": secrets.token_hex(16)}
    assert client.post("/page/grid/model", json=theirs).status_code == 409
    client.post("/page/grid/forget", json=theirs)
    assert client.post("/page/grid/model", json=mine).status_code == 200


def test_rows_that_cannot_fit_in_memory_are_refused(default_reader):
    with serving(default_reader, Limits(grid_mb=1)) as client:
        reply = client.post("/page/grid/learn", json=learning(note(0) * 100))
    assert (reply.status_code, "--max-grid-mb" in reply.text) == (413, True)


def test_the_least_recent_visitor_gives_up_memory(default_reader):
    workspaces, spaces = Workspaces(default_reader, Limits(grid_mb=1)), []
    for n in range(4):
        document = Document(note(n) * 7)
        spaces.append(workspaces.open(str(n)))
        workspaces.make_room(spaces[n], [document])
        spaces[n].learner.encode([Field(**FIELDS[0]).example(document, 1)])
    held = [space.learner.nbytes for space in spaces]
    assert held[0] == 0 < held[3] <= sum(held) <= 10**6
