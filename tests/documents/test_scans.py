import io
from functools import cache
from importlib.util import find_spec

import pytest
from made_pdfs import drawn, lines, picture, read, scanned, together
from PIL import Image
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont

from spanread import Answer, DataError, errors, load_documents

TEXT = "The tenant is Maria Lopez.\nThe deposit is 900 crowns."
SMALL = {"pagesize": (300, 200)}
INSTALL = r'pip install "spanread\[ocr\]"'
STAMP = lines("Page 1 of 2", x=120, y=8)
TYPED = lines("A typed page.", x=20, y=120)
needs_ocr = pytest.mark.skipif(not find_spec("rapidocr"), reason="needs the ocr extra")


@pytest.fixture
def no_ocr(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: name != "rapidocr" or None)


@cache
def scan():
    return picture(drawn(lines(*TEXT.splitlines(), x=20, y=120, pitch=13), **SMALL))


def saved(image, kind, **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


@needs_ocr
def test_a_scanned_page_is_read_and_its_answers_are_marked():
    document = read(drawn(TYPED, together(scanned(scan()), STAMP), lines(), **SMALL))
    assert document.text == f"A typed page.\n\f{TEXT}\n\nPage 1 of 2\n\f"
    assert document.ocr_pages == {2}
    at = document.text.index("Maria")
    assert Answer.quote(document, [(at, at + 5)]).ocr and not Answer.quote(document, [(0, 1)]).ocr


@needs_ocr
@pytest.mark.parametrize(("name", "angle"), [("a.png", 0), ("a.JPEG", 90), ("a.bmp", 180)])
def test_an_image_is_read_whichever_way_up(name, angle):
    document = read(saved(scan().rotate(angle, expand=True), name[2:]), name)
    assert (document.text, document.page_starts, document.ocr_pages) == (TEXT, (0,), {1})


@needs_ocr
def test_every_page_of_a_tiff_file_is_read():
    document = read(saved(scan(), "TIFF", save_all=True, append_images=[scan()]), "a.tif")
    assert (document.text, document.ocr_pages) == (f"{TEXT}\n\f{TEXT}", {1, 2})


@needs_ocr
def test_chinese_is_read():
    def draw(canvas):
        pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))
        canvas.setFont("STSong-Light", 14)
        canvas.drawString(20, 120, "仓库位于青石镇东侧")

    image = picture(drawn(draw, **SMALL))
    if image.getextrema()[0] > 200:
        pytest.skip("needs a Chinese font")
    assert read(saved(image, "PNG"), "a.png").text == "仓库位于青石镇东侧"


@needs_ocr
def test_a_damaged_image_is_named():
    with pytest.raises(DataError, match=r"a\.png is damaged"):
        read(saved(scan(), "PNG")[:300], "a.png")


@pytest.mark.parametrize("way", ["invisible", "under the picture"])
def test_the_hidden_layer_of_a_scan_is_its_text(no_ocr, way):
    def layer(canvas):
        text = canvas.beginText(20, 120)
        text.setTextRenderMode(3 if way == "invisible" else 0)
        text.textLines(TEXT)
        canvas.drawText(text)

    document = read(drawn(together(layer, scanned(scan())), **SMALL))
    assert (document.text, document.ocr_pages) == (TEXT, {1})


@pytest.mark.parametrize("stamp", [lines(), STAMP], ids=["bare", "stamped"])
def test_without_ocr_a_scan_is_never_passed_over(no_ocr, caplog, stamp):
    page = together(scanned(scan()), stamp)
    with pytest.raises(DataError, match=f"no text layer.*{INSTALL}"):
        read(drawn(page, **SMALL))
    assert read(drawn(TYPED, page, page, **SMALL)).text.startswith("A typed page.")
    assert "not read on pages 2-3" in caplog.text and "spanread[ocr]" in caplog.text


def test_a_scan_of_a_blank_sheet_needs_no_ocr(no_ocr, caplog):
    read(drawn(TYPED, scanned(Image.new("L", (50, 50), 250)), **SMALL))
    assert "no text to read on page 2" in caplog.text and "install" not in caplog.text


def test_without_ocr_an_image_gives_the_install_command(no_ocr, tmp_path, caplog):
    scan().save(tmp_path / "logo.png")
    for path in tmp_path, tmp_path / "logo.png":
        with pytest.raises(DataError, match=INSTALL):
            load_documents(path)
    (tmp_path / "a.txt").write_text("Text.")
    assert [document.text for document in load_documents(tmp_path)] == ["Text."]
    assert "logo.png" in caplog.text and "spanread[ocr]" in caplog.text


@needs_ocr
def test_a_logo_does_not_stop_a_folder(tmp_path):
    Image.new("RGBA", (40, 40), "red").save(tmp_path / "logo.png")
    (tmp_path / "a.txt").write_text("Text.")
    assert [document.text for document in load_documents(tmp_path)] == ["Text.", ""]
