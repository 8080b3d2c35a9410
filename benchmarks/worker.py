"""One reader in a process and an environment of its own. It answers JSON lines on stdin.

Each opener returns `read(rows, abstain, setting)` and the settings among which its best is found.
"""

import json
import os
import resource
import sys
import time
from functools import partial

import peers


def spanread(model, int8=True):
    """With no model it is the default reader."""
    import spanread
    from spanread.models.folder import ModelFolder

    if not int8:  # As on a processor without VNNI.
        ModelFolder.int8 = False
    reader = spanread.Reader.load(model or None, device="cpu")

    def read(rows, abstain, exact):
        found = reader.predict(rows, always_answer=not abstain, exact=exact)
        return [p.answers[0].text if p.answers else "" for p in found]

    return read, [False]


def pipeline(model):
    import transformers

    qa = transformers.pipeline("question-answering", model=model, device="cpu")

    def read(rows, abstain, batch_size):
        order = sorted(range(len(rows)), key=lambda at: len(rows[at]["context"]))
        found = qa(
            question=[rows[at]["question"] for at in order],
            context=[rows[at]["context"] for at in order],
            max_answer_len=peers.LONGEST_ANSWER,
            handle_impossible_answer=abstain,
            batch_size=batch_size,
        )
        found = found if isinstance(found, list) else [found]
        return [one["answer"] for _, one in sorted(zip(order, found, strict=True))]

    return read, [1, 4, 16]


def haystack(model):
    """It takes one question at a time, and has no limit on an answer's length."""
    from haystack import Document
    from haystack_integrations.components.readers.transformers import TransformersExtractiveReader

    reader = TransformersExtractiveReader(model, top_k=1, answers_per_seq=1)
    reader.warm_up()

    def read(rows, abstain, batch_size):
        found = (
            reader.run(
                row["question"],
                [Document(content=row["context"])],
                no_answer=abstain,
                max_batch_size=batch_size,
            )
            for row in rows
        )
        return [
            max(one["answers"], key=lambda a: a.score).data or "" if one["answers"] else ""
            for one in found
        ]

    return read, [1, 8]


OPENERS = {
    "spanread": spanread,
    "spanread_float32": partial(spanread, int8=False),
    "pipeline": pipeline,
    "haystack": haystack,
    "onnxruntime": partial(peers.onnxruntime, int8=True),
    "onnxruntime_float32": peers.onnxruntime,
    "openvino": partial(peers.openvino, int8=True),
    "openvino_float32": peers.openvino,
}


def main():
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever a library prints stays out of the replies.
    read, settings = OPENERS[sys.argv[1]](sys.argv[2])
    print(json.dumps(settings), file=replies)
    for line in sys.stdin:
        rows, abstain, setting, singly = json.loads(line)
        began = time.perf_counter()
        texts = [
            text
            for part in ([[row] for row in rows] if singly else [rows])
            for text in read(part, abstain, setting)
        ]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps([texts, time.perf_counter() - began, peak]), file=replies)


if __name__ == "__main__":
    main()
