"""Finding what is wrong with data before it costs a training run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from spanread.data.findings import Finding, Kind
from spanread.data.formats.base import LoadOptions
from spanread.data.identity import document_keys
from spanread.data.loading import Loaded, Sources, scan
from spanread.errors import DataError
from spanread.records import BadRecord, Example


@dataclass(frozen=True)
class Report:
    """`figures` describes the data. `findings` has one item for each repair or problem."""

    figures: dict[str, Any]
    findings: list[Finding]

    @property
    def problems(self) -> list[Finding]:
        """The findings that loading does not repair."""
        return [finding for finding in self.findings if not finding.kind.repaired]

    def to_dict(self) -> dict[str, Any]:
        findings = [
            {
                "kind": finding.kind.name.lower(),
                "repaired": finding.kind.repaired,
                "id": finding.id,
                "where": finding.where,
                "detail": finding.detail,
            }
            for finding in self.findings
        ]
        counts = Counter(finding["kind"] for finding in findings)
        return self.figures | {"counts": dict(counts), "findings": findings}


def check(
    sources: Sources,
    *,
    base: str | Path | None = None,
    window: int | None = None,
    overlap: int | None = None,
    max_answer_tokens: int | None = None,
    **options: Unpack[LoadOptions],
) -> Report:
    """Read all of `sources`, past any bad record, and report on it.

    With `base`, a model's name or folder, also find the gold answers that it could never give
    when it reads with `window`, `overlap` and `max_answer_tokens`, or else with its own settings.
    """
    folder = windowing = None
    if base is not None:
        from spanread.api.reach import reach
        from spanread.models.folder import ModelFolder

        folder = ModelFolder.open(base, weights=False)
        windowing = folder.windowing(window, overlap, max_answer_tokens)
    elif window or overlap or max_answer_tokens:
        raise DataError("Lengths in tokens depend on the model. Name one with --base.")
    findings: list[Finding] = []
    good: list[Loaded] = []
    examples: list[Example] = []
    for loaded in scan(sources, findings.append, **options):
        if isinstance(item := loaded.item, BadRecord):
            detail = item.error.removeprefix(f"{loaded.where}: ")
            findings.append(Finding(Kind.UNREADABLE, item.id, loaded.where, detail))
        else:
            good.append(loaded)
            examples.append(item)
    keys = document_keys(examples)
    findings += [*_duplicate_ids(good), *_shared_documents(good, keys)]
    figures = _figures(examples) | {"documents": len(set(keys))}
    if folder and windowing:
        figures["reach"], out_of_reach = reach(folder, windowing, max_answer_tokens, good)
        findings += out_of_reach
    return Report(figures, findings)


def _duplicate_ids(loaded: list[Loaded]) -> Iterator[Finding]:
    first: dict[str, Loaded] = {}
    for this in loaded:
        if (other := first.setdefault(this.item.id, this)) is not this:
            yield Finding(Kind.DUPLICATE_ID, this.item.id, this.where, f"also at {other.where}")


def _shared_documents(loaded: list[Loaded], keys: list[int]) -> Iterator[Finding]:
    """One finding for each further file that a document is in."""
    first: dict[int, Loaded] = {}
    reported = set()
    for this, key in zip(loaded, keys, strict=True):
        other = first.setdefault(key, this)
        if other.source != this.source and (key, this.source) not in reported:
            reported.add((key, this.source))
            detail = f"has the context or group of {other.item.id} ({other.where})"
            yield Finding(Kind.SHARED, this.item.id, this.where, detail)


def _figures(examples: list[Example]) -> dict[str, Any]:
    with_spans = [e for e in examples if e.answers is not None]
    positives = sum(bool(e.answers) for e in with_spans)
    lengths = {
        "context": [len(text) for text in {d.text for e in examples for d in e.sources}],
        "question": [len(e.question) for e in examples],
        "answer": [len(answer.text) for e in with_spans for answer in e.answers or ()],
    }
    positions = Counter(e.label for e in examples if e.label is not None)
    return {
        "examples": len(examples),
        "questions": len({e.question for e in examples}),
        "unlabelled": sum(not e.labelled for e in examples),
        "positives": positives,
        "negatives": len(with_spans) - positives,
        "positive_share": positives / len(with_spans) if with_spans else None,
        "right_choices": dict(sorted(positions.items())),
        "lengths": {name: _spread(sorted(found)) for name, found in lengths.items() if found},
    }


def _spread(ordered: Sequence[int]) -> dict[str, int]:
    shares = {"min": 0, "median": 0.5, "p95": 0.95, "max": 1}
    return {name: ordered[round(share * (len(ordered) - 1))] for name, share in shares.items()}
