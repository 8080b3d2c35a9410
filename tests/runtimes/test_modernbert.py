from dataclasses import replace

import numpy as np
import parity
import pytest

from spanread.models.folder import ModelFolder
from spanread.models.machine import multiplies_bytes
from spanread.runtimes.runtime import open_runtime


def save(path, head="span", **config):
    return parity.save(path, "modernbert", head, num_hidden_layers=4, **config)


@pytest.mark.parametrize("head", parity.HEADS)
def test_logits_match_within_and_beyond_the_sliding_window(tmp_path, head):
    parity.assert_parity(save(tmp_path, head), head, lengths=(1, 5, 150, 1100))


@pytest.mark.parametrize(
    "config",
    [
        {"norm_bias": True, "mlp_bias": True},
        {"attention_bias": True, "classifier_bias": True},
        {"hidden_activation": "relu", "classifier_activation": "gelu_new", "norm_eps": 0.1},
        {"layer_types": ["sliding_attention", "full_attention"] * 2, "local_attention": 7},
        {"global_rope_theta": 500.0, "local_rope_theta": 20.0},
    ],
    ids=str,
)
def test_variants_match(tmp_path, config):
    parity.assert_parity(save(tmp_path, **config))


def test_the_config_keys_of_transformers_4_are_read(tmp_path):
    old = {"global_attn_every_n_layers": 2, "global_rope_theta": 500.0, "local_rope_theta": 20.0}
    parity.edit_config(save(tmp_path), "layer_types", "rope_parameters", **old)
    parity.assert_parity(tmp_path)


@pytest.mark.parametrize(
    "config",
    [{"rope_scaling": {"rope_type": "linear", "factor": 2.0}}, {"classifier_activation": "silu"}],
    ids=str,
)
def test_other_variants_run_on_torch(tmp_path, config):
    parity.assert_parity(save(tmp_path, **config), runtime="torch")


@pytest.mark.skipif(not multiplies_bytes(), reason="Without VNNI, int8's sums can overflow.")
def test_int8_is_close(tmp_path):
    parity.assert_int8_is_close(save(tmp_path))


def test_no_token_is_dropped_between_layers(tmp_path):
    runtime, inputs = open_runtime(ModelFolder.open(save(tmp_path)), "onnx"), parity.sequence(40)
    whole, asked = runtime.run([inputs, replace(inputs, between_layers=lambda *_: np.arange(9))])
    np.testing.assert_array_equal(asked, whole)
