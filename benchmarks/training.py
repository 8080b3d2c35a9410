"""Train on public data, beside the usual recipe with the same encoder, or a lexical baseline.

    python benchmarks/training.py DATA [WORK]... [--runs FOLDER]

Times include tokenizing. Only in phee's run with the defaults does the scored set choose the epoch.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from usual_recipe import UsualRecipe

import spanread
from spanread import Answer, Prediction
from spanread.text.scripts import WORD
from spanread.text.sentences import sentence_spans

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RECIPES = Path(__file__).parents[1] / "recipes"


def timed(function, *arguments, **keys):
    began = time.perf_counter()
    return function(*arguments, **keys), time.perf_counter() - began


def sample(path, count):
    examples = spanread.load(path)
    return [examples[at] for at in sorted(random.Random(0).sample(range(len(examples)), count))]


def show(name, dev, predictions, metric=None, against=None, **figures):
    result = spanread.evaluate(dev, predictions, metric, compare=against)
    key = next(k for k in ("f1", "accuracy", "rougeL", *result.scores) if k in result.scores)
    low, high = result.intervals[key]
    line = f"{name:<34}{result.metric} {key} {result.scores[key]:.2f} [{low:.1f}, {high:.1f}]"
    if against:
        low, high = result.comparison.intervals[key]
        line += f"  difference {result.comparison.differences[key]:+.2f} [{low:+.1f}, {high:+.1f}]"
    print(line, *(f" {name} {value:.2f}" for name, value in figures.items()), flush=True)


def ours(train, dev, folder, /, **keys):
    """The run, its predictions, and the seconds for each."""
    keys = {"dev_share": 0, "epochs": 1} | keys
    run, training = timed(spanread.train, train, folder, **keys)
    reader = spanread.Reader.load(run, exact=True)
    return run, training, *timed(lambda: list(reader.predict(dev)))


def phee(data, runs):
    train, dev = spanread.load(data / "phee/train"), spanread.load(data / "phee/dev")
    run, training, found, reading = ours(train, dev, runs / "phee", epochs=None, dev=dev)
    show("spanread, defaults", dev, found, train_s=training, predict_s=reading)
    _, brief, soon, _ = ours(train, dev, runs / "phee-brief", epochs=3, adversarial=0)
    usual = UsualRecipe(run.recipe)
    slow = usual.train(train)
    theirs, predicting = timed(usual.predict, dev)
    show("usual recipe, 1 epoch", dev, theirs, train_s=slow, predict_s=predicting)
    show(
        "spanread, 3 plain epochs",
        dev,
        soon,
        against=theirs,
        train_s=brief,
        share_of_time=brief / slow,
    )
    print(f"prediction: {predicting / reading:.1f}x")


def mctest(data, runs):
    train, dev = (spanread.load(data / f"mctest/{name}.jsonl") for name in ("train", "dev"))
    run, training, found, reading = ours(train, dev, runs / "mctest")
    # It gets as many questions as it can learn from in the same time.
    UsualRecipe(run.recipe).train(train[:4])
    trial = UsualRecipe(run.recipe).train(random.Random(1).sample(train, 32))
    part, usual = (
        random.Random(2).sample(train, round(32 * training / trial)),
        UsualRecipe(run.recipe),
    )
    slow = usual.train(part)
    theirs, predicting = timed(usual.predict, dev)
    show(f"usual recipe, {len(part)} questions", dev, theirs, train_s=slow, predict_s=predicting)
    show("spanread, one pass", dev, found, against=theirs, train_s=training, predict_s=reading)
    ratio = len(train) / training / (len(part) / slow)
    print(f"training: {ratio:.1f}x  prediction: {predicting / reading:.1f}x")


def _squad_part(data):
    return sample(data / "squad/train-v1.1-part.json", 1800), spanread.load(data / "xquad/en.json")


def squad(data, runs):
    train, dev = _squad_part(data)
    results = {
        name: ours(train, dev, runs / f"squad-{name}", base=MINILM, joint=name == "joint")
        for name in ("plain", "joint")
    }
    recipe = results["plain"][0].recipe
    usual = UsualRecipe(recipe)
    slow = usual.train(train)
    theirs, predicting = timed(usual.predict, dev)
    padded = UsualRecipe(recipe, pad_to=recipe["window"]).train(train[::25]) * 25
    show("usual recipe", dev, theirs, train_s=slow, predict_s=predicting)
    for name, (_, training, found, reading) in results.items():
        ratios = {"x_usual": slow / training, "x_padded": padded / training}
        show(
            f"spanread, {name}",
            dev,
            found,
            against=theirs,
            train_s=training,
            predict_s=reading,
            **ratios,
        )


def seeds(data, runs):
    """Both sides at the usual recipe's settings: 16 windows, of 162 tokens on average."""
    train, dev = _squad_part(data)
    keys = {"base": MINILM, "batch_tokens": 2587, "learning_rate": 2e-4}
    for seed in range(3):
        run, _, found, _ = ours(train, dev, runs / f"seed-{seed}", seed=seed, **keys)
        usual = UsualRecipe(run.recipe)
        usual.train(train)
        theirs = usual.predict(dev)
        show(f"usual recipe, seed {seed}", dev, theirs)
        show(f"spanread, seed {seed}", dev, found, against=theirs)


def _c3(data, part):
    return spanread.load([data / f"c3/{kind}-{part}.json" for kind in "dm"])


def _in_int8(run, dev):
    """Predictions in int8, which `tune` would turn on. float32 takes much longer."""
    reader = spanread.Reader.load(run)
    reader.int8 = True
    return timed(lambda: list(reader.predict(dev)))


def c3(data, runs):
    dev, recipe = _c3(data, "dev"), RECIPES / "c3.toml"
    run, training = timed(spanread.train, _c3(data, "train"), runs / "c3", recipe=recipe)
    found, reading = _in_int8(run, dev)
    show("spanread, c3.toml", dev, found, train_s=training, predict_s=reading)


def options(data, runs):
    """One pass against a pass for each option, in the same steps, on C3's short passages."""
    train, dev = (
        random.Random(0).sample([e for e in _c3(data, part) if len(e.context) <= 100], count)
        for part, count in [("train", 400), ("dev", 400)]
    )
    other = None
    for one_pass, batch_tokens in [(False, 2057), (True, 676)]:  # About 8 questions.
        keys = {"epochs": 1, "one_pass": one_pass, "batch_tokens": batch_tokens}
        folder = runs / f"options-{one_pass}"
        run, training = timed(spanread.train, train, folder, recipe=RECIPES / "c3.toml", **keys)
        found, reading = _in_int8(run, dev)
        name = "one pass" if one_pass else "a pass for each option"
        show(name, dev, found, against=other, train_s=training, predict_s=reading)
        other = found


def phee_recipe(data, runs):
    train, dev = spanread.load(data / "phee/train"), spanread.load(data / "phee/dev")
    keys = {"recipe": RECIPES / "phee.toml", "epochs": None}
    _, training, found, reading = ours(train, dev, runs / "phee-recipe", **keys)
    show("spanread, phee.toml", dev, found, train_s=training, predict_s=reading)


def _words(text):
    return Counter(WORD.findall(text.lower()))


def _sentences(example):
    return [Answer(example.context[a:b], [(a, b)]) for a, b in sentence_spans(example.context)]


def cmrc(data, runs):
    source, dev = data / "cmrc2018/train.json", sample(data / "cmrc2018/dev.json", 400)
    keys = {"layers": 3, "learning_rate": 1e-4, "batch_tokens": 2048}
    first, before, *_ = ours(sample(source, 1200), dev, runs / "cmrc", **keys)
    more = random.Random(1).sample(spanread.load(source), 1400)
    keys = {"base": first, "learning_rate": 1.2e-4, "batch_tokens": 2048}
    _, training, found, _ = ours(more, dev, runs / "cmrc-more", **keys)
    lexical = [
        Prediction(
            e.id, [max(_sentences(e), key=lambda s, e=e: len(_words(s.text) & _words(e.question)))]
        )
        for e in dev
    ]
    show("sentence with most shared words", dev, lexical)
    show("spanread, 3 layers", dev, found, against=lexical, train_s=before + training)


def papers(data, runs):
    train, dev = spanread.load(data / "papers/train.json"), spanread.load(data / "papers/dev.json")
    _, training, found, _ = ours(
        train, dev, runs / "papers", epochs=3, dev_share=0.1, batch_tokens=1024
    )
    cues = {"dataset", "datasets", "corpus", "benchmark", "benchmarks"}
    lexical = [
        Prediction(e.id, [s for s in _sentences(e) if cues & _words(s.text).keys()]) for e in dev
    ]
    for metric in ("token", "rouge"):
        show("sentences with a cue word", dev, lexical, metric)
        show("spanread", dev, found, metric, against=lexical, train_s=training)


def main():
    every = (phee, phee_recipe, mctest, c3, options, squad, seeds, cmrc, papers)
    works = {work.__name__: work for work in every}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("works", nargs="*", metavar="WORK", help=" ".join(works))
    parser.add_argument("--runs", type=Path, help="A new folder in which to keep the models.")
    arguments = parser.parse_args()
    import spanread.training.session  # noqa: F401  (Imports are timed for neither side.)

    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.works or works:
            print(f"\n{name}", flush=True)
            works[name](arguments.data, arguments.runs or Path(scratch))


if __name__ == "__main__":
    main()
