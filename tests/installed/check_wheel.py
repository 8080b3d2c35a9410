"""The built package works outside the checkout, alone and with each extra.

These make environments and download packages, so `make wheel` runs them and `make test` does not.
"""

import json
import os
import shutil
import subprocess
import sys
import urllib.request
import venv
from pathlib import Path

import pytest
import tasks
from fake_llm import fake_llm, quoting

ROOT = Path(__file__).parents[2]
MODELS = ROOT / "tests/stored/models"
ASK = "ask", "Where does the kiln stand?", "--text", "The kiln stands in Old Lowick.", "--json"


class Environment:
    def __init__(self, path):
        self.path, self.python = path, path / "bin/python"

    def install(self, *wanted):
        command = sys.executable, "-m", "pip", "--python", self.python, "install", "--quiet"
        subprocess.run([*command, "--no-compile", *wanted], check=True)
        return self

    def run(self, *arguments, status=0):
        done = subprocess.run(
            [self.python, "-I", *arguments], cwd=self.path, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    def spanread(self, *arguments, status=0):
        return self.run("-m", "spanread", *arguments, status=status)


def answered(output):
    return [answer["spans"] for answer in json.loads(output)["answers"]] == [[[19, 29]]]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that both are whole."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def base(tmp_path_factory, wheel):
    venv.create(path := tmp_path_factory.mktemp("base"), symlinks=True)
    return Environment(path).install(wheel)


@pytest.fixture
def copy(base, tmp_path):
    path = shutil.copytree(base.path, tmp_path / "copy", symlinks=True, copy_function=os.link)
    yield Environment(path)
    shutil.rmtree(path)


def test_the_base_install_skims_and_answers_without_pytorch(base):
    command = [base.path / "bin/spanread", *ASK]
    assert answered(subprocess.check_output(command, cwd=base.path))
    base.run("-c", "import spanread; assert spanread.Reader.load().english.skimmer")
    assert "No module named 'torch'" in base.run("-c", "import torch", status=1)


def test_the_base_install_writes_tables_and_reports(base):
    data = ROOT / "examples/examples.jsonl"
    base.spanread("predict", data, "-o", "answers.xlsx")
    base.spanread("evaluate", data, "--report", "report.html")
    assert "<svg" in (base.path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("serve", ["serve"]),
        ("train", ["train", ROOT / "examples/nbme", "-o", "run"]),
        ("torch", [*ASK, "--runtime", "torch"]),
        ("llm", [*ASK, "--llm", "http://127.0.0.1:1/v1", "--model", "any"]),
        ("ray", ["predict", ROOT / "examples/examples.jsonl", "-o", "out.jsonl", "--ray", "local"]),
    ],
)
def test_a_missing_extra_is_named(base, extra, arguments):
    assert f"spanread[{extra}]" in base.spanread(*arguments, status=2)


def test_it_installs_from_a_git_url(copy):
    copy.install("--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}")
    assert answered(copy.spanread(*ASK))


def test_serve_has_its_page(copy, wheel):
    command = [copy.install(f"{wheel}[serve]").python, "-I", "-m", "spanread", "serve"]
    with subprocess.Popen([*command, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(word for line in server.stderr for word in line.split() if "://" in word)
            get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            for path in "/", "/page/page.js", "/page/page.css", "/grid", "/docs":
                assert get(url + path).read()
            body = json.dumps({"question": ASK[1], "context": ASK[3]}).encode()
            assert answered(get(f"{url}/v1/answers", body).read())
        finally:
            server.terminate()


def test_llm(copy, wheel):
    copy.install(f"{wheel}[llm]")
    with fake_llm(quoting("Old Lowick")) as endpoint:
        assert answered(copy.spanread(*ASK, "--llm", endpoint.url, "--model", "any"))


def test_stack(copy, wheel):
    data = tasks.write(copy.path / "dev.jsonl", tasks.span_rows(60, 7))
    members = MODELS / "span", MODELS / "joint-span"
    copy.install(f"{wheel}[stack]").spanread(
        "blend", *members, "--dev", data, "--stacker", "-o", "stacked"
    )
    assert json.loads(copy.spanread(*ASK, "--model", "stacked", "--always-answer"))["answers"]


def test_parquet(copy, wheel):
    import pandas

    pandas.DataFrame([{"question": ASK[1], "context": ASK[3]}]).to_parquet(copy.path / "q.parquet")
    copy.install(f"{wheel}[parquet]").spanread("predict", "q.parquet", "-o", "out.jsonl")
    assert answered((copy.path / "out.jsonl").read_text())


def test_large_ray(copy, wheel):
    data = tasks.write(copy.path / "q.jsonl", [{"question": ASK[1], "context": ASK[3]}] * 3)
    copy.install(f"{wheel}[ray]").spanread("predict", data, "-o", "out.jsonl", "--ray", "local")
    assert list(map(answered, (copy.path / "out.jsonl").read_text().splitlines())) == [True] * 3


def test_large_torch(copy, wheel):
    copy.install(os.environ.get("TORCH", "torch"), f"{wheel}[torch]")
    assert answered(copy.spanread(*ASK, "--runtime", "torch"))


@pytest.mark.parametrize("extra", ["train", "tensorboard", "wandb"])
def test_large_training(copy, wheel, tiny_base, extra, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    copy.install(os.environ.get("TORCH", "torch"), f"{wheel}[{extra}]")
    data = tasks.write(copy.path / "rows.jsonl", tasks.span_rows())
    keys = "folds = 2\nadapt_epochs = 1" if extra == "train" else f"report_to = ['{extra}']"
    (copy.path / "recipe.toml").write_text(f"epochs = 1\n{keys}")
    copy.spanread("train", data, "-o", "run", "--base", tiny_base, "--recipe", "recipe.toml")
    assert json.loads(copy.spanread(*ASK, "--model", "run", "--always-answer"))["answers"]
