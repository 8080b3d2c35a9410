"""The tokenizer of a DeBERTa-v2 or v3 checkpoint that has spm.model and no tokenizer.json."""

from typing import Any

import tokenizers
from tokenizers import Regex, models, normalizers, pre_tokenizers, processors

_SPECIAL = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"]


def deberta_tokenizer(
    model: Any, config: dict[str, Any], added: dict[str, int]
) -> tokenizers.Tokenizer | None:
    """Convert a SentencePiece model, given tokenizer_config.json and added_tokens.json.

    The result is None for a tokenizer with tokens or rules of its own, which transformers converts.
    """
    pieces = [(piece.piece, piece.score) for piece in model.pieces]
    backend = tokenizers.Tokenizer(models.Unigram(pieces, model.trainer_spec.unk_id))
    backend.add_special_tokens(_SPECIAL)
    listed = config.get("added_tokens_decoder") or {}
    added = added | {token["content"]: int(number) for number, token in listed.items()}
    table = model.normalizer_spec.precompiled_charsmap
    if (
        any(name not in _SPECIAL or backend.token_to_id(name) != n for name, n in added.items())
        or any(backend.model.token_to_id(name) is None for name in ("[CLS]", "[SEP]"))
        or not (table and config.get("add_prefix_space", True))
    ):
        return None
    steps: list[Any] = [normalizers.Lowercase()] if config.get("do_lower_case") else []
    steps += [normalizers.Precompiled(table), normalizers.Strip(left=False, right=True)]
    backend.normalizer = normalizers.Sequence([*steps, normalizers.Replace(Regex(" {2,}"), " ")])
    splits: list[Any] = [pre_tokenizers.Punctuation()] if config.get("split_by_punct") else []
    backend.pre_tokenizer = pre_tokenizers.Sequence([*splits, pre_tokenizers.Metaspace()])
    ends: list[Any] = [(name, backend.token_to_id(name)) for name in ("[SEP]", "[CLS]")]
    backend.post_processor = processors.BertProcessing(*ends)
    return backend
