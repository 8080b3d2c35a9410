"""Tokenizers and models small enough to build for each test."""

import string

import numpy as np
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, processors

from spanread.heads.registry import reader_for
from spanread.models.folder import ModelFolder
from spanread.models.settings import Settings
from spanread.reading.options import ReadOptions

KINDS = ["wordpiece", "bpe", "unigram"]
_SENTENCES = """the kiln stands in Old Low north pier gate code is brass key holds Box filler
what where no fever or chills tea milk red blue"""
WORDS = _SENTENCES.split()
SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]
_CHARACTERS = [
    *string.ascii_letters,
    *string.digits,
    *string.punctuation,
    *"仓库位于青石镇东侧。“”",
]


def backend(kind):
    if kind == "wordpiece":
        pieces = [
            *SPECIAL_TOKENS,
            *_CHARACTERS,
            *(w.lower() for w in WORDS),
            *(f"##{c}" for c in _CHARACTERS),
        ]
        vocabulary = {piece: n for n, piece in enumerate(dict.fromkeys(pieces))}
        built = tokenizers.Tokenizer(models.WordPiece(vocabulary, unk_token="<unk>"))
        built.normalizer = normalizers.BertNormalizer()
        built.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    elif kind == "bpe":
        built = tokenizers.Tokenizer(models.BPE())
        built.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = tokenizers.trainers.BpeTrainer(
            special_tokens=SPECIAL_TOKENS,
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        built.train_from_iterator([" " + " ".join(WORDS)], trainer)
    else:
        pieces = [(c, 0.0) for c in SPECIAL_TOKENS] + [(c, -9.0) for c in ["▁", *_CHARACTERS]]
        built = tokenizers.Tokenizer(models.Unigram(pieces + [(f"▁{w}", -2.0) for w in WORDS], 3))
        built.normalizer = normalizers.NFKC()
        built.pre_tokenizer = pre_tokenizers.Metaspace()
    built.add_special_tokens(SPECIAL_TOKENS)
    pair = "<s> $A </s> $B:1 </s>:1" if kind == "wordpiece" else "<s> $A </s> </s> $B </s>"
    built.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair=pair, special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    return built


_SIZES = {
    "hidden_size": 32,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "intermediate_size": 48,
}
_DISENTANGLED = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}
ARCHITECTURES = {
    "bert": ("wordpiece", _SIZES),
    "roberta": ("bpe", _SIZES | {"type_vocab_size": 1, "max_position_embeddings": 514}),
    "xlm-roberta": ("unigram", _SIZES | {"type_vocab_size": 1, "max_position_embeddings": 514}),
    "distilbert": ("wordpiece", {"dim": 32, "n_heads": 2, "n_layers": 2, "hidden_dim": 48}),
    "electra": ("wordpiece", _SIZES | {"embedding_size": 16}),
    "deberta": ("bpe", _SIZES | _DISENTANGLED),
    "deberta-v2": (
        "unigram",
        _SIZES | _DISENTANGLED | {"position_buckets": 16, "position_biased_input": False},
    ),
    "modernbert": (
        "bpe",
        _SIZES
        | {
            "local_attention": 16,
            "cls_token_id": 0,
            "sep_token_id": 2,
            "bos_token_id": 0,
            "eos_token_id": 2,
        },
    ),
    "longformer": (
        "bpe",
        _SIZES | {"attention_window": 16, "type_vocab_size": 1, "max_position_embeddings": 4098},
    ),
}
# These have no gradient checkpointing.
RARE_ARCHITECTURES = {
    "albert": ("unigram", _SIZES | {"embedding_size": 16}),
    "mpnet": ("wordpiece", _SIZES),
    "xlnet": ("unigram", {"d_model": 32, "n_head": 2, "n_layer": 2, "d_inner": 48}),
}


def save_model(path, architecture="bert", head="AutoModelForQuestionAnswering", **config):
    """Write a checkpoint with seeded random weights, as transformers does."""
    import torch
    import transformers

    kind, sizes = (ARCHITECTURES | RARE_ARCHITECTURES)[architecture]
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend(kind),
        cls_token="<s>",
        sep_token="</s>",
        pad_token="<pad>",
        unk_token="<unk>",
    )
    config = (
        sizes | {"vocab_size": len(tokenizer), "pad_token_id": 1, "initializer_range": 0.2} | config
    )
    torch.manual_seed(0)
    model = getattr(transformers, head).from_config(
        transformers.AutoConfig.for_model(architecture, **config)
    )
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if name.endswith("bias"):
                weight.normal_(0, 0.1)
    model.save_pretrained(path)
    tokenizer.save_pretrained(path)
    return path


class Scripted:
    """A runtime whose logits come from a function of the inputs. It records what it is given."""

    name = "scripted"
    batch_tokens = 2048

    def __init__(self, logits):
        self.logits, self.batches = logits, []

    def run(self, batch):
        self.batches.append([len(inputs.ids) for inputs in batch])
        return [np.asarray(self.logits(inputs), np.float32) for inputs in batch]


def scripted_folder(path, kind="wordpiece", **settings):
    path.mkdir(exist_ok=True)
    backend(kind).save(str(path / "tokenizer.json"))
    (path / "config.json").write_text("{}")
    return ModelFolder.open(path, weights=False).replace(Settings(**settings))


def scripted_reader(path, logits, kind="wordpiece", settings=None, **options):
    return reader_for(
        scripted_folder(path, kind, **settings or {}), Scripted(logits), ReadOptions(**options)
    )


def finder(kind, strengths):
    """Logits that mark each phrase wherever a window holds it, or the part that an edge leaves."""
    tokenizer = backend(kind)
    phrases = [
        (tokenizer.encode(f" {p}", add_special_tokens=False).ids, s) for p, s in strengths.items()
    ]

    def logits(inputs):
        rows = np.full((len(inputs.ids), 2), -20.0)
        rows[0] = 0
        ids, first = inputs.ids[inputs.context].tolist(), inputs.context.start
        for phrase, strength in phrases:
            for at in range(1 - len(phrase), len(ids)):
                start, end = max(at, 0), min(at + len(phrase), len(ids))
                if (
                    ids[start] == phrase[start - at]
                    and ids[start:end] == phrase[start - at : end - at]
                ):
                    # A cut phrase scores higher than a whole one, as a real model's sometimes does.
                    value = strength / 2 + (end - start < len(phrase))
                    rows[first + start, 0] = rows[first + end - 1, 1] = value
        return rows

    return logits
