"""Time models through Python and the command line on inputs of very different shapes.

    python benchmarks/wide.py DATA MODEL...

Each line is a process of its own, so its time includes opening the model. Scaled shapes run at a
tenth of their size too, to show how time and memory grow.
"""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import spanread
from spanread.models.folder import ModelFolder
from spanread.text.sentences import sentence_spans

PYTHON = """import sys, spanread
for _ in spanread.Reader.load(sys.argv[1]).predict(spanread.stream(sys.argv[2])): pass"""


def shapes(data, folder):
    """Names and rows. A Chinese model gets Chinese text."""
    chinese = (
        len(folder.tokenizer("仓库位于青石镇").ids) == 7
        and folder.tokenizer.unknown not in folder.tokenizer("仓库").ids
    )
    examples = spanread.load(
        data / ("cmrc2018/train.json" if chinese else "squad/train-v1.1-part.json")
    )
    passages = list(dict.fromkeys(example.context for example in examples))

    def row(example, text):
        fields = {"question": (folder.settings.questions or [example.question])[0], "context": text}
        return fields | (
            {"choices": [text[n : n + 8] for n in range(4)]}
            if folder.settings.head == "choice"
            else {}
        )

    def sentence(example):
        at = example.answers[0].spans[0][0]
        return next(example.context[a:b] for a, b in sentence_spans(example.context) if at < b)

    located = [example for example in examples if example.answers[0].spans]
    yield "1 short question", [row(located[0], sentence(located[0]))]
    for count in (1000, 10_000):
        yield (
            f"{count:,} short questions",
            [row(e, sentence(e)) for e in islice(cycle(located), count)],
        )
    book = "\n\n".join(passages * 5).encode()
    for size in (500_000, 5_000_000):
        yield f"{size / 1e6:g} MB document", [row(located[0], book[:size].decode(errors="ignore"))]
    document = "\n\n".join(dict.fromkeys(e.context for e in located[:100]))
    yield "100 questions, 1 document", [row(example, document) for example in located[:100]]


def run(*command):
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    return (
        f"{time.perf_counter() - began:>8.1f} s{usage.ru_maxrss / 1024:>6.0f} MB"
        + " FAILED" * bool(status)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--skip", nargs="*", default=[], help="Leave out shapes that begin so.")
    parser.add_argument("--cli-only", nargs="*", default=[], help="Time these only one way.")
    arguments = parser.parse_args()
    logging.getLogger("spanread").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "in.jsonl"), Path(scratch, "out.jsonl")
        for model in arguments.models:
            print(f"\n{model:<28}{'command line':>19}{'Python':>19}")
            for name, rows in shapes(arguments.data, ModelFolder.open(model)):
                if not name.startswith(tuple(arguments.skip)):
                    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
                    line = run("-m", "spanread", "predict", source, "-o", output, "--model", model)
                    if not name.startswith(tuple(arguments.cli_only)):
                        line += run("-c", PYTHON, model, source)
                    print(f"{name:<28}{line}", flush=True)


if __name__ == "__main__":
    main()
