import json
import subprocess
import sys

import numpy as np
import parity
import pytest
import sentencepiece
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

from spanread.models.folder import ModelFolder
from spanread.models.machine import multiplies_bytes
from spanread.runtimes.onnx.deberta import Encoder

V3 = {"share_att_key": True, "norm_rel_ebd": "layer_norm", "max_relative_positions": 64}
TEXT = "The kiln, (ﬁred twice)  stands\nin Old Lowick. 仓库 Café"


def save(path, head="span", **config):
    return parity.save(path, "deberta-v2", head, **V3 | config)


@pytest.mark.parametrize("head", parity.HEADS)
def test_logits_match_within_and_beyond_the_buckets(tmp_path, head):
    parity.assert_parity(save(tmp_path, head), head, lengths=(1, 5, 40, 500))


@pytest.mark.parametrize(
    "config",
    [
        {"conv_kernel_size": 3, "conv_act": "gelu", "attention_head_size": 16},
        {"conv_kernel_size": 5, "conv_groups": 4},
        {"share_att_key": False, "norm_rel_ebd": "none"},
        {"position_biased_input": True, "type_vocab_size": 2},
        {"position_buckets": -1},
        {"max_relative_positions": -1},
        {"pos_att_type": ["c2p"]},
        {"pos_att_type": ["p2c"], "share_att_key": False},
    ],
    ids=str,
)
def test_variants_match(tmp_path, config):
    parity.assert_parity(save(tmp_path, **config))


def test_an_older_checkpoint_with_unused_positions_matches(tmp_path):
    parity.edit_config(save(tmp_path), "layer_norm_eps", pos_att_type="p2c|c2p")
    weights = load_file(file := tmp_path / "model.safetensors")
    weights["deberta.embeddings.position_embeddings.weight"] = torch.randn(512, 32)
    save_file(weights, file, {"format": "pt"})
    parity.assert_parity(tmp_path)


@pytest.mark.parametrize(
    "config",
    [{"embedding_size": 16}, {"relative_attention": False}, {"pos_att_type": None}],
    ids=str,
)
def test_other_variants_run_on_torch(tmp_path, config):
    parity.assert_parity(save(tmp_path, **config), runtime="torch")


@pytest.mark.parametrize("positions", [512, 1024, 4096])
def test_the_buckets_of_full_size_models_match(tmp_path, positions):
    parity.edit_config(save(tmp_path), position_buckets=256, max_relative_positions=positions)
    offsets = np.arange(-5000, 5000)
    expected = make_log_bucket_position(torch.tensor(offsets), 256, positions) + 256
    found = Encoder(ModelFolder.open(tmp_path)).relative_rows(offsets)
    np.testing.assert_array_equal(found, expected.clamp(0, 511))


@pytest.mark.skipif(not multiplies_bytes(), reason="Without VNNI, int8's sums can overflow.")
def test_int8_is_close(tmp_path):
    parity.assert_int8_is_close(save(tmp_path))


def with_sentencepiece_alone(path, **config):
    (save(path) / "tokenizer.json").unlink()
    (path / "tokenizer_config.json").write_text(json.dumps({"vocab_type": "spm"} | config))
    special = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    with (path / "spm.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([TEXT[:-7], TEXT[:-7].lower(), "where is the kiln"]),
            model_writer=file,
            vocab_size=50,
            hard_vocab_limit=False,
            minloglevel=2,
            **{f"{role}_id": number for number, role in enumerate(special)},
            **{f"{role}_piece": piece for role, piece in special.items()},
        )
    return path


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"do_lower_case": True, "split_by_punct": True, "tokenizer_class": "DebertaV2Tokenizer"},
        {"added_tokens_decoder": {"60": {"content": "Lowick", "special": False}}},
    ],
    ids=str,
)
def test_a_sentencepiece_model_alone_gives_transformers_tokens(tmp_path, config):
    ours = ModelFolder.open(with_sentencepiece_alone(tmp_path, **config)).tokenizer.backend
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path).backend_tokenizer
    found, expected = (one.encode("where is it?", TEXT) for one in (ours, theirs))
    for field in ("ids", "type_ids", "offsets"):
        assert getattr(found, field) == getattr(expected, field)
    assert ours.token_to_id("[MASK]") == theirs.token_to_id("[MASK]")


def test_it_answers_without_pytorch_or_transformers(tmp_path):
    script = """
import sys, spanread
reader = spanread.Reader.load(sys.argv[1], device="cpu", always_answer=True)
assert reader.ask("where", "The kiln stands in Old Lowick.")
assert not {"torch", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, with_sentencepiece_alone(tmp_path)], check=True)
