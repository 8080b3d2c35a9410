"""A new format needs only its module and a line in the registry."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import spanread
from spanread.data.formats import FORMATS
from spanread.data.formats.base import DataFormat
from spanread.data.loading import stream
from spanread.data.sources import input_files
from spanread.data.unlabelled import load_unlabelled
from spanread.metrics import choose_metric

ROOT = Path(__file__).parents[2]


@pytest.fixture
def register():
    before = list(FORMATS)
    yield FORMATS.append
    FORMATS[:] = before


def test_a_format_chooses_its_metric_its_files_and_its_unlabelled_text(register, tmp_path):
    notes = tmp_path / "notes.csv"
    notes.write_text("memo,deck\nAnn pays.,rent\n")
    register(
        DataFormat(
            companions=lambda path: [path.with_suffix(".key")],
            field_names={"context": "memo", "case": "deck"},
            produced=lambda example: "deck" in example.meta,
            metric="rouge",
        )
    )
    assert input_files([notes]) == [notes, tmp_path / "notes.key"]
    assert [(e.context, e.case) for e in load_unlabelled(notes)] == [("Ann pays.", "rent")]
    row = {"context": "Ann pays.", "question": "Who?", "answers": ["Ann"], "multi": True}
    assert choose_metric(spanread.load([row | {"deck": "rent"}])) == "rouge"
    assert choose_metric(spanread.load([row | {"deck": "rent"}, row])) != "rouge"


def test_a_format_is_given_all_of_its_paths_at_once(register, tmp_path):
    def open_all(paths, options, folders):
        question = "+".join(path.stem for path in paths)
        return {p: [(str(p), {"context": p.read_text(), "question": question})] for p in paths}

    register(DataFormat(claims=lambda path, options: path.suffix == ".memo", open=open_all))
    texts = {"a.memo": "tin", "b.jsonl": '{"context": "ore", "question": "?"}', "c.memo": "zinc"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    found = [(e.context, e.question) for e in stream([tmp_path / name for name in texts])]
    assert found == [("tin", "a+c"), ("ore", "?"), ("zinc", "a+c")]


def test_only_the_registry_imports_a_format():
    outside = [p for p in (ROOT / "src").rglob("*.py") if p.parent.name != "formats"]
    imports = re.compile(r"data\.formats\.(?!base\b)|data\.formats import (?!FORMATS|format_of)")
    assert outside and not [p.name for p in outside if imports.search(p.read_text("utf-8"))]


def test_asking_imports_no_format():
    model = ROOT / "tests/stored/models/span"
    code = (
        "import sys; from spanread.cli.main import cli\n"
        f"cli(['ask', 'Who?', '--text', 'Ann pays.', '--model', {str(model)!r}], "
        "standalone_mode=False)\n"
        "print('spanread.reading.reader' in sys.modules, 'spanread.data.formats' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("True False\n")
