"""The result of an evaluation, as an object, as JSON and as text."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal

from spanread.metrics.pairing import ScoringNotes
from spanread.metrics.resampling import Interval
from spanread.metrics.threshold import Threshold


@dataclass(frozen=True)
class System:
    """What was scored: a model and its reading options, or predictions made elsewhere.

    `revision` is a Hub model's commit, or else a hash of the model's files or of the predictions.
    """

    kind: Literal["model", "predictions"]
    name: str
    revision: str | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def signature(self) -> str:
        name = "@".join(filter(None, [self.name, self.revision]))
        return "|".join(f"{k}:{v}" for k, v in ({self.kind: name} | self.options).items())

    @property
    def options_text(self) -> str:
        return ", ".join(k if v is True else f"{k} {v}" for k, v in self.options.items())

    def __str__(self) -> str:
        revision = self.revision and f"revision {self.revision}"
        return "; ".join(filter(None, [self.name, revision, self.options_text]))


@dataclass(frozen=True)
class Part:
    """The scores of the examples that share a question, group, case or title."""

    examples: int
    scores: dict[str, float]


@dataclass(frozen=True)
class Comparison:
    """A second system's scores on the same examples. Differences are the first less the second."""

    scores: dict[str, float]
    differences: dict[str, float]
    intervals: dict[str, Interval]
    p_values: dict[str, float]
    notes: ScoringNotes
    system: System

    def cells(self, key: str, digits: int) -> list[str]:
        """A table's cells for one score: its value, the difference, its interval and p."""
        return [
            number(self.scores.get(key), f".{digits}f"),
            number(self.differences.get(key), f"+.{digits}f"),
            span_of(self.intervals.get(key)),
            number(self.p_values.get(key), ".3f"),
        ]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Scores from 0 to 100 with their 95% intervals, and how they were obtained.

    `result["scores"]` reads the same keys as `to_dict` and `evaluate --json` give, and
    `result["f1"]` reads one score.
    """

    metric: str
    scores: dict[str, float]
    intervals: dict[str, Interval]
    signature: str
    system: System
    examples: int
    documents: int
    notes: ScoringNotes
    threshold: Threshold | None
    by: str | None
    breakdown: dict[str, Part]
    comparison: Comparison | None
    unlocated: int = 0

    def to_dict(self) -> dict[str, Any]:
        return {key: self[key] for key in self}

    def keys(self) -> list[str]:
        return [one.name for one in fields(self)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getitem__(self, key: str) -> Any:
        return _plain(getattr(self, key)) if key in self.keys() else self.scores[key]

    def __str__(self) -> str:
        blocks = [self._table(), *self.remarks(), self._breakdown()]
        title = f"{self.metric}: {self.examples:,} examples, {self.documents:,} documents"
        title += f"\n{self.system.kind.capitalize()}: {self.system}"
        if self.comparison:
            title += f"\nCompared with: {self.comparison.system}"
        return "\n\n".join([title, *filter(None, blocks), f"Signature: {self.signature}"])

    def remarks(self) -> list[str]:
        """Sentences about the best threshold and about quotations that were not found."""
        unlocated = f"Quotations not found in the text, and so not scored: {self.unlocated:,}"
        return [line for line in (self.threshold_advice(), self.unlocated and unlocated) if line]

    def _table(self) -> str:
        other = self.comparison
        header = ["score", "95% interval"]
        if other:
            header += ["compared", "difference", "95% interval", "p"]
        width = max(map(len, self.scores))
        rows = [[" " * width, *header]]
        for key, value in self.scores.items():
            compared = other.cells(key, 4) if other else []
            rows.append(
                [key.ljust(width), f"{value:.4f}", span_of(self.intervals.get(key)), *compared]
            )
        return _columns(rows)

    def threshold_advice(self) -> str:
        """The best threshold, with every digit that it takes to give the stated scores again."""
        if (best := self.threshold) is None:
            return ""
        scores = " and ".join(f"{key} {value:.4f}" for key, value in best.scores.items())
        main = list(best.scores)[-1]
        instead = " in place of --always-answer," * ("always_answer" in self.system.options)
        said = [
            f"Best threshold: {best.value!r},{instead} for {scores} "
            f"(cross-fitted {main} {number(best.cross_fitted_f1, '.4f')})."
        ]
        if best.f1 <= self.scores[main] + 1e-6:
            said.append("That is no better than this run.")
        elif best.source == "predictions":
            said.append(
                "It drops the answers that score less, as --threshold does for a span model."
            )
        else:
            said.append(f"To use it, give --threshold {best.value!r} with the same model.")
        unknown = []
        if best.source != "reader" and best.lowest > 0:
            unknown.append("under the lowest score given")
        if best.highest is not None:
            unknown.append("above the score of an answer from a partly read text")
        if unknown:
            said.append(
                f"Thresholds {' or '.join(unknown)} were not measured: "
                "evaluate the model itself to try them."
            )
        return " ".join(said)

    def _breakdown(self) -> str:
        if not self.breakdown:
            return ""
        keys = [k for k in self.scores if any(k in part.scores for part in self.breakdown.values())]
        rows = [
            [f"{part.examples:,}", *(number(part.scores.get(key), ".2f") for key in keys)]
            for part in self.breakdown.values()
        ]
        # Names go last, where their length and their script cannot push the numbers out of line.
        lines = _columns([["examples", *keys], *rows]).split("\n")
        names = [" ".join(name.split()) for name in [str(self.by), *self.breakdown]]
        return "\n".join(f"{line}  {name}" for line, name in zip(lines, names, strict=True))


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(value) if isinstance(value, list | tuple) else value


def number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def span_of(interval: Interval | None) -> str:
    return "-" if interval is None else "{:.2f} to {:.2f}".format(*interval)


def _columns(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)
