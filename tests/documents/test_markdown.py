import pytest

from spanread.documents.markdown import from_markdown


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_markdown_keeps_its_text_and_gives_its_headings(ending):
    lines = ["---", "title: Lease", "---", "# Rent 🙂 #", "```", "# code", "```", "#tag", ""]
    text = ending.join([*lines, "Two", "  lines", "===", "", "a | b", "--- | ---", "", "> ## End"])
    document = from_markdown(text.encode(), "a.md")
    assert document.text == text
    found = [text[start:end] for start, end in document.headings]
    assert found == ["Rent 🙂", f"Two{ending}  lines", "End"]
