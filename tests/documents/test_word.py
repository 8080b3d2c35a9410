import io
import zipfile

import docx
import pytest
from made_documents import word, word_xml

from spanread import DataError
from spanread.documents.docx import from_docx


def read(body, **parts):
    return from_docx(word_xml(body, **parts), "a.docx")


def w(tag, inner="", **attributes):
    """An element of WordprocessingML."""
    listed = "".join(f' w:{name}="{value}"' for name, value in attributes.items())
    return f"<w:{tag}{listed}>{inner}</w:{tag}>"


def r(content, properties=""):
    return w("r", w("rPr", properties) + (content if content[0] == "<" else w("t", content)))


def p(*runs, properties=""):
    return w("p", w("pPr", properties) + "".join(x if x[0] == "<" else r(x) for x in runs))


def m(tag, inner="", **parts):
    """An element of an equation, whose parts are given as text or as XML."""
    for name, part in parts.items():
        inner += m(name, part if part[0] == "<" else m("r", m("t", part)))
    return f"<m:{tag}>{inner}</m:{tag}>"


def field(code, result="", data=""):
    begin, separate, end = (
        r(w("fldChar", w("ffData", data) * (kind == "begin"), fldCharType=kind))
        for kind in ("begin", "separate", "end")
    )
    return begin + (code if code[0] == "<" else r(w("instrText", code))) + separate + result + end


def control(properties, content):
    return w("sdt", w("sdtPr", properties) + w("sdtContent", content))


def style(name, inner):
    return w("style", inner, styleId=name)


def row(*cells, properties=""):
    return w("tr", w("trPr", properties) + "".join(c if "w:tc" in c else cell(c) for c in cells))


def cell(content, properties=""):
    return w("tc", w("tcPr", properties) + (content if content[:1] in "<" else p(content)))


UP, DOWN = w("vertAlign", val="superscript"), w("vertAlign", val="subscript")
BREAK, RENDERED = r(w("br", type="page")), r(w("lastRenderedPageBreak"))
STYLES = (
    style("Secret", w("rPr", w("vanish")))
    + style("Memo", w("basedOn", val="Secret"))
    + style("Up", w("rPr", UP) + w("basedOn", val="Up"))
)
MENU = w("ddList", w("result", val=1) + w("listEntry", val="road") + w("listEntry", val="rail"))
TICKED = '<w14:checkbox><w14:checked w14:val="1"/></w14:checkbox>'
BOX = w("txbxContent", p("Boxed."))
TEXTS = [
    (p("50 ", r(w("sym", font="Symbol", char="F06D")), "g"), "50 μg"),
    (p(r(w("sym", font="Symbol", char="F02D")), "20 degrees"), "−20 degrees"),
    (p("5 ", r("m\uf057", w("rFonts", ascii="Symbol"))), "5 μΩ"),
    (p(r("þ¨", w("rFonts", ascii="Wingdings"))), "☒☐"),
    (p("1", r(w("sym", font="Unknown", char="F041")), "2"), "1\ufffd2"),
    (p("10", r("-", UP), r("6", w("rStyle", val="Up")), " H", r("2", DOWN), "O"), "10⁻⁶ H₂O"),
    (p("in 2019", r("12", UP), " for $19", r("99", UP)), "in 2019 [12] for $19⁹⁹"),
    (p("10", r("6", w("position", val=8)), r(" in 2 jars", w("position", val=8))), "10⁶ in 2 jars"),
    (p("pays ", m("oMath", m("f", num="1", den="3")), " of it"), "pays 1/3 of it"),
    (p("2", m("oMath", m("f", num="1", den="3"))), "2 1/3"),
    (p(m("oMath", m("f", num="a+b", den=m("rad", e=m("sSup", e="x", sup="2"))))), "(a+b)/(√x²)"),
    (p(m("oMath", m("rad", deg="3", e="x+1") + m("d", e="y"))), "∛(x+1) (y)"),
    (p(m("oMath", m("nary", sub="i=1", sup="n", e="x"))), "∫ᵢ₌₁ⁿ x"),
    (p(m("oMath", m("r", w("rPr", w("strike")) + m("t", "9")) + m("r", m("t", "4")))), "4"),
    (p(r("$80,000. ", w("vanish")), "$95,000."), "$95,000."),
    (p(r("9", w("rStyle", val="Memo")), r("4", w("vanish", val=0))), "4"),
    (p("9", r("4", w("vanish", val="false")), properties=w("pStyle", val="Memo")), "4"),
    (p("is ", r("$120", w("strike")), " $80", r("0", w("dstrike"))), "is $80"),
    (p("in ", w("del", r(w("delText", "May"))), w("ins", r("June"))), "in June"),
    (p("One ", properties=w("rPr", w("del"))) + p(w("moveFrom", r("x")), "line."), "One line."),
    (p("See ", field(r(w("instrText", "IF ")) + field("REF a", r("9")), r("4")), "."), "See 4."),
    (p(r(w("fldChar", fldCharType="begin"))) + p("Still read."), "Still read."),
    (p("50 ", field(r'SYMBOL 109 \f "Symbol"'), "g"), "50 μg"),
    (p("by ", field("FORMDROPDOWN", data=MENU), "."), "by rail."),
    (
        p("Name: ", field("FORMTEXT", r("Mara"), w("textInput", w("default", val="x")))),
        "Name: Mara",
    ),
    (p(field("FORMCHECKBOX", data=w("checkBox", w("default", val=0))), "No"), "☐ No"),
    (p(field("FORMCHECKBOX", data=w("checkBox", w("checked"))), " Yes"), "☒ Yes"),
    (p(control(TICKED, r("x")), "Yes ", control("", r("rail"))), "☒ Yes rail"),
    (p("Name: ", control(w("showingPlcHdr"), r("Click here"))), "Name:"),
    (p("1", r(w("drawing", "<wp:inline/>")), "2", r(w("drawing", "<wp:inline/>"))), "1\ufffd2"),
    (p("It is ", r(w("object")), "."), "It is \ufffd."),
    (
        p(
            "One ",
            r(
                f"<mc:AlternateContent><mc:Choice>{w('drawing', BOX)}</mc:Choice>"
                f"<mc:Fallback>{w('pict', BOX)}</mc:Fallback></mc:AlternateContent>"
            ),
            "line.",
        ),
        "One line.\n\nBoxed.",
    ),
]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("body", "text"), TEXTS, ids=[text for _, text in TEXTS])
def test_word_reads_as_its_page_shows_it(body, text, strict):
    assert read(body, strict=strict, styles=STYLES).text == text


def test_parts_that_are_missing_do_not_stop_the_reading():
    section = '<w:sectPr><w:headerReference r:id="header"/></w:sectPr>'
    assert read(p("The kiln.") + section, image=None, header=None, styles=None).text == "The kiln."


def test_list_items_have_their_numbers():
    forms = [("upperRoman", "Article %1"), ("decimalZero", "%1.%2"), ("lowerLetter", "(%3)")]
    levels = "".join(
        w("lvl", w("start", val=1) + w("numFmt", val=form) + w("lvlText", val=text), ilvl=at)
        for at, (form, text) in enumerate(forms)
    )
    link, restart = w("abstractNumId", val=0), w("lvlOverride", w("startOverride", val=9), ilvl=0)
    numbering = w("abstractNum", levels, abstractNumId=0)
    numbering += w("num", link, numId=1) + w("num", link + restart, numId=2)

    def item(level, number=1, more="", text="x"):
        place = w("numPr", w("ilvl", val=level) + w("numId", val=number))
        return p(text, properties=place + more)

    deleted = item(2, more=w("rPr", w("del")), text=w("del", r("x")))
    body = item(0) + item(1) + item(2) + deleted + item(2) + p("x", properties=w("pStyle", val="A"))
    body += item(1) + item(0, 0) + item(0, 2) + item(0, 2)
    styles = style("A", w("pPr", w("numPr", w("numId", val=1))))
    lines = read(body, numbering=numbering, styles=styles).text.split("\n\n")
    assert [line[:-2] for line in lines] == [
        *("Article I", "I.01", "(a)", "(b)", "Article II", "II.01", "", "Article IX", "Article X")
    ]


def test_notes_are_marked_and_stand_on_their_page():
    notes = w("footnote", p("Net."), id=7) + w("footnote", p("Gone."), id=8)
    body = p("Rent 900", w("del", r(w("footnoteReference", id=8))), r(w("footnoteReference", id=7)))
    body += p("More", r(w("endnoteReference", id=1), UP), ".") + p(RENDERED, "Next.")
    document = read(body, footnotes=notes, endnotes=w("endnote", p(" Last."), id=1))
    assert document.text == "Rent 900 [1]\n\nMore [i].\n\n[1] Net.\n\nNext.\n\n[i] Last."
    assert document.page_at(document.text.index("Net")) == 1


def test_headings_headers_and_footers_are_marked():
    made = docx.Document()
    made.add_heading("🙂 Lease", 0)
    made.add_paragraph("Text.")
    made.add_heading("Rent", 2)
    section = made.sections[0]
    section.header.paragraphs[0].text, section.footer.paragraphs[0].text = "Draft 7", "Acme"
    section.first_page_header.paragraphs[0].text = "On no page"
    document = from_docx(word(made), "a.docx")
    assert document.text == "🙂 Lease\n\nText.\n\nRent\n\nDraft 7\n\nAcme"
    assert [document.text[a:b] for a, b in document.headings] == ["🙂 Lease", "Rent"]
    assert [document.text[a:b] for a, b in document.running] == ["Draft 7", "Acme"]
    assert document.page_starts == ()


def test_merged_cells_are_repeated_and_header_rows_are_joined():
    made = docx.Document()
    made.add_paragraph("Before.")
    table = made.add_table(4, 3)
    for first, last, text in (
        ((0, 0), (1, 0), "Site"),
        ((0, 1), (0, 2), "2023"),
        ((2, 0), (3, 0), "Ely"),
    ):
        table.cell(*first).merge(table.cell(*last)).text = text
    for place, text in {(1, 1): "Q1", (1, 2): "Q2", (2, 1): "1\t0\nkg", (3, 2): "2"}.items():
        table.cell(*place).text = text
    made.add_paragraph("After.")
    text = "Before.\n\nSite\t2023 Q1\t2023 Q2\nEly\t1 0 kg\t\nEly\t\t2\n\nAfter."
    assert from_docx(word(made), "a.docx").text == text


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        (
            row("a", "b") + row("x", "y", properties=w("del")) + control("", row("1", "2")),
            "a\tb\n1\t2",
        ),
        (row("a", "b") + row("2", properties=w("gridBefore", val=1)), "a\tb\n\t2"),
        (row("a", "b") + row(*[p(r("x", w("vanish")))] * 2), "a\tb"),
        (row("a", "b") + row("1", control(w("showingPlcHdr"), cell("Click"))), "a\tb\n1\t"),
        (row(p("One.") + p("Two."), "Three."), "One.\n\nTwo.\n\nThree."),
        (row(cell(w("tbl", row("a", "b") + row("1", "2")))), "a\tb\n1\t2"),
    ],
    ids=["changes", "indented", "hidden", "prompt", "layout", "framed"],
)
def test_tables(rows, text):
    assert read(w("tbl", rows)).text == text


def section(kind):
    return w("sectPr", w("type", val=kind))


@pytest.mark.parametrize(
    ("body", "pages"),
    [
        (p("A", BREAK, "B ", RENDERED, "C"), [1, 2, 3]),
        (p("A") + p(BREAK) + p(RENDERED, "B") + p("C"), [1, 2, 2]),
        (p("A", BREAK, RENDERED, BREAK) + p(RENDERED, "B") + p("C", BREAK), [1, 3, 3]),
        (
            "".join(p(RENDERED * (x > "A") + r(x), properties=w("pageBreakBefore")) for x in "ABC"),
            [1, 2, 3],
        ),
        (
            p("A", properties=section("continuous"))
            + p(RENDERED, "B", properties=section("nextPage"))
            + p("C")
            + section("continuous"),
            [1, 2, 2],
        ),
        (p("A", properties=section("nextPage")) + p("B") + p("C") + section("oddPage"), [1, 3, 3]),
        (
            p("A") + w("tbl", row(p(RENDERED, "B"), p(RENDERED, "x"), p(RENDERED))) + p("C"),
            [1, 2, 2],
        ),
        (p("A") + w("tbl", row(p(RENDERED), "B") + row("x", "y")) + p("C"), [1, 2, 2]),
        (
            w("tbl", row("A", "x") + row(p(RENDERED, "B"), "y") + row(p(RENDERED, "C"), "z")),
            [1, 2, 3],
        ),
    ],
    ids=range(9),
)
def test_each_page_break_counts_once(body, pages):
    document = read(body)
    assert [document.page_at(document.text.index(letter)) for letter in "ABC"] == pages
    assert not {"\f", "\0"} & set(document.text)


def with_entities():
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("_rels/.rels", '<a><b Id="1" Type="/officeDocument" Target="d"/></a>')
        archive.writestr("d", '<!DOCTYPE a [<!ENTITY e "x">]><a><body>&e;</body></a>')
    return saved.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xd0\xcf\x11\xe0 an old file", "not a Word document"),
        (word("Cut short.")[:900], "damaged"),
        (word_xml("<w:p>"), "damaged"),
        (word_xml("<w:ins>" * 5000 + "</w:ins>" * 5000), "damaged"),
        (with_entities(), "damaged"),
        (word_xml(w("altChunk")), "embedded file"),
    ],
    ids=["old", "cut", "unclosed", "deep", "entities", "unmerged"],
)
def test_an_unreadable_file_is_named_with_its_cause(content, cause):
    with pytest.raises(DataError, match=f"a.docx .*{cause}"):
        from_docx(content, "a.docx")
