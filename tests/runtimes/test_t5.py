"""The T5 runtime against transformers."""

import json

import numpy as np
import pytest
import tiny_t5
import torch

from spanread import ModelError, Reader
from spanread.models.folder import ModelFolder
from spanread.runtimes.onnx.t5 import Prompt, T5Runtime


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    path = tmp_path_factory.mktemp("t5")
    return tiny_t5.save(path), T5Runtime(ModelFolder.open(path), threads=1)


@pytest.mark.parametrize("length", [1, 20, 300])
def test_logits_and_log_probabilities_match(pair, length):
    model, runtime = pair
    rng = np.random.default_rng(length)
    ids, *targets = (rng.integers(4, 100, size) for size in (length, 3, 1, 150, 20))
    found, _, _ = runtime.decode(runtime.encode(ids), targets)
    prompt = Prompt(ids, ids, slice(1), slice(1, length), targets=tuple(targets))
    reply = prompt.reply(runtime.run([prompt])[0])
    assert (len(reply.attention), len(reply.states)) == (length - 1, 2 * model.config.d_model)
    for target, logits, score in zip(targets, found, reply.scores, strict=True):
        with torch.no_grad():
            expected = model(torch.tensor(ids)[None], labels=torch.tensor(target)[None])
        np.testing.assert_allclose(logits, expected.logits[0], atol=2e-4)
        assert score == pytest.approx(-float(expected.loss) * len(target), rel=1e-4)


@pytest.mark.parametrize("length", [1, 7])  # With one token the cross-attention is folded.
def test_int8_is_near_float32(pair, length):
    _, runtime = pair
    ids, targets = np.arange(4, 60), [np.arange(5, 5 + length)]
    exact, rounded = (runtime.decode(runtime.encode(ids, on), targets, on) for on in (0, 1))
    for one, other in zip(exact, rounded, strict=True):
        assert 0.95 < np.corrcoef(np.ravel(one), np.ravel(other))[0, 1] < 1


def test_the_original_t5_is_refused(tmp_path):
    tiny_t5.save(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"feed_forward_proj": "relu"}))
    with pytest.raises(ModelError, match="only Flan-T5"):
        Reader.load(tmp_path)
