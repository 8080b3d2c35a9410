"""Questions that name a document."""

import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st

from spanread.models.settings import Settings
from spanread.reading.catalogue import select
from spanread.reading.options import ReadOptions
from spanread.reading.selection import read_selected
from spanread.records import BadRecord, Document, Example, Prediction


def contract(kind, first, second, body="It is governed by the laws of Texas."):
    opening = f"This {kind} is made on 3 May 2024 between {first}, of Leeds, and {second}."
    return f"{kind.upper()}\n\n{opening}\n\n{body}"


CONTRACTS = [
    Document(contract("Supply Agreement", "Acme Corp.", "Beta Foods LLC"), "deals/a.pdf"),
    Document(contract("Lease", "Acme Corp.", "Mina Okafor"), "2023/lease-2024.pdf"),
    Document(
        contract("Agreement", "Bank of Corvane, Inc.", "Delmar Ltd", "Acme and Tesla may ship it."),
        "deals/my notes.txt",
    ),
    Document("Tenancy\n\nLandlord: Pellow & Sons\nTenant: Tomas Lind\n\nRent is $9.", "birch.txt"),
]
LAW = "Which law governs the agreement?"


@pytest.mark.parametrize(
    ("question", "positions", "asked"),
    [
        ("Which law governs the agreement between Acme Corp and Beta Foods LLC?", [0], LAW),
        ("Which law governs the agreement between Beta and Acme, Inc.?", [0], LAW),
        ("Which law governs the agreement with Bank of Corvane?", [2], LAW),
        ("Which law governs the agreement with Corvanne?", [2], LAW),
        ("Which law governs Delmar's agreement?", [2], LAW),
        ("Which law governs Beta Foods LLC's supply agreement with Acme?", [0], LAW),
        ("Which law governs the Bank of Corvane/Delmar agreement?", [2], LAW),
        ("Which law governs the Acme agreement?", [0, 1], LAW),
        ("Which law governs the Acme supply agreement?", [0], LAW),
        ("What is the rent in the Acme lease?", [1], "What is the rent in the lease?"),
        ("what law governs the acme beta deal", [0], "what law governs the deal"),
        ("does the deal between acme and beta foods renew", [0], "does the deal renew"),
        ("When does the lease with Tomas Lind end?", [3], "When does the lease end?"),
        ("May I end the Birch lease by June 1?", [3], "May I end the lease by June 1?"),
        ("May I end the Birch lease for repairs?", [3], "May I end the lease for repairs?"),
        ("Which law did Acme and Beta choose?", [0], "Which law did the parties choose?"),
        ("What is the rent in lease-2024.pdf?", [1], "What is the rent?"),
        ("In 2023/Lease-2024.PDF, who pays?", [1], "who pays?"),
        ("Who signed my notes.txt?", [2], "Who signed the document?"),
        ("Is the Birch lease longer than the Okafor lease?", [1, 3], None),
        ("What is the rent in lease-2024?", [1], "What is the rent?"),
        ("acme beta governing law", [0], "governing law"),
        ("Acme, Beta Foods LLC: who pays?", [0], "who pays?"),
        ("What does Mina Okafor pay?", [1], None),
        ("May Delmar lease to others?", [2], None),
        ("What may Acme ship?", [0, 1, 2], None),
    ],
)
def test_a_question_is_asked_of_the_documents_that_it_names(question, positions, asked):
    assert select(question, CONTRACTS) == (positions, asked or question)


@pytest.mark.parametrize(
    "question",
    [
        "Which law governs the agreement between Zeta Corp and Omega LLC?",
        "which law governs the agreement between zeta and omega",
        "Which law governs the agreement between Acme and Omega?",
        "Which law governs the agreement between Acme and Delmar?",
        "Which law governs the agreement with Beta Logistics?",
        "what law governs the beta delmar deal",
        "What is the rent in the Zeta lease?",
        "Which law governs Beta Foods's agreement with Delmar?",
        "What must Zeta Corp pay?",
        "When does the Beta Logistics agreement end?",
        "What is the rent in lease-2025.pdf?",
        "What is the rent in 2024.pdf?",
    ],
)
def test_an_absent_document_selects_nothing(question):
    assert select(question, CONTRACTS).positions == []


@pytest.mark.parametrize(
    "question",
    [
        LAW,
        "When did Tesla move to New York?",
        "What does the agreement with Tesla allow?",
        "What is the rent in the original lease?",
        "What is the rent in the rental agreement?",
        "Which law governs the agreement between the Landlord and the Tenant?",
        "Can I renew the lease for 2 years?",
        "May the tenant sign a contract with Omega?",
        "What Is The Monthly Lease Payment?",
        "When is the Supply Report due?",
        "May a party end the agreement for Cause?",
        "May the Sponsor license the marks?",
        "Summarise lease terms",
        "Which deals other than the Acme lease renew?",
        "What is due between January and March?",
    ],
)
def test_other_questions_are_left_alone(question):
    assert select(question, CONTRACTS) is None


CHINESE = [
    Document(
        "租赁合同\n\n甲方：北京青石置业有限公司\n乙方：蓝海科技有限公司\n\n租金为五千元。", "1.txt"
    ),
    Document(
        "采购合同\n\n甲方（买方）：北京青石置业有限公司\n乙方：协和物流公司\n\n价款九万元。",
        "2.txt",
    ),
    Document(
        "服务协议\n\n本协议由红枫咨询有限公司与白鹭传媒有限公司签订。\n\n费用三万元。", "3.txt"
    ),
]


@pytest.mark.parametrize(
    ("question", "positions", "asked"),
    [
        ("青石置业与蓝海科技有限公司签订的合同适用什么法律？", [0], "合同适用什么法律？"),
        ("请问青石置业公司的合同何时到期？", [0, 1], "请问合同何时到期？"),
        ("在青石置业的采购合同中，价款是多少？", [1], "在采购合同中，价款是多少？"),
        ("红枫咨询和白鹭传媒之间的协议费用是多少？", [2], "协议费用是多少？"),
        ("协和物流公司的合同何时到期？", [1], "合同何时到期？"),
        ("《服务协议》中的费用是多少？", [2], "费用是多少？"),
        ("在2.txt中，价款是多少？", [1], "价款是多少？"),
        ("蓝海科技公司应付多少租金？", [0], None),
        ("蓝海科技与白鹭传媒的合同适用什么法律？", [], None),
        ("黑松有限公司的合同何时到期？", [], None),
    ],
)
def test_chinese_names(question, positions, asked):
    assert select(question, CHINESE) == (positions, asked or question)


@pytest.mark.parametrize(
    "question", ["甲方与乙方的合同何时到期？", "哪家公司是出租方？", "租金是多少？"]
)
def test_other_chinese_questions_are_left_alone(question):
    assert select(question, CHINESE) is None


FILLER = "We counted the birds on each day. " * 200
PAPERS = [
    Document(f"Winter Flocks of Coastal Terns\n\nAda Brandt\n\n{FILLER}", "1.pdf"),
    Document(f"{FILLER} The WHO report and Winter Flocks of Coastal Terns agree.", "2.pdf"),
    Document(FILLER, "3.pdf", title="Counting Owls: A Field Method"),
]


@pytest.mark.parametrize(
    ("question", "chosen"),
    [
        ("In Winter Flocks of Coastal Terns, what was counted?", ([0], "what was counted?")),
        ('Who wrote "Winter Flocks of Coastal Terns"?', ([0], "Who wrote the document?")),
        ("What was counted in the paper counting owls?", ([2], "What was counted?")),
        ("What did the Brandt paper count?", ([0], "What did the Brandt paper count?")),
        ('What is in the paper "Summer Herons"?', ([], 'What is in the paper "Summer Herons"?')),
        ("What did the WHO report say?", None),
        ("How large are winter flocks of coastal terns?", None),
    ],
)
def test_papers(question, chosen):
    assert select(question, PAPERS) == chosen


@pytest.mark.parametrize("name", [None, "a.pdf"])
def test_the_other_chunks_of_a_named_document_are_kept(name):
    chunks = [Document(text, name) for text in (CONTRACTS[0].text, "Notices go by post.")]
    question = "How are notices sent under the agreement between Acme and Beta?"
    assert select(question, [*chunks, *CONTRACTS[1:]]).positions == [0, 1]
    assert select(question, [chunks[1], CONTRACTS[1]]).positions == [0]


def test_a_short_file_in_a_folder_of_documents_is_no_passage():
    folder = [*CONTRACTS, Document("The rent is $5.", "note.txt")]
    assert select("What is the rent in the Zeta lease?", folder).positions == []


WORDS = (
    "the The Acme beta lease agreement between and with of in , . ' \" ? ( 's a.pdf 的 合同 İ _ 7"
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*WORDS.split(), " ", " ", "\n"]), max_size=12), st.booleans())
def test_any_question_gives_valid_positions(words, spaced):
    question = (" " * spaced).join(words)
    if chosen := select(question, [*CONTRACTS, *CHINESE, Document(question)]):
        assert list(chosen.positions) == sorted(set(chosen.positions) & set(range(8)))
        assert chosen.question.strip()


def test_read_and_unread_cover_all_the_documents_and_order_is_kept():
    documents, seen = tuple(CONTRACTS), []

    def read(records, options):
        for record in records:
            seen.append(record)
            yield Prediction(record.id, [], 0.5, unread=((0, 3, 9),))

    questions = ["Who signed the Zeta lease?", "Who signed the Okafor lease?", "Who signed?"]
    examples = [Example(id=q, question=q, documents=documents) for q in questions]
    absent, named, plain, bad = read_selected(
        read, [*examples, BadRecord("b", "")], ReadOptions(), Settings(general=True)
    )
    sizes = [len(document.text) for document in documents]
    assert [one.id for one in (absent, named, plain, bad)] == [*questions, "b"]
    assert (absent.read, absent.unread) == (0, tuple((at, 0, n) for at, n in enumerate(sizes)))
    assert named.read == pytest.approx(0.5 * sizes[1] / sum(sizes))
    assert named.unread == ((0, 0, sizes[0]), (1, 3, 9), (2, 0, sizes[2]), (3, 0, sizes[3]))
    assert [one.id for one in seen] == [*questions[1:], "b"]
    assert seen[1].documents is documents


def test_a_reader_answers_from_the_named_document_or_abstains(tmp_path):
    reader = tiny.scripted_reader(tmp_path, tiny.finder("wordpiece", {"tea": 9, "milk": 6}))
    texts = [
        contract("Agreement", "Acme", "Beta", "the box holds tea"),
        contract("Agreement", "Corvane", "Delmar", "the box holds milk"),
    ]
    [answer] = reader.ask("what is in the Delmar agreement", texts)
    assert (answer.text, answer.document) == ("milk", 1)
    absent = "what is in the Zeta agreement"
    assert reader.ask(absent, texts) == reader.ask(absent, Document(texts[0], "a.txt")) == []
    assert reader.ask(absent, texts, always_answer=True)[0].text == "tea"
    assert reader.ask(absent, texts[0])[0].text == reader.ask(absent, texts[:1])[0].text == "tea"
    example = Example(question=absent, documents=tuple(map(Document, texts, range(2))))
    [evidence] = reader.evidence([example])
    assert reader.decide(example, evidence).answers[0].document == 0


def test_one_long_text_is_asked_without_its_names_and_a_field_as_it_is():
    question = "Which law governs the agreement between Acme and Beta?"
    text = CONTRACTS[0].text + FILLER
    examples = [Example(question=question, context=text, name=name) for name in (None, "law")]

    def read(records, options):
        return (Prediction(one.question, [], 1.0) for one in records if one.context == text)

    found = list(read_selected(read, examples, ReadOptions(), Settings(general=True)))
    assert found == [Prediction(LAW, [], 1.0), Prediction(question, [], 1.0)]
