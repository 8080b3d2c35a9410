"""Skimming with the real default model and the probes that ship for it."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from spanread import Reader
from spanread.models.folder import ModelFolder
from spanread.models.probes import SHIPPED_PROBES, Probes
from spanread.skimming.pruning import Skimmer

TEXT = (Path(__file__).parents[2] / "examples/voyager.md").read_text("utf-8")
QUESTIONS = (Path(__file__).parents[2] / "examples/questions.txt").read_text("utf-8").splitlines()


@pytest.fixture(scope="module")
def reader():
    return Reader.load("deepset/tinyroberta-squad2", runtime="onnx", window=384)


@pytest.fixture
def kept(reader, monkeypatch):
    """The share of each window's tokens that came through the last layer."""
    shares, run = [], reader.runtime.run

    def watched(batch):
        outputs = run(batch)
        shares.extend(np.isfinite(rows[:, 0]).mean() for rows in outputs)
        return outputs

    monkeypatch.setattr(reader.runtime, "run", watched)
    return shares


def test_it_drops_most_tokens_and_gives_the_exact_answers_and_abstentions(reader, kept):
    skimmed = [[a.spans for a in reader.ask(question, TEXT)] for question in QUESTIONS]
    assert np.mean(kept) < 0.5 and 0 in kept
    kept.clear()
    assert skimmed == [[a.spans for a in reader.ask(q, TEXT, exact=True)] for q in QUESTIONS]
    assert set(kept) == {1} and [] in skimmed


def test_runners_up_stay_and_all_reads_in_full(reader, kept):
    paragraphs = TEXT.split("\n\n")
    text = f"{paragraphs[3]} The code is 42. {paragraphs[4]} The code is 77."
    five = reader.ask("What is the code?", text, top_k=5)
    assert {a.text for a in five[:2]} == {"42", "77"}
    assert reader.ask("What is the code?", text, top_k=2) == five[:2]
    kept.clear()
    assert {a.text for a in reader.ask("What is the code?", text, all_answers=True)} == {
        "42",
        "77",
    }
    assert set(kept) == {1}


def test_an_answer_that_shares_no_word_with_the_question_is_found(reader):
    text = f"{TEXT[:4000]}\n\nA ticket costs twelve euros.\n\n{TEXT[4000:]}"
    assert reader.ask("What is the price of admission?", text)[0].text == "twelve euros"


def test_probes_are_tied_to_the_exact_weights(reader, tmp_path):
    shutil.copytree(reader.folder.path, tmp_path, dirs_exist_ok=True)
    assert ModelFolder.open(tmp_path).probes
    with (tmp_path / "model.safetensors").open("r+b") as file:
        file.seek(200_000_000)
        file.write(b"\0\0\0\0")
    assert ModelFolder.open(tmp_path).probes is None
    (tmp_path / "model.safetensors").unlink()


def test_a_probe_that_is_unsure_keeps_the_text(reader, kept, monkeypatch):
    probes = reader.skimmer.probes
    blank = {layer: replace(one, out=0 * one.out) for layer, one in probes.layers.items()}
    monkeypatch.setattr(reader, "skimmer", Skimmer(replace(probes, layers=blank), reader.folder))
    reader.ask(QUESTIONS[-1], TEXT[:3000])
    assert min(kept) > 0.85


def test_four_models_have_small_probes():
    files = list(SHIPPED_PROBES.glob("*.npz"))
    assert len({Probes.load(file).weights_sha256 for file in files}) == 4
    assert max(file.stat().st_size for file in files) < 1_200_000


def test_int8_keeps_more_of_the_text(reader, kept, monkeypatch):
    shares = []
    for int8 in False, True:
        monkeypatch.setattr(reader, "int8", int8)
        kept.clear()
        for question in QUESTIONS:
            reader.ask(question, TEXT, always_answer=True)
        shares.append(sum(kept))
    assert shares[1] > shares[0] + 0.05
