import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread.text.headings import find_headings, may_answer

BODY = "The tenant shall keep the premises clean and in good repair at all times."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"10.4 Applicable Law. {BODY}", ["10.4 Applicable Law."]),
        (f"{BODY} 7. Use of the Premises. {BODY}", ["7. Use of the Premises."]),
        (f"(a) Deposit: {BODY}\nSection 2.1 Term. {BODY}", ["(a) Deposit", "Section 2.1 Term."]),
        (f"ARTICLE IV\n\nGENERAL TERMS\n\n{BODY}", ["ARTICLE IV", "GENERAL TERMS"]),
        (f"{BODY}\r\n\r\n2.1 Study design\r\n{BODY}", ["2.1 Study design"]),
        (f"{BODY}\fGoverning Law:\n{BODY}", ["Governing Law"]),
        (f"5. Confidentiality.\n\n{BODY}", ["5. Confidentiality."]),
        ("第三条 付款方式\n乙方应于每月五日前支付租金。", ["第三条 付款方式"]),
        ("二、违约责任：乙方逾期付款的，应支付违约金。", ["二、违约责任"]),
        ("第三条 乙方应于每月五日前支付租金。\n第四条 甲方负责维修。", []),
        (f"Amendment No. 2\n\n{BODY}", ["Amendment No. 2"]),
        ("Jane Doe", []),
        (f"The count was\n7.\n{BODY}", []),
        (f"St. Louis is a city. John F. Kennedy went there.\n{BODY}", []),
        (f"1. Acme Corp. The seller.\n{BODY}", []),
        (f"It is governed by the laws of the\nState of Texas\n{BODY}", []),
        (f"Present:\n\nJane Doe\n\nOmar Haddad\n\n{BODY}", []),
        (f"Bring these.\n1. Passport\n2. Visa\n{BODY}", []),
        (f"Landlord: Jane Doe\n{BODY}", []),
        (f"Name\tCity\n{BODY}", []),
    ],
)
def test_the_headings_that_plain_text_shows(text, expected):
    assert [text[start:end] for start, end in find_headings(text)] == expected


def test_a_known_heading_is_kept_in_place_of_one_that_overlaps_it():
    text = f"1. Rent\n{BODY}\n2. Term\n{BODY}"
    second = text.index("2.")
    assert find_headings(text, [(3, 7)]) == [(3, 7), (second, second + 7)]


PIECES = ["\n", "\n\n", "\r\n", "\f", " ", ". ", ":", "1.", "2.3 ", "Term", "第一条", "付款", BODY]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_headings_are_ordered_trimmed_slices(text):
    spans = find_headings(text)
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    assert edges == sorted(edges)
    assert all(text[start:end] == text[start:end].strip() != "" for start, end in spans)


@pytest.mark.parametrize(
    ("question", "heading"),
    [
        ("What is the title of this agreement?", "SUPPLY AGREEMENT"),
        ("Which section covers the governing law?", "10.4 Applicable Law."),
        ("Who wrote the report?", "Jane Doe"),
        ("Which university did she attend?", "Stanford University"),
        ("Which tent is waterproof?", "2. Ridge Pro"),
        ("Who are the parties?", "ACME SERVICES LLC"),
        ("When was it signed?", "3 March 2024"),
        ("Why did the plant close?", "Plant Closes After Floods Cut Its Only Road"),
        ("哪一条规定了付款方式？", "第三条 付款方式"),
        ("谁是出租方？", "青石置业有限公司"),
    ],
)
def test_a_heading_that_is_asked_for_may_answer(question, heading):
    assert may_answer(question, heading)


@pytest.mark.parametrize(
    ("question", "heading"),
    [
        ("Which law governs this agreement?", "10.4 Applicable Law."),
        ("governing law", "CHOICE OF LAW AND VENUE"),
        ("What is the notice period?", "Termination"),
        ("When does the lease end?", "3. Expiry"),
        ("How are samples stored?", "2.2 Freezing protocol"),
        ("What is the pet policy?", "Pet Policy"),
        ("Who pays for parking?", "8. Parking and Storage"),
        ("May the tenant sublet?", "Transfers"),
        ("付款方式是什么？", "第三条 付款方式"),
        ("租金是多少？", "二、房屋价款"),
    ],
)
def test_a_heading_that_labels_the_topic_may_not(question, heading):
    assert not may_answer(question, heading)
