"""Training on a grid: the `fields` head and its folder, or the examples for fine-tuning."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spanread.api.reader import Reader
from spanread.api.saving import SavedModel, write_new
from spanread.data.identity import hashes
from spanread.errors import named
from spanread.heads.fields.learner import Learner
from spanread.models.fields import LearnedField
from spanread.models.provenance import Provenance
from spanread.models.stored import SCORES_FILE
from spanread.records import Example
from spanread.text.values import ValueType

log = logging.getLogger("spanread")

HEAD = "fields"
# The recipe keys that the head takes. It uses no random seed, so any seed gives the same model.
KEYS = frozenset({"head", "base", "device", "seed"})


@dataclass(frozen=True)
class TrainedFields(SavedModel):
    """A folder of learned fields. `scores` has each one's cross-validated F1 or accuracy."""

    fields: tuple[LearnedField, ...]
    scores: dict[str, float]


def train_fields(
    examples: Sequence[Example],
    output: str | os.PathLike[str],
    base: str | Path | None,
    device: str | None,
    progress: Callable[[Iterable[Any], int, int, str], Iterable[Any]],
) -> TrainedFields:
    def fill(folder: Path) -> TrainedFields:
        reader = Reader.load(base, device=device)
        model = Learner(reader).learn(examples, progress)
        for name, content in model.files().items():
            (folder / name).write_bytes(content)
        own = Provenance(hashes(example for example in examples if example.labelled))
        (own | Provenance.of(*reader.folders)).write(folder)
        scores = {name: score for name, score in model.scores.items() if score is not None}
        return TrainedFields(folder, model.fields, scores)

    return write_new(output, SCORES_FILE, fill)


def for_fine_tuning(examples: Sequence[Example]) -> list[Example]:
    """The examples, with a grid's cells as questions about a context, where they quote it."""
    kept, left_out = list[Example](), dict[str, None]()
    for example in examples:
        if not (example.type and example.name):
            kept.append(example)
        elif ValueType.parse(example.type).quoted:
            [document] = example.sources
            kept.append(replace(example, context=document.text, documents=()))
        else:
            left_out[example.name] = None
    if left_out:
        log.warning(
            "Only the fields head learns verdicts and options. Left out: %s", named([*left_out])
        )
    return kept
