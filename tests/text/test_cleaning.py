"""The cleaned text, its map back to the document, and the edges of answers."""

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from spanread.text.cleaning import clean, clean_pieces
from spanread.text.edges import complete
from spanread.text.languages import is_english
from spanread.text.lookup import RowIndex
from spanread.text.running import around_running
from spanread.text.tokens import Tokenizer

PARTS = [
    "key",
    "Gate",
    "42",
    "仓库",
    "é",
    "ﬁ",
    "\xad",
    "-",
    "\n",
    "\r\n",
    "\f",
    "\t",
    "|",
    ",",
    " ",
]
PARTS += [": ", "\xa0", '"', "a\tb\tc\n", "Name: x\nCity: y\n", "1,2\n", "\u200b", "|---|\n"]
PARTS += ["id  n\na  1\nb  2\n", "\n\nTitle\n", "3 keys", "a\tb\n"]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=40).map("".join)


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("  the\xa0laws \t of\r\n\r\nOhio\n", "the laws of Ohio"),
        ("agree\xadment, agree\xad\nment, agree-\n  ment", "agreement, agreement, agreement"),
        ("oﬃce ﬂoor", "office floor"),
        ("COVID-\n19 and Anglo-\nSaxon", "COVID-19 and Anglo-Saxon"),
        ("仓库位于\n青石镇。\n东侧 gate", "仓库位于青石镇。东侧 gate"),
        ("one pound." + "\n\f" * 300 + "End", "one pound. End"),
        ("IT IS GOVERNED BY THE LAWS OF NEW YORK.", "it is Governed by the Laws of New York."),
        ("ACME HOLDINGS INC. sells", "ACME HOLDINGS INC. sells"),
        ("One, two, three\nfour, five, six\nseven, eight, nine", None),
        ("Ann: Is it far?\nBob: No.\nAnn: Shall we walk?\nBob: Yes.", None),
        ("Ann: hi there\nBob: i moved\nAnn: where to\nBob: to leeds", None),
        ("INFO: server is up\nWARN: low memory\nINFO: user logged in\nERROR: disk full", None),
        ("(a)\tRent\tIt is $900.\n(b)\tRepairs\tNone.\n(c)\tTerm\tOne year.", None),
        ("It\tis\tgoverned\tby\nthe\tlaws\tof\tOhio\nand\tends\tin\tJune", None),
        ("Smith, John\nJones, Mary\nBrown, Pia\nGreen, Al\nWhite, Tom\nGray, Sue", None),
        ("It rained.  We left.\nIt was late.  We ran.\nHe fell.  We laughed.", None),
        ("The deposit is 900\n3 keys are held", "The deposit is 900. 3 keys are held"),
        ("Born: 1901\nDied: 1980\nWife: Ann", "Born: 1901. Died: 1980. Wife: Ann."),
    ],
)
def test_what_the_model_is_shown(text, cleaned):
    assert clean(text).text == (cleaned or " ".join(text.split()))


def test_a_compound_keeps_the_hyphen_at_which_it_was_broken():
    is_word = {"well", "known", "agree", "ment", "agreement"}.__contains__
    assert clean("well-\nknown agree-\nment", is_word=is_word).text == "well-known agreement"


@pytest.mark.parametrize(
    "table",
    [
        "Name\tCity\tPay\nUmar Evans\t\t$68\nYara Novak\tGhent\t$95,211\n",
        "|Name|City|Pay|\n|---|:-:|--|\n|Al| |$68|\n| **Yara Novak** | Ghent | $95,211 |",
        'Name,City,Pay\r\nUmar Evans,,$68\r\nYara Novak,Ghent,"$95,211"\r\n',
        "Staff\n\nName;City;Pay\nUmar Evans;;$68\nYara Novak;Ghent;$95,211\n\nThe end.",
        "Name\tCity\tPay\nUmar Evans\t\t$68\nAl\tLyon\t$7\n\fYara Novak\tGhent\t$95,211\n",
        "Name\tCity\tPay\nAl\tLyon\t$7\n1\n\fName\tCity\tPay\nYara Novak\tGhent\t$95,211\n2",
        "Name: Umar Evans\nPay: $68\n\nName: Yara Novak\nCity: Ghent\nPay: $95,211\n",
        "Umar Evans\nCity: Lyon\nPay: $68\n\nYara Novak\nCity: Ghent\nPay: $95,211\n",
        'Name,City,Pay\nAl,"Old\nLowick",$68\nYara Novak,Ghent,"$95,211"\n',
        "Name        City    Pay\nAl          Lyon    $7\nYara Novak  Ghent   $95,211\n",
    ],
)
def test_a_row_is_shown_with_its_headers(table):
    cleaned = clean(table)
    assert "The city of Yara Novak is Ghent. The pay of Yara Novak is $95,211." in cleaned.text
    start = cleaned.text.index("is $95,211")
    [span] = cleaned.to_document(start, start + len("is $95,211."))
    assert table[slice(*span)] == "$95,211"


def test_chinese_rows_get_chinese_sentences():
    assert "李四的城市是上海。" in clean("姓名\t城市\t年龄\n张三\t北京\t30\n李四\t上海\t41").text


def test_a_form_of_labels_and_values_has_no_header():
    form = "Tenant\tMara Quill\nRent\t$950\nCity\tGhent\nStart\t1 May 2030"
    assert clean(form).text == "Tenant: Mara Quill. Rent: $950. City: Ghent. Start: 1 May 2030."


def test_headers_may_be_numbers_if_the_values_are_of_another_shape():
    assert "The 5-10 kg of Peru is $7." in clean("To\t0-5 kg\t5-10 kg\nPeru\t$5\t$7").text
    assert clean("Chad\t$4\t$6\nPeru\t$5\t$7").text == "Chad, $4, $6. Peru, $5, $7."


def test_a_value_that_wraps_is_not_cut_by_its_record():
    record = "Name: {}\nCity: Ghent\nTerm: until the end of\nnext June\n\n"
    assert "the end of next June" in clean(record.format("Al") + record.format("Bo")).text


def looked_up(question):
    names = ["Yara Novak", "Umar Evans", *(f"Al Fox{letter}" for letter in "abcdefgh")]
    text = "Name\tPay\tCity\n" + "".join(f"{n}\t${at}0\tLyon\n" for at, n in enumerate(names, 1))
    lookup = RowIndex(text, clean(text).rows).look_up(question)
    return clean_pieces(lookup.pieces, str.isalpha).text, {text[a:b] for a, b in lookup.replaced}


def test_a_row_is_found_by_part_of_its_name():
    shown, _ = looked_up("What is Novak's pay?")
    assert "The pay of Yara Novak is $10." in shown
    assert "Evans" not in shown


@pytest.mark.parametrize("name", ["Anvil", "Bolt", "Chisel", "Drill", "File", "Gauge"])
def test_a_row_is_found_among_hundreds_that_share_another_word_of_the_question(name):
    notes = ["list price", "unit weight", "retail pack"] * 250
    rows = [f"Part{n}\t${n}\t{note}\n" for n, note in enumerate(notes)]
    text = "Item\tCost\tNote\n" + "".join(rows) + f"{name}\t$7\tnew\n"
    lookup = RowIndex(text, clean(text).rows).look_up(f"What is the retail unit price of {name}?")
    assert f"The cost of {name} is $7." in clean_pieces(lookup.pieces, str.isalpha).text


def test_no_cell_answers_for_a_name_that_the_text_lacks():
    shown, barred = looked_up("What is the pay of Yara Evans?")
    assert "$" not in shown
    assert {"$10", "$20"} <= barred
    assert looked_up("What is the highest pay?") == ("", set())


def test_consecutive_invoice_numbers_are_not_page_numbers():
    text = "\n\f".join(f"Invoice {1040 + n}\nIt is for {name}." for n, name in enumerate("XYZ"))
    assert clean(text).text == " ".join(text.split())


def paged(*bodies):
    pages = (f"Acme report\n{body}\nPage {n} of 3" for n, body in enumerate(bodies, 1))
    return "\n\f".join(pages)


def test_running_lines_are_left_out_and_cut_an_answer_into_fragments():
    text = paged("It was built by Isam-", "bard Brunel.", "The toll is 3 pounds.")
    assert clean(text).text == "It was built by Isambard Brunel. The toll is 3 pounds."
    assert clean(text, margins=True).text == "Acme report Page 1 of 3 Page 2 of 3 Page 3 of 3"
    spans = around_running(text, [(text.index("Isam"), text.index("Brunel") + 6)])
    assert [text[a:b] for a, b in spans] == ["Isam-", "bard Brunel"]


def test_lines_that_differ_in_more_than_the_page_number_are_not_running():
    text = "\n\f".join(f"The toll is {n} pounds." for n in (7, 3, 12))
    assert clean(text).text == " ".join(text.split())


@given(TEXTS)
def test_each_character_maps_to_itself_and_in_order(text):
    cleaned = clean(text)
    assert "  " not in cleaned.text
    assert len(cleaned.text) == len(cleaned.origins) == len(cleaned.copied)
    own = cleaned.origins[(cleaned.origins >= 0) & ~cleaned.copied].tolist()
    assert own == sorted(own)
    for shown, origin in zip(cleaned.text, cleaned.origins.tolist(), strict=True):
        if origin >= 0 and shown != " ":
            assert shown.lower() in text[origin].lower().replace("ﬁ", "fi")


@pytest.mark.parametrize("kind", tiny.KINDS)
@given(text=TEXTS)
def test_tokens_are_in_the_documents_order_and_quote_only_its_words(kind, text):
    tokens = Tokenizer(tiny.backend(kind))(text)
    for offsets in (tokens.starts.tolist(), tokens.ends.tolist()):
        assert offsets == sorted(offsets)
    for at in tokens.quotable.nonzero()[0]:
        words = text[slice(*tokens.characters(at, at, whole_words=True))]
        assert words == words.strip() != ""


@pytest.mark.parametrize(
    ("text", "part", "whole"),
    [
        ("The balance is -$450.", "$450", "-$450"),
        ("It fell to −20.5 degrees", "5 degrees", "−20.5 degrees"),
        ("pages 10-20 follow", "20", "20"),
        ("about 10⁶ cells", "10", "10⁶"),
        ("upon sixty (60) days notice", "60) days", "sixty (60) days"),
        (
            "upon one hundred and eighty (180) days",
            "eighty (180",
            "one hundred and eighty (180) days",
        ),
        ("upon sixty (60) days notice", "60", "60"),
        ("the 24th day of February, 1998, by", "February, 1998", "24th day of February, 1998"),
        ("on March 5, 2024 at noon", "2024", "2024"),
        ("the agency (NASA) said", "agency (NASA", "agency (NASA)"),
    ],
)
def test_an_edge_splits_no_amount_or_date(text, part, whole):
    start = text.index(part)
    assert text[slice(*complete(text, start, start + len(part), (0, len(text))))] == whole


@pytest.mark.parametrize(
    ("text", "english"),
    [
        ("When was 北京华夏科技有限公司 founded?", True),
        ("北京华夏科技有限公司 was founded in 1998.", True),
        ("pt c/o abd pain x3d, denies nausea, takes metformin daily", True),
        ("Name | City\nUmar Evans | Bilbao", True),
        ("tomato pasta pesto salami mozzarella", True),
        ("The Beatles是什么时候成立的？", False),
        ("Der Vertrag wurde am 5. März von Anna Weber unterzeichnet und endet im Juni.", False),
        ("Quand le contrat a-t-il été signé ?", False),
        ("Когда подписан договор?", False),
    ],
)
def test_english_is_told_from_other_languages(text, english):
    assert is_english(text) == english
