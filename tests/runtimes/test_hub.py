"""The first load of a model, each in a process of its own, from a Hub that fails."""

import subprocess
import sys
from pathlib import Path

import pytest
from fake_hub import REPO, FakeHub

from spanread import ModelError
from spanread.models.hub import locate
from spanread.models.stored import weight_files

MODEL = Path(__file__).parents[1] / "stored/models/tuned"
LOCATE = """
import sys
from spanread.errors import ModelError
from spanread.models.hub import locate
try:
    print(locate(sys.argv[1], weights=sys.argv[2] == "True"))
except ModelError as error:
    print(error)
"""
NEEDED = {"README.md", "config.json", "tokenizer.json", "spanread.json", "probes.npz"}


@pytest.fixture
def hub():
    with FakeHub(MODEL) as server:
        server.files["README.md"] = b"A card."
        yield server


@pytest.fixture
def start(hub, tmp_path):
    def start(name=REPO, weights=True, first="", **variables):
        command = [sys.executable, "-c", first + LOCATE, name, str(weights)]
        environment = hub.environment(tmp_path) | variables
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    return start


def said(process):
    return process.communicate(timeout=60)[0].strip()


def assert_whole(hub, folder, weights=True):
    for name in NEEDED | ({"model.safetensors"} if weights else set()):
        assert (Path(folder) / name).read_bytes() == hub.files[name]


def test_two_at_once_both_get_it_and_later_loads_need_no_hub(hub, start):
    hub.delay = 0.05
    first, second = map(said, [start(), start()])
    assert_whole(hub, first)
    hub.requests.clear()
    assert first == second == said(start())
    assert hub.requests == []


@pytest.mark.parametrize(
    ("name", "weights"), [("spanread.json", False), ("model.safetensors", True)]
)
def test_a_download_that_was_killed_is_not_taken_for_whole(hub, start, name, weights):
    hub.before_sending = lambda sending: sending == name and process.kill()
    process = start()
    assert said(process) == ""
    hub.before_sending = lambda sending: None
    assert "offline mode" in said(start(weights=weights, HF_HUB_OFFLINE="1")).lower()
    assert_whole(hub, said(start(weights=weights)), weights)


def test_a_download_cut_short_is_named_and_made_good(hub, start):
    hub.cut = "model.safetensors"
    assert "a download was cut short" in said(start())
    hub.cut = None
    assert_whole(hub, said(start()))


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on a file's size.")
def test_a_cache_with_no_room_is_named(start, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
    assert f"Make room in {tmp_path}" in said(start(first=limit))


def test_another_librarys_copy_serves_offline_and_is_completed_online(hub, start):
    theirs = ["config.json", "tokenizer.json", "model.safetensors"]
    fetch = f"import huggingface_hub as h; h.snapshot_download({REPO!r}, allow_patterns={theirs})"
    folder = said(start(first=fetch + "; h.constants.HF_HUB_OFFLINE = True"))
    assert sorted(path.name for path in Path(folder).iterdir()) == sorted(theirs)
    assert_whole(hub, said(start()))


def test_a_hub_that_is_down_and_a_wrong_name_are_told_apart(hub, start):
    assert "no such model" in said(start("made/absent"))
    hub.down = True
    assert "Check the name and the connection" in said(start())


@pytest.mark.parametrize(
    "other",
    [
        "checkpoint-500/model.safetensors",
        "model-a/model-00001-of-00001.safetensors",
        "model-int8.safetensors",
    ],
)
def test_other_weights_in_a_repository_do_not_hide_the_models_own(hub, start, other):
    hub.files[other], hub.files["pytorch_model.bin"] = hub.files.pop("model.safetensors"), b"Ours."
    folder = Path(said(start()))
    assert [path.read_bytes() for path in weight_files(folder)] == [b"Ours."]
    assert not (folder / other).exists()


def test_a_models_file_is_not_looked_for_on_the_hub():
    with pytest.raises(ModelError, match="Give the folder"):
        locate(MODEL / "model.safetensors")
