"""Fitting probes to a model's own outputs. No labels are needed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from spanread.errors import DataError
from spanread.models.probes import Probe
from spanread.reading.calibration import expit
from spanread.reading.ranking import retrieval_scores
from spanread.records import Example
from spanread.skimming import probes as probe
from spanread.skimming.features import all_features, word_features
from spanread.skimming.probes import Runs
from spanread.skimming.pruning import SkimmingReader
from spanread.text.inputs import Floats, Inputs, States, Window
from spanread.text.tokens import Ints

# Probes sit after these shares of the layers.
DEPTHS = np.array([2, 3, 4, 5, 6, 8, 10]) / 12
# Targets are softened, so that a likely runner-up and the rest of an answer's sentence are kept.
_SOFTNESS, _SENTENCE_SHARE = 2.0, 0.15
# A window counts as holding an answer well before the model would give one.
_NEAR_MISS = 3.0
_WINDOWS_PER_STEP, _EPOCHS, _FEWEST_STEPS, _RATE, _DECAY = 32, 3, 100, 3e-3, 3.0
# The learning-rate factor of each of a probe's arrays. Weights on hidden states overfit most.
_RATE_FACTORS = (1, 1, 4, 4, 8)
# States are kept as one byte each: this many steps to a standard deviation.
_STEPS = 24


@dataclass
class ProbeExample:
    """One window. Its states are the first token's, the question's mean, then the text's."""

    clauses: Ints
    words: Floats
    states: dict[int, np.ndarray] = field(default_factory=dict)
    features: dict[int, np.ndarray] = field(default_factory=dict)
    probabilities: np.ndarray = field(default_factory=lambda: np.empty(0))
    answered: float = 0.0


@dataclass(frozen=True)
class ProbeDataset:
    """The examples, and for each layer the mean and spread that standardised their states."""

    samples: list[ProbeExample]
    scales: dict[int, tuple[Floats, Floats]]


def sample_windows(
    reader: SkimmingReader, examples: Iterable[Example], seed: int
) -> Iterator[tuple[Window, ProbeExample]]:
    """Each example's windows, ready for `record`. A long text gives its likeliest and two more."""
    random, windowing = np.random.default_rng(seed), reader.folder.windowing()
    for example in examples:
        try:
            windows = windowing.windows(example.question, reader.tokens(example.sources))
        except DataError as error:
            raise DataError(f"Example {example.id}: {error}") from error
        if len(windows) > 3:
            best, *rest = np.argsort(-retrieval_scores(example.question, windows))
            windows = [windows[at] for at in (best, *random.choice(rest, 2, replace=False))]
        for window in (window for window in windows if window.asks and window.solid.any()):
            words = word_features(example.question, window, window.clauses)
            yield window, ProbeExample(window.clauses, words)


def record(
    reader: SkimmingReader, windows: Iterable[tuple[Window, ProbeExample]], int8: bool
) -> ProbeDataset:
    """Read each window in full, and keep what its probes are to learn from."""
    depth, heads = reader.folder.layers, reader.folder.heads
    layers = sorted({math.ceil(depth * share) for share in DEPTHS} - {depth})
    dataset, windows = ProbeDataset([], {}), iter(windows)
    while batch := list(islice(windows, 64)):
        samples = [sample for _, sample in batch]
        inputs = []
        for window, sample in batch:
            recorder = partial(_record_layer, sample, window.inputs, layers, heads)
            inputs.append(replace(window.inputs, int8=int8, between_layers=recorder))
        for (window, sample), logits in zip(batch, reader.runtime.run(inputs), strict=True):
            _set_targets(sample, *reader.span_margins(window, reader.finite(logits)))
        for layer in layers:
            if layer not in dataset.scales:
                seen = np.concatenate([sample.states[layer] for sample in samples])
                dataset.scales[layer] = seen.mean(axis=0), seen.std(axis=0) + 0.05
            mean, spread = dataset.scales[layer]
            for sample in samples:
                steps = (sample.states[layer] - mean) * (_STEPS / spread)
                sample.states[layer] = np.rint(steps).clip(-127, 127).astype(np.int8)
        dataset.samples.extend(samples)
    return dataset


def _record_layer(
    sample: ProbeExample, inputs: Inputs, layers: list[int], heads: int, layer: int, states: States
) -> None:
    if layer in layers:
        x = states.x
        sample.states[layer] = np.vstack([x[0], x[inputs.question].mean(axis=0), x[inputs.context]])
        sample.features[layer] = all_features(sample.words, inputs, states, heads).astype(
            np.float16
        )


def _set_targets(sample: ProbeExample, margins: Floats, needed: float) -> None:
    """A clause's target comes from the best span that has a token in it."""
    reaching = np.maximum.accumulate(margins[:, ::-1], axis=1)[:, ::-1]
    best = reaching[:, 0].copy()
    for more in range(1, margins.shape[1]):
        np.maximum(best[more:], reaching[:-more, more], out=best[more:])
    clauses = Runs(sample.clauses[:, 0])
    probabilities = np.exp((np.maximum.reduceat(best, clauses.starts) - best.max()) / _SOFTNESS)
    sentences = Runs(sample.clauses[clauses.starts, 1])
    probabilities += _SENTENCE_SHARE * (sentences.mean(probabilities)[sentences.of] - probabilities)
    sample.probabilities = probabilities / probabilities.sum()
    sample.answered = float(expit((best.max() - needed + _NEAR_MISS) / _SOFTNESS))


def fit(
    dataset: ProbeDataset, seed: int = 0, start: dict[int, Probe] | None = None
) -> dict[int, Probe]:
    """A probe for each layer of the dataset, initialised from `start` where that has one."""
    return {
        layer: _fit_one(
            dataset.samples, layer, *scale, (start or {}).get(layer), np.random.default_rng(seed)
        )
        for layer, scale in dataset.scales.items()
    }


def _fit_one(
    samples: list[ProbeExample],
    layer: int,
    mean: Floats,
    spread: Floats,
    start: Probe | None,
    random: np.random.Generator,
) -> Probe:
    shapes = probe.shapes(len(mean), samples[0].features[layer].shape[1])
    if start:
        shift = mean @ (start.token + start.question)
        weights = [
            start.token * spread[:, None],
            start.question * spread[:, None],
            start.bias + shift,
            start.out.copy(),
            start.features.copy() if start.features.size else np.zeros(shapes[-1], np.float32),
        ]
    else:
        weights = [
            random.normal(0, 0.3 / shape[0] ** 0.5, shape).astype(np.float32) for shape in shapes
        ]
    moments = [np.zeros((2, *weight.shape), np.float32) for weight in weights]
    steps = max(1 if start else _FEWEST_STEPS, _EPOCHS * len(samples) // _WINDOWS_PER_STEP)
    passes = math.ceil(steps * _WINDOWS_PER_STEP / len(samples))
    order = np.concatenate([random.permutation(len(samples)) for _ in range(passes)])
    order = order[: steps * _WINDOWS_PER_STEP].reshape(steps, -1)
    for step in range(1, steps + 1):  # AdamW, with warm-up and linear decay.
        batch = [samples[at] for at in order[step - 1]]
        rate = _RATE * (0.1 if start else 1) * min(1, step / 20) * (1 - (step - 1) / steps)
        for weight, factor, moment, gradient in zip(
            weights,
            _RATE_FACTORS,
            moments,
            gradients(Probe(*weights), batch, layer)[1],
            strict=True,
        ):
            moment[0] += 0.1 * (gradient - moment[0])
            moment[1] += 0.01 * (gradient**2 - moment[1])
            change = moment[0] / (1 - 0.9**step) / (np.sqrt(moment[1] / (1 - 0.99**step)) + 1e-8)
            weight -= rate * (factor * change + _DECAY * weight * (factor == 1))
    token, question = (weight / spread[:, None] for weight in weights[:2])
    return Probe(token, question, weights[2] - mean @ (token + question), *weights[3:])


def gradients(
    one: Probe, batch: Sequence[ProbeExample], layer: int
) -> tuple[float, list[np.ndarray]]:
    """The loss on a batch of standardised states, and its gradient for each of a probe's arrays.

    The loss is the cross-entropy over each window's clauses, plus that of its holding an answer.
    """
    states = np.concatenate([sample.states[layer] for sample in batch], dtype=np.float32)
    rows = Runs(np.repeat(np.arange(len(batch)), [len(sample.states[layer]) for sample in batch]))
    text = np.ones(len(states), bool)
    text[rows.starts] = text[rows.starts + 1] = False
    numbers = np.concatenate([sample.clauses for sample in batch]) * np.int64(len(batch))
    numbers += rows.of[text, None]
    clauses, sentences = Runs(numbers[:, 0]), Runs(numbers[:, 1])
    windows = Runs(rows.of[text][clauses.starts])
    wanted = np.concatenate([sample.probabilities for sample in batch])
    answered = np.array([sample.answered for sample in batch])

    asked = states[rows.starts + 1]
    features = np.concatenate([sample.features[layer] for sample in batch], dtype=np.float32)
    hidden = states @ (one.token / _STEPS) + (asked @ (one.question / _STEPS) + one.bias)[rows.of]
    hidden[text] += features @ one.features
    hidden = np.maximum(hidden, 0)
    outputs = hidden @ one.out
    logits = probe.clause_logits(outputs[text], clauses.sizes, sentences.of[clauses.starts])
    totals = windows.log_sum_exp(logits)
    probabilities = np.exp(logits - totals[windows.of])
    odds = totals + outputs[rows.starts, probe.WINDOW]
    # Where nothing answers, it matters less which clause comes nearest.
    weights = (0.2 + 0.8 * answered)[windows.of]
    loss = (np.logaddexp(0, odds) - answered * odds).sum()
    loss -= (weights * wanted * (logits - totals[windows.of])).sum()

    d_odds = expit(odds) - answered
    d_logits = weights * (probabilities - wanted) + probabilities * d_odds[windows.of]
    d_outputs, own = np.zeros_like(outputs), outputs[text, probe.TOKEN]
    d_outputs[rows.starts, probe.WINDOW] = d_odds
    d_outputs[text, probe.TOKEN] = d_logits[clauses.of] * np.exp(
        own - clauses.log_sum_exp(own)[clauses.of]
    )
    d_outputs[text, probe.CLAUSE] = shared = (d_logits / clauses.sizes)[clauses.of]
    d_outputs[text, probe.SENTENCE] = sentences.mean(shared)[sentences.of]
    d_hidden = (d_outputs @ one.out.T) * (hidden > 0)
    d_asked = rows.sum(d_hidden)
    return float(loss), [
        states.T @ d_hidden / _STEPS,
        asked.T @ d_asked / _STEPS,
        d_asked.sum(axis=0),
        hidden.T @ d_outputs,
        features.T @ d_hidden[text],
    ]
