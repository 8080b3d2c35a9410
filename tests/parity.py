"""Comparing the onnx runtime's logits with those of transformers, on a tiny random model."""

import json

import numpy as np
import tiny
import torch
import transformers
from safetensors.torch import load_file, save_file

from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.runtimes.runtime import open_runtime
from spanread.text.inputs import Inputs

# For each head, transformers' class and the number of outputs.
HEADS = {
    "span": ("AutoModelForQuestionAnswering", 2),
    "tag": ("AutoModelForTokenClassification", 7),
    "choice": ("AutoModelForTokenClassification", 1),
}


def save(path, architecture, head="span", **config):
    """A tiny model in which no weight has a value that would hide a mistake, as a norm's 1 does."""
    kind, outputs = HEADS[head]
    file = tiny.save_model(path, architecture, kind, num_labels=outputs, **config)
    weights = load_file(file := file / "model.safetensors")
    noisy = {name: value + 0.1 * torch.randn_like(value) for name, value in weights.items()}
    save_file(noisy, file, {"format": "pt"})
    return path


def edit_config(path, *removed, **added):
    config = json.loads((path / "config.json").read_text())
    kept = {key: value for key, value in config.items() if key not in removed}
    (path / "config.json").write_text(json.dumps(kept | added))


def sequence(length, int8=False):
    ids = np.random.default_rng(length).integers(4, 100, length, np.int32)
    types = (np.arange(length) > 2).astype(np.int32)
    return Inputs(ids, types, slice(1, 2), slice(3, length), int8=int8)


def assert_parity(path, head="span", lengths=(5, 150), runtime="onnx"):
    folder = ModelFolder.open(path).replace(Settings(head=head))
    opened, batch = open_runtime(folder, device="cpu"), list(map(sequence, lengths))
    assert opened.name == runtime
    model = getattr(transformers, HEADS[head][0]).from_pretrained(path)
    for inputs, found in zip(batch, opened.run(batch), strict=True):
        given = {"input_ids": inputs.ids}
        if getattr(model.config, "type_vocab_size", 0) > 1:
            given["token_type_ids"] = inputs.types
        with torch.no_grad():
            output = model(**{key: torch.tensor(x)[None].long() for key, x in given.items()})
        expected = torch.stack(output[:2], -1) if head == "span" else output.logits
        np.testing.assert_allclose(found, expected[0], atol=3e-4)


def assert_int8_is_close(path):
    runtime = open_runtime(ModelFolder.open(path), "onnx")
    exact, quantised = runtime.run([sequence(150), sequence(150, int8=True)])
    assert 0 < np.std(quantised - exact) < 0.15 * np.std(exact)
