"""The batches and learning rate of each step. They depend only on the data and the recipe."""

import math
from collections.abc import Sequence

import numpy as np

from spanread.heads.training import Instance
from spanread.training.recipe import Recipe

# Instances are sorted by length within this many batches, which keeps both padding and bias low.
_BATCHES_PER_BUCKET = 50
# Pseudo-labelled instances in an epoch, for each gold one.
PSEUDO_RATIO = 3.0


def epoch_instances(instances: Sequence[Instance], recipe: Recipe, epoch: int) -> list[Instance]:
    """One epoch's instances: all the gold ones, and the next portion of the pseudo-labelled."""
    gold = [one for one in instances if not one.pseudo_labelled]
    pseudo_labelled = [one for one in instances if one.pseudo_labelled]
    count = math.ceil((recipe.pseudo_ratio or PSEUDO_RATIO) * len(gold))
    if not 0 < count < len(pseudo_labelled):
        return list(instances)
    order = np.random.default_rng(recipe.seed).permutation(len(pseudo_labelled))
    turn = np.arange((epoch - 1) * count, epoch * count)
    return gold + [pseudo_labelled[at] for at in order.take(turn, mode="wrap")]


def epoch_plan(instances: Sequence[Instance], recipe: Recipe, epoch: int) -> list[list[Instance]]:
    """One epoch's batches, of `batch_tokens` tokens on average, in instances of similar length."""
    assert recipe.batch_tokens is not None
    instances = epoch_instances(instances, recipe, epoch)
    random = np.random.default_rng([recipe.seed, epoch])
    full = [one for one in instances if not one.empty]
    empty = [one for one in instances if one.empty]
    drawn = random.permutation(len(empty))[: math.ceil(recipe.empty_windows * len(full))]
    chosen = full + [empty[at] for at in drawn]
    sizes = np.array([instance.length for instance in chosen])
    order = random.permutation(len(chosen))
    if recipe.equal_batches:
        count = max(1, round(recipe.batch_tokens / sizes.mean()))
        return [[chosen[at] for at in batch] for batch in _equal_batches(order, sizes, count)]
    buckets = np.cumsum(sizes[order]) // (_BATCHES_PER_BUCKET * recipe.batch_tokens)
    # Every other bucket runs from long to short, so that a batch that spans two is still even.
    order = order[np.lexsort((np.where(buckets % 2, -sizes[order], sizes[order]), buckets))]
    numbers = (np.cumsum(sizes[order]) - sizes[order] // 2) // recipe.batch_tokens
    batches = np.split(order, np.flatnonzero(np.diff(numbers)) + 1)
    return [[chosen[at] for at in batches[n]] for n in random.permutation(len(batches))]


def _equal_batches(order: np.ndarray, sizes: np.ndarray, count: int) -> list[np.ndarray]:
    """Batches of `count` instances, as transformers' Trainer groups them by length.

    Each bucket runs from long to short, and an epoch has at least four where the data allows.
    """
    bucket = count * np.clip(len(order) // (4 * count), 1, _BATCHES_PER_BUCKET)
    order = order[np.lexsort((-sizes[order], np.arange(len(order)) // bucket))]
    return np.split(order, range(count, len(order), count))


def rate_factor(step: int, steps: int, recipe: Recipe) -> float:
    """The share of the full learning rate at a step counted from 0: a warm-up, then a decay."""
    warm = math.ceil(recipe.warmup * steps)
    if step < warm:
        return (step + 1) / warm
    left = (steps - step) / (steps - warm)
    return left if recipe.schedule == "linear" else math.sin(left * math.pi / 2) ** 2
