import random
import re
import textwrap

import pytest
from made_pdfs import PROSE, drawn, flowed, lines, paragraph, raw, read, together
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont

from spanread import DataError


def shown(operators, **options):
    return read(raw(f"BT /F 12 Tf 72 700 Td {operators} ET", **options)).text


def test_pages_are_known_across_blank_ones_which_are_named_as_ranges(caplog):
    document = read(
        drawn(lines("First."), *[lines()] * 30, lines("A well-", "known key."), lines())
    )
    assert document.text == "First." + "\n\f" * 31 + "A well-\nknown key.\n\f"
    assert [document.page_at(document.text.index(w)) for w in ("First", "A well")] == [1, 32]
    assert "a.pdf has no text to read on pages 2-31, 33." in caplog.text
    assert not document.ocr_pages and "install" not in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (drawn(lines(), lines()), "no text layer. Its pages show no text"),
        (drawn(lines("Secret."), encrypt="password"), "encrypted"),
        (drawn(lines("Cut short."))[:200], "damaged"),
        (b"", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_pdf_is_named_with_its_cause(content, cause):
    with pytest.raises(DataError, match=rf"a\.pdf .*{cause}"):
        read(content)


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("Seeded with 10<super>6</super> cells.", "Seeded with 10⁶ cells."),
        ("It is 10<super>-12</super> m<super>2</super>.", "It is 10⁻¹² m²."),
        ("Pure H<sub>2</sub>O.", "Pure H₂O."),
        ("On the 24<super>th</super> day.", "On the 24th day."),
        ("Built in 2019<super>12</super> by us.", "Built in 2019 [12] by us."),
        ("Only $19<super>99</super> each.", "Only $19⁹⁹ each."),
        ("Give 50 μg at −20 degrees.", "Give 50 μg at −20 degrees."),
        ("Now <strike>$120</strike> $80.", "Now $80."),
        ("Pay <strike>ninety</strike>eighty <u>crowns</u>.", "Pay eighty crowns."),
        ("Salary <font color=white>$80,000</font> $95,000.", "Salary $95,000."),
        ("By <font backColor=black>Mara Quill</font> alone.", "By alone."),
        ("In <font backColor=black color=white>white, on black.</font>", "In white, on black."),
    ],
)
def test_text_says_what_a_reader_sees(markup, text):
    assert read(flowed(paragraph(markup))).text == text


@pytest.mark.parametrize(
    "unseen",
    [
        "BT /F 12 Tf 3 Tr 72 680 Td (500) Tj 0 Tr ET",
        "BT /F 12 Tf 700 680 Td (500) Tj ET",
        "BT /F 0.5 Tf 72 680 Td (500) Tj ET",
        "q 0 0 9 9 re W n BT /F 12 Tf 72 680 Td (500) Tj ET Q",
        "BT /F 12 Tf 116 700 Td (500) Tj ET 1 g 114 695 40 20 re f 0 g",
        "/OC /Layer BDC BT /F 12 Tf 72 680 Td (500) Tj ET EMC",
    ],
    ids=["invisible", "off the page", "tiny", "clipped", "painted over", "layer"],
)
def test_hidden_text_is_left_out(unseen):
    content = raw(
        f"{unseen} BT /F 12 Tf 72 700 Td (Rent is 900) Tj ET",
        catalog="/OCProperties<</OCGs[6 0 R]/D<</OFF[6 0 R]>>>>",
        objects=["<</Type/OCG/Name(Old)>>"],
    )
    assert read(content).text == "Rent is 900"


def test_annotations_strike_and_add_text():
    notes = [
        "<</Subtype/StrikeOut/Rect[114 697 137 711]/QuadPoints[114 711 137 711 114 697 137 697]>>",
        "<</Subtype/FreeText/Rect[140 695 200 712]/Contents(900)/DA(/F 12 Tf)>>",
    ]
    assert shown("(Rent is 500) Tj", page="/Annots[6 0 R 7 0 R]", objects=notes) == "Rent is 900"


def test_ligatures_symbols_and_unknown_characters():
    assert shown(r"(of\256ce \257oor) Tj") == "office floor"
    assert shown("(m W) Tj", font="Symbol") == "μ Ω"
    assert shown(r"(\376 \250) Tj", font="Wingdings/Encoding/WinAnsiEncoding") == "☒ ☐"
    private = "Helvetica/Encoding<</Differences[35/uniE123]>>"
    assert shown("(Room 12#34) Tj", font=private) == "Room 12\ufffd34"


@pytest.mark.parametrize("page_turn", [0, 90, 180, 270])
@pytest.mark.parametrize("text_turn", [0, 90, 180, 270])
def test_lines_stay_apart_however_the_page_is_turned(page_turn, text_turn):
    def draw(canvas):
        canvas.setPageRotation(page_turn)
        canvas.translate(300, 300)
        canvas.rotate(text_turn)
        lines("The deposit is 900", "3 keys are held", x=0, y=0)(canvas)

    assert read(drawn(draw)).text == "The deposit is 900\n3 keys are held"


def test_a_watermark_stays_out_of_the_sentences():
    def watermark(canvas):
        canvas.translate(80, 680)
        canvas.rotate(45)
        canvas.drawString(0, 0, "DRAFT")

    page = together(lines("The rent is due", "in May."), lines("Page 1", y=30), watermark)
    assert read(drawn(page)).text == "The rent is due\nin May.\n\nDRAFT\n\nPage 1"


def test_form_values_and_ticks_stand_beside_their_labels():
    def draw(canvas):
        form, label = canvas.acroForm, canvas.drawString
        label(60, 750, "Name: ______________________")
        form.textfield("Mara Quill", name="a", x=95, y=745, width=120, height=16)
        label(300, 750, "Age:")
        form.textfield("41", name="b", x=330, y=745, width=50, height=16)
        label(60, 720, "Town")
        form.textfield("Oslo", name="c", x=60, y=698, width=120, height=18)
        for x, text, ticked in (60, "Smoker", True), (160, "Driver", False):
            form.checkbox(ticked, name=text, x=x, y=660, size=12)
            label(x + 18, 662, text)
        label(60, 630, "Ship by")
        options = [("rail", "r"), ("sea", "s")]
        form.choice("r", options=options, name="d", x=120, y=625, width=80, height=18)
        label(60, 590, "PIN")
        form.textfield("1234", name="e", x=120, y=585, height=18, fieldFlags="password")
        label(60, 550, "Return this form to Edwin Thorpe.")

    assert list(filter(None, read(drawn(draw)).text.splitlines())) == [
        "Name: Mara Quill",
        "Age: 41",
        "Town Oslo",
        "☒ Smoker ☐ Driver",
        "Ship by rail",
        "PIN",
        "Return this form to Edwin Thorpe.",
    ]


@pytest.mark.parametrize("columns", [1, 2, 3])
@pytest.mark.parametrize("font", ["Times-Roman", "Courier"])
@pytest.mark.parametrize("alignment", [0, 4], ids=["ragged", "justified"])
def test_prose_is_read_column_by_column_between_header_and_footer(columns, font, alignment):
    texts = [f"Paragraph {n} {PROSE}" for n in range(40)]
    story = [paragraph(text, fontName=font, alignment=alignment, spaceAfter=8) for text in texts]
    text = read(flowed(*story, columns=columns, running=True)).text
    assert "\t" not in text
    pages = [page.strip().splitlines() for page in text.split("\f")]
    for number, page in enumerate(pages, 1):
        assert (page[0], page[-1]) == ("Report Draft", f"Acme Page {number}")
    assert " ".join(line for page in pages for line in page[1:-1] if line) == " ".join(texts)


def test_columns_that_are_drawn_line_by_line_are_read_one_after_the_other():
    left, right = (textwrap.wrap(f"{name} {PROSE}", 45) for name in ("Ann", "Bob"))

    def draw(canvas):
        for number, (a, b) in enumerate(zip(left, right, strict=True)):
            canvas.drawString(60, 700 - 12 * number, a)
            canvas.drawString(310, 700 - 12 * number, b)

    assert read(drawn(draw)).text.split() == f"Ann {PROSE} Bob {PROSE}".split()


def test_paragraphs_end_with_a_blank_line_and_headings_are_known():
    body = paragraph(f"It {PROSE}", spaceAfter=8)
    title = paragraph("The Lease", fontSize=18, leading=24)
    indented = paragraph(f"She {PROSE}", firstLineIndent=15)
    document = read(flowed(title, body, paragraph("<b>1. Rent</b>"), indented, indented))
    found = [" ".join(block.split()) for block in document.text.split("\n\n")]
    assert found == ["The Lease", f"It {PROSE}", "1. Rent", f"She {PROSE}", f"She {PROSE}"]
    assert [document.text[a:b] for a, b in document.headings] == ["The Lease", "1. Rent"]


def test_chinese_written_downwards_is_read_from_the_right():
    def draw(canvas):
        pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))
        canvas.setFont("STSong-Light", 12)
        for column, text in enumerate(["仓库位于青石镇东侧", "面积为五百平方米"]):
            lines(*text, x=400 - 16 * column)(canvas)

    assert read(drawn(draw)).text == "仓库位于青石镇东侧\n面积为五百平方米"


@pytest.mark.parametrize("seed", range(10))
def test_no_word_is_lost_wherever_words_and_rules_lie(seed):
    pick, written = random.Random(seed), []

    def draw(canvas):
        xs = sorted(pick.sample(range(30, 500, 45), pick.randint(1, 6)))
        for y in range(780, pick.randint(20, 760), -pick.choice([6, 12, 18, 30])):
            for x in pick.sample(xs, pick.randint(0, len(xs))):
                written.append(f"<{len(written)}>")
                text = pick.choice(["", "a ", "1. ", "Long words that run on ", "b: "])
                canvas.setFont(
                    pick.choice(["Helvetica"] * 5 + ["Helvetica-Bold"]), 4 + seed % 2 * 4
                )
                canvas.drawString(x + pick.choice([0, 0, 0, 9]), y, text + written[-1])
            if seed > 5 and pick.random() < 0.7:
                canvas.line(pick.choice([20, *xs]), y - 1, 580, y - 1)
        for x in xs if seed > 5 else ():
            canvas.line(x - 2, pick.choice([20, 400]), x - 2, 790)

    text = read(drawn(*[draw] * 8)).text
    assert set(re.findall(r"<\d+>", text)) == set(written)
    for block in re.split("\n[\n\f]", text):
        assert len({line.count("\t") for line in block.split("\n")}) == 1


def test_letters_that_touch_are_one_word_however_they_were_drawn():
    assert shown("(Rio de Janeir) Tj 71.2 0 Td (o) Tj") == "Rio de Janeiro"
