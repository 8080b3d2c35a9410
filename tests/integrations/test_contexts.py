"""The documents of LangChain, Haystack and LlamaIndex as contexts, with the real libraries."""

import subprocess
import sys
from pathlib import Path

import haystack
import pytest
import tiny
from langchain_core.documents import Document as LangChainDocument
from llama_index.core import schema as llama
from servers import Dictated

from spanread import Answer, DataError, Document, Prediction
from spanread.reading.contexts import as_documents

KEY = "Tea is red. Box 12 holds the brass key. Milk is blue."
MAKERS = {
    "spanread": lambda text, meta: Document(text, meta.get("source"), meta=meta),
    "langchain": lambda text, meta: LangChainDocument(text, metadata=meta),
    "langchain with a score": lambda text, meta: (LangChainDocument(text, metadata=meta), 0.3),
    "haystack": lambda text, meta: haystack.Document(content=text, meta=meta, score=0.3),
    "llama document": lambda text, meta: llama.Document(text=text, metadata=meta),
    "llama node": lambda text, meta: llama.TextNode(text=text, metadata=meta),
    "llama node with a score": lambda text, meta: llama.NodeWithScore(
        node=llama.TextNode(text=text, metadata=meta), score=0.3
    ),
    "llama document with a score": lambda text, meta: llama.NodeWithScore(
        node=llama.Document(text=text, metadata=meta), score=0.3
    ),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


@pytest.fixture
def reader(tmp_path):
    return tiny.scripted_reader(tmp_path, tiny.finder("wordpiece", {"brass key": 9}))


def test_one_document_is_read_without_its_metadata(reader, make):
    meta = {"source": "a.pdf", "note": "the brass key", "page": 3}
    [answer] = reader.ask("what", make(KEY, meta))
    assert (answer.spans, answer.document, answer.meta) == ([(29, 38)], "a.pdf", meta)
    assert answer.sentence == "Box 12 holds the brass key."
    assert answer.to_dict()["meta"] == meta


def test_chunks_of_one_file_keep_their_own_metadata(reader, make):
    texts = ["no fever or chills", KEY, "tea"]
    chunks = [make(text, {"source": "a.pdf", "n": n}) for n, text in enumerate(texts)]
    [answer] = reader.ask("what", chunks)
    [typed] = reader.predict([{"question": "what", "context": chunks, "field": {"type": "list"}}])
    for one in answer, typed.answers[0]:
        assert (one.text, one.document, one.meta["n"]) == ("brass key", "a.pdf", 1)
        assert type(one.document) is str
        assert one.sentence == "Box 12 holds the brass key."


def test_copies_of_one_text_keep_their_own_metadata(make):
    reader = Dictated(lambda one: Prediction("", [Answer.quote(d, [(0, 3)]) for d in one.sources]))
    answers = reader.ask("what", [make("tea", {"source": "a.pdf", "n": n}) for n in range(3)])
    assert [answer.meta["n"] for answer in answers] == [0, 1, 2]


def test_changing_an_answers_metadata_leaves_the_documents(reader):
    document = Document(KEY, meta={"n": 1})
    reader.ask("what", document)[0].meta["n"] = 2
    assert document.meta == {"n": 1}


def test_a_document_is_named_by_its_source_or_its_position():
    documents = as_documents(
        [
            "plain text",
            LangChainDocument("a", metadata={"source": Path("lease.pdf"), "title": "The Lease"}),
            haystack.Document(content="b", meta={"file_path": "b.txt", "title": " "}),
            llama.TextNode(text="c", metadata={"file_name": "c.md", "source": 7}),
            haystack.Document(content=None),
        ]
    )
    assert [one.name for one in documents] == [0, "lease.pdf", "b.txt", "c.md", 4]
    assert [one.title for one in documents] == [None, "The Lease", None, None, None]


def test_nothing_retrieved_gives_no_answer(reader):
    assert reader.ask("what", []) == []


def test_other_objects_are_refused_by_name(reader):
    with pytest.raises(DataError, match="A context is a ChatMessage"):
        reader.ask("what", [KEY, haystack.dataclasses.ChatMessage.from_user(KEY)])
    [failed] = reader.predict([{"question": "what", "context": [Document(KEY), 7]}])
    assert "A context is a int" in failed.error


def test_none_of_the_libraries_is_imported():
    code = (
        "import sys, spanread.reading.reader, spanread.integrations.langchain\n"
        "assert not {'haystack', 'langchain_core', 'llama_index'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
