import io
from concurrent.futures import ThreadPoolExecutor

import docx
import pytest
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from made_documents import pdf, word

from spanread import DataError, load_documents
from spanread.data.questions import read_questions
from spanread.documents.loading import find_documents, read_stream


def read(name, content):
    return read_stream(io.BytesIO(content), name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_kept_as_stored(encoding):
    text = " Box 12\r\n\r\n仓库  \n"
    assert read("a.TXT", text.encode(encoding)).text == text


def test_pdf_pages_are_known_across_a_blank_one(caplog):
    document = read("a.pdf", pdf("The first page.", "", "A well-\nknown key.\nThe end."))
    assert document.text.endswith("A well-\nknown key.\nThe end.")
    assert [document.page_at(document.text.index(w)) for w in ("first", "A well")] == [1, 3]
    assert "a.pdf has no text to read on page 2" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", pdf("", ""), "no text layer"),
        ("a.pdf", pdf("Secret.", encrypted=True), "encrypted"),
        ("a.pdf", pdf("Cut short.")[:60], "damaged"),
        ("a.pdf", b"", "damaged"),
        ("a.docx", b"\xd0\xcf\x11\xe0 an old file", "not a Word document"),
        ("a.docx", word("Cut short.")[:900], "damaged"),
        ("a.pptx", b"", "Save it as one of .txt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_document_is_named_with_its_cause(name, content, cause):
    with pytest.raises(DataError, match=f"{name} .*{cause}"):
        read(name, content)


def test_pdfs_can_be_read_from_several_threads():
    texts = [[f"File {n}, page {page}." for page in range(20)] for n in range(60)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda pages: read("a.pdf", pdf(*pages)).text, texts))
    assert found == ["\n\n".join(pages) for pages in texts]


def test_text_that_word_has_yet_to_merge_is_not_dropped():
    document = docx.Document()
    part = Part(PackURI("/word/chunk.html"), "text/html", b"<p>The rent is 900.</p>")
    document.part.relate_to(part, RELATIONSHIP_TYPE.A_F_CHUNK)
    with pytest.raises(DataError, match="Open it in Word"):
        read("a.docx", word(document))


def test_word_tables_stay_in_place_and_a_merged_cell_is_read_once():
    document = docx.Document()
    document.add_paragraph("Before.")
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Fees"
    table.cell(1, 0).text, table.cell(1, 1).text = "Rent", "900"
    document.add_paragraph("After.")
    assert read("a.docx", word(document)).text == "Before.\n\nFees\n\nRent\t900\n\nAfter."


def test_word_changes_are_accepted_and_notes_and_headers_are_read():
    document, w = docx.Document(), nsdecls("w")
    paragraph = document.add_paragraph("Due in ")._p
    paragraph.append(parse_xml(f"<w:del {w}><w:r><w:delText>May</w:delText></w:r></w:del>"))
    paragraph.append(parse_xml(f"<w:ins {w}><w:r><w:t>June</w:t></w:r></w:ins>"))
    document.sections[0].header.paragraphs[0].text = "Lease 7"
    notes = f"<w:footnotes {w}><w:footnote><w:p><w:r><w:t>Net.</w:t></w:r></w:p></w:footnote>"
    part = Part(PackURI("/word/footnotes.xml"), "text/xml", f"{notes}</w:footnotes>".encode())
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    assert read("a.docx", word(document)).text == "Due in June\n\nNet.\n\nLease 7"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<h1>Rent</h1><p>It is\n  <b>9</b>00 &amp; <i> due</i>.", "Rent\n\nIt is 900 & due."),
        ("<style>p{}</style>a<script>b()</script><!-- c --><div>d</div>e", "a\n\nd\n\ne"),
        ("<table><tr><td>a</td> <td>b<tr><td>c<br>d</table>", "a\tb\n\nc\nd"),
        ("<pre>a\n  b</pre><p>仓库<b>位于</b></p>", "a\n  b\n\n仓库位于"),
        ("<div>" * 3000 + "deep", "deep"),
    ],
    ids=["blocks", "unseen", "table", "pre", "deep"],
)
def test_html_reads_as_a_browser_shows_it(html, text):
    assert read("a.html", html.encode()).text == text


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
    assert read("a.html", f"{head}<p>{text}</p>".encode(encoding)).text == text


def test_folders_are_read_in_order_and_what_is_skipped_is_named(tmp_path, caplog):
    for name in ("b.md", "a/z.txt", ".git/x.txt", "~$b.docx", "slides.pptx"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    documents = load_documents([tmp_path, tmp_path / "b.md"])
    assert [document.text for document in documents] == ["a/z.txt", "b.md"]
    assert "slides.pptx" in caplog.text


def test_a_missing_path_and_an_empty_folder_are_errors(tmp_path):
    with pytest.raises(DataError, match="does not exist"):
        find_documents(tmp_path / "absent")
    with pytest.raises(DataError, match="has no documents"):
        find_documents(tmp_path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.txt", "\ufeff Who,\xa0then? \r\n\r\n何时？\r\nWho, then?"),
        ("q.csv", 'Topic;Question\nx;"Who, then?"\ny;\nz;何时？\n'),
        ("q.csv", 'question\n"Who, then?"\n何时？\n'),
    ],
)
def test_questions_come_from_lines_or_a_column(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_questions(tmp_path / name) == ["Who, then?", "何时？"]


@pytest.mark.parametrize("content", [b" \n", word("Who?")], ids=["blank", "word"])
def test_a_file_without_questions_is_refused(tmp_path, content):
    (tmp_path / "q.txt").write_bytes(content)
    with pytest.raises(DataError, match="on each line"):
        read_questions(tmp_path / "q.txt")
