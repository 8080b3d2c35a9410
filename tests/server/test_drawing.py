"""The blocks in which the page shows a document."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread import Document
from spanread.server import drawing
from spanread.text.highlight import Mark


def words(drawn):
    return html.unescape(re.sub("<.*?>", "", drawn))


@settings(max_examples=300)
@given(st.text("a <\n\t\f。🙂", min_size=2, max_size=80), st.data())
def test_blocks_lose_no_text_and_no_mark(text, data):
    offsets = st.lists(st.integers(0, len(text)), unique=True, max_size=4).map(sorted)
    edges, unread = data.draw(offsets), data.draw(offsets)
    pages = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=5)))
    spans = list(zip(edges[::2], edges[1::2], strict=False))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "_BLOCK", 4)
        made = drawing.Drawing(Document(text, None, tuple(pages)))
    marks = [Mark(spans, number=1, id="a1")]
    blocks = made.changes() | made.changes(marks, zip(unread[::2], unread[1::2], strict=False))
    drawn = "".join(blocks.values())
    assert words(drawn) == text
    inside = "".join(re.findall("<mark.*?>(.*?)</mark>", drawn, re.DOTALL))
    assert words(inside) == "".join(text[start:end] for start, end in spans)
    assert (drawn.count('id="a1"'), drawn.count("data-tag")) == (bool(spans), len(spans))


def test_only_the_blocks_that_change_are_drawn_again():
    made = drawing.Drawing(Document("one two six", None, (0, 4, 8)))
    first, last = Mark([(0, 3)]), Mark([(8, 11)])
    assert [list(made.changes(marks)) for marks in ([first], [first, last])] == [[0, 1, 2], [2]]


@pytest.mark.parametrize(
    ("text", "cells"),
    [("Fees\n\na\t\tb\nc\td\t\n\nEnd", 6), ("\tIndented.\n\tAgain.\n", 0), ("One\tline.\nTwo.", 0)],
)
def test_only_rows_of_cells_become_a_table(text, cells):
    assert "".join(drawing.Drawing(Document(text)).changes().values()).count("<td>") == cells


def test_a_table_goes_on_over_a_page_break():
    blocks = drawing.Drawing(Document("a\tb\n\fc\td", None, (0, 5))).changes().values()
    assert [block.count("<td>") for block in blocks] == [2, 2]
