import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread import Answer, DataError, Document, Prediction, load
from spanread.data.anchoring import fragments
from spanread.data.outputs.answer_table import COLUMNS, rows
from spanread.data.outputs.spreadsheets import write_csv, write_xlsx
from spanread.text.sentences import sentence_around

LEASE = (
    "The rent is $900. There is no deposit, and none is owed. Exhibit X is true and correct. "
    "It is wrong to sublet. 对方无权转租，没有押金。"
)


@pytest.fixture
def review(tmp_path):
    """Write a table about `old`, correct it, and load it when the document has become `new`."""

    def review(
        corrections, old=LEASE, spans=((12, 16),), new=None, question="What?", write=write_csv
    ):
        start, end = sentence_around(old, list(spans))
        result = {
            "prediction": Prediction("q", [Answer.quote(Document(old), spans)]).to_dict(),
            "document": "a.txt",
            "question": question,
            "sentences": [" ".join(old[start:end].split())],
        }
        (row,) = rows([result])
        write(tmp_path / "table", COLUMNS, [row | {"correction": cell} for cell in corrections])
        (tmp_path / "a.txt").write_bytes((new or old).encode())
        return load(tmp_path / "table")[0].answers

    return review


@pytest.mark.parametrize(
    "cell", ["Ok.", "ｏｋ", "yes", "✓", "✔️", "OK ✓", "Correct!", "对", "正确。"]
)
def test_a_plain_confirmation(review, cell):
    assert review([cell]) == [Answer("$900", [(12, 16)])]


@pytest.mark.parametrize("cell", ["None.", "N/A", "n.a.", "No answer", "not stated", "无", "没有"])
def test_a_plain_lack_of_an_answer(review, cell):
    assert review([cell]) == []


@pytest.mark.parametrize(
    "cell", ["no", "No", "x", "wrong", "✗", "?", "-", "true", "错", "不对", "TBD", "no, see page 2"]
)
def test_an_unclear_correction_is_an_error_with_its_row(review, cell):
    with pytest.raises(DataError, match=r"line 3: the correction .* Write OK"):
        review(["", cell])


def test_a_rejected_row_beside_a_decided_one_is_left_out(review):
    assert [answer.text for answer in review(["wrong", "deposit"])] == ["deposit"]


def test_a_verdict_that_could_be_the_answer_is_an_error(review):
    with pytest.raises(DataError, match="not clearly"):
        review(["yes"], question="Is there a deposit?")
    with pytest.raises(DataError, match="not clearly"):
        review(["N/A"], old="The rent is $900.\nFax: N/A\n")


@pytest.mark.parametrize(
    ("cell", "text"), [('"no"', "no"), ("“none”", "none"), ("no deposit", "no deposit")]
)
def test_a_verdicts_word_can_be_quoted(review, cell, text):
    (answer,) = review([cell])
    assert (answer.text, len(answer.spans)) == (text, 1)


@pytest.mark.parametrize(("columns", "cells"), [("start,end", "12,16"), ("answer,start", ",12")])
def test_ok_for_a_removed_answer_is_not_no_answer(tmp_path, columns, cells):
    (tmp_path / "a.txt").write_text(LEASE, "utf-8")
    (tmp_path / "t.csv").write_text(f"document,question,correction,{columns}\na.txt,?,OK,{cells}")
    with pytest.raises(DataError, match="whose answer was removed"):
        load(tmp_path / "t.csv")


def marked(text):
    """A text without its [[ ]] marks, and the spans that they marked."""
    plain, spans = "", []
    for n, piece in enumerate(text.replace("]]", "[[").split("[[")):
        spans += [(len(plain), len(plain) + len(piece))] * (n % 2)
        plain += piece
    return plain, spans


@pytest.mark.parametrize("write", [write_csv, write_xlsx])
@pytest.mark.parametrize("shift", ["", "A new heading.\n\n"])
@pytest.mark.parametrize(
    "text",
    [
        "It ends on [[30 June\r\n2031]].",
        "It was by [[Isambard]]\nKingdom Press, page 1\n\f[[Kingdom Brunel]], in June.",
        "It opened [[on 1]]\nPage 1\n\f[[March 1864]].",
        "It was by [[Ann]]\nPage 1\n\f[[of Lowick and]]\nPage 2 of 9\n\f[[Bo]].",
        "桥由[[王]]\n第1页\n\f[[小明]]设计。",
    ],
)
def test_an_answer_across_lines_and_footers_comes_back(review, write, shift, text):
    old, spans = marked(text)
    (answer,) = review(["OK"], old, spans, shift + old, write=write)
    assert answer.spans == marked(shift + text)[1]


@pytest.mark.parametrize("cell", ["OK", "typed"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Rent: 30 days. Fees: [[30 days]].", "A new heading. Rent: 30 days. Fees: [[30 days]]."),
        ("Take [[50 g]] daily with water.", "Dose\n\nTake [[50 μg]] daily with water."),
        (
            "Ann\n\nTake 50 g daily.\n\nBo\n\nTake [[50 g]] daily.",
            "Ann\n\nTake 50 μg daily.\n\nBo\n\nTake [[50 μg]] daily.",
        ),
        ("It holds [[106 cells]] in all.", "Note. It holds [[10⁶ cells]] in all."),
        ("Mix [[13]] of the flour in.", "Mix [[1/3]] of the flour in."),
        ("The price is now [[$120 $80]] each.", "The price is now [[$80]] each."),
        (
            "Ann\tLeeds\t12\nBo Novak\tHull\t[[12]]",
            "A\tB\tC\nAnn\tLeeds\t12\nBo Novak\tHull\t[[12]]",
        ),
        ("甲方付[[三十元]]。乙方付三十元。", "合同标题在这里。甲方付[[三十元]]。乙方付三十元。"),
    ],
)
def test_an_answer_is_found_again_in_a_text_that_has_changed(review, cell, old, new):
    (old, spans), (new, moved) = marked(old), marked(new)
    (answer,) = review([cell if cell == "OK" else old[slice(*spans[0])]], old, spans, new)
    assert answer == Answer(new[slice(*moved[0])], moved)


def test_an_answer_whose_sentence_is_gone_takes_the_nearest_of_its_places(review):
    old, spans = marked("Under clause nine, [[Ohio]] governs.")
    new, moved = marked("The law is that of: [[Ohio]]. " + "So it was agreed. " * 9 + "Ohio")
    assert review(["OK"], old, spans, new)[0].spans == moved


def test_an_answer_that_is_gone_keeps_its_words_and_takes_no_others(review, caplog):
    old, spans = marked("The salary is [[$80,000]] a year.")
    assert review(["OK"], old, spans, "The salary is $95,000 a year.") == [Answer("$80,000")]
    assert "not found" in caplog.text


@settings(derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(["a", "ab", "b", "王"]), st.booleans()), max_size=9))
def test_fragments_always_spell_the_answer(middle):
    words = [("a", True), *middle, ("b", True)]
    context = " ".join(word for word, _ in words)
    answer = " ".join(word for word, taken in words if taken)
    spans = fragments(context, answer, 0, len(context))
    assert " ".join(context[start:end] for start, end in spans) == answer
    assert (spans[0][0], spans[-1][1], spans) == (0, len(context), sorted(spans))
