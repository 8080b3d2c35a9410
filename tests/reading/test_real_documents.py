"""The default model on text as files have it: laid out, in tables, with footers."""

import random
from pathlib import Path

import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread import DataError, Document, Example, Reader

LEASE = (
    "The bridge was designed by Isambard Kingdom Brunel. The agreement is governed by the laws of "
    "the State of Ohio. The lease ends on 30 June 2031, and the office deposit is -$450."
)
ANSWERS = {
    "Who designed the bridge?": "Isambard Kingdom Brunel",
    "Which law governs the agreement?": "State of Ohio",
    "When does the lease end?": "30 June 2031",
    "What is the office deposit?": "-$450",
}
BLANKS = [" ", "\xa0", "  ", "\n", "\r\n", "\n\n", "\u2009", "\n\f", " \n" * 200]
FILLER = (Path(__file__).parents[2] / "examples/voyager.md").read_text("utf-8")


def texts(answers):
    return [answer.text for answer in answers]


@settings(max_examples=10)
@given(st.randoms(use_true_random=False))
def test_layout_does_not_change_the_words_of_an_answer(default_reader, rng):
    words = LEASE.replace("ffi", rng.choice(["ffi", "ﬃ"])).split()
    for at, word in enumerate(words):
        if word.isalpha() and len(word) > 6:
            words[at] = word[:4] + rng.choice(["", "\xad", "\xad\n", "-\n"]) + word[4:]
    text = "".join(word + rng.choice(BLANKS) for word in words)
    for question, words in ANSWERS.items():
        [answer], [plain] = default_reader.ask(question, text), default_reader.ask(question, LEASE)
        assert answer.text == text[slice(*answer.spans[0])]
        joined = answer.text.replace("\xad\n", "").replace("\xad", "").replace("-\n", "")
        assert " ".join(joined.split()) == plain.text == words


@pytest.mark.parametrize("mark", ["\t", " | ", ";", "records"])
@pytest.mark.parametrize("exact", [False, True])
def test_a_lookup_among_two_hundred_rows(default_reader, mark, exact):
    rng, header = random.Random(0), ["Invoice", "Customer", "City", "Total"]
    firsts = "Yara Umar Sam Ann Olga Luis Nils Mei Ravi Tom Ida Omar Lena Ken Zoe".split()  # noqa: SIM905
    lasts = [
        "Novak",
        "Evans",
        "Patel",
        "Zhang",
        "Dubois",
        "Silva",
        "Kim",
        "Berg",
        "Rossi",
        "Khan",
        "Meyer",
        "Sato",
        "Lopez",
        "Walsh",
    ]
    names = rng.sample([f"{first} {last}" for first in firsts for last in lasts], 200)
    rows = [
        [str(number), name, rng.choice(["Ghent", "Lyon", "Porto"]), f"${rng.randint(100, 9999)}"]
        for number, name in zip(rng.sample(range(10_000, 99_999), 200), names, strict=True)
    ]
    text = "\n".join(mark.join(row) for row in [header, *rows])
    if mark == "records":
        text = "\n\n".join("\n".join(map(": ".join, zip(header, r, strict=True))) for r in rows)
    for number, name, city, total in rng.sample(rows, 3):
        for question, cell in [
            (f"What is the total of invoice {number}?", total),
            (f"Which city is {name} in?", city),
            (f"Who is the customer on invoice {number}?", name),
        ]:
            [answer] = default_reader.ask(question, text, exact=exact)
            assert answer.text == cell
            assert number in text[max(0, answer.spans[0][0] - 70) : answer.spans[0][0]]


def test_added_words_are_never_an_answer_and_no_answer_crosses_cells(tmp_path):
    reader = tiny.scripted_reader(tmp_path, lambda inputs: [[1.0, 1.0]] * len(inputs.ids))
    text = "key\tgate\tpier\nnorth\tbrass\t42\nOld\tTin\t5"
    for question in ("what", "what north"):
        found = texts(reader.ask(question, text, top_k=50, always_answer=True))
        assert {"brass", "42"} <= set(found) <= set(text.split())


def test_a_footer_answers_only_if_nothing_else_does(default_reader):
    pages = ["This agreement is dated 3 May 2001.", "The rent is $900.", "Pets are not allowed."]
    text = "\n\f".join(f"{page}\nPrinted by Harbor Press on 8/22/2019" for page in pages)
    assert texts(default_reader.ask("What is the date of this agreement?", text)) == ["3 May 2001"]
    assert (
        texts(default_reader.ask("What is the date of this agreement?", text, threshold=0.9999))
        == []
    )
    assert texts(default_reader.ask("Who printed it?", text)) == ["Harbor Press"]
    marked = Document("The rent is $900.\n\nRent: $1", running=((19, 27),))
    assert texts(default_reader.ask("What is the rent?", marked, all_answers=True)) == ["$900"]


def test_top_k_loses_no_document(default_reader):
    states = ["Ohio", "Texas", "Utah", "Maine", "Iowa"]
    passages = [f"This agreement is governed by the laws of the State of {s}." for s in states]
    question = "Which state's law governs the agreement?"
    five = default_reader.ask(question, passages, top_k=5)
    assert sorted(answer.text.split()[-1] for answer in five) == sorted(states)
    assert default_reader.ask(question, passages, top_k=2) == five[:2]


def test_the_likeliest_window_is_read_in_full_before_abstaining(default_reader, monkeypatch):
    reader = default_reader.english
    if not reader.skimmer:
        pytest.skip("The runtime does not skim.")
    # Probes that drop all but one clause of every window.
    monkeypatch.setattr("spanread.skimming.pruning._INT8_DISCOUNT", 1e6)
    monkeypatch.setattr("spanread.skimming.pruning._PAID_TOKENS", 1e6)
    text = f"{FILLER} The spare key is kept under the blue flowerpot. {FILLER}"
    [answer] = reader.ask("Where is the spare key kept?", text)
    assert "flowerpot" in answer.text


def test_a_score_does_not_depend_on_the_threshold(default_reader):
    questions = ["When was Voyager 2 launched?", "Who built it?", "Which planet came last?", "Why?"]
    examples = [Example(question=question, context=FILLER) for question in questions]
    scores = [p.answers[0] for p in default_reader.predict(examples, always_answer=True)]
    for threshold in (0, 0.2, 0.5):
        found = default_reader.predict(examples, threshold=threshold)
        assert [p.answers for p in found] == [[a] * (a.score >= threshold) for a in scores]


def test_a_high_threshold_refuses_only_after_every_window_is_read(tmp_path):
    logits = tiny.finder("wordpiece", {"brass key": 12, "north pier": 30})
    reader = tiny.scripted_reader(tmp_path, logits, settings={"window": 40, "max_answer_tokens": 6})
    text = "the code is brass key " + "filler " * 900 + "north pier"
    assert texts(reader.ask("what is the code", text)) == ["brass key"]
    assert texts(reader.ask("what is the code", text, threshold=0.99)) == ["north pier"]


def test_a_path_is_not_read_as_text(tmp_path, tiny_model):
    (path := tmp_path / "lease.pdf").touch()
    for context in (str(path), ["The rent is $900.", str(path)]):
        with pytest.raises(DataError, match="load_documents"):
            Reader.load(tiny_model).ask("What is the rent?", context)


def test_another_language_of_the_latin_script_is_not_read_as_english(default_reader, monkeypatch):
    def unavailable(name):
        raise DataError(f"{name} could not be downloaded")

    monkeypatch.setattr(default_reader, "open_model", unavailable)
    with pytest.raises(DataError, match=r"not in English.*xlm-roberta"):
        default_reader.ask("Rent?", "Die Miete beträgt 950 Euro und ist jeden Monat zu zahlen.")
    founded = "北京华夏科技有限公司 was founded in 1998."
    assert texts(default_reader.ask("When was 北京华夏科技有限公司 founded?", founded)) == ["1998"]
