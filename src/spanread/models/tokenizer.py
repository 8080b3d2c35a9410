"""Opening a checkpoint's tokenizer, whichever files it comes as."""

from importlib import import_module
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, processors

from spanread.errors import ModelError, require
from spanread.text.tokens import Tokenizer

_WORDPIECE = ("bert", "distilbert", "electra", "mobilebert")
_BYTE_PAIRS = ("roberta", "longformer", "bart")
# These classes do not say how text is split.
_GENERIC = ("", "pretrained", "tokenizersbackend")


def open_tokenizer(folder: Path, model_type: str, config: dict[str, Any]) -> Tokenizer:
    """`config` is the folder's tokenizer_config.json, which overrides tokenizer.json."""
    backend = _backend(folder, model_type, str(config.get("tokenizer_class") or ""))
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
    return Tokenizer(backend, context_first=model_type == "xlnet")


def _backend(folder: Path, model_type: str, tokenizer_class: str) -> tokenizers.Tokenizer:
    """The tokenizer's class decides its kind. The model's type does so only if there is none."""
    kind = tokenizer_class.removesuffix("Fast").removesuffix("Tokenizer").lower()
    kind = model_type.replace("-", "") if kind in _GENERIC else kind
    if "japanese" in kind:  # It splits words with MeCab or the like, even beside a tokenizer.json.
        raise _no_offsets(folder, tokenizer_class)
    if (folder / "tokenizer.json").exists():
        return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    if kind in _WORDPIECE and (folder / "vocab.txt").exists():
        backend = tokenizers.Tokenizer(models.WordPiece.from_file(str(folder / "vocab.txt")))
        backend.normalizer = normalizers.BertNormalizer()
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        backend.post_processor = processors.BertProcessing(*_controls(backend, "[SEP]", "[CLS]"))
        return backend
    if kind in _BYTE_PAIRS and (folder / "merges.txt").exists():
        pairs = models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt"))
        backend = tokenizers.Tokenizer(pairs)
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.post_processor = processors.RobertaProcessing(*_controls(backend, "</s>", "<s>"))
        return backend
    if kind == "xlmroberta" and (folder / "sentencepiece.bpe.model").exists():
        return _xlm_roberta((folder / "sentencepiece.bpe.model").read_bytes())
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


def _xlm_roberta(stored: bytes) -> tokenizers.Tokenizer:
    """XLM-R numbers a SentencePiece vocabulary anew, with four control tokens for its three."""
    model = import_module("sentencepiece.sentencepiece_model_pb2").ModelProto.FromString(stored)
    controls = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = [(name, 0.0) for name in controls] + [(p.piece, p.score) for p in model.pieces[3:]]
    backend = tokenizers.Tokenizer(models.Unigram(pieces, controls.index("<unk>")))
    backend.add_special_tokens(controls)
    if table := model.normalizer_spec.precompiled_charsmap:
        backend.normalizer = normalizers.Precompiled(table)
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    backend.post_processor = processors.RobertaProcessing(
        *_controls(backend, "</s>", "<s>"), trim_offsets=False
    )
    return backend


def _controls(backend: tokenizers.Tokenizer, *names: str) -> tuple[Any, Any]:
    separator, first = ((name, backend.token_to_id(name)) for name in names)
    return separator, first
