"""Collections of documents that a server holds."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner
from made_documents import pdf
from servers import PATIENCE, Dictated, serving, wait_until

from spanread import Answer, DataError, Prediction
from spanread.cli.main import cli
from spanread.server import lanes, running
from spanread.server.collections import load_folders
from spanread.server.limits import Limits

ANSWERS, ALL, NOTES = "/v1/answers", "/v1/collections", "/v1/collections/notes"
KEY = {"text": "🙂 It is old. Box 12 holds the brass key.", "name": "box.txt", "meta": {"n": [1]}}
DOCUMENTS = {"documents": ["Tea is red.", KEY]}
ASKED = {"question": "brass key", "collection": "notes"}


class Searching(Dictated):
    """Passes for a local span model. It quotes the question from each document that has it."""

    folders, head = (Path("model"),), "span"

    def __init__(self):
        super().__init__(self._search)
        self.asked = []

    def _search(self, example):
        self.asked.append(example)
        found = [(one, one.text.find(example.question)) for one in example.sources]
        size = len(example.question)
        answers = [Answer.quote(one, [(at, at + size)], 0.9) for one, at in found if at >= 0]
        return Prediction(example.id, answers)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "notes/old").mkdir(parents=True)
    (tmp_path / "notes/tea.txt").write_text("Tea is red.")
    (tmp_path / "notes/old/box.pdf").write_bytes(pdf("A survey.", "Box 12 holds the brass key."))
    (tmp_path / "notes/torn.docx").write_text("not a zip")
    return tmp_path / "notes"


def test_a_collection_is_loaded_asked_replaced_and_deleted():
    with serving(reader := Searching()) as client:
        made = client.put(NOTES, json=DOCUMENTS)
        assert (made.status_code, made.json()["documents"], len(reader.asked)) == (201, 2, 2)
        assert client.get(ALL).json() == [client.get(NOTES).json()] == [made.json()]
        key, tea = client.post(ANSWERS, json=[ASKED, ASKED | {"question": "Tea"}]).json()
        assert key["answers"] == [
            {
                "text": "brass key",
                "spans": [[30, 39]],
                "score": 0.9,
                "document": "box.txt",
                "sentence": "Box 12 holds the brass key.",
                "sentence_span": [13, 40],
                "meta": {"n": [1]},
            }
        ]
        assert tea["answers"][0]["document"] == 0
        assert len({id(example.documents) for example in reader.asked}) == 1

        assert client.put(NOTES, json={"documents": ["Milk."]}).status_code == 200
        assert client.post(ANSWERS, json=ASKED).json()["answers"] == []
        assert {"GET", "PUT", "DELETE"} <= set(client.post(NOTES).headers["allow"].split(", "))
        assert [client.delete(NOTES).status_code for _ in "12"] == [204, 404]
        assert (client.get(ALL).json(), client.get(NOTES).status_code) == ([], 404)
        assert "no collection of that name" in client.post(ANSWERS, json=ASKED).json()["error"]


def test_a_context_goes_with_no_collection_but_with_a_data_sets_own_field():
    with serving(Searching()) as client:
        client.put(NOTES, json=DOCUMENTS)
        both = ASKED | {"context": "a brass key"}
        assert "one or the other" in client.post(ANSWERS, json=both).json()["error"]
        for own in "wikipedia", 7:
            reply = client.post(ANSWERS, json=both | {"collection": own})
            assert reply.json()["answers"][0]["spans"] == [[2, 11]]
        assert client.post(ANSWERS, json={"question": "brass key"}).status_code == 422


def test_a_faulty_collection_is_told_why_and_replaces_nothing():
    faults = [
        (["brass"], "not an object"),
        ({"documents": []}, "documents: List should have at least 1"),
        ({"documents": "brass"}, "documents: "),
        ({"documents": ["a", 7]}, "Document 1: it is not text"),
        ({"documents": ["a", {"page_content": "brass"}]}, "Document 1: text: Field required"),
        ({"documents": ["brass\ud800"]}, "Document 0: text"),
        ({"documents": [KEY | {"meta": {"a": "x" * 10_000}}]}, "meta is over 10,000 bytes"),
    ]
    with serving(Searching()) as client:
        made = client.put(NOTES, json=DOCUMENTS).json()
        for body, message in faults:
            reply = client.put(NOTES, content=json.dumps(body))
            assert (reply.status_code, "brass" in reply.text) == (422, False)
            assert message in reply.json()["error"]
        assert client.put(f"{ALL}/{'n' * 101}", json=DOCUMENTS).status_code == 422
        assert client.get(ALL).json() == [made]


def test_the_limit_counts_all_collections_and_a_replaced_one_once():
    large = {"documents": ["x" * 600_000]}
    with serving(Searching(), Limits(collections_mb=1)) as client:
        assert [client.put(NOTES, json=large).status_code for _ in "12"] == [201, 200]
        full = client.put(f"{ALL}/more", json=large)
        assert (full.status_code, "--max-collections-mb" in full.text) == (413, True)
        client.delete(NOTES)
        assert client.put(f"{ALL}/more", json={"documents": [""] * 3000}).status_code == 413
        assert client.put(f"{ALL}/more", json=large).status_code == 201


def test_every_route_needs_the_key_and_the_log_has_no_name(caplog):
    caplog.set_level(logging.INFO, "spanread")
    routes = [("PUT", NOTES), ("GET", ALL), ("GET", NOTES), ("DELETE", NOTES)]
    key = {"Authorization": "Bearer sesame"}
    with serving(Searching(), key="sesame") as client:
        for method, path in routes:
            foreign = key | {"Origin": "https://other.example"}
            replies = [
                client.request(method, path, json=DOCUMENTS, headers=h) for h in ({}, foreign)
            ]
            assert [reply.status_code for reply in replies] == [401, 403]
            assert client.request(method, path, json=DOCUMENTS, headers=key).is_success
    ours = "\n".join(r.getMessage() for r in caplog.records if r.name.startswith("spanread"))
    assert "PUT /v1/collections/{name} 201" in ours
    assert "notes" not in ours


def test_an_llm_is_sent_nothing_until_a_question_is_asked():
    asked = []
    with serving(Dictated(asked.append)) as client:
        assert (client.put(NOTES, json=DOCUMENTS).status_code, asked) == (201, [])


def test_a_collection_that_cannot_be_asked_has_a_warning():
    reader = Searching()
    reader._predict = lambda one: Prediction(one.id, error="No model at /models/secret.")
    with serving(reader, private=["/models"]) as client:
        assert client.put(NOTES, json=DOCUMENTS).json()["warning"] == "No model at [hidden]"


def test_only_a_question_that_reads_every_word_waits_in_the_huge_lane():
    reader, started, go = Searching(), threading.Event(), threading.Event()
    search = reader._predict

    def slow(example):
        if example.question == "slow":
            started.set()
            go.wait(PATIENCE)
        return search(example)

    reader._predict = slow
    with serving(reader, Limits(queue=0)) as client, ThreadPoolExecutor(1) as pool:
        client.put(NOTES, json={"documents": ["x" * lanes.HUGE, KEY]})
        held = pool.submit(client.post, ANSWERS, json=ASKED | {"question": "slow", "exact": True})
        wait_until(started.is_set)
        asked = [ASKED, ASKED | {"exact": True}, ASKED | {"all_answers": True}, [ASKED] * 100]
        statuses = [client.post(ANSWERS, json=body).status_code for body in asked]
        go.set()
        assert (statuses, held.result().status_code) == ([200, 503, 503, 503], 200)


def test_a_folder_is_asked_by_default_and_cannot_be_changed(folder, caplog):
    with serving(Searching(), fixed=load_folders([("notes", folder)], Limits())) as client:
        [answer] = client.post(ANSWERS, json={"question": "brass key"}).json()["answers"]
        assert (answer["document"], answer["page"]) == ("old/box.pdf", 2)
        assert client.get(NOTES).json()["unread"] == ["torn.docx"]
        assert client.put(NOTES, json=DOCUMENTS).status_code == 409
        assert client.delete(NOTES).status_code == 409
    assert "torn.docx" in caplog.text


def test_folders_that_cannot_be_served_are_refused(folder):
    with pytest.raises(DataError, match="NAME=FOLDER"):
        load_folders([("notes", folder)] * 2, Limits())
    with pytest.raises(DataError, match="can be read"):
        load_folders([("notes", folder / "torn.docx")], Limits())
    (folder / "long.txt").write_text("word " * 300_000)
    with pytest.raises(DataError, match="--max-collections-mb"):
        load_folders([("notes", folder / "long.txt")], Limits(collections_mb=1))


def test_the_command_names_each_folder(folder, monkeypatch):
    from starlette.testclient import TestClient

    apps, model = [], Path(__file__).parents[1] / "stored/models/span"
    monkeypatch.setattr(running, "run", lambda app, bound: apps.append(app))
    monkeypatch.chdir(folder / "old")
    Path("../tea.txt").write_bytes("Чай red.".encode("cp1251"))
    words = ["--documents", ".", "--documents", "茶=../tea.txt", "--encoding", "cp1251"]
    result = CliRunner().invoke(cli, ["serve", "--port", "0", "--model", str(model), *words])
    assert result.exit_code == 0, result.output
    client = TestClient(apps[0], "http://localhost")
    assert [one["name"] for one in client.get(ALL).json()] == ["old", "茶"]
    asked = {"question": "what", "collection": "茶", "always_answer": True}
    assert client.post(ANSWERS, json=asked).json()["answers"][0]["sentence"] == "Чай red."
