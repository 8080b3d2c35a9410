"""Finding the fastest way to read with a model that stays within a loss of accuracy."""

import logging
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from spanread.metrics import open_metric
from spanread.metrics.base import Array
from spanread.models.machine import cores
from spanread.models.probes import Probes
from spanread.reading.cache import CachingRuntime
from spanread.reading.model import ModelReader
from spanread.reading.options import ReadOptions
from spanread.reading.reader import answers_of
from spanread.records import Answer, Example
from spanread.skimming import fitting as probe_fitting
from spanread.skimming.pruning import Skimmer, SkimmingReader

log = logging.getLogger("spanread")

# Each pruning threshold to try, with the fewest held-back questions that would reveal its loss.
PRUNING_THRESHOLDS = {3e-5: 0, 1e-4: 0, 3e-4: 0, 6e-4: 100, 1.2e-3: 200, 2.4e-3: 400}
# Probes learn from at most this many bytes of states.
_MOST_STATES = 4 * 2**30
# A shortcut must gain at least this factor, or timing noise would choose it.
_WORTHWHILE = 1.05


@dataclass(frozen=True)
class Trial:
    """One way of reading, measured on held-back examples.

    Losses are in points of F1, which for `choice` stands for accuracy. `expected_loss` needs no
    labels; `f1` and `loss` are None without them. Without skimming, `pruning_threshold` is 0.
    """

    pruning_threshold: float
    int8: bool
    speed_up: float
    agreement: float
    expected_loss: float
    f1: float | None
    loss: float | None
    # False for the probes that the model came with.
    refitted: bool = False

    def within(self, limit: float) -> bool:
        return max(self.expected_loss, self.loss or 0) <= limit


class Agreement:
    """Scores answers without labels, against the `answers` given with no shortcut."""

    def __init__(
        self, reader: ModelReader, examples: list[Example], answers: list[list[Answer]]
    ) -> None:
        self._reader = reader.with_runtimes(CachingRuntime)
        self._read = [
            replace(e, answers=a, label=a[0].choice if a else None)
            for e, a in zip(examples, answers, strict=True)
        ]
        # These are only scored: `multi` would put a title before the question.
        self._gold = [replace(e, multi=reader.gives_all_answers) for e in self._read]
        self._metric = open_metric(self._gold)
        self._own = self._metric.counts(self._gold, answers)

    def __call__(self, found: list[list[Answer]]) -> tuple[float, float]:
        """The agreement from 0 to 100, and the expected loss in the same points.

        A changed answer is expected to cost as much as the model prefers its own to it.
        """
        counts = self._metric.counts(self._gold, found)
        changed = np.flatnonzero((counts != self._own).any(axis=1)).tolist()
        if not changed:
            return 100.0, 0.0
        expected = self._own.copy()
        for at in changed:
            share = self._reader.preference(self._read[at], found[at])
            expected[at] += share * (counts[at] - expected[at])
        return 100 - self._loss(counts), self._loss(expected)

    def _loss(self, counts: Array) -> float:
        key = self._metric.headline[-1]
        own, theirs = (self._metric.scores(c)[key] for c in (self._own, counts))
        return (own or 100) - theirs  # With no mentions of its own, its score is undefined.


class TrialRunner:
    """Compares shortcuts with the same model in float32, reading its windows in full."""

    def __init__(self, reader: ModelReader, examples: list[Example]) -> None:
        self._reader = reader
        self._examples = [replace(e, multi=e.multi and reader.gives_all_answers) for e in examples]
        self._labelled = [example for example in self._examples if example.labelled]
        answers, self._seconds = self._timed(None, False)
        self._agreement = Agreement(reader, self._examples, answers)
        self._f1 = self._score(answers)
        self.baseline = self._compare(0.0, False, answers, self._seconds)

    def trial(self, probes: Probes | None, int8: bool) -> Trial:
        return self._compare(
            probes.pruning_threshold if probes else 0.0, int8, *self._timed(probes, int8)
        )

    def _timed(self, probes: Probes | None, int8: bool) -> tuple[list[list[Answer]], float]:
        folder, options = self._reader.folder, self._reader.options
        reader = type(self._reader)(
            folder, self._reader.runtime, ReadOptions(always_answer=options.always_answer)
        )
        reader.int8 = int8
        if isinstance(reader, SkimmingReader):
            reader.skimmer = Skimmer(probes, folder) if probes else None
        # Graphs for one window and for many are built on first use, which is not to be timed.
        [window] = folder.windowing().windows(None, [folder.tokenizer("1")])
        for count in 1, cores():
            reader.runtime.run([replace(window.inputs, int8=int8) for _ in range(count)])
        began = perf_counter()
        return answers_of(reader, self._examples), perf_counter() - began

    def _compare(
        self, threshold: float, int8: bool, found: list[list[Answer]], seconds: float
    ) -> Trial:
        f1 = self._score(found)
        loss = None if f1 is None or self._f1 is None else self._f1 - f1
        return Trial(threshold, int8, self._seconds / seconds, *self._agreement(found), f1, loss)

    def _score(self, found: list[list[Answer]]) -> float | None:
        if not self._labelled:
            return None
        metric = open_metric(self._labelled)
        given = [one for e, one in zip(self._examples, found, strict=True) if e.labelled]
        return metric.scores(metric.counts(self._labelled, given))[metric.headline[-1]]


def fastest(
    reader: ModelReader, learn: list[Example], held: list[Example], max_loss: float, seed: int
) -> tuple[Trial, list[Trial], Probes | None]:
    """The fastest trial within `max_loss`, all the trials, and the probes to keep.

    Skimming is tried if there are examples to `learn` it from.
    """

    def good(trial: Trial) -> bool:
        return trial.within(max_loss) and trial.speed_up > _WORTHWHILE

    log.info("Reading %d questions in float32 and in int8.", len(held))
    runner, own = TrialRunner(reader, held), reader.folder.probes
    trials = [runner.baseline, quantised := runner.trial(None, True)]
    precisions = [False, True] if good(quantised) else [False]
    probes = None
    if learn and isinstance(reader, SkimmingReader):
        probes = _fit_probes(reader, learn, good(quantised), seed)
    if probes and probes.layers:
        log.info("Timing each way of skimming.")
        for int8 in precisions:
            if own:
                trials.append(runner.trial(own, int8))
            for threshold in [t for t, least in PRUNING_THRESHOLDS.items() if len(held) >= least]:
                trial = runner.trial(replace(probes, pruning_threshold=threshold), int8)
                trials.append(replace(trial, refitted=True))
                if trial.expected_loss > max_loss:
                    break
    chosen = max(filter(good, trials), key=lambda trial: trial.speed_up, default=runner.baseline)
    kept = own if own and not chosen.refitted else probes
    return chosen, trials, kept and replace(kept, pruning_threshold=chosen.pruning_threshold)


def _fit_probes(reader: SkimmingReader, learn: list[Example], int8: bool, seed: int) -> Probes:
    log.info("Fitting probes to the model's own outputs.")
    folder, order = reader.folder, np.random.default_rng(seed).permutation(len(learn))
    windows = probe_fitting.sample_windows(reader, (learn[at] for at in order), seed)
    room = _MOST_STATES // (folder.width * len(probe_fitting.DEPTHS))
    fitting = []
    for window, example in windows:
        if (room := room - len(window.ids)) < 0:
            break
        fitting.append((window, example))
    dataset = probe_fitting.record(reader, fitting, int8=int8)
    start = folder.probes.layers if folder.probes else None
    return Probes(probe_fitting.fit(dataset, seed, start), 0.0, folder.weights_sha256)
