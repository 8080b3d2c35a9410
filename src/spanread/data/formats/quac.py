"""QuAC: SQuAD's layout, with a marker at the end of each context that stands for "no answer"."""

from spanread.data.fields import RawRow, as_list, as_text
from spanread.data.formats import squad
from spanread.data.formats.base import DataFormat, each
from spanread.data.raw import Record, by_row, expand

_MARKER = "CANNOTANSWER"


def recognises(row: RawRow) -> bool:
    first = squad.recognises(row) and next(expand([Record("", row)], squad.questions), None)
    context = first.value.get("context") if first and isinstance(first.value, dict) else None
    return isinstance(context, str) and context.rstrip().endswith(_MARKER)


def _question(row: RawRow) -> RawRow:
    """As in QuAC's scorer, there is no answer if at least half of the references say so."""
    context = as_text(row.get("context"), "context")
    if context.rstrip().endswith(_MARKER):
        row = row | {"context": context.rstrip().removesuffix(_MARKER).removesuffix(" ")}
    if row.get("answers"):
        given = as_list(row["answers"], "answers")
        real = [a for a in given if (a.get("text") if isinstance(a, dict) else a) != _MARKER]
        row = row | {"answers": real if 2 * len(real) > len(given) else []}
    return row


FORMAT = DataFormat(recognises, each(squad.questions, by_row(_question)))
