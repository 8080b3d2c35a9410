import pytest
from made_documents import word

from spanread import DataError
from spanread.data.questions import read_questions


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
    assert [field.question for field in read_questions(tmp_path / name)] == ["Who, then?", "何时？"]


@pytest.mark.parametrize("content", [b" \n", word("Who?")], ids=["blank", "word"])
def test_a_file_without_questions_is_refused(tmp_path, content):
    (tmp_path / "q.txt").write_bytes(content)
    with pytest.raises(DataError, match="on each line"):
        read_questions(tmp_path / "q.txt")
