"""What loading repaired, and what it could not."""

import logging
from collections import Counter
from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    """Each value completes a count, and * marks where a plural adds its s."""

    UTF16 = "answer* repaired: offsets counted UTF-16 units"
    CRLF = "answer* repaired: offsets counted CRLF as one character"
    BYTES = "answer* repaired: offsets counted UTF-8 bytes"
    MOVED = "answer* repaired: text and offsets disagreed, moved to the nearest match"
    RESPACED = "answer* repaired: text differed from the context only in white space"
    CORRECTED = "label* replaced from the corrections file"
    DISAGREE = "answer* whose annotation and location disagree (location kept)"
    OUT_OF_RANGE = "answer* with a span out of range (text kept, no span)"
    NOT_FOUND = "answer* not found in the context (text kept, no span)"
    AMBIGUOUS = "ambiguous answer*, matching several places (text kept, no span)"
    WHITE_SPACE = "answer* with a span edged with white space (kept as labelled)"
    CUT_WORD = "answer* with a span that cuts a word (kept as labelled)"
    DUPLICATE_ID = "duplicate id*"
    SHARED = "document* shared between files"
    UNREADABLE = "record* that cannot be read"
    OUT_OF_REACH = "answer* out of the model's reach"

    def counted(self, count: int) -> str:
        return f"{count:,} {self.value.replace('*', '' if count == 1 else 's')}"

    @property
    def repaired(self) -> bool:
        return self in (
            Kind.UTF16,
            Kind.CRLF,
            Kind.BYTES,
            Kind.MOVED,
            Kind.RESPACED,
            Kind.CORRECTED,
        )


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    id: str
    where: str
    detail: str


class Summary:
    """Counts findings in bounded memory, and logs one warning for each kind."""

    def __init__(self) -> None:
        self._counts: Counter[Kind] = Counter()
        self._first: dict[Kind, str] = {}

    def add(self, finding: Finding) -> None:
        self._counts[finding.kind] += 1
        self._first.setdefault(finding.kind, finding.id)

    def log(self) -> None:
        for kind, count in self._counts.items():
            logging.getLogger("spanread").warning(
                "%s. The first is %s; `spanread check` lists them.",
                kind.counted(count),
                self._first[kind],
            )
