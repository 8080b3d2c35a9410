"""Which examples count as the same document, for splits, folds, leak checks and the bootstrap.

Two examples are the same document if they share a group or a text, directly or through other
examples. Texts that differ only in case, white space or Unicode form are the same text.

Texts and groups are compared by their hashes. Model folders store the hashes of their training
data, so the way that they are computed must never change.
"""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache

from spanread.records import Example


@lru_cache(256)
def text_hash(text: str) -> str:
    """A hash that is the same for all copies of a text."""
    return _hash("text " + "".join(unicodedata.normalize("NFKC", text).casefold().split()))


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


def _hashes_of_each(examples: Iterable[Example]) -> Iterator[list[str]]:
    """Each example's hashes. A text or a group is hashed once, however many examples have it."""
    of_text, of_group = cache(text_hash), cache(lambda group: _hash(f"group {group}"))
    for example in examples:
        own = [of_text(d.text) for d in example.documents] or [of_text(example.context)]
        yield own if example.group is None else [*own, of_group(example.group)]


def hashes(examples: Iterable[Example]) -> frozenset[str]:
    """The hashes of the examples' texts and groups."""
    return frozenset(digest for own in _hashes_of_each(examples) for digest in own)


def document_keys(examples: Iterable[Example]) -> list[int]:
    """The number of each example's document, counted from 0 in order of first appearance."""
    return _keys(_hashes_of_each(examples))


def _keys(hashed: Iterable[Iterable[str]]) -> list[int]:
    """Number the connected components of the items that share a hash, by union-find."""
    parents: list[int] = []
    first_with: dict[str, int] = {}

    def root(n: int) -> int:
        while parents[n] != n:
            parents[n] = parents[parents[n]]
            n = parents[n]
        return n

    for n, own in enumerate(hashed):
        parents.append(n)
        for digest in own:
            parents[root(n)] = root(first_with.setdefault(digest, n))
    keys: dict[int, int] = {}
    return [keys.setdefault(root(n), len(keys)) for n in range(len(parents))]


def disjoint(examples: Sequence[Example], known: frozenset[str]) -> list[Example]:
    """The examples whose documents have none of the `known` hashes."""
    if not known:
        return list(examples)
    seen, *keys = _keys([known, *_hashes_of_each(examples)])
    return [example for example, key in zip(examples, keys, strict=True) if key != seen]


def linked_hashes(examples: Sequence[Example], known: frozenset[str]) -> frozenset[str]:
    """The `known` hashes, and all the hashes of those examples whose documents have one."""
    return known | (hashes(examples) - hashes(disjoint(examples, known)))


def group_advice(examples: Iterable[Example], known: frozenset[str]) -> str:
    """Advice for an error message if only groups are shared, as names can match by chance."""
    tied = [example for example in examples if not known.isdisjoint(hashes([example]))]
    if not tied or any(text_hash(d.text) in known for e in tied for d in e.sources):
        return ""
    return (
        f" Only groups are shared, such as {tied[0].group!r}, and no text. If the two data sets "
        "are unrelated, rename this one's groups."
    )
