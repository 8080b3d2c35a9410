"""Folders in format 2 still open with no network, and answer as they did. `make.py` wrote them."""

import json
import shutil
import socket
from pathlib import Path

import pytest

import spanread
from spanread import Reader

HERE = Path(__file__).parent
NAMES = ["span", "tag", "choice", "tuned", "adapter", "fields"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A copy of the folders, in which an adapter and a `fields` head can find their bases."""
    copy = shutil.copytree(HERE / "models", tmp_path_factory.mktemp("format2").resolve() / "models")
    for file in copy.rglob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"PLACE", copy.as_posix().encode()))
    return copy


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*arguments, **_):
        pytest.fail(f"The network was used: {arguments}")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_gives_its_recorded_answers(name, runtime, models):
    reader = Reader.load(models / name, runtime=runtime, device="cpu")
    found = reader.predict(spanread.load(HERE / "answers" / f"{name}.rows.jsonl"))
    lines = (HERE / "answers" / f"{name}.jsonl").read_bytes().splitlines()
    recorded = [json.loads(line)["answers"] for line in lines]
    assert any(recorded)
    for prediction, answers in zip(found, recorded, strict=True):
        for answer in answers:
            answer["score"] = pytest.approx(answer["score"], abs=0.005)
        assert [answer.to_dict() for answer in prediction.answers] == answers


def test_the_tuned_model_still_skims(models):
    assert Reader.load(models / "tuned", runtime="onnx").skimmer


def test_the_fields_model_still_knows_its_fields(models):
    fields = Reader.load(models / "fields").fields
    assert [field.name for field in fields] == ["code", "wait", "fever", "colour"]
