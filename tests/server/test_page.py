"""The page, in Chromium."""

import base64
import csv
import json
import re
import threading
from dataclasses import replace

import made_documents
import pytest
import tasks
from click.testing import CliRunner
from playwright.sync_api import expect
from servers import PATIENCE, Dictated, echo, serving

from spanread import Answer, Document, Prediction, Reader
from spanread.cli.main import cli
from spanread.documents.loading import SUFFIXES, read_document, read_stream
from spanread.server.limits import Limits

OPENER = "spanread.server.page.read_stream"


def dictate(example):
    if example.question == "reason":
        return Prediction(
            example.id, [Answer("Because.", [(0, 2)], 1, generated=True)], unlocated=2
        )
    if example.question == "verdict":
        return Prediction(example.id, [Answer("No dogs.", [(0, 8)], 0.9, value="no")])
    if example.question == "fail":
        return Prediction(example.id, error="It <b>failed</b>.")
    if example.question == "half":
        size = len(example.sources[0].text)
        return replace(echo(example), read=0.5, unread=((0, size // 2, size),))
    if example.question == "rent":
        found = [Answer.quote(example.sources[0], [span], 0.45) for span in [(8, 10), (29, 31)]]
        return Prediction(example.id, [replace(one, rival=True) for one in found])
    if example.question == "three":
        scored = ((0, 3), 0.9), ((4, 8), 0.7), ((9, 14), 0.001)
        return Prediction(example.id, [Answer.quote(example.sources[0], [a], b) for a, b in scored])
    return echo(example)


@pytest.fixture(scope="module")
def url():
    with serving(Dictated(dictate)) as client:
        yield str(client.base_url)


def ask(page, *questions, text=None):
    if text is not None:
        page.fill("#text", text)
    page.fill("#questions", "\n".join(questions))
    page.click("#ask")
    expect(page.locator("#status")).to_contain_text("answered")


def paste(page, text):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.press("#text", "ControlOrMeta+V")


def drop(page, name, content):
    files = page.evaluate_handle(
        """([name, bytes]) => {
            const given = new DataTransfer();
            given.items.add(new File([Uint8Array.from(atob(bytes), c => c.charCodeAt())], name));
            return given;
        }""",
        [name, base64.b64encode(content).decode()],
    )
    page.dispatch_event("body", "drop", {"dataTransfer": files})


def marked(page, selector="mark"):
    return page.locator(f"#view {selector}").all_text_contents()


def export(page, kind):
    with page.expect_download() as download:
        page.click(f"#{kind}")
    return download.value.path().read_text("utf-8-sig")


def test_highlights_are_exact_and_markup_stays_text(page):
    text = "\n🙂👨‍👩‍👧 <img src=x onerror=alert(1)> 他说“𠮷田 Café”已关门。\nno fever or chills"
    ask(page, "𠮷田 Café", "no+chills", "<img src", "<i>absent</i>", text=text)
    assert page.locator("#view").text_content() == text
    assert marked(page) == ["<img src", "𠮷田 Café", "no", "chills"]
    assert page.locator("main img, .question i").count() == 0
    expect(page.locator("#results li").last).to_have_text("<i>absent</i>No answer")
    tags = page.locator(".sr-tag").evaluate_all("all => all.map(tag => tag.dataset.tag)")
    assert tags == ["3", "1", "2a", "2b"]
    page.click("#view mark:text('chills')")
    assert marked(page, ".sr-current") == ["no", "chills"]
    expect(page.locator("#results [aria-current]")).to_contain_text("0.902 linked fragments")


def test_a_value_goes_before_its_words(page):
    ask(page, "verdict", text="No dogs. Cats are fine.")
    expect(page.locator(".words")).to_have_text("no No dogs.")
    assert marked(page) == ["No dogs."]


def test_a_hundred_page_pdf(page):
    pages = [
        f"Sheet {n} begins.\n" + "The hall was swept again, and again. \n" * 55 for n in range(100)
    ]
    pages[4] = ""
    drop(page, "long.PDF", made_documents.pdf(*pages))
    expect(page.locator("#size")).to_have_text("100 pages")
    expect(page.locator("#blank")).to_contain_text("page 5.")
    ask(page, "Sheet 1 begins", "Sheet 87", "half")
    assert marked(page, ".sr-unread") == []
    page.click(".answer:has-text('Page 88')")
    expect(page.locator("mark:text('Sheet 87')")).to_be_in_viewport()
    page.click(".question:text('half')")
    expect(page.locator("#share")).to_contain_text("Read 50% of the text")
    text = page.locator("#view").text_content()
    assert "".join(marked(page, ".sr-unread")) == text[len(text) // 2 :]


@pytest.mark.parametrize(
    ("name", "content", "start"),
    [("a.txt", "🙂\r\nb\r\ncode =1+1".encode(), 11), ("a.docx", made_documents.word("🙂 =1+1"), 2)],
    ids=["text", "word"],
)
def test_exports_keep_a_files_offsets_and_run_no_formula(page, name, content, start):
    page.set_input_files("#file", {"name": name, "mimeType": "", "buffer": content})
    expect(page.locator("#name")).to_have_text(name)
    ask(page, "=1", "absent")
    found, none = json.loads(export(page, "json"))
    assert (found["answers"][0]["spans"], none["answers"]) == ([[start, start + 2]], [])
    found, none = csv.DictReader(export(page, "csv").splitlines())
    assert (found["document"], found["answer"], found["start"]) == (name, "'=1", str(start))
    assert (none["question"], none["answer"]) == ("absent", "")
    expect(page.get_by_text("an apostrophe (') goes before")).to_be_visible()


def test_options_generated_answers_and_failures(page):
    drop(page, "a.pdf", b"not one")
    expect(page.get_by_role("alert")).to_contain_text("damaged")
    page.click("summary")
    page.fill("#choices", "tea\nmilk")
    ask(page, "Which?", "reason", "fail", text="So it goes.")
    expect(page.locator("#results li")).to_contain_text(
        ["milk0.80Option 2", re.compile("own words.*2 quotations"), "It <b>failed</b>."]
    )
    assert marked(page) == ["So"]


def test_by_keyboard_alone_on_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 640})
    expect(page.locator("#text")).to_be_focused()
    page.keyboard.insert_text("tea " + "x" * 3000 + " milk")
    page.keyboard.press("Tab")
    page.keyboard.type("tea\nmilk")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#results li")).to_have_count(2)
    for key in ["Tab"] * 6 + ["ArrowDown"] * 3 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".sr-current")).to_have_text("milk")
    expect(page.locator(".sr-current")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_it_asks_for_the_key_until_it_is_right_and_does_not_keep_it(page):
    with serving(Dictated(), key="sesame") as client:
        page.goto(str(client.base_url))
        drop(page, "a.txt", b"tea or milk")
        expect(page.locator("#key")).to_be_focused()
        page.keyboard.type("barley\n")
        expect(page.get_by_role("alert")).to_contain_text("That key is wrong")
        page.keyboard.type("sesame\n")
        expect(page.locator("#view")).to_have_text("tea or milk")
        ask(page, "milk")
        page.reload()
    assert marked(page) == ["milk"]
    assert "sesame" not in page.evaluate("JSON.stringify(history.state)")


def test_the_api_docs_need_no_network(page):
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("Answer one example, or a list")).to_be_visible()


@pytest.mark.parametrize("width", [320, 390, 1280])
@pytest.mark.parametrize("line", ["Swept again. " * 9, "Swept.\n"], ids=["prose", "short lines"])
def test_one_click_brings_an_answer_into_view(page, width, line):
    page.set_viewport_size({"width": width, "height": 700})
    filler = line * (30_000 // len(line))
    drop(page, "a.txt", f"alpha {filler} middle {filler} omega. End.".encode())
    ask(page, "alpha", "omega", "middle")
    for word in "omega", "middle", "alpha", "omega":
        page.click(f".answer:has-text('{word}')")
        page.evaluate(
            "async () => { for (const _ of '12345') await new Promise(requestAnimationFrame) }"
        )
        expect(page.locator(f"mark:text('{word}')")).to_be_in_viewport(ratio=0.9)


def test_offsets_fit_a_paste_with_crlf(page):
    text = "🙂 One.\r\nTwo.\r\n\r\nThe toll is one pound.\r\n"
    paste(page, text)
    ask(page, "one pound")
    [row] = json.loads(export(page, "json"))
    assert text[slice(*row["answers"][0]["spans"][0])] == "one pound"
    [cells] = csv.DictReader(export(page, "csv").splitlines())
    assert text[int(cells["start"]) : int(cells["end"])] == "one pound"
    expect(page.locator("#escaped")).to_be_hidden()

    page.click("#edit")
    page.keyboard.type("More.")
    ask(page, "More")
    [row] = json.loads(export(page, "json"))
    assert row["context"][slice(*row["answers"][0]["spans"][0])] == "More"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.pdf", made_documents.pdf("One.\nTwo.", "A toll.")),
        ("a.docx", made_documents.word("A toll.")),
    ],
    ids=["pdf", "word"],
)
def test_exports_hold_the_text_that_offsets_count_in(page, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    page.set_input_files("#file", tmp_path / name)
    ask(page, "toll", "absent")
    found, none = json.loads(export(page, "json"))
    text = read_document(tmp_path / name).text
    assert found["context"] == none["context"] == export(page, "txt") == text
    assert text[slice(*found["answers"][0]["spans"][0])] == "toll"


@pytest.fixture
def slow_files(monkeypatch):
    """Files open only while the event is set."""
    go = threading.Event()
    monkeypatch.setattr(OPENER, lambda *a, **k: go.wait(PATIENCE) and read_stream(*a, **k))
    yield go
    go.set()


@pytest.mark.parametrize("name", ["new.txt", "damaged.pdf"])
def test_asking_waits_for_the_file_that_is_opening(page, slow_files, name):
    page.fill("#text", "The old toll.")
    page.fill("#questions", "toll")
    drop(page, name, b"A new toll.")
    page.click("#ask")
    expect(page.locator("#status")).to_contain_text("and then asking")
    slow_files.set()
    if name == "new.txt":
        expect(page.locator("#status")).to_have_text("1 of 1 answered")
        expect(page.locator("#view")).to_have_text("A new toll.")
    else:
        expect(page.get_by_role("alert")).to_contain_text("damaged")
        expect(page.locator("#status")).to_have_text("")
        expect(page.locator("#answers")).to_be_hidden()


def test_stopping_a_file_says_so(page, slow_files):
    drop(page, "a.txt", b"A toll.")
    page.click("#stop")
    expect(page.locator("#status")).to_have_text("Stopped. The file was not opened.")


@pytest.fixture
def turns(page):
    """The page, on a server that reads one more question each time that this is released."""
    turns = threading.Semaphore(0)
    with serving(Dictated(lambda one: turns.acquire(timeout=PATIENCE) and dictate(one))) as client:
        page.goto(str(client.base_url))
        yield turns
        turns.release(100)


def test_each_answer_is_shown_as_it_comes(page, turns):
    words = [f"word{n}" for n in range(10)]
    drop(page, "a.txt", "".join("Swept again.\n" * 7700 + word for word in words).encode())
    page.fill("#questions", "\n".join(words))
    page.click("#ask")
    for done in range(4):
        expect(page.locator("#status")).to_have_text(f"Reading question {done + 1} of 10…")
        expect(page.get_by_role("progressbar")).to_have_js_property("value", done)
        assert marked(page) == page.locator(".words").all_text_contents() == words[:done]
        if done == 2:
            page.click(".answer:has-text('word1')")
        turns.release()
    turns.release(6)
    expect(page.locator("#status")).to_have_text("10 of 10 answered")
    assert marked(page) == words
    assert marked(page, ".sr-current") == ["word1"]
    expect(page.locator(".sr-current")).to_be_in_viewport()


def test_a_read_that_is_cut_short_says_so(page, turns):
    page.fill("#text", "tea or milk")
    page.fill("#questions", "tea\nmilk")
    page.click("#ask")
    page.press("#text", "!")
    status = page.locator("#status")
    expect(status).to_have_text("Stopped, because the text changed. Read 0 of 2 questions.")
    page.route("**/page/answers", lambda route: route.abort(), times=1)
    page.click("#ask")
    expect(page.get_by_role("alert")).to_contain_text("did not finish")


def test_stop_says_how_far_the_read_got_and_keeps_its_answers(page, turns):
    page.fill("#text", "tea or milk")
    page.fill("#questions", "tea\nmilk")
    page.click("#ask")
    turns.release()
    expect(page.locator(".words")).to_have_text(["tea"])
    page.click("#stop")
    expect(page.locator("#status")).to_have_text("Stopped. Read 1 of 2 questions.")
    page.reload()
    expect(page.locator("#status")).to_have_text("Stopped. Read 1 of 2 questions.")
    assert [row["question"] for row in json.loads(export(page, "json"))] == ["tea"]


def test_a_refusal_and_a_failure_in_the_middle_are_told(page):
    reader = Dictated(lambda one: 1 / 0 if one.question == "bug" else echo(one))
    with serving(reader, Limits(questions=2)) as client:
        page.goto(str(client.base_url))
        page.fill("#text", "tea or milk")
        for questions, message in [
            ("a\nb\nc", "3 questions"),
            ("bug", "failed"),
            ("tea\nbug", "did not finish"),
        ]:
            page.fill("#questions", questions)
            page.click("#ask")
            expect(page.get_by_role("alert")).to_contain_text(message)


def visit_the_api_and_return(page):
    page.get_by_role("link", name="API").click()
    page.wait_for_url("**/docs")
    page.go_back()


@pytest.mark.parametrize("leave", [visit_the_api_and_return, lambda page: page.reload()])
def test_nothing_typed_or_opened_is_lost(page, leave):
    page.click("summary")
    page.check("#exact")
    page.fill("#questions", "toll")
    page.fill("#text", "My own toll.")
    leave(page)
    expect(page.locator("#text")).to_have_value("My own toll.")
    expect(page.locator("#questions")).to_have_value("toll")
    expect(page.locator("#exact")).to_be_checked()
    expect(page.locator("#sample")).to_be_hidden()

    drop(page, "a.pdf", made_documents.pdf("One.", "A toll."))
    ask(page, "toll")
    leave(page)
    expect(page.locator("#name")).to_have_text("a.pdf")
    expect(page.locator(".answer")).to_contain_text("Page 2")
    ask(page, "A toll")
    expect(page.locator(".answer")).to_contain_text(re.compile("A toll.*Page 2"))
    page.click("#edit")
    expect(page.locator("#text")).to_have_value("My own toll.")


def test_a_file_too_large_for_web_storage_outlives_a_reload(page, tmp_path):
    (tmp_path / "large.txt").write_text("Swept again. " * 500_000)
    page.set_input_files("#file", tmp_path / "large.txt")
    expect(page.locator("#name")).to_have_text("large.txt")
    page.reload()
    expect(page.locator("#size")).to_have_text("6,500,000 characters")


def test_an_unlikely_runner_up_is_not_marked_like_an_answer(page):
    ask(page, "three", text="tea milk water")
    assert (marked(page), marked(page, ".sr-unlikely")) == (["tea", "milk"], ["water"])
    expect(page.locator(".answer.unlikely")).to_have_text("3water0.00Unlikely")
    page.click(".answer.unlikely")
    assert marked(page, ".sr-current") == ["water"]


def test_a_guessed_encoding_is_named(page):
    text = "Łukasz Wałęsa mieszka w Łodzi, a jego żona pracuje w księgarni przy głównej ulicy."
    drop(page, "Notes-2.0", text.encode("iso-8859-2"))
    expect(page.locator("#view")).to_have_text(text)
    expect(page.locator("#blank")).to_contain_text("not UTF-8; read as")


def test_blank_pages_are_named_as_one_run(page):
    drop(page, "a.pdf", made_documents.pdf("One.", *[""] * 299, "A toll."))
    expect(page.locator("#blank")).to_contain_text("pages 2-300.")
    headings = page.locator("[data-page]").evaluate_all("all => all.map(one => one.dataset.page)")
    assert headings == ["Page 1", "No text on pages 2-300", "Page 301"]
    expect(page.get_by_text("A toll.")).to_be_in_viewport()


@pytest.mark.parametrize("width", [320, 390, 1280])
def test_every_button_is_on_the_screen(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    drop(page, "a name that goes on and on and on.txt", ("cell\t" * 30 + "end\n").encode() * 3)
    ask(page, "end")
    for button in page.locator("button:visible").all():
        box = button.bounding_box()
        assert 0 <= box["x"] <= box["x"] + box["width"] <= width
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.click(".answer")
    expect(page.locator("mark")).to_be_in_viewport()


def test_a_files_whole_document_reaches_the_reader_and_shows_well(page, monkeypatch):
    text = "Fees\n\nName\tFee\nAda Quill\t$4\n\n"
    text += "Built by Isambard\nFooter 1\n\fBrunel in May.\nFooter 2"
    footers = tuple(found.span() for found in re.finditer(r"Footer \d", text))
    document = Document(
        text, "a.pdf", (0, text.index("Brunel")), ((0, 4),), footers, frozenset({2})
    )
    monkeypatch.setattr(OPENER, lambda *_, **__: document)
    seen = []
    with serving(Dictated(lambda one: seen.extend(one.sources) or echo(one))) as client:
        page.goto(str(client.base_url))
        drop(page, "a.pdf", b"")
        ask(page, "Isambard+Brunel", "$4", "May")
    assert seen == [document] * 3
    details = page.locator(".answer .quiet")
    expect(details).to_have_text(
        ["Page 1 · from OCR · 2 linked fragments", "Page 1", "Page 2 · from OCR"]
    )
    assert page.locator("#view").text_content() == text
    assert marked(page, ".sr-current") == ["Isambard", "Brunel"]
    tags = page.locator(".sr-tag").evaluate_all("all => all.map(tag => tag.dataset.tag)")
    assert tags == ["2", "1a", "1b", "3"]
    expect(page.locator("#view td")).to_have_text(["Name", "Fee", "Ada Quill", "$4"])
    assert json.loads(export(page, "json"))[2]["answers"][0]["ocr"] is True
    rows = csv.DictReader(export(page, "csv").splitlines())
    assert [row["ocr"] for row in rows] == ["yes", "", "yes"]


def test_the_page_answers_as_the_command_does(page, tiny_model, tmp_path):
    path = tmp_path / "a.pdf"
    path.write_bytes(
        made_documents.pdf(*(f"the {w} key\nthe kiln" for w in ("red", "blue", "brass")))
    )
    command = ["ask", "what", str(path), "--model", str(tiny_model), "--always-answer", "--top-k=3"]
    expected = json.loads(CliRunner().invoke(cli, [*command, "--json"]).stdout)["answers"]
    with serving(Reader.load(tiny_model, always_answer=True, top_k=3)) as client:
        page.goto(str(client.base_url))
        assert page.get_attribute("#file", "accept") == ",".join(SUFFIXES)
        page.set_input_files("#file", path)
        ask(page, "what")
    [row] = json.loads(export(page, "json"))
    assert all(answer["page"] for answer in expected)
    assert row["answers"] == [answer | {"document": "a.pdf"} for answer in expected]


def test_a_trained_tag_models_fragments(page, trained):
    reader = Reader.load(trained("tag"))
    text = next(row["context"] for row in tasks.tag_rows() if "chills" in row["context"])
    with serving(reader) as client:
        page.goto(str(client.base_url))
        ask(page, "no", text=text)
    assert sorted(page.locator(".words").all_text_contents()) == ["no chills", "no fever"]
    assert page.locator(".unlikely").count() == 0
    page.click(".answer:has-text('2 linked fragments')")
    assert marked(page, ".sr-current") == ["no", "chills"]
    rows = json.loads(export(page, "json"))
    [fragments] = [answer["spans"] for answer in rows[0]["answers"] if len(answer["spans"]) == 2]
    assert [text[start:end] for start, end in fragments] == ["no", "chills"]


def test_a_trained_choice_model(page, trained):
    with serving(Reader.load(trained("choice"))) as client:
        page.goto(str(client.base_url))
        ask(page, "what", text="the kiln stands")
        expect(page.locator("#results .problem")).to_contain_text(re.compile("choices|options"))
        page.click("summary")
        page.fill("#choices", "red\nmilk\nbrass")
        page.fill("#top_k", "3")
        ask(page, "what")
    expect(page.locator(".answer:not(.unlikely)")).to_contain_text(re.compile("milk.*Option 2"))
    expect(page.locator(".answer.unlikely")).to_have_count(2)
    assert marked(page) == []


def test_both_rivals_are_shown_and_neither_as_unlikely(page):
    ask(page, "rent", text="Rent is $5. It is amended to $7.")
    expect(page.locator(".answer .quiet")).to_have_text(
        ["The text also gives a different answer"] * 2
    )
    expect(page.locator(".answer.unlikely")).to_have_count(0)
