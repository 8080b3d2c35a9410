"""Findings: the repairs that loading made to labels, and the faults that it could not repair."""

from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    """A kind of finding. Its value follows a count, and * is where the plural adds an s."""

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
    CELL_NOT_FOUND = "value* of a grid not found in the document (kept, and not learned from)"
    CELL_ORDER = "date* whose day and month nothing tells apart (write as 2024-03-05)"
    CELL_TYPE = "cell* holding none of the field's options (left unlabelled)"
    WHITE_SPACE = "answer* with a span edged with white space (kept as labelled)"
    CUT_WORD = "answer* with a span that cuts a word (kept as labelled)"
    DUPLICATE_ID = "duplicate id*"
    SHARED = "document* shared between files"
    UNREADABLE = "record* that cannot be read"
    OUT_OF_REACH = "answer* out of the model's reach"

    def counted(self, count: int) -> str:
        return f"{count:,} {self.value.replace('*', '' if count == 1 else 's')}"

    @property
    def of_cell(self) -> bool:
        return self.name.startswith("CELL_")

    @property
    def repaired(self) -> bool:
        return "repaired" in self.value or self is Kind.CORRECTED


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    id: str
    where: str
    detail: str
