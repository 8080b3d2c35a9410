import pytest
from made_pdfs import drawn, lines, read

from spanread import DataError, load_documents
from spanread.documents.loading import find_documents


@pytest.mark.parametrize("name", ["a.TXT", "Apache-2.0", "LICENSE", "a.csv", "a.tsv", "run.log"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_is_kept_as_stored_whatever_its_name(tmp_path, name, encoding):
    text = " Box,12\r\n\r\n仓库  \n"
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert load_documents(tmp_path / name)[0].text == text


def test_a_pdf_is_known_without_its_extension():
    assert read(drawn(lines("A paper.")), "2301.00001").text == "A paper."


@pytest.mark.parametrize(
    ("name", "content", "way_out"),
    [
        ("a.doc", b"\xd0\xcf\x11\xe0", ".docx"),
        ("a.rtf", rb"{\rtf1 Text}", ".docx"),
        ("a.xlsx", b"PK\3\4", ".csv"),
        ("a.pptx", b"", "one of .txt"),
        ("a.bin", b"\x7fELF\2\1\0\0", "one of .txt"),
    ],
)
def test_other_formats_are_refused_with_a_way_out(name, content, way_out):
    with pytest.raises(DataError, match=f"{name} is not a kind of document.*Save it as {way_out}"):
        read(content, name)


def test_folders_are_read_in_order_and_what_is_skipped_is_named(tmp_path, caplog):
    for name in ("b.md", "a/z.txt", ".git/x.txt", "~$b.docx", "slides.pptx", "grid.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    documents = load_documents([tmp_path, tmp_path / "b.md"])
    assert [document.text for document in documents] == ["a/z.txt", "b.md"]
    assert "slides.pptx" in caplog.text and "grid.csv" in caplog.text


def test_a_missing_path_and_an_empty_folder_are_errors(tmp_path):
    with pytest.raises(DataError, match="does not exist"):
        find_documents(tmp_path / "absent")
    with pytest.raises(DataError, match="has no documents"):
        find_documents(tmp_path)


def test_a_bad_file_stops_a_folder_unless_it_is_to_be_skipped(tmp_path, caplog):
    (tmp_path / "a.pdf").write_bytes(b"junk")
    with pytest.raises(DataError, match=r"a\.pdf is damaged"):
        load_documents(tmp_path, on_error="skip")
    (tmp_path / "b.txt").write_text("Text.")
    with pytest.raises(DataError, match='on_error="skip"'):
        load_documents(tmp_path)
    assert [document.text for document in load_documents(tmp_path, on_error="skip")] == ["Text."]
    assert "a.pdf is damaged" in caplog.text
    with pytest.raises(DataError, match="on_error is 'ignore'"):
        load_documents(tmp_path, on_error="ignore")


def test_the_encoding_can_be_named(tmp_path):
    (tmp_path / "a.txt").write_bytes("Ł".encode("iso8859-2"))
    assert load_documents(tmp_path, encoding="iso8859-2")[0].text == "Ł"
