"""Accuracy, memory and CPU time on options (MCTest dev) and yes/no questions (BoolQ).

    python benchmarks/options.py DATA accuracy
    python benchmarks/options.py DATA speed

BoolQ is asked with no choices, and no answer counts as wrong. Only its odd rows are used, since the
prompt was chosen and the probe was fitted on the even ones.

For speed every system has one thread. They take turns on each question, and are timed in CPU
seconds. transformers gets the same token ids with no padding, and encodes each prompt once. For
yes/no it takes one decoder step. It does not tokenize or look for a supporting sentence.
"""

import argparse
import copy
import random
import resource
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import spanread
from spanread.models.hub import OPTIONS_MODEL, locate


def questions(data, count):
    """For each data set: its name, a seeded sample of examples, and their right answers."""
    mctest, boolq = (spanread.load(data / name) for name in ("mctest/dev.jsonl", "boolq.jsonl"))
    for name, examples in ("MCTest", mctest), ("BoolQ", boolq[1::2]):
        random.Random(0).shuffle(examples)
        gold = [example.choices[example.label] for example in examples[:count]]
        if name == "BoolQ":
            examples = [replace(example, choices=None, label=None) for example in examples]
        yield name, examples[:count], gold


def answer(reader, example):
    [prediction] = reader.predict([example])
    return next((one.value or one.text for one in prediction.answers), None)


class Recorder:
    """A runtime that keeps the prompts that it is given."""

    def __init__(self, runtime):
        self.runtime, self.batch_tokens, self.prompts = runtime, runtime.batch_tokens, []

    def run(self, batch):
        self.prompts += batch
        return self.runtime.run(batch)


def baselines():
    import torch
    from transformers import T5ForConditionalGeneration

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    model = T5ForConditionalGeneration.from_pretrained(locate(OPTIONS_MODEL), dtype=torch.float32)
    yield "float32", model
    yield "bfloat16", copy.deepcopy(model).to(torch.bfloat16)
    yield "int8", torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})


def baseline_scores(model, prompt, verdict):
    """Each target's log-probability. The cache shares the cross-attention's keys and values."""
    import torch

    encoded = model.encoder(torch.tensor(prompt.ids)[None].long()).last_hidden_state
    start = torch.tensor([[model.config.decoder_start_token_id]])
    first = model(encoder_outputs=(encoded,), decoder_input_ids=start, use_cache=True)
    targets = [torch.tensor(one).long() for one in prompt.targets[: 2 if verdict else None]]
    scores = first.logits[0, 0].float().log_softmax(0)[[int(one[0]) for one in targets]]
    if not verdict:
        padded = torch.nn.utils.rnn.pad_sequence(targets, batch_first=True)
        first.past_key_values.batch_repeat_interleave(len(targets))
        logits = model(
            encoder_outputs=(encoded.expand(len(targets), -1, -1),),
            decoder_input_ids=padded[:, :-1],
            past_key_values=first.past_key_values,
        ).logits
        rest = logits.float().log_softmax(2).gather(2, padded[:, 1:, None])[..., 0]
        scores += (rest * (padded[:, 1:] > 0)).sum(1)
    return scores.numpy()


def accuracy(reader, data, count):
    for name, examples, gold in questions(data, count):
        found = [answer(reader, example) for example in examples]
        right = 100 * np.mean([a == b for a, b in zip(found, gold, strict=True)])
        print(f"{name}, {len(gold)}: accuracy {right:.1f}, {found.count(None)} unanswered")
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB at the peak")


def speed(reader, data, count):
    reader.ask("Is it open?", "It is open.")
    recording, models = reader.opened[-1].with_runtimes(Recorder), dict(baselines())
    prompts = recording.runtime.prompts
    recording.ask("What is it?", "It is open.", choices=["open", "shut"])
    for model in models.values():
        baseline_scores(model, prompts[0], False)
    for name, examples, gold in questions(data, count or 24):
        seconds, right = Counter(), Counter()
        for example, expected in zip(examples, gold, strict=True):
            prompts.clear()
            verdict, listed = not example.choices, sorted(set(example.choices or ()))
            start = time.process_time()
            found = answer(recording, replace(example, type="yes/no") if verdict else example)
            seconds["spanread"] += time.process_time() - start
            right["spanread"] += found == expected
            for kind, model in models.items():
                start = time.process_time()
                best = baseline_scores(model, prompts[0], verdict).argmax()
                seconds[f"transformers {kind}"] += time.process_time() - start
                right[f"transformers {kind}"] += (listed or ["yes", "no"])[best] == expected
        for system, spent in seconds.items():
            print(
                f"{name}, {system}: {right[system]} of {len(gold)} right, "
                f"{spent / len(gold):.3f} s each, {spent / seconds['spanread']:.2f} times ours",
                flush=True,
            )


def main():
    works = {"accuracy": accuracy, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", choices=list(works))
    parser.add_argument("--questions", type=int, help="Of each set. All, or 24 for speed.")
    parser.add_argument("--exact", action="store_true", help="Run spanread in float32.")
    given = parser.parse_args()
    reader = spanread.Reader.load(threads=1, device="cpu", exact=given.exact)
    works[given.work](reader, given.data, given.questions)


if __name__ == "__main__":
    main()
