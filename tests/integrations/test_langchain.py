import asyncio

import pytest
import tiny
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.runnables import RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore

from spanread import DataError
from spanread.integrations.langchain import as_runnable


@pytest.fixture
def reader(tmp_path):
    return tiny.scripted_reader(tmp_path, tiny.finder("wordpiece", {"brass key": 9, "Old Low": 5}))


def test_a_chain_answers_from_what_is_retrieved(reader):
    texts = ["The gate is in Old Low.", "Tea is red. Box 12 holds the brass key.", "no fever"]
    documents = [Document(text, metadata={"row": n}) for n, text in enumerate(texts)]
    store = InMemoryVectorStore.from_documents(documents, DeterministicFakeEmbedding(size=8))
    inputs = {"question": RunnablePassthrough(), "context": store.as_retriever()}
    chain = inputs | as_runnable(reader, top_k=2)
    results = [
        chain.invoke("what"),
        *chain.batch(["what", "what"]),
        *chain.stream("what"),
        asyncio.run(chain.ainvoke("what")),
    ]
    cited = [[(one.text, one.meta["row"]) for one in answers] for answers in results]
    assert cited == [[("brass key", 1), ("Old Low", 0)]] * 5


def test_mistakes_say_what_to_give(reader):
    with pytest.raises(DataError, match='needs a "question" and a "context"'):
        as_runnable(reader).invoke("what")
    with pytest.raises(DataError, match=r"Reader\.load"):
        as_runnable("a/model")
    with pytest.raises(TypeError, match="not a reading option"):
        as_runnable(reader, k=3)
