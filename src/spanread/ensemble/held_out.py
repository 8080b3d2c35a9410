"""The held-out raw scores that a blend is fitted on: out of fold, or from a dev set."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from spanread.data.identity import disjoint, document_keys, group_advice
from spanread.ensemble.folds import FoldedRun
from spanread.ensemble.loading import open_reader
from spanread.errors import DataError, named
from spanread.heads.calibration import FEWEST_DOCUMENTS, FOLDS
from spanread.models.manifest import leaves
from spanread.models.provenance import Provenance
from spanread.reading.scores import RawScores
from spanread.records import BadRecord, Example

log = logging.getLogger("spanread")

# Labelled examples, the fold of each, and each run's raw scores for them.
HeldOut = tuple[list[Example], np.ndarray, list[list[RawScores | BadRecord]]]


def out_of_fold(folders: dict[str, Path]) -> HeldOut:
    runs = {name: FoldedRun(folder) for name, folder in folders.items()}
    for name, run in runs.items():
        if not run.begun:
            raise DataError(
                f"{name} has no folds, and so no out-of-fold predictions to fit a blend on. Give "
                "runs of `spanread train --folds K`, or give --dev labelled data that none of "
                "the models learned from."
            )
    (first, model), *others = runs.items()
    for name, run in others:
        if (theirs := _contents(run.examples)) != (ours := _contents(model.examples)):
            at = next((n for n, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), -1)
            where = f"example {model.examples[at].id} is the first that differs"
            counts = f"they have {len(ours):,} and {len(theirs):,} examples"
            raise DataError(
                f"{first} and {name} were trained on different data: {counts if at < 0 else where}."
                " Train them on the same examples, in the same order."
            )
        if run.assignment != model.assignment:
            raise DataError(
                f"{first} and {name} have different fold assignments, so a blend of them could "
                "not be scored honestly. Train them with the same --folds and the same fold_seed."
            )
    return model.examples, np.array(model.assignment), [run.evidence() for run in runs.values()]


def _contents(examples: list[Example]) -> list[Example]:
    return [replace(example, id="", meta={}) for example in examples]


def on_dev(folders: dict[str, Path], examples: list[Example], device: str | None) -> HeldOut:
    if unlabelled := [example.id for example in examples if not example.labelled]:
        log.warning("Unlabelled dev examples are not used: %s.", named(unlabelled))
    examples = [example for example in examples if example.labelled]
    keys = document_keys(examples)
    if len(set(keys)) < FEWEST_DOCUMENTS:
        raise DataError(
            f"The dev data has {len(set(keys))} labelled documents, and a blend needs "
            f"{FEWEST_DOCUMENTS} or more. Give more."
        )
    for name, folder in folders.items():
        learned = Provenance.of(*leaves(folder))
        if seen := len(examples) - len(disjoint(examples, learned.documents)):
            raise DataError(
                f"{name} learned from the documents of {seen:,} of the {len(examples):,} dev "
                "examples, which would flatter it. Give --dev other documents."
                + group_advice(examples, learned.documents)
            )
        if not learned.whole:
            log.warning("%s has no record of what it learned from, so that is not checked.", name)
        if len(disjoint(examples, learned.scored)) < len(examples):
            log.warning("%s was tuned on this dev data, which flatters it a little.", name)
    raw_scores = []
    for name, folder in folders.items():  # One run is in memory at a time.
        log.info("Reading %d dev examples with %s.", len(examples), name)
        raw_scores.append(list(open_reader(folder, device=device).evidence(examples)))
    return examples, np.array(keys) % FOLDS, raw_scores
