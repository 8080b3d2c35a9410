"""A tiny Flan-T5 with random weights."""

import json

import tiny


def save(path):
    """Write the checkpoint, and give transformers' model of it."""
    import torch
    import transformers
    from safetensors.torch import save_file

    backend = tiny.backend("unigram")
    config = {
        "model_type": "t5",
        "architectures": ["T5ForConditionalGeneration"],
        "vocab_size": backend.get_vocab_size(),
        "d_model": 32,
        "d_kv": 8,
        "d_ff": 48,
        "num_heads": 3,
        "num_layers": 2,
        "num_decoder_layers": 3,
        "feed_forward_proj": "gated-gelu",
        "tie_word_embeddings": False,
        "decoder_start_token_id": 1,
        "eos_token_id": 2,
    }
    torch.manual_seed(0)
    model = transformers.T5ForConditionalGeneration(transformers.T5Config.from_dict(dict(config)))
    model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.shared.weight))
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.normal_(float("norm" in name), 1.0 if "relative" in name else 0.2)
    save_file(dict(model.named_parameters()), path / "model.safetensors")
    (path / "config.json").write_text(json.dumps(config))
    backend.save(str(path / "tokenizer.json"))
    return model.eval()
