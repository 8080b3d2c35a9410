import json
import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner
from selectolax.lexbor import LexborHTMLParser

from spanread import Answer, DataError, Document, Example, Prediction, evaluate
from spanread.cli.main import cli
from spanread.metrics import METRICS

TEXT = "🙂 Pay 5 now, 5 later, at the north pier gate."


def quote(words, score=None, text=TEXT):
    start = text.rindex(words)
    return Answer.quote(Document(text), [(start, start + len(words))], score)


def example(id, *answers, **fields):
    return Example(**{"id": id, "question": "Where?", "context": TEXT} | fields, answers=[*answers])


GATE = quote("north pier gate")
GOLD = [example("right", GATE), example("edge", GATE), example("missed", GATE), example("extra")]
FOUND = [
    Prediction("right", [quote("north pier gate", 0.8)]),
    Prediction("edge", [quote("the north pier", 0.95)]),
    Prediction("missed", []),
    Prediction("extra", [quote("now", 0.3)]),
]


@pytest.fixture
def report(tmp_path):
    def write(*arguments, **options):
        evaluate(*arguments, report=tmp_path / "report.html", resamples=20, **options)
        return LexborHTMLParser((tmp_path / "report.html").read_bytes())

    return write


def texts(root, selector):
    return [node.text() for node in root.css(selector)]


@pytest.mark.parametrize("metric", sorted(METRICS.keys() - {"accuracy"}))
def test_every_metric_gives_the_kinds_the_overlay_and_both_plots(report, metric):
    page = report(GOLD, FOUND, metric)
    assert texts(page, "label") == ["all 3", "missed 1", "spurious 1", "wrong edge 1"]
    edge = page.css_first("#worst-errors .wrong-edge:has(footer)")
    assert texts(edge, ".sr-predicted") == ["the ", "north pier"]
    assert texts(edge, ".sr-gold") == ["north pier", " gate"]
    assert texts(page, ".kinds dt") == ["missed", "spurious", "wrong edge"]
    assert all("overlaps" in meaning for meaning in texts(page, ".kinds dd"))
    assert texts(page, "figure h3") == ["Threshold"] * (metric != "grid") + ["Calibration"]
    assert "calibration error is 0.483 over 3 answers" in page.body.text()  # (.2 + .95 + .3) / 3


def test_a_wrong_option_is_named_beside_the_right_one(report):
    gold = [
        Example(id=id, question="Drink?", context="Milk.", choices=["tea", "milk"], label=1)
        for id in "abc"
    ]
    page = report(gold, {"a": 0, "b": "milk"})
    assert texts(page, "label") == ["all 2", "wrong option 1", "no prediction 1"]
    assert texts(page.css_first("article.wrong-option"), "dd")[:2] == ["milk", "tea"]
    assert "Examples with no prediction" in page.css_first(".notes").text()


def test_a_card_with_many_options_shows_the_gold_and_the_chosen_one(report):
    choices = [f"option {n}" for n in range(40)]
    page = report(
        [Example(id="q", question="?", context="x", choices=choices, label=31)], {"q": 22}
    )
    assert texts(page, "article dd")[:2] == ["option 31", "option 22"]
    assert texts(page, "ol li:has(small)") == ["option 22chosen", "option 31gold"]
    assert "and 28 more" in page.css_first("article").text()


@pytest.mark.parametrize(
    ("right", "wrong", "compare", "doubted"),
    [(30, 2, False, ["0", "1"]), (30, 2, True, ["1"]), (10, 20, False, []), (5, 1, False, [])],
)
def test_labels_are_doubted_only_by_a_model_that_is_right_when_confident(
    report, right, wrong, compare, doubted
):
    given = ["now"] * wrong + ["north pier gate"] * right + ["the north pier"]
    gold = [example(str(n), GATE) for n in range(len(given))]
    found = [Prediction(str(n), [quote(words, 0.95)]) for n, words in enumerate(given)]
    page = report(gold, found, compare={"0": "north pier gate"} if compare else None)
    assert texts(page, "#likely-label-errors footer") == doubted
    assert f"of which {right} match" in page.css_first("#likely-label-errors").text()


def test_text_without_offsets_is_marked_beside_the_gold_and_without_scores_has_no_plots(report):
    gold = [example("near", quote("5 later")), example("absent", GATE)]
    page = report(gold, {"near": "5", "absent": "Oslo"})
    assert texts(page, ".sr-predicted") == texts(page, ".sr-predicted.sr-gold") == ["5"]
    assert "not in the text: 1" in page.body.text()
    assert not page.css("figure")
    assert "No predicted answer has a score" in page.css_first("#confidence").text()


def test_an_answer_is_marked_in_its_own_document(report):
    documents = Document("Nothing here at all.", "a.txt"), Document(TEXT, "b.txt")
    gold = [example("q", Answer("north pier gate"), context="", documents=documents)]
    page = report(gold, [Prediction("q", [quote("now")])])
    assert (texts(page, "h4"), texts(page, "mark")) == (["b.txt"], ["now", "north pier gate"])


def test_a_comparison_is_in_the_scores_the_breakdown_and_the_errors(report):
    page = report(GOLD, FOUND, compare={e.id: "north pier gate" for e in GOLD})
    assert texts(page.css_first("#scores tbody tr"), "td")[3:5] == ["75.00", "-50.00"]
    assert "gets right: 0. Only the compared one: 2." in page.body.text()
    assert "compared" in texts(page, "#breakdown th")
    assert set(texts(page, "dt.compared + dd")) == {"north pier gate"}


def test_markup_anywhere_stays_text(report):
    odd = '</title></style>"><img src=x onerror=alert(1)><script>\ud800\0'
    fields = {"question": odd, "group": odd, "documents": (Document(odd, odd),)}
    gold = [example(odd, quote("img", text=odd), **fields), example("<img>", GATE)]
    page = report(gold, [Prediction(odd, [Answer(odd, score=0.95, document=odd)])])
    assert not page.css("img, script, link, [src], [style], [onerror]")
    assert all(link.attributes["href"].startswith("#") for link in page.css("[href]"))
    assert page.body.text().count("<img src=x") >= 6


def test_many_errors_in_long_documents_make_a_small_page_that_counts_them_all(report):
    book = "word " * 200_000 + TEXT
    many = [Answer("word", [(at, at + 4)]) for at in range(0, 10**6, 500)]
    gold = [example(str(n), quote("gate", text=book), context=book, multi=True) for n in range(900)]
    found = [Prediction(e.id, [] if n else many) for n, e in enumerate(gold)]
    page = report(gold, found, "char")
    assert texts(page, ".count.missed")[0].startswith("Showing 100 of 900 examples")
    assert "and 1,988 more, 1,988 of them with errors" in page.css_first("article").text()
    assert len(page.html) < 200_000


def test_questions_that_never_repeat_are_grouped_by_their_question_word(report):
    asked = ["To whom, {}?", "How many {}?", "{}在哪里？"] * 8
    gold = [example(str(n), GATE, question=one.format(n)) for n, one in enumerate(asked)]
    page = report(gold, {e.id: "gate" for e in gold})
    assert texts(page, "#breakdown tbody th") == ["whom", "how many", "哪里"]


def test_quotations_that_were_not_found_are_counted():
    result = evaluate(GOLD, [Prediction(e.id, unlocated=2) for e in GOLD])
    assert (result["unlocated"], len(result.notes["unlocated"])) == (8, 4)
    assert "not found in the text, and so not scored: 8" in str(result)


def test_a_free_form_answer_is_marked_as_such_and_drawn_by_its_evidence(report):
    answer = Answer("By the sea.", quote("pier").spans, 1.0, generated=True)
    page = report(GOLD[:1], [Prediction("right", [answer])], "char")
    assert "own words" in page.css_first("dt.predicted + dd").text()
    assert (texts(page, "#worst-errors .sr-predicted"), page.css(".notes")) == (["pier"], [])


class Broken:
    def predict(self, examples):
        raise RuntimeError("The model ran.")


@pytest.mark.parametrize(
    "name", ["data/gold.jsonl", "data/notes.txt", "other.json", "link", "data"]
)
def test_an_input_is_refused_before_the_model_runs(tmp_path, name):
    (tmp_path / "data").mkdir()
    files = [tmp_path / file for file in ("data/gold.jsonl", "data/notes.txt", "other.json")]
    for file in files:
        file.write_text("kept")
    (tmp_path / "link").symlink_to(files[0])
    with pytest.raises(DataError, match="Give --report"):
        evaluate(tmp_path / "data", Broken(), compare=files[2], report=tmp_path / name)
    assert {file.read_text() for file in files} == {"kept"}


def test_a_document_of_a_reviewed_table_is_an_input(tmp_path):
    (tmp_path / "lease.html").write_text("<p>It ends in May.</p>")
    (tmp_path / "table.csv").write_text("document,question,correction\nlease.html,When?,May\n")
    with pytest.raises(DataError, match="could erase"):
        evaluate(tmp_path / "table.csv", Broken(), report=tmp_path / "lease.html")


def test_a_file_of_another_kind_is_not_replaced(tmp_path):
    (path := tmp_path / "predictions.json").write_text('{"q": "tin"}')
    with pytest.raises(DataError, match="--predictions"):
        evaluate([], report=path)
    assert path.read_text() == '{"q": "tin"}'


def test_a_run_that_fails_leaves_the_earlier_report(tmp_path):
    path = tmp_path / "report.html"
    evaluate(GOLD, FOUND, report=path)
    before = path.read_bytes()
    with pytest.raises(RuntimeError):
        evaluate(GOLD, Broken(), report=path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_the_command_can_write_its_report_into_the_data_folder_twice(tmp_path, tiny_model):
    row = {"question": "What?", "context": "the brass key", "answers": []}
    (tmp_path / "gold.jsonl").write_text(json.dumps(row))
    path = tmp_path / "report.html"
    line = ["evaluate", tmp_path, "--model", tiny_model, "--always-answer", "--report", path]
    for _ in range(2):
        result = CliRunner().invoke(cli, [*map(str, line), "--json"])
        assert (result.exit_code, json.loads(result.stdout)["scores"]["f1"]) == (0, 0)
    assert tiny_model.name in path.read_text("utf-8")
    assert str(tmp_path.parent) not in path.read_text("utf-8")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_filter_works_by_keyboard_and_nothing_is_fetched(tmp_path):
    from playwright.sync_api import sync_playwright

    evaluate(GOLD, FOUND, report=(path := tmp_path / "report.html"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, fetched = browser.new_page(viewport={"width": 360, "height": 700}), []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(path.as_uri())
        ids = page.locator("#worst-errors footer:visible")
        assert ids.count() == 3
        page.focus("#all")
        for expected in "missed", "extra", "edge":
            page.keyboard.press("ArrowRight")
            assert ids.all_inner_texts() == [expected]
            assert page.locator(".count:visible").inner_text().startswith("Showing 1 of 1")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert fetched == [path.as_uri()]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_on_a_phone_every_number_is_on_the_screen_and_names_are_whole(tmp_path):
    from playwright.sync_api import sync_playwright

    gold = [replace(one, question="Gastroenterological") for one in GOLD]
    evaluate(gold, FOUND, compare=FOUND, by="question", report=(path := tmp_path / "report.html"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 700})
        page.goto(path.as_uri())
        cells = [one.bounding_box() for one in page.locator("tbody :is(th, td):visible").all()]
    assert len(cells) > 40
    assert all(box["x"] + box["width"] <= 390 and box["height"] < 30 for box in cells)
