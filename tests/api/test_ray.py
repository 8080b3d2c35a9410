import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
from contextlib import nullcontext, suppress
from itertools import count, islice
from pathlib import Path
from select import select

import pytest
import tiny
from click.testing import CliRunner
from huggingface_hub.constants import HF_HOME
from servers import wait_until

from spanread import DataError, ModelError, Reader, SpanreadError
from spanread.api import ray as on_ray
from spanread.api.ray import RayReader, cluster
from spanread.cli.main import cli
from spanread.models.settings import Settings
from spanread.records import Example


def rows(size):
    for n in range(size):
        words = [tiny.WORDS[(n // 3 * k + k * k) % len(tiny.WORDS)] for k in range(30)]
        yield {"id": str(n), "question": f"what {n}", "context": f"{n // 3} {' '.join(words)}"}


@pytest.fixture(scope="module")
def proxy():
    """A socket that receives whatever HTTP requests the cluster means for other hosts."""
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.MonkeyPatch.context() as patch:
        for name in "http_proxy", "https_proxy":
            patch.setenv(name, f"http://127.0.0.1:{server.getsockname()[1]}")
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        yield server


@pytest.fixture(scope="module")
def address(proxy):
    with cluster("local"):
        import ray

        yield ray.get_runtime_context().gcs_address


def test_a_local_cluster_is_private(address, proxy):
    import psutil  # Ray brings it.

    assert address.startswith("127.0.0.1:")
    children, sockets, arguments = psutil.Process().children(recursive=True), [], []
    for process in children:
        with suppress(psutil.Error):  # Ray's idle workers come and go.
            arguments += process.cmdline()
    logs = next(one.partition("=")[2] for one in arguments if one.startswith("--log-dir="))
    # The head logs this line after the step in which it would ask the metadata addresses.
    wait_until(lambda: "Usage reporting is disabled" in Path(logs, "dashboard.log").read_text())
    assert not select([proxy], [], [], 0)[0]
    for process in children:
        with suppress(psutil.Error):
            sockets += process.net_connections("tcp")
    hosts = {one.laddr.ip for one in sockets if one.status == "LISTEN"}
    assert hosts and hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_workers_find_the_users_models(address):
    import ray

    assert ray.get(ray.remote(lambda: os.environ["HF_HOME"]).remote()) == HF_HOME


def test_a_local_cluster_that_would_be_public_is_not_started(address, monkeypatch):
    monkeypatch.setattr("ray.util.get_node_ip_address", lambda: "192.0.2.1")
    monkeypatch.delattr("ray.init")
    with pytest.raises(SpanreadError, match="every interface"), cluster("local"):
        pass


def test_the_command_writes_what_a_plain_run_does(address, tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").symlink_to(tiny_model)
    (tmp_path / "in").mkdir()
    lines = [json.dumps(row) for row in rows(300)]
    lines[150] = '{"id": "bad", "question": "", "context": "tea"}'
    for n in range(3):
        (tmp_path / f"in/{n}.jsonl").write_text("\n".join(lines[n * 100 : n * 100 + 100]))
    arguments = ["predict", "in", "--model", "model", "--top-k", "2", "-o"]
    plain = CliRunner().invoke(cli, [*arguments, "plain.jsonl"])
    command = [sys.executable, "-c", "from spanread.cli.main import main; main()", *arguments]
    spread = subprocess.run(
        [*command, "ray.jsonl", "--ray", address], capture_output=True, text=True
    )
    assert (spread.returncode, plain.exit_code, spread.stdout) == (2, 2, "")
    assert spread.stderr.splitlines()[-1].startswith("Error: 1 of 300 questions failed")
    assert "Traceback" not in spread.stderr
    assert (tmp_path / "ray.jsonl").read_bytes() == (tmp_path / "plain.jsonl").read_bytes()


def test_questions_take_the_types_that_the_model_learned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(on_ray, "cluster", nullcontext)  # A lone question needs no workers.
    for name in ("fields", "fields-base"):
        shutil.copytree(Path(__file__).parents[1] / "stored/format2/models" / name, name)
    described = Path("fields/fields.json")
    described.write_text(described.read_text().replace("PLACE", tmp_path.as_posix()))
    Path("note.txt").write_text("The Box is blue. The key holds 1 year.")
    Path("questions.txt").write_text("what colour")
    arguments = ["predict", "note.txt", "--questions", "questions.txt", "--grid"]
    for more in (["-o", "plain.csv"], ["-o", "ray.csv", "--ray", "local"]):
        assert CliRunner().invoke(cli, [*arguments, "--model", "fields", *more]).exit_code == 0
    assert "note.txt,blue" in Path("plain.csv").read_text("utf-8")
    assert Path("ray.csv").read_bytes() == Path("plain.csv").read_bytes()


class Fuse:
    """Kills the first worker that unpacks it, and removes its file to show that."""

    def __init__(self, path):
        path.touch()
        self.path = str(path)

    def __reduce__(self):
        code = "import os\nif os.path.exists(path): os.remove(path); os.kill(os.getpid(), 9)"
        return exec, (code, {"path": self.path})


def test_a_killed_worker_loses_and_repeats_nothing(address, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(on_ray, "_BATCH_CHARACTERS", 40_000)
    monkeypatch.setattr(on_ray, "_ROUND_BYTES", 1_000_000)  # Two rounds.
    examples = [Example(**row) for row in rows(600)]
    examples[200].meta["fuse"] = Fuse(tmp_path / "fuse")
    found = list(RayReader(tiny_model, threads=1).predict(examples))
    assert not (tmp_path / "fuse").exists()
    assert found == list(Reader.load(tiny_model).predict(rows(600)))


def test_a_model_that_a_node_lacks_stops_the_run(address, tiny_model, tmp_path):
    reader = RayReader(shutil.copytree(tiny_model, tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")
    with pytest.raises(ModelError, match=r"On the Ray node .* same path"):
        list(reader.predict(rows(2)))


def test_a_typed_question_is_held_to_the_models_own_threshold(tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    Settings(threshold=0.0).write(model)
    texts = [f"{row['context'][2:]} 3 days" for row in islice(rows(60), 0, None, 3)]
    examples = [Example(question="what", context=text, type="duration") for text in texts]
    plain, spread = Reader.load(model), RayReader(model)
    expected = [list(plain.predict([example])) for example in examples]
    assert any(prediction.answers for [prediction] in expected)
    # A lone example is read in this process, so no cluster is needed.
    assert [list(spread.predict([example])) for example in examples] == expected


def test_mistakes_give_one_message(tiny_model, tmp_path, monkeypatch):
    (data := tmp_path / "in.jsonl").write_text(json.dumps(next(rows(1))))

    def message(address, model=tiny_model):
        arguments = [data, "-o", tmp_path / "out.jsonl", "--model", model, "--ray", address]
        result = CliRunner().invoke(cli, ["predict", *map(str, arguments)])
        assert result.exit_code == 2
        [line] = result.stderr.splitlines()
        return line

    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        assert "Nothing answers" in message(f"127.0.0.1:{reserved.getsockname()[1]}")
    assert "not a Ray address" in message("auto")
    assert str(tmp_path) in message("local", model=tmp_path)
    monkeypatch.setattr("spanread.errors.find_spec", lambda name: None)
    assert "spanread[ray]" in message("local")


def test_a_text_travels_once_and_endless_input_is_read_in_rounds(monkeypatch):
    monkeypatch.setattr(on_ray, "_ROUND_BYTES", 1_000_000)
    examples = (Example(question="?", context=f"{n // 50} " * 50_000) for n in count())
    first, second = islice(on_ray._rounds(on_ray._batches(examples)), 2)
    for number, packed in enumerate([*first, *second]):
        batch = pickle.loads(packed)
        assert [example.context for example in batch] == [f"{number} " * 50_000] * 50
        assert len(packed) < 1.1 * len(batch[0].context)


@pytest.mark.parametrize(
    ("nodes", "given", "plan"),
    [
        ([{"CPU": 16}, {"CPU": 8}, {}], {}, (6, 4, 0)),
        ([{"CPU": 6}], {}, (2, 3, 0)),
        ([{"CPU": 6}], {"threads": 1}, (6, 1, 0)),
        ([{"CPU": 8, "GPU": 4}, {"CPU": 64}], {}, (4, 2, 1)),
        ([{"CPU": 8, "GPU": 4}], {"device": "cpu"}, (2, 4, 0)),
    ],
)
def test_workers_fit_the_nodes(nodes, given, plan):
    assert on_ray._plan(nodes, given) == plan


@pytest.mark.parametrize("given", [{"threads": 3}, {"device": "cuda"}])
def test_a_worker_that_could_never_start_is_refused(given):
    with pytest.raises(DataError, match="No node"):
        on_ray._plan([{"CPU": 2}], given)
