import csv
import io
import json
import re
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_documents import word

from spanread import Answer, DataError, load, stream
from spanread.data.fields import as_list
from spanread.documents.decoding import decode

HEADER = ["id", "question", "context", "answer"]
ENGLISH = ["007", "Where is the café?", ' It is, in fact,\r\nby the “north” "pier"; go.', "north"]
CHINESE = ["007", "仓库在哪里？", "仓库位于青石镇东侧。", "青石镇"]


def written(rows, delimiter=","):
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def assert_reads_as(path, row):
    (example,) = load(path)
    start = row[2].index(row[3])
    assert [example.id, example.question, example.context] == row[:3]
    assert example.answers == [Answer(row[3], [(start, start + len(row[3]))])]


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize(
    ("encoding", "row"),
    [
        ("utf-8-sig", CHINESE),
        ("utf-16", CHINESE),
        ("utf-16-be", ENGLISH),
        ("gb18030", CHINESE),
        ("cp1252", ENGLISH),
    ],
)
def test_a_table_as_people_save_it(tmp_path, delimiter, encoding, row):
    header = ["ID", " Question ", "CONTEXT", "Answer ", ""]
    rows = [["Questions, second batch"], [], header, ["", "", ""], row, []]
    (tmp_path / "a.txt").write_bytes(written(rows, delimiter).encode(encoding))
    assert_reads_as(tmp_path / "a.txt", row)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("“café”", "cp1252"), ("Größe: 5 µm", "cp1252"), ("α and β", "gbk"), ("Wałęsa", "latin2")],
)
def test_an_encoding_can_be_named_where_a_file_is_too_short_to_tell(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(f"question,context\nWho?,{text}\nWhy?,So.\n".encode(encoding))
    assert load(tmp_path / "a.csv", encoding=encoding)[0].context == text


def test_a_named_encoding_holds_only_while_the_stream_reads(tmp_path):
    (tmp_path / "a.csv").write_bytes("question,context\nWho?,Wałęsa\nWhy?,So.\n".encode("latin2"))
    examples = stream(tmp_path / "a.csv", encoding="latin2")
    assert next(examples).context == "Wałęsa"
    assert decode("仓库位于青石镇东侧。".encode("gbk")) == "仓库位于青石镇东侧。"
    with pytest.raises(DataError, match="not a text encoding"):
        load(tmp_path / "a.csv", encoding="klingon")


@pytest.mark.parametrize("start", ["1,200", "1\xa0200", "1.2E+03", "1200.0"])
def test_offsets_as_a_spreadsheet_shows_them(start):
    row = {"question": "?", "context": "tin " * 400, "answer": "tin", "answer_start": start}
    assert load([row])[0].answers == [Answer("tin", [(1200, 1203)])]


def test_utf_8_with_a_stray_byte_is_refused_and_not_garbled():
    with pytest.raises(DataError, match="damaged at byte 13"):
        decode("The café has".encode() + b"\xa0a key.")


def test_spaces_after_commas_and_unquoted_tabs(tmp_path):
    (tmp_path / "a.csv").write_text('id, question, context, answer\n1, Who?, "Not me, you", you\n')
    assert_reads_as(tmp_path / "a.csv", ["1", "Who?", "Not me, you", "you"])
    row = ["1", "Who?", '"You," he said', "he"]
    (tmp_path / "a.tsv").write_text("\t".join(HEADER) + "\n" + "\t".join(row))
    assert_reads_as(tmp_path / "a.tsv", row)


def test_a_ragged_row_is_not_read_as_something_else(tmp_path):
    (tmp_path / "a.csv").write_text('question,context\nWho?,me, you\nWho?,me\nWho?,"cut off\nhere')
    extra, good, cut = stream(tmp_path / "a.csv")
    assert "line 2: it has 3 cells under 2 headers" in extra.error
    assert good.context == "me"
    assert "line 4: its quotes do not pair up" in cut.error


def test_xlsx_gives_what_the_sheet_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [["Batch 2"], [], HEADER, [7, "How much?", "Up_x000D_\nby 12.50%", 0.125]]:
        sheet.append(row)
    sheet["A4"].number_format, sheet["D4"].number_format = "000", "0.00%"
    book.save(tmp_path / "a.xlsx")
    assert_reads_as(tmp_path / "a.xlsx", ["007", "How much?", "Up\r\nby 12.50%", "12.50%"])

    book.create_sheet("More").append(HEADER)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(DataError, match="several sheets"):
        load(tmp_path / "a.xlsx")


def saved_with(book, path, changes):
    """Save a workbook with its first sheet's XML changed, as another program would write it."""
    book.save(made := io.BytesIO())
    with zipfile.ZipFile(made) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name).decode()
            for pattern, replacement in changes.items() if name.endswith("sheet1.xml") else ():
                content = re.sub(pattern, replacement, content)
            new.writestr(name, content)


def test_a_formula_gives_its_saved_value_or_a_fault(tmp_path):
    book = openpyxl.Workbook()
    for row in [HEADER, *([n, "Who?", "red cap", f"=X{n}"] for n in (2, 3, 4))]:
        book.active.append(row)
    values = {
        f'<c r="D{n}">.*?</c>': f'<c r="D{n}" t="str"><f>X{n}</f><v>{value}</v></c>'
        for n, value in [(2, "cap"), (3, "")]
    }
    saved_with(book, tmp_path / "a.xlsx", values)
    saved, empty, unsaved = stream(tmp_path / "a.xlsx")
    assert (saved.answers[0].text, empty.labelled) == ("cap", False)
    assert "row 4: D4 is a formula whose value was not saved" in unsaved.error


def test_a_merged_cell_counts_in_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["question", "context"], ["A?", "tin"], ["B?"], [], ["C?", "red"], ["D?"]]:
        book.active.append(row)
    book.active.merge_cells("B2:B4")
    book.save(tmp_path / "a.xlsx")
    assert [e.context for e in load(tmp_path / "a.xlsx")] == ["tin", "tin", "red", ""]


def test_a_row_far_past_the_end_of_any_sheet_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(HEADER)
    saved_with(book, tmp_path / "a.xlsx", {'<row r="1"': '<row r="9000000000"'})
    with pytest.raises(DataError, match="limit of 1,048,576 rows"):
        load(tmp_path / "a.xlsx")


def test_parquet_and_the_dataframe_read_from_it(tmp_path):
    row = dict(zip(HEADER[:3], CHINESE, strict=False))
    row["answers"] = {"text": ["青石镇"], "answer_start": [4]}
    pd.DataFrame([row]).to_parquet(tmp_path / "a.parquet")
    frame = pd.read_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv")
    for source in (tmp_path / "a.parquet", frame, tmp_path / "a.csv"):
        assert_reads_as(source, CHINESE)


def test_other_columns_can_be_named(tmp_path):
    (tmp_path / "a.csv").write_text("Q,Long Text,A,B,C,key,context\nWhat?,tea,milk,tea,,B,cafe\n")
    columns = {"question": "Q", "context": "Long Text", "choices": "A,B,C", "label": "key"}
    (example,) = load(tmp_path / "a.csv", columns=columns)
    assert (example.context, example.choices, example.label) == ("tea", ["milk", "tea"], 1)
    assert example.meta == {"original_context": "cafe"}
    with pytest.raises(DataError, match="has no column Body"):
        load(tmp_path / "a.csv", columns=columns | {"context": "Body"})
    with pytest.raises(DataError, match="Put the field first"):
        load(tmp_path / "a.csv", columns={"Q": "question"})


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text('a,;\t"\r\n \u2028é\ufeff'), min_size=1), st.sampled_from(",;\t"))
def test_any_context_survives_a_table(tmp_path_factory, contexts, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    rows = [["question", "context"], *(["?", context] for context in contexts)]
    path.write_bytes(written(rows, delimiter).encode())
    assert [example.context for example in load(path)] == contexts


@settings(derandomize=True)
@given(st.lists(st.text("a', \"\\\n[]é")), st.sampled_from([str, json.dumps]))
def test_a_list_in_a_cell_is_read_as_it_was_written(items, write):
    assert as_list(write(items), "cell") == items


def test_parquet_with_text_as_bytes_and_blank_rows(tmp_path):
    rows = [{"question": "What?", "context": "Café 42".encode(), "answer": b"42"}, {}]
    pd.DataFrame([*rows, rows[0] | {"context": b"Caf\xe9 42"}]).to_parquet(tmp_path / "a.parquet")
    good, bad = stream(tmp_path / "a.parquet")
    assert (good.context, good.answers) == ("Café 42", [Answer("42", [(5, 7)])])
    assert "row 3: context has a broken character" in bad.error


def test_parquet_with_two_columns_of_one_name_is_refused(tmp_path):
    pd.DataFrame([{"question": "q", "context": "a", "Context": "b"}]).to_parquet(tmp_path / "a")
    with pytest.raises(DataError, match="two columns named context"):
        load(tmp_path / "a")


@pytest.mark.parametrize("name", ["lease.DOCX", "lease.txt", "lease.html"])
def test_a_document_given_as_data_is_pointed_to_questions(tmp_path, name):
    text = "The lease ends in May."
    (tmp_path / name).write_bytes(word(text) if name.endswith("DOCX") else text.encode())
    with pytest.raises(DataError, match="predict --questions"):
        load(tmp_path / name)


def test_a_guessed_encoding_is_named_once(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("question,context\nWho?,The café’s owner.\n", "cp1252")
    load(tmp_path / "a.csv")
    assert caplog.text.count("read as cp1252") == 1
