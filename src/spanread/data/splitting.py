"""Train and dev splits and cross-validation folds, which never divide a document."""

import logging
import warnings
from collections import Counter

import numpy as np

from spanread.data.identity import disjoint, document_keys, hashes, text_hash
from spanread.errors import DataError
from spanread.records import Example

log = logging.getLogger("spanread")

# A larger dev set would slow every epoch, and hardly improve the dev score's precision.
_MOST_DEV_DOCUMENTS = 2000


def split(examples: list[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """The training examples, and the held-out examples of about `share` of the documents."""
    keys = document_keys(examples)
    count = max(keys) + 1
    held = min(max(1, round(share * count)), _MOST_DEV_DOCUMENTS, count - 1) if share else 0
    chosen = set(np.random.default_rng(seed).permutation(count)[:held].tolist())
    sides: tuple[list[Example], list[Example]] = [], []
    for example, key in zip(examples, keys, strict=True):
        sides[key in chosen].append(example)
    return sides


def assign_folds(examples: list[Example], count: int, seed: int) -> list[int]:
    """The fold of each example, counted from 1.

    The folds are stratified by case. The order of the examples makes no difference.
    """
    from sklearn.model_selection import StratifiedKFold

    keys = document_keys(examples)
    name_of = dict(sorted(zip(keys, (text_hash(e.sources[0].text) for e in examples), strict=True)))
    documents = [name_of[key] for key in keys]
    case_of = dict(sorted(zip(documents, (e.case or "" for e in examples), strict=True)))
    if len(case_of) < count:
        raise DataError(
            f"There are {count} folds and only {len(case_of)} documents, as examples that share a "
            "group or a text count as one. Give fewer --folds."
        )
    sizes = Counter(case_of.values())
    strata = [case if sizes[case] >= count else "" for case in case_of.values()]
    names = list(case_of)
    with warnings.catch_warnings(action="ignore"):  # The rare cases together may still be few.
        parts = list(StratifiedKFold(count, shuffle=True, random_state=seed).split(names, strata))
    fold_of = {names[at]: fold for fold, (_, held) in enumerate(parts, 1) for at in held}
    return [fold_of[document] for document in documents]


def unseen(dev: list[Example], train: list[Example]) -> list[Example]:
    """The dev examples whose documents are not trained on; all of them if there are none such."""
    kept = disjoint(dev, hashes(train))
    if 0 < len(kept) < len(dev):
        log.warning(
            "%d dev examples share a document with the training data and are not scored.",
            len(dev) - len(kept),
        )
    return kept or dev
