import pytest

from spanread import DataError, evaluate

GOLD = [{"id": "q", "question": "What?", "context": "tin", "answers": ["tin"]}]


def test_a_report_is_replaced_until_someone_edits_it(tmp_path):
    path = tmp_path / "report.html"
    for answer in ("tin", "lead"):
        evaluate(GOLD, {"q": answer}, report=path)
    edited = path.read_bytes() + b"<p>My notes</p>"
    path.write_bytes(edited)
    with pytest.raises(DataError, match=r"has been changed since .* Give --report"):
        evaluate(GOLD, model=tmp_path / "never-opened", report=path)
    assert path.read_bytes() == edited


def test_another_page_is_not_replaced(tmp_path):
    (path := tmp_path / "index.html").write_text("<p>Mine</p>")
    with pytest.raises(DataError, match="could erase"):
        evaluate(GOLD, {"q": "tin"}, report=path)
    assert path.read_text() == "<p>Mine</p>"
