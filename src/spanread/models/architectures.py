"""One record for each encoder architecture: its ONNX graph, its weight names and its abilities."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class WeightNames:
    """What a checkpoint calls its weights. The defaults are BERT's."""

    word_embeddings: str = "embeddings.word_embeddings"
    embedding_norm: str = "embeddings.LayerNorm"
    # The output layer of transformers' question-answering model.
    qa_output: str = "qa_outputs"
    # The names after this one follow it and the layer's number, as in encoder.layer.0.output.dense.
    layer: str = "encoder.layer"
    query_key_value: tuple[str, ...] = tuple(
        f"attention.self.{part}" for part in ("query", "key", "value")
    )
    attention_output: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    feed_forward_in: str = "intermediate.dense"
    feed_forward_out: str = "output.dense"
    feed_forward_norm: str = "output.LayerNorm"


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """What spanread knows of a `model_type`. One with no record gets these defaults."""

    # The module of `runtimes.onnx` that builds its graph. Without one it runs on PyTorch.
    graph: str | None = None
    names: WeightNames = WeightNames()
    # The key in config.json that names the feed-forward activation.
    activation_key: str = "hidden_act"
    # How to build its tokenizer if there is no tokenizer.json. None leaves that to transformers.
    tokenizer: str | None = None
    # It takes a [tokens, tokens] attention mask and repeated positions, as `one_pass` needs.
    block_mask: bool = False
    # Its graph can drop tokens between layers, as skimming needs.
    skimmable: bool = False
    # Its positions count from just after the padding token's id.
    shifted_positions: bool = False
    # Its default window is as long as its positions allow.
    long_windows: bool = False
    # The context comes before the question, and the classification token comes last.
    context_first: bool = False
    # It takes token type ids, although its config has no `type_vocab_size`.
    token_types: bool = False
    # It must be told which tokens attend to the whole window.
    global_attention: bool = False
    # A checkpoint that was saved for generation has a decoder that can score options as its output.
    scores_text: bool = False


_BERT = Architecture(graph="bert", tokenizer="wordpiece", block_mask=True, skimmable=True)
_ROBERTA = replace(_BERT, tokenizer="bpe", shifted_positions=True)

ARCHITECTURES = {
    "bert": _BERT,
    "electra": _BERT,
    "roberta": _ROBERTA,
    "xlm-roberta": replace(_ROBERTA, tokenizer="xlm-sentencepiece"),
    "camembert": replace(_ROBERTA, tokenizer=None),
    "distilbert": replace(
        _BERT,
        activation_key="activation",
        names=WeightNames(
            layer="transformer.layer",
            query_key_value=("attention.q_lin", "attention.k_lin", "attention.v_lin"),
            attention_output="attention.out_lin",
            attention_norm="sa_layer_norm",
            feed_forward_in="ffn.lin1",
            feed_forward_out="ffn.lin2",
            feed_forward_norm="output_layer_norm",
        ),
    ),
    "modernbert": Architecture(
        graph="modernbert",
        activation_key="hidden_activation",
        names=WeightNames(
            word_embeddings="embeddings.tok_embeddings",
            embedding_norm="embeddings.norm",
            qa_output="classifier",
            layer="layers",
            query_key_value=("attn.Wqkv",),
            attention_output="attn.Wo",
            attention_norm="attn_norm",
            feed_forward_in="mlp.Wi",
            feed_forward_out="mlp.Wo",
            feed_forward_norm="mlp_norm",
        ),
    ),
    # DeBERTa-v3 has this model type too.
    "deberta-v2": Architecture(
        graph="deberta",
        tokenizer="deberta-sentencepiece",
        names=WeightNames(
            query_key_value=tuple(f"attention.self.{x}_proj" for x in ("query", "key", "value"))
        ),
    ),
    "bart": Architecture(tokenizer="bpe"),
    "big_bird": Architecture(long_windows=True),
    "longformer": Architecture(
        tokenizer="bpe", shifted_positions=True, long_windows=True, global_attention=True
    ),
    "mobilebert": Architecture(tokenizer="wordpiece"),
    "mpnet": Architecture(shifted_positions=True),
    "t5": Architecture(names=WeightNames(word_embeddings="shared"), scores_text=True),
    "xlnet": Architecture(context_first=True, token_types=True),
}


def architecture_of(model_type: str) -> Architecture:
    return ARCHITECTURES.get(model_type, Architecture())
