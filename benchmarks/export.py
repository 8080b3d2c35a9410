"""Export a model for the peers, with any adapter merged in: python FILE MODEL FOLDER."""

import json
import sys
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_model
from peers import FUSIONS

from spanread.models.folder import ModelFolder
from spanread.runtimes.torch import load_model


def export(folder, target):
    model = load_model(folder).eval()
    model.set_attn_implementation("eager")  # The form that the optimiser recognises.
    ids = torch.arange(4, 20)[None]
    given = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    if getattr(model.config, "type_vocab_size", 0) > 1:
        given["token_type_ids"] = torch.zeros_like(ids)
    torch.onnx.export(
        model,
        tuple(given.values()),
        target / "plain.onnx",
        input_names=list(given),
        dynamic_axes={name: {1: "tokens"} for name in given},
        opset_version=17,
        dynamo=False,
    )
    for setting, every in FUSIONS.items():
        options = FusionOptions("bert")
        options.enable_skip_layer_norm = options.enable_bias_gelu = every
        fused = optimize_model(
            str(target / "plain.onnx"), "bert", folder.heads, folder.width, options, opt_level=0
        )
        if len(fused.get_nodes_by_op_type("Attention")) != folder.layers:
            sys.exit("The optimiser did not fuse every attention, so the peer would be slow.")
        fused.save_model_to_file(str(target / f"{setting}.onnx"))
        quantize_dynamic(
            fused.model,
            target / f"{setting}, int8.onnx",
            ["MatMul", "Attention"],
            per_channel=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
    folder.tokenizer.backend.save(str(target / "tokenizer.json"))
    windowing = folder.windowing()
    layout = {"inputs": list(given), "window": windowing.window, "overlap": windowing.overlap}
    (target / "layout.json").write_text(json.dumps(layout))


if __name__ == "__main__":
    export(ModelFolder.open(sys.argv[1]), Path(sys.argv[2]))
