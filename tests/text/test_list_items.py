"""Telling the items of a list apart, in running text and in lines."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread.text.lists import line_items
from spanread.text.phrases import enumerated, list_items


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("apples, pears and plums", "apples|pears|plums"),
        ("cash, cheque or card", "cash|cheque|card"),
        ("fever, cough, chills", "fever|cough|chills"),
        ("sales, parts and labour, and tax", "sales|parts and labour|tax"),
        ("sales and research and development", "sales|research and development"),
        ("Roe & Li, Inc., Low Ltd. and Dun and Gray", "Roe & Li, Inc.|Low Ltd.|Dun and Gray"),
        ("March 5, 2024, May 1, 2024 and June 2, 2025", "March 5, 2024|May 1, 2024|June 2, 2025"),
        ("Austin, Texas and Reno, Nevada", "Austin, Texas|Reno, Nevada"),
        ("hosting; (b) backups, nightly; and (c) support", "hosting|backups, nightly|support"),
        ('"War and Peace" and "Emma"', "War and Peace|Emma"),
        ("$1,200, $300 and $5.50", "$1,200|$300|$5.50"),
        ("苹果、梨和李子", "苹果|梨|李子"),
        ("中华人民共和国和法国", "中华人民共和国|法国"),
    ],
)
def test_an_enumeration_is_split(text, items):
    assert [text[a:b] for a, b in enumerated(text, 0, len(text))] == items.split("|")


@pytest.mark.parametrize(
    "text",
    [
        "Smith & Wesson, Inc.",
        "March 5, 2024",
        "research and development",
        "Paris, France",
        "12 Main St, Dallas, Texas",
        "sixty (60) days",
        "30 days or more",
        "between June and November 1749",
        "Johnson and Johnson",
        "the rent is due and the tenant must pay it",
        "因为下雨，比赛取消",
    ],
)
def test_one_thing_stays_whole(text):
    assert enumerated(text, 0, len(text)) == [(0, len(text))]


def test_a_pair_that_the_text_never_parts_is_one_name():
    assert len(enumerated("Dun and Gray sold it. Dun and Gray left.", 0, 12)) == 1
    assert len(enumerated("Dun and Gray sold it. Dun and Gray left. Dun won.", 0, 12)) == 2


def lines(text, first, last, question=""):
    span = text.index(first), text.index(last) + len(last)
    return [text[a:b] for a, b in line_items(text, *span, question)]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("markers", ["---", "•••", ["1.", "2.", "3."], ["(a)", "(b)", "(c)"]])
def test_bullets_are_items_and_the_text_after_them_is_not(markers, end):
    text = "Bring:\n{} a tent;\n{} socks and\n  gloves; and\n{} a torch.\nWe leave at nine."
    text = text.format(*markers).replace("\n", end)
    assert lines(text, "a tent", "nine") == ["a tent", f"socks and{end}  gloves", "a torch"]


def test_a_list_is_completed_only_if_it_is_what_was_asked_for():
    text = "Side effects\n\n- Headache\n- Nausea\n- Dry mouth\n\nStorage\n\n- Keep cool"
    everything = ["Headache", "Nausea", "Dry mouth"]
    assert lines(text, "Headache", "Headache", "list all side effects") == everything
    assert (
        lines(text, "Headache", "Nausea", "Which side effects are common or mild?")
        == everything[:2]
    )
    assert lines(text, "mouth", "mouth", "side effects") == []


def test_short_lines_are_items_but_an_address_is_not():
    assert lines("Present:\nAnn Roe\nBo Li\n\nIt began.", "Ann", "Li") == ["Ann Roe", "Bo Li"]
    assert lines("Ship to:\nAcme\n12 Main St\nDallas", "Acme", "Dallas") == []
    assert lines("材料：\n1、身份证\n2、户口本\n费用四十元", "身", "元") == ["身份证", "户口本"]


PIECES = [
    "tea",
    "Acme",
    " Inc.",
    " and ",
    ", ",
    ";",
    "\n",
    "- ",
    "1. ",
    "(a) ",
    "(",
    '"',
    " ",
    "、",
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=14), st.data())
def test_items_are_in_order_and_inside_the_span(pieces, data):
    text = "".join(pieces)
    start = data.draw(st.integers(0, len(text) - 1))
    end = data.draw(st.integers(start + 1, len(text)))
    for split in (list_items, enumerated, line_items):
        items = split(text, start, end)
        assert all(start <= a < b <= end for a, b in items)
        assert all(one[1] <= other[0] for one, other in pairwise(items))
