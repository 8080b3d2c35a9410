"""Finding the right passage, with the real default model and its reranker."""

import gc
import logging
import random
from pathlib import Path

import numpy as np
import pytest
import tiny

import spanread
from spanread import Document, Example, ModelError, Reader
from spanread.models.hub import ENGLISH_MODEL, RERANKER_MODEL, locate
from spanread.reading import reranker
from spanread.reading.ranking import coverage_of
from spanread.text.passages import passages_of
from spanread.text.tokens import Tokenizer

CLAUSES = [
    "The Tenant shall keep the premises in good repair and shall make no structural alterations.",
    "No waiver of any breach shall be treated as a waiver of any later breach.",
    "All notices must be in writing and delivered by hand or by recorded post.",
    "Neither party is liable for delay caused by flood, fire or industrial action.",
    "The Landlord may enter the premises at reasonable hours to inspect their condition.",
    "Nothing in this document creates a partnership or joint venture.",
    "The Tenant shall remove all refuse weekly and keep the common parts clear.",
]
VOYAGER = (Path(__file__).parents[2] / "examples/voyager.md").read_text("utf-8")


def clauses(count, seed=0):
    chance = random.Random(seed)
    return "\n\n".join(" ".join(chance.sample(CLAUSES, 3)) for _ in range(count))


def texts(answers):
    return [answer.text for answer in answers]


def test_the_reranker_gives_the_logits_of_transformers():
    import torch
    import transformers

    question, passages = "How many live in Lowick?", ["Lowick has 300 people.", "It has a kiln."]
    folder = locate(RERANKER_MODEL)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    batch = transformers.AutoTokenizer.from_pretrained(folder)(
        [question] * 2, passages, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        expected = model(**batch).logits[:, 0].numpy()
    ours = reranker.LazyReranker()()
    assert ours.logits(question, passages, exact=True) == pytest.approx(expected, abs=1e-3)
    assert ours.logits(question, passages) == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize(
    ("question", "fact", "answer"),
    [
        ("Who is the physician?", "Mara Quill works as the doctor here.", "Mara Quill"),
        ("What vehicle did he purchase?", "Last spring Tom bought a red Volvo.", "red Volvo"),
    ],
)
def test_a_fact_with_none_of_the_questions_words_is_found(default_reader, question, fact, answer):
    text = f"{clauses(150)}\n\n{fact}\n\n{clauses(150, 1)}"
    [found] = default_reader.predict([Example(question=question, context=text)])
    assert answer in found.answers[0].text and found.read < 0.2


def test_abstaining_reads_little_and_says_what_it_left(default_reader):
    text = clauses(300)
    [found] = default_reader.predict([Example(question="Who won the cup?", context=text)])
    assert not found.answers and 0 < found.read < 0.2
    left = sum(end - start for _, start, end in found.unread)
    assert left / len(text) == pytest.approx(1 - found.read, abs=0.02)


def test_raw_scores_give_the_exact_answers(default_reader):
    example = Example(question="When was Voyager 2 launched?", context=VOYAGER + clauses(10))
    [exact] = default_reader.predict([example], exact=True)
    decided = default_reader.decide(example, next(default_reader.evidence([example])))
    assert decided.answers[0].spans == exact.answers[0].spans
    assert decided.answers[0].score == pytest.approx(exact.answers[0].score)


def test_copies_of_one_passage_do_not_crowd_out_the_answer(default_reader):
    same = "The deposit is held by the agent, and the deposit bears no interest. " + clauses(1)
    documents = [same] * 60 + ["A security payment of $900 is due from the Tenant as deposit."]
    assert texts(default_reader.ask("How much is the deposit?", documents)) == ["$900"]


def test_a_heading_is_context_and_not_an_answer(default_reader):
    clause = "10.4 Applicable Law. This Agreement shall be governed by "
    clause += "and construed in accordance with the laws of the State of Texas."
    for text in clause, f"{clauses(20)}\n\n{clause}\n\n{clauses(20, 1)}":
        assert "Texas" in default_reader.ask("What is the applicable law?", text)[0].text
    [asked_for] = default_reader.ask("Which section gives the applicable law?", clause)
    assert "10.4" in asked_for.text


def test_a_passage_is_read_under_its_heading(default_reader):
    care = "Keep the unit dry, and wipe its case with a soft cloth every week. " * 30
    weights = {"Falcon": "3 kg", "Heron": "5 kg", "Osprey": "8 kg"}
    manual = "\n\n".join(f"{n} Model\n\n{care}It weighs {w}." for n, w in weights.items())
    for name, weight in weights.items():
        assert texts(default_reader.ask(f"How much does the {name} weigh?", manual)) == [weight]


@pytest.mark.parametrize("exact", [False, True])
def test_an_amendment_comes_first_and_the_original_is_shown(default_reader, exact):
    lease = (
        f"LEASE\n\nThe notice period for termination is 45 days.\n\n{clauses(15)}\n\n"
        "AMENDMENT NO. 1\n\nClause 4 is deleted. The notice period for termination is 90 days."
    )
    question = "What is the notice period for termination?"
    both = default_reader.ask(question, lease, exact=exact)
    assert texts(both) == ["90 days", "45 days"]
    assert all(one.rival and one.score < 0.6 for one in both)
    assert default_reader.ask(question, lease, top_k=1, exact=exact) == both[:1]
    assert default_reader.ask(question, lease, top_k=4, exact=exact)[:2] == both


@pytest.mark.parametrize(
    ("question", "text", "answers"),
    [
        ("What time is the talk?", "The talk is at 3 pm. Bring a pen.\n\nSorry, I meant 4 pm.", 2),
        (
            "Who is the contact?",
            "Correction: the contact is Lena Ortiz.\n\n> The contact is Paul Reed.",
            2,
        ),
        ("What is the total?", "The total is $450. Thank you. The total is $540.", 2),
        (
            "What is the rent for unit A?",
            "The rent for unit A is $100. The rent for unit B is $200.",
            1,
        ),
        ("When is the talk?", "The talk is on 4 March. Sorry for the delay, I left on 2 May.", 1),
        ("When is the talk?", "The talk is on 4 March. Sorry for the mix-up, it is on 2 May.", 2),
        ("How long is the notice?", "The notice is thirty (30) days. The notice is 30 days.", 1),
    ],
)
def test_only_answers_that_conflict_are_rivals(default_reader, question, text, answers):
    assert [one.rival for one in default_reader.ask(question, text)] == [answers > 1] * answers


LEASE = (
    "RESIDENTIAL LEASE\n\nThis Lease is made on 3 May 2021 between Harbor Homes LLC (the Landlord) "
    "and Maria Lopez (the Tenant) for the premises at 14 Elm Street, Dayton.\n\n"
    "1. Term. The term of this Lease ends on 30 April 2022.\n\n"
    "2. Rent. The Tenant shall pay a monthly rent of $2,300, due on the first of each month.\n\n"
    "3. Deposit. The Tenant shall pay a security deposit of $3,000.\n\n"
)


@pytest.mark.parametrize(
    "amendment",
    [
        "The monthly rent is hereby increased from $2,300 to $2,500.",
        "From 1 January 2022 the monthly rent shall increase to $2,500.",
        "Amendment No. 2\n\nThe parties have met and talked.\n\nThey wish to go on as before, "
        "except as follows.\n\nThe Tenant shall pay a monthly rent of $2,500.",
    ],
)
def test_an_amendment_leads_however_it_is_worded(default_reader, amendment):
    lease = f"{LEASE}{clauses(14)}\n\n{amendment}"
    assert texts(default_reader.ask("What is the monthly rent?", lease)) == ["$2,500", "$2,300"]
    assert texts(default_reader.ask("How much is the security deposit?", lease)) == ["$3,000"]


def test_a_party_is_asked_about_by_its_role_if_its_name_finds_nothing(default_reader):
    other = LEASE.replace("Maria Lopez", "John Park").replace("2,300", "1,150")
    leases = [Document(text + clauses(8), f"{n}.txt") for n, text in enumerate([LEASE, other])]
    folder = [*leases, Document("The tenant next door pays a rent of $700.", "note.txt")]
    [rent] = default_reader.ask("How much rent does John Park pay?", folder)
    assert (rent.text, rent.document) == ("$1,150", "1.txt")
    assert not default_reader.ask("How much rent does Peter Brown pay?", leases)


def test_the_questions_own_words_are_no_rival(default_reader):
    lease = f"{LEASE}FIRST AMENDMENT\n\nThe rent is amended to $2,500.\n\n{clauses(14)}"
    assert texts(default_reader.ask("Who is the tenant?", lease)) == ["Maria Lopez"]


@pytest.mark.parametrize("before", range(1, 9))
def test_no_passage_ends_with_a_heading(before):
    text = " ".join((CLAUSES * 2)[:before]) + f"\n\n9. Maker\n\nAquaflo Pumps Ltd\n\n{clauses(3)}"
    tokens = Tokenizer(tiny.backend("wordpiece"))(text)
    passages = [tokens.shown_text(range(*one)) for one in passages_of(tokens).bounds]
    assert len(passages) > 1
    assert not any(one.endswith(("Maker", "Ltd")) for one in passages)


def test_the_default_score_is_calibrated_and_other_scores_are_the_models_own(default_reader):
    question, text = "Where does the kiln stand?", "The kiln stands in Old Lowick."
    [own] = Reader.load(ENGLISH_MODEL).ask(question, text)
    [calibrated] = default_reader.ask(question, text)
    log_odds = np.log(own.score / (1 - own.score))
    assert calibrated.score == pytest.approx(default_reader.settings.score(log_odds))
    assert calibrated.score < own.score
    assert not spanread.pipeline(model=ENGLISH_MODEL).reader.settings.general


def test_a_collection_is_tokenized_once_and_freed_with_its_documents(monkeypatch):
    reader = Reader.load(ENGLISH_MODEL)
    monkeypatch.setattr("spanread.reading.cache._MOST_BYTES", 0)
    documents = [Document(clauses(5, seed), str(seed)) for seed in range(5)]
    first = reader.tokens(documents)
    reader.ask("Where is the kiln?", "The kiln is in Lowick.")
    assert all(a is b for a, b in zip(first, reader.tokens(documents), strict=True))
    del documents
    gc.collect()
    assert not reader._collections


def test_without_the_reranker_every_passage_is_read_before_abstaining(monkeypatch, caplog):
    def unavailable(threads):
        raise ModelError("it could not be downloaded")

    monkeypatch.setattr(reranker, "_shared", unavailable)
    reader = Reader.load(ENGLISH_MODEL)
    with caplog.at_level(logging.WARNING, "spanread"):
        found = list(
            reader.predict([Example(question="Who won the cup?", context=clauses(20))] * 2)
        )
    assert [(one.answers, one.read) for one in found] == [([], 1)] * 2
    assert caplog.text.count("ranked by their words alone") == 1


@pytest.mark.parametrize("stop", ["", "."])
def test_an_answer_is_found_whole_wherever_it_lies_among_passages(tmp_path, kind, stop):
    logits = tiny.finder(kind, {"north pier gate": 9})
    reader = tiny.scripted_reader(tmp_path, logits, kind, {"general": True})
    words = (["Box", *["filler"] * 18, f"tea{stop}"]) * 45
    for at in range(100, 330, 7):
        text = " ".join([*words[:at], "north pier gate", *words[at:]])
        assert texts(reader.ask("where", text, all_answers=True)) == ["north pier gate"]
        assert texts(reader.ask("where", text)) == ["north pier gate"]


def test_matching_words_outweigh_a_slightly_higher_margin_in_chinese_too(tmp_path):
    logits = tiny.finder("wordpiece", {"青石镇": 8, "东侧": 10})
    text = "东侧。" + "Box filler tea milk.\n\n" * 200 + "仓库位于青石镇。"
    for general, answer in (True, "青石镇"), (False, "东侧"):
        reader = tiny.scripted_reader(tmp_path, logits, settings={"general": general})
        assert texts(reader.ask("仓库位于", text, exact=True)) == [answer]


@pytest.mark.parametrize("seed", range(20))
def test_coverage_counts_each_token_once(seed):
    chance, tokens = np.random.default_rng(seed), Tokenizer(tiny.backend("wordpiece"))("tea " * 90)
    starts = np.sort(chance.choice(80, 9, replace=False))
    bounds, read = np.column_stack([starts, starts + 10]), chance.random(9) < seed / 20
    wanted, seen = ({n for a, b in some for n in range(a, b)} for some in (bounds, bounds[read]))
    share, unread = coverage_of([(0, tokens, bounds, read)])
    assert share == pytest.approx(len(seen) / len(wanted))
    assert {n for _, a, b in unread for n in tokens.covering(a, b)} == wanted - seen
