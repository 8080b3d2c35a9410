import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanread import DataError
from spanread.documents.html import from_html


def read(html):
    return from_html(html.encode(), "a.html")


TEXTS = [
    ("<h1>Rent</h1><p>It is\n  <b>9</b>00 &amp; <i> due</i>.", "Rent\n\nIt is 900 & due."),
    ("<style>p{}</style>a<script>b()</script><!-- c --><div>d</div>e", "a\n\nd\n\ne"),
    ("<pre>a\n  b</pre><p>仓库<b>位于</b></p>", "a\n  b\n\n仓库位于"),
    ("<div>" * 3000 + "deep", "deep"),
    ("a <br> b<wbr>c <q>d</q>", "a\nbc “d”"),
    ("<span style='display:block'>9</span>4<div style='display:inline'>5</div>", "9\n\n45"),
    ("<p style='display:flex'><b>Rent</b><b>900</b>", "Rent 900"),
    ("<b style='margin:0 1em 0 0'>Rent</b>9<mark style='padding:1px'>0</mark>0", "Rent 900"),
    ("<img src=a>1<img src=b alt='one half'>2 <img alt=✓><img src=c>", "1\ufffd2 ✓"),
    ("<ol start=4 type=i><li><p>a<ul><li>b</ul><li value=9>c</ol>", "iv. a\n\nb\n\nix. c"),
    ("<ol style='list-style:none'><li>a<ol style='list-style-type:upper-alpha'><li>b", "a\n\nA. b"),
    ("<ol type=a style='list-style-type:decimal'><li>b", "1. b"),
    ("<ol type=A start=26><li>x<li>y<li>z<li value=703>w", "Z. x\n\nAA. y\n\nAB. z\n\nAAA. w"),
    # Raised text and equations.
    ("10<sup>6</sup> in 2019<sup>12</sup>, $19<sup>99</sup>", "10⁶ in 2019 [12], $19⁹⁹"),
    ("H<sub>2</sub>O, 10<sup>-<i>3</i></sup>, 4<sup>th</sup>", "H₂O, 10⁻³, 4th"),
    ("10<span style='vertical-align:super'>6</span>", "10⁶"),
    ("10<sup><a href='#n'>6</a></sup> or 5<a href='#n'><sup>[7]</sup></a>", "10 [6] or 5 [7]"),
    ("2<math><mfrac><mn>1</mn><mn>3</mn></mfrac></math>.", "2 1/3."),
    ("<math><msqrt><msup><mi>𝑥</mi><mn>2</mn></msup><mo>+</mo><mn>1</mn></msqrt>", "√(x²+1)"),
    (
        "is <span hidden><math><semantics><msub><mi>x</mi><mi>i</mi></msub><annotation>x_i"
        "</annotation></semantics></math></span><span aria-hidden=true>xi</span>.",
        "is xᵢ.",
    ),
    (
        "<style>sup,del{vertical-align:baseline;text-decoration:none}</style>10<sup>6</sup><del>0",
        "10⁶",
    ),
    ("$19<b style='position:relative;top:-.5em;font-size:60%'>99</b>", "$19⁹⁹"),
    ("Rent <b style='vertical-align:top;font-size:14px'>900</b>", "Rent 900"),
    # Hidden and struck-out text.
    ("is <span hidden>9</span>4 <b style='DISPLAY: none'>0</b> crowns", "is 4 crowns"),
    ("is <del>$120</del> <ins>$80</ins><s>0</s>.", "is $80."),
    ("one<strike> two </strike>three", "one three"),
    ("<style>.a,#b{text-decoration:red line-through}</style><i class=a>9</i>4<i id=b>1", "4"),
    ("<style>p .a{display:inline}.a{display:none}</style><i class=a>9</i><p><i class=a>4", "4"),
    ("<style>i{display:none!important}</style>4<i style='display:inline'>9", "4"),
    ("<style>@media print{i{display:none}}@media screen{b{display:none}}</style><i>4<b>9", "4"),
    ("<style>i{display:none}@media (min-width:48em){i{display:inline}}</style><i>4", "4"),
    ("<style>body{display:none}i::after,i:hover,i:odd!{display:none}</style><i>4", "4"),
    ("<p style='visibility:hidden'>9<b style='visibility:visible'>4", "4"),
    ("4<i style='font-size:0'>9</i><i style='position:absolute;left:-9999px'>9</i>", "4"),
    ("4<i style='opacity:0'>9</i><dialog>9</dialog>", "4"),
    # Forms.
    ("<label>Name<input value='Mara Quill'></label>", "Name: Mara Quill"),
    ("<p><label for=n>Name:</label><p><input id=n value=Mara><p>Next", "Name: Mara\n\nNext"),
    ("<label>Notes</label><br><textarea>Fragile</textarea>", "Notes: Fragile"),
    ("<input aria-label=Name value=Mara>", "Name: Mara"),
    ("by <select><option>road<option selected>rail</select>.", "by rail."),
    ("by <select><option>road<option>rail</select>", "by road"),
    (
        "<input type=radio id=a><label for=a>Urgent</label><br>"
        "<input type=radio id=b checked><label for=b style='display:block'>Routine</label>",
        "☐ Urgent\n☒ Routine",
    ),
    ("<label><input type=checkbox>A</label><p><label><input type=checkbox>B", "☐ A\n\n☐ B"),
    ("<p><label>A <input value=1></label><p><label><input value=2> B</label>", "A: 1\n\n2 B"),
    ("a<input type=password value=x><input type=hidden value=y><input placeholder=z>b", "a b"),
]
TABLES = [
    ("<tr><td>a</td> <td>b<tr><td><p>c<p>d<br>e<td><tr><td><td>f", "a\tb\nc d e\t\n\tf"),
    ("<caption>Fees</caption><tr><th>a<th>b<tr><td>1", "Fees\n\na\tb\n1\t"),
    ("<tr><td colspan=2>Fees<tr><td>a<td>b<tr><td>1<td>2", "Fees\n\na\tb\n1\t2"),
    ("<tr><td>a<td>b<tr><td rowspan=0>x<td>1<tr><td>2", "a\tb\nx\t1\nx\t2"),
    (
        "<tr><td rowspan=2>Site<td colspan=2>2023<tr><td>Q1<td>Q2<tr><td>Ely<td>1<td>2",
        "Site\t2023 Q1\t2023 Q2\nEly\t1\t2",
    ),
    (
        "<tfoot><tr><td>Sum<td>1</tfoot><thead><tr><td>Site<td>Rent<tr><td><td>(£)</thead>"
        "<tr><th>Ely<td>1",
        "Site\tRent (£)\nEly\t1\nSum\t1",
    ),
    (
        "<tr><td>No<td colspan=2>Name<tr><td>1<td>Ann<td>Lee<tr><td>2<td colspan=2>none",
        "No\tName\tName\n1\tAnn\tLee\n2\tnone\tnone",
    ),
    (
        "<tr><td><td>&nbsp;<td colspan=2>2023<tr><td>Sales<td><td>$<td>90<tr><td>Tax<td><td><td>9",
        "\t2023\nSales\t$90\nTax\t9",
    ),
    ("<tr><th>a<th hidden>x<th>b<tr hidden><td>9<tr><td>1<td hidden>x<td>2", "a\tb\n1\t2"),
    ("<tr><th>a<th>b<tr><td>1<td><table><tr><td>x<td>y<tr><td>z<td>w</table>", "a\tb\n1\tx y; z w"),
    ("<tr><td>Menu<td><h1>T</h1><table><tr><td>a<td>b</table></td>", "Menu\n\nT\n\na\tb"),
    ("<tr><td><p>One.<p>Two.<tr><td>Three.", "One.\n\nTwo.\n\nThree."),
    ("<tr><td>(a)<td>Pay.<tr><td>(b)<td>Leave.", "(a) Pay.\n\n(b) Leave."),
    ("<tr><th>Born<td>1931<tr><th>Died<td>1999", "Born: 1931\n\nDied: 1999"),
    ("<tr><th>Home<td>1 Mill Lane<tr><th><td>Ely", "Home: 1 Mill Lane\n\nEly"),
    ("<tr><td>Name:<td><input value=Mara><td>Age:<td>9", "Name: Mara\n\nAge: 9"),
    ("<tr><td>A:<td>1<td>B:<td><tr><td>C:<td colspan=3>3", "A: 1\n\nB:\n\nC: 3"),
]


@pytest.mark.parametrize(("html", "text"), TEXTS, ids=lambda value: value[:30])
def test_html_reads_as_a_browser_shows_it(html, text):
    assert read(html).text == text


@pytest.mark.parametrize(("rows", "text"), TABLES, ids=lambda value: value[:30])
def test_tables(rows, text):
    assert read(f"Before<table>{rows}</table>After").text == f"Before\n\n{text}\n\nAfter"


@pytest.mark.parametrize(
    "html", ["<style>" + "@media all{" * 3000, "<math>" + "<mrow>" * 3000], ids=len
)
def test_endless_nesting_is_refused(html):
    with pytest.raises(DataError, match="nested too deeply"):
        read(html)


def test_a_table_is_known_by_its_role():
    row = "<div role=row><span role=cell>a</span><span role=cell>b</span></div>"
    assert read(f"<div role=table>{row}{row}</div>").text == "a\tb\na\tb"
    assert read("<table role=presentation><tr><td>a<td>b</table>").text == "a\n\nb"


def test_headings_and_the_margins_of_the_page_are_marked():
    document = read(
        "<header>Acme</header><nav>Home</nav><main><header><h1>🙂 Lease</h1></header>"
        "<p>Text.<div role=heading>Rent</div></main><footer>2031</footer>"
    )
    assert [document.text[a:b] for a, b in document.headings] == ["🙂 Lease", "Rent"]
    assert [document.text[a:b] for a, b in document.running] == ["Acme", "Home", "2031"]
    assert read("<header>Acme</header>Text").running == ()


@pytest.mark.parametrize(
    ("head", "text", "encoding"),
    [
        ('<meta charset="windows-1251">', "Привет", "cp1251"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=Big5">', "倉庫", "big5"),
        ("<meta charset=shift_jis>", "倉庫はどこ", "cp932"),
        ("<meta charset=gb2312>", "朱镕基", "gbk"),
        ("<meta charset=iso-8859-1>", "“café”", "cp1252"),
        ("<meta charset=gb2312>", "仓库位于青石镇", "utf-8"),
        ("<meta charset=utf-8>", "The tenant’s résumé", "cp1252"),
        ("<meta charset=utf-8>", "仓库", "utf-16"),
        ("", "仓库位于青石镇东侧。", "gbk"),
    ],
)
def test_html_is_read_as_it_declares_unless_that_cannot_be_right(head, text, encoding):
    assert from_html(f"{head}<p>{text}</p>".encode(encoding), "a.html").text == text


CELLS = st.tuples(st.sampled_from("dh"), st.integers(1, 3), st.integers(0, 3), st.booleans())


@given(st.lists(st.lists(CELLS, max_size=4), max_size=6))
def test_a_table_loses_no_cell_and_its_rows_are_equally_long(rows):
    html, words = "<table>", []
    for row in rows:
        html += "<tr>"
        for kind, columns, spanned, filled in row:
            words += [f"w{len(words)}w"] * filled
            html += f"<t{kind} colspan={columns} rowspan={spanned}>{words[-1] if filled else ''}"
    text = read(html).text
    assert [word for word in words if word not in text] == []
    for block in text.split("\n\n"):
        assert len({line.count("\t") for line in block.split("\n")}) == 1


PIECES = (
    "a 1 \0 &#0; <p> <h1> </h1> <sup> <s> <nav> <table> <tr> <td> </table> <label> <select> <pre> "
    "<textarea> <math> <mfrac> <ol> <li> <br> <img> <style> { } <a> <svg> <frameset>"
)


@given(st.lists(st.sampled_from([*PIECES.split(" "), " ", "<input value=1>"]), max_size=30))
def test_any_markup_gives_spans_within_its_text(pieces):
    document = read("<html>" + "".join(pieces))
    assert document.page_starts == ()
    for start, end in document.headings + document.running:
        assert 0 <= start < end <= len(document.text)
