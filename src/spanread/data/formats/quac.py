"""QuAC: SQuAD's layout, with a marker at the end of each context that stands for "no answer"."""

from collections.abc import Iterator
from typing import Any

from spanread.data.fields import as_list, as_row, as_text
from spanread.data.formats import squad
from spanread.data.formats.base import DataFormat, each
from spanread.data.raw import Record, expand

_MARKER = "CANNOTANSWER"


def recognises(value: Any) -> bool:
    first = squad.recognises(value) and next(expand([Record("", value)], squad.questions), None)
    context = first.value.get("context") if first and isinstance(first.value, dict) else None
    return isinstance(context, str) and context.rstrip().endswith(_MARKER)


def _question(where: str, value: Any) -> Iterator[Record]:
    """As in QuAC's scorer, there is no answer if at least half of the references say so."""
    row = as_row(value)
    context = as_text(row.get("context"), "context")
    if context.rstrip().endswith(_MARKER):
        row = row | {"context": context.rstrip().removesuffix(_MARKER).removesuffix(" ")}
    if row.get("answers"):
        given = as_list(row["answers"], "answers")
        real = [a for a in given if (a.get("text") if isinstance(a, dict) else a) != _MARKER]
        row = row | {"answers": real if 2 * len(real) > len(given) else []}
    yield Record(where, row)


FORMAT = DataFormat(recognises, each(squad.questions, _question))
