"""Fit the probe that tells whether a passage settles a yes/no question, into the package.

    python recipes/verdicts/build.py BOOLQ.jsonl

BOOLQ.jsonl is the first 1,635 questions of BoolQ's dev set (Clark et al., CC BY-SA 3.0), of which
only the even rows are read. The two files beside this one are model-written and model-labelled:

- documents.jsonl has pairs of invented passages. One of a pair settles what the other leaves open,
  so the probe cannot tell from the question alone.
- silent.jsonl has questions on the subject of a BoolQ row's passage, which it does not settle.
"""

import argparse
import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

import spanread
from spanread.heads.prompted.judge import PROBE_FILE
from spanread.models.hub import OPTIONS_MODEL
from spanread.text.languages import FUNCTION_WORDS

# The intercept is set so that, in cross-validation, this share of BoolQ's questions gets no answer.
UNANSWERED = 0.025


class Row(NamedTuple):
    kind: str
    group: str
    context: str
    question: str
    says: bool


def lines(name):
    return map(json.loads, Path(__file__).with_name(name).read_text("utf-8").splitlines())


def training_rows(boolq):
    even = dict(list(enumerate(spanread.load(boolq)))[::2])
    for number, example in even.items():
        yield Row("BoolQ", str(number), example.context, example.question, True)
    for line in lines("silent.jsonl"):
        for question in line["silent"]:
            yield Row(
                "BoolQ's passages", str(line["row"]), even[line["row"]].context, question, False
            )
    for line in lines("documents.jsonl"):
        for question in line["says"] + line["silent"]:
            says = question in line["says"]
            yield Row("documents", f"pair {line['group']}", line["context"], question, says)
    # Every fifth question is also put to the other short passage that matches its words best.
    words = {one.context: set(re.findall(r"\w+", one.context.lower())) for one in even.values()}
    counts = Counter(word for one in even.values() for word in words[one.context])
    for number, example in list(even.items())[::5]:
        asked = set(re.findall(r"\w+", example.question)) - FUNCTION_WORDS
        matches = {
            text: math.fsum(math.log(len(even) / counts[word]) for word in asked & own)
            for text, own in words.items()
            if text != example.context and len(text) < 700
        }
        nearest = max(matches, key=matches.get)
        yield Row("other passages", str(number), nearest, example.question, False)


def states_of(reader, row):
    passage = reader.folder.tokenizer(row.context).ids
    prompt = reader.verdict_prompt(row.question, passage, reader.options)
    return prompt.reply(reader.runtime.run([prompt])[0]).states


def fit(rows, states):
    """The weights for raw states, and then the intercept. It prints cross-validated figures."""
    kinds, groups, _, _, says = map(np.array, zip(*rows, strict=True))
    mean, scale = states.mean(axis=0), states.std(axis=0)
    features, model = (states - mean) / scale, LogisticRegression(C=0.005, max_iter=300)
    held_out = cross_val_predict(
        model, features, says, groups=groups, cv=GroupKFold(5), method="decision_function"
    )
    threshold = np.quantile(held_out[kinds == "BoolQ"], UNANSWERED)
    for kind, label in sorted({(row.kind, row.says) for row in rows}):
        refused = held_out[(kinds == kind) & (says == label)] < threshold
        print(
            f"{kind}, {'settled' if label else 'open'}: {refused.sum()} of {len(refused)} refused"
        )
    weights = model.fit(features, says).coef_[0] / scale
    return np.append(weights, model.intercept_[0] - weights @ mean - threshold).astype(np.float32)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("boolq", type=Path)
    rows = list(training_rows(parser.parse_args().boolq))
    reader = spanread.Reader.load(OPTIONS_MODEL)
    np.save(PROBE_FILE, fit(rows, np.array([states_of(reader, row) for row in rows])))


if __name__ == "__main__":
    main()
