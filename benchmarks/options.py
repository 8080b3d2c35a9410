"""Accuracy, CPU time and memory on options or yes/no questions, beside transformers.

    python benchmarks/options.py DATA mctest
    python benchmarks/options.py DATA boolq

MCTest is its whole dev set. BoolQ is asked with no choices, and no answer counts as wrong. It is a
seeded sample of 400 from after the first 600 questions, on which the prompts were chosen.

Every system has one thread and is timed in CPU seconds, after loading, on the same questions.
transformers gets the same token ids with no padding, and encodes each prompt once. For yes/no it
takes one decoder step, and neither looks for a supporting sentence nor checks for relevance.
"""

import argparse
import copy
import random
import resource
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import spanread
from spanread.models.hub import OPTIONS_MODEL, locate


def questions(data, name):
    """Examples, and the right option or verdict of each."""
    if name == "mctest":
        examples = spanread.load(data / "mctest/dev.jsonl")
        random.Random(0).shuffle(examples)
    else:
        examples = random.Random(0).sample(spanread.load(data / "boolq.jsonl")[600:], 400)
    gold = [example.choices[example.label] for example in examples]
    if name == "boolq":
        examples = [replace(example, choices=None, label=None) for example in examples]
    return examples, gold


def timed(work, items):
    start = time.process_time()
    return [work(item) for item in items], (time.process_time() - start) / len(items)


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
    yield "int8", torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, inplace=True)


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


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("name", choices=["mctest", "boolq"])
    parser.add_argument("--compared", type=int, default=40, help="How many transformers gets.")
    given = parser.parse_args()
    examples, gold = questions(given.data, given.name)
    reader, verdict = spanread.Reader.load(threads=1, device="cpu"), given.name == "boolq"

    def answer(example):
        [prediction] = reader.predict([example])
        return next((one.value or one.text for one in prediction.answers), None)

    def accuracy(found):
        return 100 * np.mean([a == b for a, b in zip(found, gold, strict=False)])

    reader.ask("Is it open?", "It is open.")
    chooser, count = reader.opened[-1], given.compared
    head, ours = timed(answer, examples[:count])
    rest, later = timed(answer, examples[count:])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"spanread, all {len(examples)}: accuracy {accuracy(head + rest):.1f}, "
        f"{(head + rest).count(None)} unanswered, {later:.3f} s each, {peak:.0f} MB at the peak\n"
        f"spanread, first {count}: accuracy {accuracy(head):.1f}, {ours:.3f} s each",
        flush=True,
    )
    prompts = []
    for example in examples[:count]:
        recording = chooser.with_runtimes(Recorder)
        list(recording.predict([example if example.choices else replace(example, type="yes/no")]))
        prompts.append(recording.runtime.prompts[0])
    for name, model in baselines():
        baseline_scores(model, prompts[0], verdict)
        scores, theirs = timed(lambda one, m=model: baseline_scores(m, one, verdict), prompts)
        found = [
            (sorted(set(example.choices or ())) or ["yes", "no"])[int(row.argmax())]
            for example, row in zip(examples, scores, strict=False)
        ]
        same = sum(a == b for a, b in zip(found, head, strict=True))
        print(
            f"transformers {name}, first {count}: accuracy {accuracy(found):.1f}, {same} answers "
            f"as ours, {theirs:.3f} s each, {theirs / ours:.2f} times ours",
            flush=True,
        )


if __name__ == "__main__":
    main()
