"""A quick division of a text's tokens into clauses and sentences: the units that skimming drops."""

import re

import numpy as np
from numpy.typing import NDArray

_SENTENCE_END = re.compile(r"(?<!\b[A-Z])[.!?][\"'”’)\]]*(?=\s+[^\sa-z])|[。！？][”’）」]*|\n\s*\n")
_CLAUSE_END = re.compile(r"[,;:.!?](?=\s)|[，；：\n]")
_SHORTEST, _LONGEST = 5, 24


def clause_numbers(text: str, starts: NDArray[np.int32]) -> NDArray[np.int32]:
    """For the token at each of `starts`, the numbers of its clause and its sentence.

    Short clauses are joined to the next, and long ones are cut into even parts.
    """

    def after(pattern: re.Pattern[str]) -> set[int]:
        ends = [match.end() for match in pattern.finditer(text)]
        return set(starts.searchsorted(ends).tolist())

    sentences = after(_SENTENCE_END) | {len(starts)}
    begins, start = np.zeros((len(starts) + 1, 2), np.int32), 0
    for end in sorted(sentences | after(_CLAUSE_END)):
        if end - start >= _SHORTEST or (end in sentences and end > start):
            parts = -(-(end - start) // _LONGEST)
            for part in range(1, parts + 1):
                begins[start + (end - start) * part // parts, 0] = 1
            begins[end, 1], start = end in sentences, end
    return np.cumsum(begins[:-1], axis=0, dtype=np.int32)
