import pytest
import tiny
from haystack import Document, ExtractedAnswer, Pipeline
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack.utils import ComponentDevice

from spanread.integrations import haystack
from spanread.integrations.haystack import SpanreadReader

DOCUMENTS = [
    Document(content=None),
    Document(content="The gate is in Old Low.", meta={"file_path": "a.pdf"}),
    Document(
        content="Tea is red.\fMilk is blue. Box 12 holds the brass key.",
        meta={"file_path": "a.pdf", "page_number": 4},
    ),
]


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """Makes a component whose model finds each phrase with the given strength."""

    def make(strengths, **parameters):
        reader = tiny.scripted_reader(tmp_path, tiny.finder("wordpiece", strengths))
        reader.options = reader.options.replace(always_answer=True)
        monkeypatch.setattr(haystack, "open_reader", lambda *args, **keys: reader)
        return SpanreadReader(**parameters)

    return make


def test_an_answer_has_its_own_document_sentence_and_page(scripted):
    best, none = scripted({"brass key": 9}, top_k=1).run("what", DOCUMENTS)["answers"]
    assert (best.query, best.data, best.document) == ("what", "brass key", DOCUMENTS[2])
    assert best.document.content[best.document_offset.start : best.document_offset.end] == best.data
    assert best.context == "Box 12 holds the brass key."
    assert best.context[best.context_offset.start : best.context_offset.end] == best.data
    assert best.meta == {"answer_page_number": 5}
    assert (none.data, none.document, none.score) == (None, None, pytest.approx(1 - best.score))
    assert ExtractedAnswer.from_dict(best.to_dict()) == best


def test_no_answer_ranks_first_when_nothing_answers(scripted):
    reader = scripted({"brass key": -9})
    assert reader.run("what", DOCUMENTS)["answers"][0].data is None
    assert reader.run("what", DOCUMENTS, no_answer=False)["answers"][0].data == "brass key"
    assert reader.run("what", []) == {"answers": []}
    assert [one.data for one in reader.run("what", DOCUMENTS[:1])["answers"]] == [None]


def test_a_run_overrides_the_components_parameters(scripted):
    reader = scripted({"brass key": 9, "Old Low": -2}, top_k=2, score_threshold=0.5)

    def found(**parameters):
        return [one.data for one in reader.run("what", DOCUMENTS, **parameters)["answers"]]

    assert found() == ["brass key"]
    assert found(score_threshold=0, no_answer=False) == ["brass key", "Old Low"]
    assert found(top_k=1, score_threshold=0, max_seq_length=64, stride=8) == ["brass key", None]


def test_a_pipeline_runs_and_is_the_same_once_saved(tiny_model):
    store, pipeline = InMemoryDocumentStore(), Pipeline()
    store.write_documents(DOCUMENTS[1:])
    reader = SpanreadReader(
        tiny_model, ComponentDevice.from_str("cpu"), top_k=3, no_answer=False, max_batch_size=8
    )
    pipeline.add_component("retriever", InMemoryBM25Retriever(store))
    pipeline.add_component("reader", reader)
    pipeline.connect("retriever.documents", "reader.documents")
    answers = pipeline.run({"query": "the key"})["reader"]["answers"]
    assert len(answers) == 3
    assert all(one.data in one.document.content for one in answers)

    saved = Pipeline.loads(pipeline.dumps(), allowed_modules=["spanread.*"])
    assert saved.get_component("reader").to_dict() == reader.to_dict()
    assert saved.run({"query": "the key"})["reader"]["answers"] == answers
