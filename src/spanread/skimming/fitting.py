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
from spanread.skimming.features import all_cues, word_cues
from spanread.skimming.probes import Runs
from spanread.skimming.pruning import SkimmingReader
from spanread.text.inputs import Floats, Inputs, States, Window
from spanread.text.tokens import Ints

# Probes sit after these shares of the layers.
DEPTHS = np.array([2, 3, 4, 5, 6, 8, 10]) / 12
# Targets are softened, so that a credible runner-up, and the rest of an answer's sentence, stay.
_SOFTNESS, _SENTENCE_SHARE = 2.0, 0.15
# A window counts as holding an answer well before the model would give one.
_NEAR_MISS = 3.0
_WINDOWS_PER_STEP, _EPOCHS, _FEWEST_STEPS, _RATE, _DECAY = 32, 3, 100, 3e-3, 3.0
# The pace of each of a probe's arrays. States are many, and what they teach carries over least.
_PACES = (1, 1, 4, 4, 8)
# States are kept as one byte each: this many steps to a standard deviation.
_STEPS = 24


@dataclass
class ProbeExample:
    """One window. Its states are the first control token, the question's mean, then the text."""

    clauses: Ints
    words: Floats
    states: dict[int, np.ndarray] = field(default_factory=dict)
    cues: dict[int, np.ndarray] = field(default_factory=dict)
    probabilities: np.ndarray = field(default_factory=lambda: np.empty(0))
    answered: float = 0.0


@dataclass(frozen=True)
class ProbeDataset:
    """Lessons, and for each layer the mean and spread by which their states were standardised."""

    lessons: list[ProbeExample]
    scales: dict[int, tuple[Floats, Floats]]


def sample_windows(
    reader: SkimmingReader, examples: Iterable[Example], seed: int
) -> Iterator[tuple[Window, ProbeExample]]:
    """Each example's windows with empty lessons; of a long text, the likeliest and two others."""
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
            words = word_cues(example.question, window, window.clauses)
            yield window, ProbeExample(window.clauses, words)


def record(
    reader: SkimmingReader, windows: Iterable[tuple[Window, ProbeExample]], int8: bool
) -> ProbeDataset:
    """Read each window in full, and keep what its probes are to learn from."""
    depth, heads = reader.folder.layers, reader.folder.heads
    layers = sorted({math.ceil(depth * share) for share in DEPTHS} - {depth})
    course, windows = ProbeDataset([], {}), iter(windows)
    while batch := list(islice(windows, 64)):
        lessons = [lesson for _, lesson in batch]
        inputs = []
        for window, lesson in batch:
            recorder = partial(_record_layer, lesson, window.inputs, layers, heads)
            inputs.append(replace(window.inputs, int8=int8, between_layers=recorder))
        for (window, lesson), logits in zip(batch, reader.runtime.run(inputs), strict=True):
            _set_targets(lesson, *reader.span_margins(window, reader.finite(logits)))
        for layer in layers:
            if layer not in course.scales:
                seen = np.concatenate([lesson.states[layer] for lesson in lessons])
                course.scales[layer] = seen.mean(axis=0), seen.std(axis=0) + 0.05
            mean, spread = course.scales[layer]
            for lesson in lessons:
                steps = (lesson.states[layer] - mean) * (_STEPS / spread)
                lesson.states[layer] = np.rint(steps).clip(-127, 127).astype(np.int8)
        course.lessons.extend(lessons)
    return course


def _record_layer(
    lesson: ProbeExample, inputs: Inputs, layers: list[int], heads: int, layer: int, states: States
) -> None:
    if layer in layers:
        x = states.x
        lesson.states[layer] = np.vstack([x[0], x[inputs.question].mean(axis=0), x[inputs.context]])
        lesson.cues[layer] = all_cues(lesson.words, inputs, states, heads).astype(np.float16)


def _set_targets(lesson: ProbeExample, margins: Floats, needed: float) -> None:
    """A clause is as good as the best passage that has a token in it."""
    reaching = np.maximum.accumulate(margins[:, ::-1], axis=1)[:, ::-1]
    best = reaching[:, 0].copy()
    for more in range(1, margins.shape[1]):
        np.maximum(best[more:], reaching[:-more, more], out=best[more:])
    clauses = Runs(lesson.clauses[:, 0])
    probabilities = np.exp((np.maximum.reduceat(best, clauses.starts) - best.max()) / _SOFTNESS)
    sentences = Runs(lesson.clauses[clauses.starts, 1])
    probabilities += _SENTENCE_SHARE * (sentences.mean(probabilities)[sentences.of] - probabilities)
    lesson.probabilities = probabilities / probabilities.sum()
    lesson.answered = float(expit((best.max() - needed + _NEAR_MISS) / _SOFTNESS))


def fit(
    course: ProbeDataset, seed: int = 0, start: dict[int, Probe] | None = None
) -> dict[int, Probe]:
    """A probe for each layer of the course, going on from those of `start` where it has one."""
    return {
        layer: _fit_one(
            course.lessons, layer, *scale, (start or {}).get(layer), np.random.default_rng(seed)
        )
        for layer, scale in course.scales.items()
    }


def _fit_one(
    lessons: list[ProbeExample],
    layer: int,
    mean: Floats,
    spread: Floats,
    start: Probe | None,
    random: np.random.Generator,
) -> Probe:
    shapes = probe.shapes(len(mean), lessons[0].cues[layer].shape[1])
    if start:
        shift = mean @ (start.token + start.question)
        weights = [
            start.token * spread[:, None],
            start.question * spread[:, None],
            start.bias + shift,
            start.out.copy(),
            start.cues.copy() if start.cues.size else np.zeros(shapes[-1], np.float32),
        ]
    else:
        weights = [
            random.normal(0, 0.3 / shape[0] ** 0.5, shape).astype(np.float32) for shape in shapes
        ]
    moments = [np.zeros((2, *weight.shape), np.float32) for weight in weights]
    steps = max(1 if start else _FEWEST_STEPS, _EPOCHS * len(lessons) // _WINDOWS_PER_STEP)
    passes = math.ceil(steps * _WINDOWS_PER_STEP / len(lessons))
    order = np.concatenate([random.permutation(len(lessons)) for _ in range(passes)])
    order = order[: steps * _WINDOWS_PER_STEP].reshape(steps, -1)
    for step in range(1, steps + 1):  # AdamW, with a rate that falls to nothing.
        batch = [lessons[at] for at in order[step - 1]]
        rate = _RATE * (0.1 if start else 1) * min(1, step / 20) * (1 - (step - 1) / steps)
        for weight, pace, moment, gradient in zip(
            weights, _PACES, moments, gradients(Probe(*weights), batch, layer)[1], strict=True
        ):
            moment[0] += 0.1 * (gradient - moment[0])
            moment[1] += 0.01 * (gradient**2 - moment[1])
            change = moment[0] / (1 - 0.9**step) / (np.sqrt(moment[1] / (1 - 0.99**step)) + 1e-8)
            weight -= rate * (pace * change + _DECAY * weight * (pace == 1))
    token, question = (weight / spread[:, None] for weight in weights[:2])
    return Probe(token, question, weights[2] - mean @ (token + question), *weights[3:])


def gradients(
    one: Probe, batch: Sequence[ProbeExample], layer: int
) -> tuple[float, list[np.ndarray]]:
    """The loss on a batch of standardised states, and its gradient for each of a probe's arrays.

    The loss is the cross-entropy over each window's clauses, plus that of its holding an answer.
    """
    states = np.concatenate([lesson.states[layer] for lesson in batch], dtype=np.float32)
    rows = Runs(np.repeat(np.arange(len(batch)), [len(lesson.states[layer]) for lesson in batch]))
    text = np.ones(len(states), bool)
    text[rows.starts] = text[rows.starts + 1] = False
    numbers = np.concatenate([lesson.clauses for lesson in batch]) * np.int64(len(batch))
    numbers += rows.of[text, None]
    clauses, sentences = Runs(numbers[:, 0]), Runs(numbers[:, 1])
    windows = Runs(rows.of[text][clauses.starts])
    wanted = np.concatenate([lesson.probabilities for lesson in batch])
    answered = np.array([lesson.answered for lesson in batch])

    asked = states[rows.starts + 1]
    cues = np.concatenate([lesson.cues[layer] for lesson in batch], dtype=np.float32)
    hidden = states @ (one.token / _STEPS) + (asked @ (one.question / _STEPS) + one.bias)[rows.of]
    hidden[text] += cues @ one.cues
    hidden = np.maximum(hidden, 0)
    outputs = hidden @ one.out
    logits = probe.clause_logits(outputs[text], clauses, sentences)
    totals = windows.log_sum_exp(logits)
    probabilities = np.exp(logits - totals[windows.of])
    odds = totals + outputs[rows.starts, probe.WINDOW]
    # Where nothing answers, it matters less which clause comes nearest.
    care = (0.2 + 0.8 * answered)[windows.of]
    loss = (np.logaddexp(0, odds) - answered * odds).sum()
    loss -= (care * wanted * (logits - totals[windows.of])).sum()

    d_odds = expit(odds) - answered
    d_logits = care * (probabilities - wanted) + probabilities * d_odds[windows.of]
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
        cues.T @ d_hidden[text],
    ]
