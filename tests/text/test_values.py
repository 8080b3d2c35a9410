import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread.errors import DataError
from spanread.text.values import ValueType, day_first

DATE, DURATION, MONEY, NUMBER = map(ValueType, ["date", "duration", "money", "number"])
VALUES = {
    DATE: {
        "March 5, 2024": "2024-03-05",
        "this 5th\xa0day of\nMarch, 2024": "2024-03-05",
        "the twenty-first of Sept. 2024": "2024-09-21",
        "5-Mar-24": "2024-03-05",
        "3/24/06": "2006-03-24",
        "24.03.2006": "2006-03-24",
        "2024-03-05 00:00:00": "2024-03-05",
        "于2024年3月5日签订": "2024-03-05",
        "二〇二四年十二月二十五日": "2024-12-25",
        "Exhibit 10 March 5, 2024": "2024-03-05",
        "May 5-10, 2020": "2020-05-05",
        "March 2024": "2024-03",
        "in 1977": "1977",
        "5 March": "March 5",
        "February 30, 2024": None,
        "section 5 may apply": None,
        "clause 1.2.10": None,
        "3/4/2024": None,
    },
    DURATION: {
        "successive 1 year": "1 year",
        "60) days": "60 days",
        "one hundred and eighty (180)\ndays'": "180 days",
        "two one-year periods": "1 year",
        "twenty-four months": "24 months",
        "ten (10) business days": "10 business days",
        "0.5 year": "0.5 years",
        "one and a half years": "1.5 years",
        "2 years and 3 months": "27 months",
        "from year to year": "1 year",
        "two to three weeks": "2-3 weeks",
        "extended from 30 to 60 days": "60 days",
        "3至5个工作日": "3-5 business days",
        "三十日内": "30 days",
        "十五个工作日": "15 business days",
        "半年": "0.5 years",
        "两个半月": "2.5 months",
        "一年零三个月": "15 months",
        "2024年3月5日": None,
        "二〇二四年三月十五日": None,
        "the second party": None,
    },
    MONEY: {
        "$1,200.5": "$1200.50",
        "US$ 1.5 million": "1500000 USD",
        "€1.234,56": "1234.56 EUR",
        "five hundred dollars": "$500",
        "RMB500": "500 CNY",
        "£2m": "2000000 GBP",
        "-$40": "-$40",
        "人民币壹佰万元整": "1000000 CNY",
        "3.5万美元": "35000 USD",
        "1,200.00": "1200",
        "500": "500",
        "€15.000": "15000 EUR",
        "$3.499": "$3.499",
        "about 15 250 EUR": "15250 EUR",
        "1 200,50": "1200.50",
        "30 days": None,
        "12.50%": None,
    },
    NUMBER: {
        "1,234 patients": "1234",
        "0.125": "0.125",
        "on day 7 120 left": "7",
        "some 12 000 people": "12000",
        "1.2005E+03": "1200.5",
        "10–20%": "10-20%",
        "won 3-1": "3",
        "-3.5": "-3.5",
        "COVID-19": "19",
        "two hundred and six": "206",
        "12.5 percent": "12.5%",
        "百分之二十": "20%",
        "共3亿5000万人": "350000000",
        "someone": None,
    },
    ValueType("yes/no"): {"Yes": "yes", "FALSE": "no", "是": "yes", "No, never": "no", "?": None},
    ValueType.parse("Buy | Sell"): {"sell.": "Sell", "hold": None},
    ValueType(): {" Acme\n Ltd ": "Acme Ltd", "北京\n大学": "北京大学"},
}


@pytest.mark.parametrize(
    ("kind", "words", "value"),
    [(k, *case) for k, cases in VALUES.items() for case in cases.items()],
)
def test_words_have_a_value_that_reads_back_as_itself(kind, words, value):
    assert kind.value(words) == value
    assert value is None or kind.value(value) == value


@pytest.mark.parametrize(
    ("kind", "typed", "text", "value", "words"),
    [
        (DATE, "3/4/06", "On 3 April 2006.", "2006-04-03", ["3 April 2006"]),
        (DATE, "3/4/06", "March 4, 2006 to April 3, 2006", None, []),
        (DATE, "3/4/06", "On 03/04/2006.", None, ["03/04/2006"]),
        (DATE, "3/4/06", "03/04/2006 to 25/04/2006", "2006-04-03", ["03/04/2006"]),
        (DATE, "3/24/31", "Born March 24, 1931.", "1931-03-24", ["March 24, 1931"]),
        (DATE, "2031-03-24", "Born March 24, 1931.", "2031-03-24", []),
        (DURATION, "1 year", "twelve (12) months, not 11 years", "1 year", ["twelve (12) months"]),
        (DURATION, "perpetual", "It is Perpetual.", None, ["Perpetual"]),
        (MONEY, "1200", "Pay $1,200.00 in 1200 days.", "1200", ["$1,200.00"]),
        (NUMBER, "1.250", "1,250 rooms", "1250", ["1,250"]),
        (MONEY, "$50", "Pay €50.", "$50", []),
        (MONEY, "$50", "Total 50", "$50", ["50"]),
        (ValueType(), "Acme Inc.", "ACME,\nINC. or Acme Income", "Acme Inc.", ["ACME,\nINC."]),
        (ValueType(), "15 mg", "Take 1.5 mg.", "15 mg", []),
    ],
)
def test_a_cell_is_located_by_its_value(kind, typed, text, value, words):
    found, spans = kind.locate(text, typed)
    assert (found, [text[a:b] for a, b in spans]) == (value, words)


def test_the_order_of_day_and_month_comes_from_the_column_or_the_document():
    assert day_first("3/4/06", "3/24/06") is False
    assert day_first("3/4/06", "24/3/06") is True
    assert day_first("3/4/06") is day_first("3/24/06", "24/3/06") is None
    assert day_first("Signed 3/4/06, that is on 3 April 2006.") is True
    assert DATE.locate("March 4, 2006 to April 3, 2006", "3/4/06", True) == (
        "2006-04-03",
        [(17, 30)],
    )


@pytest.mark.parametrize(
    ("question", "cells", "kind"),
    [
        ("What is the date of the visit?", [], "date"),
        ("When may a tenant leave?", [], "text"),
        ("When was it signed?", ["3/24/06", "", "1 May 2020"], "date"),
        ("How long is the bridge?", [], "text"),
        ("How long does it last?", [], "duration"),
        ("Term", ["successive 1 year", "60 days; 90 days"], "duration"),
        ("How often?", ["monthly", "weekly"], "text"),
        ("Total", ["$5", "€1,200"], "money"),
        ("Patients", ["1200", "35"], "number"),
        ("What is the invoice number?", ["1200", "35"], "text"),
        ("Who are the authors?", [], "list"),
        ("Authors", ["A; B", "C"], "list"),
        ("Is it blinded?", [], "yes/no"),
        ("Blinded", ["Yes", "no"], "yes/no"),
        ("Is it red or blue?", ["red"], "text"),
        ("是否可以转让？", [], "yes/no"),
        ("租金是多少？", [], "money"),
    ],
)
def test_a_type_is_inferred(question, cells, kind):
    assert str(ValueType.infer(question, cells)) == kind


def test_an_unknown_type_is_refused():
    with pytest.raises(DataError, match="'dat' is not a type"):
        ValueType.parse("dat")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.dates(datetime.date(1900, 1, 1), datetime.date(2099, 1, 1)),
    st.sampled_from(["%B %d, %Y", "%d\xa0%b\n%Y", "%Y/%m/%d", "%Y年%m月%d日"]),
)
def test_a_written_date_is_found_at_its_offsets(date, layout):
    words = date.strftime(layout)
    assert DATE.mentions(f"😀 on {words}.") == ((5, 5 + len(words), (date.isoformat(),)),)


PIECES = [*"0123456789.,/-$%() \n年月日万十二半元点ſİ٣", "one", "hundred", "May", "days", "USD"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_every_mention_in_any_text_is_located_by_its_value(text):
    for kind in (DURATION, MONEY, NUMBER):
        for mention in kind.mentions(text):
            assert mention[:2] in kind.locate(text, mention.readings[0])[1]
    for mention in DATE.mentions(text):
        assert all(DATE.value(reading) == reading for reading in mention.readings)
