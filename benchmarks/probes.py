"""Rebuild the probes that ship in the package, or measure them on text of other kinds.

    python benchmarks/probes.py DATA MODEL             # fit, and write into src/
    python benchmarks/probes.py DATA MODEL --check     # the speed-accuracy curve of those in src/

They are fitted without labels on encyclopedia passages and articles, web questions, computing
papers and drug reports. Children's stories, biomedical papers and all of SQuAD dev are left out.
"""

import argparse
import logging
import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import spanread
from spanread import Example
from spanread.models.probes import SHIPPED_PROBES, Probes
from spanread.skimming import fitting as probes
from spanread.skimming.tuning import TrialRunner

# At these pruning thresholds the models change about as many of their answers on stories.
THRESHOLD, OTHER_THRESHOLDS = 3.5e-4, {"distilbert-base-cased-distilled-squad": 1.75e-4}

# These two sets have no questions of their own. Ours share few words with the text, on purpose.
PAPER_QUESTIONS = """Which dataset is used?|What do the authors propose?|How is it evaluated?
What is the main result?|Why do earlier methods fail?|How large is the data?|What is the baseline?
What problem is addressed?|How is the network trained?|What is the drawback?|Who introduced it?"""
DRUG_QUESTIONS = """Which medicine was given?|What went wrong?|How old was the patient?
What was the dose?|What was being treated?|How long did it last?|Who fell ill?
Why was it stopped?"""


def fitting_examples(data, rng):
    def asked(questions, text):
        return Example(question=rng.choice(questions.replace("\n", "|").split("|")), context=text)

    squad = spanread.load(data / "squad/train-v1.1-part.json")
    rng.shuffle(squad)
    articles = defaultdict(dict)
    for example in squad:
        articles[example.title][example.context] = None

    def others(example, count):
        passages = [text for text in articles[example.title] if text != example.context]
        return rng.sample(passages, min(count, len(passages)))

    examples = squad[:5500]
    examples += [replace(e, context=other) for e in squad[5500:6100] for other in others(e, 1)]
    for example in squad[6100:6700]:
        passages = [example.context, *others(example, 6)]
        examples.append(replace(example, context="\n\n".join(rng.sample(passages, len(passages)))))
    examples += spanread.load(data / "multispanqa/valid.jsonl")
    papers = [example.context for example in spanread.load(data / "papers/train.json")]
    examples += [asked(PAPER_QUESTIONS, text) for text in papers * 2]
    reports = sorted({example.context for example in spanread.load(data / "phee/train")})
    examples += [
        asked(DRUG_QUESTIONS, " ".join(rng.sample(reports, rng.randint(2, 8)))) for _ in range(400)
    ]
    rng.shuffle(examples)
    return examples


def left_out(data, rng):
    stories = spanread.load([data / "mctest/train.jsonl", data / "mctest/dev.jsonl"])
    answered = [
        replace(e, choices=None, answers=[spanread.Answer(e.choices[e.label])]) for e in stories
    ]
    yield "stories", [e for e in answered if e.answers[0].text.lower() in e.context.lower()]
    yield "biomedical papers", rng.sample(spanread.load(data / "covidqa.json"), 40)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("--check", action="store_true")
    arguments, rng = parser.parse_args(), random.Random(0)
    logging.getLogger("spanread").setLevel(logging.ERROR)
    reader = spanread.Reader.load(arguments.model, runtime="onnx", always_answer=True)
    folder = reader.folder
    if arguments.check:
        for name, examples in left_out(arguments.data, rng):
            judge = TrialRunner(reader, examples)
            print(name, len(examples), judge.baseline, sep="  ")
            for factor, int8 in (1, True), (1, False), (3, False):
                threshold = factor * folder.probes.pruning_threshold
                print(judge.trial(replace(folder.probes, pruning_threshold=threshold), int8))
        return
    windows = probes.sample_windows(reader, fitting_examples(arguments.data, rng), seed=0)
    fitted = probes.fit(probes.record(reader, windows, int8=True))
    size = (folder.path / "model.safetensors").stat().st_size
    name = Path(arguments.model).name
    path = SHIPPED_PROBES / f"{name}-{size}.npz"
    Probes(fitted, OTHER_THRESHOLDS.get(name, THRESHOLD), folder.weights_sha256).save(path)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
