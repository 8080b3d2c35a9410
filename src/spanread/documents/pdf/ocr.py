"""Words recognised in a picture, by RapidOCR with the models that its package holds."""

import math
import os
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from spanread.documents.pdf.words import Box, Word, turn
from spanread.errors import SpanreadError

LONGEST_SIDE = 2400  # In pixels: about 200 to the inch on A4.


@cache
def _engine() -> Any:
    import rapidocr

    params = {
        "Global.log_level": "critical",
        "Global.use_cls": False,
        "Global.text_score": 0.0,
        "Global.max_side_len": LONGEST_SIDE,
        "EngineConfig.onnxruntime.intra_op_num_threads": min(4, os.cpu_count() or 1),
    }
    for part in ("Det", "Cls", "Rec"):  # With a path for each model, RapidOCR downloads nothing.
        models = sorted(Path(rapidocr.__file__).parent.glob(f"models/*_{part.lower()}_*.onnx"))
        if not models:
            raise SpanreadError("RapidOCR's models are missing. Install rapidocr again.")
        params[f"{part}.model_path"] = str(models[0])
    return rapidocr.RapidOCR(params=params)


def recognise(pixels: Any, scale: float, frame: Box, angle: int = 0) -> list[Word]:
    """The lines of text in grey pixels that cover `frame`, `scale` of them to a point.

    The text is expected to run at `angle`. Other directions are tried if it does not read so.
    """
    import numpy as np

    best: tuple[float, list[Word]] = (-1, [])
    for quarter in (0, 90, 270, 180):
        direction = (angle + quarter) % 360
        result = _engine()(np.ascontiguousarray(np.rot90(pixels, -direction // 90)))
        if not getattr(result, "txts", None):
            break
        lines = list(zip(result.boxes.tolist(), result.txts, result.scores, strict=True))
        widths = [math.dist(box[0], box[1]) for box, _, _ in lines]
        heights = [math.dist(box[0], box[3]) for box, _, _ in lines]
        # Lines that stand on end count against a direction, however well they read.
        good = sum(
            w * s for w, h, (_, _, s) in zip(widths, heights, lines, strict=True) if w > h / 2
        )
        quality = good / sum(map(max, widths, heights))
        if quality > best[0]:
            best = quality, _words(lines, scale, frame.turned(direction), direction)
        if quality > 0.85:
            break
    return best[1]


def _words(lines: list[tuple[Any, str, float]], scale: float, frame: Box, angle: int) -> list[Word]:
    wide = [box for box, _, _ in lines if math.dist(*box[:2]) > 5 * math.dist(box[0], box[3])]
    slopes = [math.atan2(a[1] - b[1], b[0] - a[0]) for a, b, _, _ in wide]
    skew = math.degrees(median(slopes or [0]))
    boxes = [Box.around(turn(x / scale, y / scale, skew) for x, y in box) for box, _, _ in lines]
    usual = median(box.bottom - box.top for box in boxes)
    words: list[Word] = []
    for box, (_, text, score) in zip(boxes, lines, strict=True):
        # The boxes are padded, and their heights vary too much to show small changes of size.
        height = box.bottom - box.top
        size = 0.8 * (height if height > 1.5 * usual else usual)
        x0, x1 = frame.x0 + box.x0 + 0.1 * size, frame.x0 + box.x1 - 0.1 * size
        y = frame.top + (box.top + box.bottom) / 2 + 0.3 * size
        text = " ".join(text.split()) if score >= 0.5 else "\ufffd"
        if text and x1 > x0:
            words.append(Word(text, x0, x1, y, size, len(words), angle, detached=True))
    # The shapes of a logo or a photograph are often taken for a character or two.
    return words if sum(c.isalnum() for word in words for c in word.text) > 2 else []
