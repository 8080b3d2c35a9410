"""ONNX Runtime and OpenVINO on a folder that export.py wrote, each as fast as we could make it.

Nothing is padded. In bulk each core is a stream that tokenizes, runs and decodes its own questions.
A single question gets all the cores.
"""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from tokenizers import Tokenizer

LONGEST_ANSWER = 64
CORES = len(os.sched_getaffinity(0))
# Two of ONNX Runtime's fused operators can be slower than their parts, so both ways are tried.
FUSIONS = {"all fusions": True, "fused attention": False}


class Exported:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.layout = json.loads((self.folder / "layout.json").read_text())
        self.tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        self.pool = ThreadPoolExecutor(CORES)

    def windows(self, row):
        """Each window's inputs, where its text begins, and the offsets of its text's tokens."""
        pair = self.tokenizer.encode(row["question"].strip(), row["context"])
        first, count = pair.sequence_ids.index(1), pair.sequence_ids.count(1)
        whole = {"input_ids": pair.ids, "attention_mask": pair.attention_mask}
        whole |= {"token_type_ids": pair.type_ids}
        whole = {name: np.array(whole[name]) for name in self.layout["inputs"]}
        room, overlap = self.layout["window"] - len(pair) + count, self.layout["overlap"]
        end, offsets = first + count, pair.offsets
        for start in range(first, first + max(1, count - overlap), room - overlap):
            stop = min(start + room, end)
            at = np.r_[:first, start:stop, end : len(pair)]
            yield {name: x[None, at] for name, x in whole.items()}, first, offsets[start:stop]

    def answer(self, run, row, abstain):
        best = (0.0 if abstain else -np.inf, "")
        for feed, first, offsets in self.windows(row):
            [starts], [ends] = run(feed)
            text = slice(first, first + len(offsets))
            padded = np.append(ends[text], np.full(LONGEST_ANSWER - 1, -np.inf, np.float32))
            spans = starts[text, None] + sliding_window_view(padded, LONGEST_ANSWER)
            i, n = divmod(spans.argmax(), LONGEST_ANSWER)
            margin = spans[i, n] - starts[0] - ends[0]
            best = max(best, (margin, row["context"][offsets[i][0] : offsets[i + n][1]]))
        return best[1]

    def reader(self, compile_model):
        """`compile_model(setting, streams)` gives a function from one window to its logits."""
        compiled = cache(compile_model)

        def read(rows, abstain, setting):
            run = compiled(setting, CORES if len(rows) > 1 else 1)
            each = self.pool.map if len(rows) > 1 else map
            return list(each(lambda row: self.answer(run, row, abstain), rows))

        return read


def onnxruntime(folder, int8=False):
    """The transformer optimiser's graph, in float32 or with dynamic int8."""
    import onnxruntime as ort

    def compile_model(setting, streams):
        options = ort.SessionOptions()
        options.intra_op_num_threads = CORES // streams
        unwanted = [] if FUSIONS[setting] else ["SkipLayerNormFusion", "BiasGeluFusion"]
        path = Path(folder) / f"{setting}{', int8' * int8}.onnx"
        session = ort.InferenceSession(path, options, disabled_optimizers=unwanted)
        return lambda feed: session.run(None, feed)

    return Exported(folder).reader(compile_model), list(FUSIONS)


def openvino(folder, int8=False):
    """In int8 it is calibrated by NNCF, and what is left may run in float32 or in bfloat16."""
    os.environ |= {"OPENVINO_TELEMETRY_OPTOUT": "1", "NNCF_CI": "1"}  # They would report their use.
    import openvino as ov

    exported, core = Exported(folder), ov.Core()
    path = exported.folder / ("openvino-int8.xml" if int8 else "plain.onnx")
    if not path.exists():
        import nncf

        rows = json.loads((exported.folder / "calibration.json").read_text())
        model = nncf.quantize(
            core.read_model(exported.folder / "plain.onnx"),
            nncf.Dataset([next(exported.windows(row))[0] for row in rows]),
            subset_size=len(rows),
            model_type=nncf.ModelType.TRANSFORMER,
        )
        ov.save_model(model, path, compress_to_fp16=False)

    def compile_model(precision, streams):
        hint = "THROUGHPUT" if streams > 1 else "LATENCY"
        config = {"PERFORMANCE_HINT": hint, "INFERENCE_PRECISION_HINT": precision}
        model = core.compile_model(path, "CPU", config | {"NUM_STREAMS": str(streams)})
        request = cache(lambda thread: model.create_infer_request())
        return lambda feed: request(threading.get_ident()).infer(feed).to_tuple()

    bfloat16 = int8 and "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return exported.reader(compile_model), ["f32", "bf16"] if bfloat16 else ["f32"]
