"""Opening a checkpoint's tokenizer, whichever files it comes as."""

from importlib import import_module
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, processors

from spanread.errors import ModelError, require
from spanread.models.architectures import ARCHITECTURES, Architecture
from spanread.models.deberta_tokenizer import deberta_tokenizer
from spanread.models.stored import TOKENIZER_FILE, read_foreign_json
from spanread.text.tokens import Tokenizer

# A tokenizer's class is named after an architecture, as XLMRobertaTokenizer is after xlm-roberta.
_KINDS = {name.replace("-", ""): record.tokenizer for name, record in ARCHITECTURES.items()}
# These classes do not say how text is split.
_GENERIC = ("", "pretrained", "tokenizersbackend")


def open_tokenizer(folder: Path, architecture: Architecture, config: dict[str, Any]) -> Tokenizer:
    """`config` is the folder's tokenizer_config.json, which overrides tokenizer.json."""
    backend = _backend(folder, architecture, config)
    if isinstance(backend.normalizer, normalizers.BertNormalizer):
        for theirs, ours in [
            ("do_lower_case", "lowercase"),
            ("strip_accents", "strip_accents"),
            ("tokenize_chinese_chars", "handle_chinese_chars"),
        ]:
            if config.get(theirs) is not None:
                setattr(backend.normalizer, ours, config[theirs])
    if isinstance(backend.pre_tokenizer, pre_tokenizers.ByteLevel) and "add_prefix_space" in config:
        backend.pre_tokenizer.add_prefix_space = bool(config["add_prefix_space"])
    return Tokenizer(backend, architecture.context_first)


def _backend(
    folder: Path, architecture: Architecture, config: dict[str, Any]
) -> tokenizers.Tokenizer:
    """The tokenizer's class decides its kind, and the architecture does if no class is named."""
    tokenizer_class = str(config.get("tokenizer_class") or "")
    name = tokenizer_class.removesuffix("Fast").removesuffix("Tokenizer").lower()
    kind = architecture.tokenizer if name in _GENERIC else _KINDS.get(name)
    if "japanese" in name:  # It splits words with MeCab or the like, even beside a tokenizer.json.
        raise _no_offsets(folder, tokenizer_class)
    if (folder / TOKENIZER_FILE).exists():
        return tokenizers.Tokenizer.from_file(str(folder / TOKENIZER_FILE))
    if kind == "wordpiece" and (folder / "vocab.txt").exists():
        backend = tokenizers.Tokenizer(models.WordPiece.from_file(str(folder / "vocab.txt")))
        backend.normalizer = normalizers.BertNormalizer()
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        backend.post_processor = processors.BertProcessing(*_with_ids(backend, "[SEP]", "[CLS]"))
        return backend
    if kind == "bpe" and (folder / "merges.txt").exists():
        pairs = models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt"))
        backend = tokenizers.Tokenizer(pairs)
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.post_processor = processors.RobertaProcessing(*_with_ids(backend, "</s>", "<s>"))
        return backend
    if kind == "xlm-sentencepiece" and (folder / "sentencepiece.bpe.model").exists():
        return _xlm_roberta(_sentencepiece(folder / "sentencepiece.bpe.model"))
    if kind == "deberta-sentencepiece" and (folder / "spm.model").exists():
        added = read_foreign_json(folder / "added_tokens.json")
        if found := deberta_tokenizer(_sentencepiece(folder / "spm.model"), config, added):
            return found
    require("torch", f"The tokenizer in {folder}", "transformers")
    from transformers import AutoTokenizer

    converted: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if not hasattr(converted, "backend_tokenizer"):
        raise _no_offsets(folder, type(converted).__name__)
    return tokenizers.Tokenizer.from_str(converted.backend_tokenizer.to_str())


def _no_offsets(folder: Path, tokenizer_class: str) -> ModelError:
    return ModelError(
        f"The model in {folder} uses {tokenizer_class}, which does not say where in the text its "
        "tokens are, so its answers cannot be located. Use a model with a fast tokenizer, such as "
        "one based on XLM-RoBERTa."
    )


def _sentencepiece(path: Path) -> Any:
    messages = import_module("sentencepiece.sentencepiece_model_pb2")
    return messages.ModelProto.FromString(path.read_bytes())


def _xlm_roberta(model: Any) -> tokenizers.Tokenizer:
    """XLM-R replaces SentencePiece's three special tokens with four, which shifts every id."""
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = [(name, 0.0) for name in special] + [(p.piece, p.score) for p in model.pieces[3:]]
    backend = tokenizers.Tokenizer(models.Unigram(pieces, special.index("<unk>")))
    backend.add_special_tokens(special)
    if table := model.normalizer_spec.precompiled_charsmap:
        backend.normalizer = normalizers.Precompiled(table)
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    end, start = _with_ids(backend, "</s>", "<s>")
    backend.post_processor = processors.RobertaProcessing(end, start, trim_offsets=False)
    return backend


def _with_ids(backend: tokenizers.Tokenizer, *tokens: str) -> list[Any]:
    return [(token, backend.token_to_id(token)) for token in tokens]
