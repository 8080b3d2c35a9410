"""Writing a grid. In xlsx it also shows what to review, and where each value is from."""

import heapq
import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, Self

from spanread.data import grids
from spanread.data.outputs import spreadsheets
from spanread.data.outputs.results import Result
from spanread.data.outputs.spreadsheets import Row, Styled, Target
from spanread.data.questions import Field
from spanread.records import Answer
from spanread.text.values import ValueType

logger = logging.getLogger(__name__)

# A cell whose confidence is lower than this is shaded.
_UNSURE = 0.7
_MARKED_ROWS = 20
_MOST_LINKS = 65_530  # Excel opens no sheet with more.
_SOURCE_COLUMNS = ("path", "field", "value", "score", "page", "words", "sentence")
# Spreadsheets keep such a number exactly, so it is written as a number that can be added up.
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,10})(\.\d{1,4})?")


class Cell(NamedTuple):
    """A field's text in one row, with the answers behind it and their sentences."""

    field: Field
    text: str
    answers: Sequence[Answer] = ()
    sentences: Sequence[str] = ()
    error: str | None = None
    corrected: bool = False  # A person has settled it, so it is never unsure.

    @classmethod
    def predicted(cls, field: Field, result: Result) -> Self:
        prediction = result["prediction"]
        given = prediction.get("answers", [])[: None if field.type == "list" else 1]
        answers = [Answer(**answer) for answer in given]
        text = grids.write_cell(ValueType.parse(field.type), answers)
        return cls(field, text, answers, result.get("sentences", ()), prediction.get("error"))


class GridRow(NamedTuple):
    document: str
    cells: Sequence[Cell]
    reviewed: bool = False


@dataclass(frozen=True)
class PredictedRows:
    """The rows for results that give each document's fields in order. Each pass reads them anew."""

    fields: Sequence[Field]
    results: Iterable[Result]

    def __iter__(self) -> Iterator[GridRow]:
        for row in zip(*[iter(self.results)] * len(self.fields), strict=True):
            yield GridRow(row[0]["document"], list(map(Cell.predicted, self.fields, row)))


class Review:
    """What is most worth checking in a grid. `ranks` numbers the first documents to review."""

    def __init__(self, rows: Iterable[GridRow]) -> None:
        self._filled: Counter[Field] = Counter()
        self._count = 0
        for row in rows:
            self._filled.update(cell.field for cell in row.cells if cell.text)
            self._count += 1
        doubts = (
            (-sum(1 - self._confidence(cell) for cell in row.cells), row.document)
            for row in rows
            if not row.reviewed and any(self.unsure(c) and not c.error for c in row.cells)
        )
        # A mark on every row would single none out.
        first = heapq.nsmallest(min(_MARKED_ROWS, math.ceil(self._count / 3)), doubts)
        self.ranks = {document: n for n, (_, document) in enumerate(first, 1)}

    def unsure(self, cell: Cell) -> bool:
        return self._confidence(cell) < _UNSURE

    def _confidence(self, cell: Cell) -> float:
        """A blank has no score. It is the more doubtful, the more of its column is filled."""
        if cell.error:
            return 0
        if cell.corrected:
            return 1
        if not cell.text:
            return 1 - self._filled[cell.field] / self._count / 2
        unsettled = cell.field.type == "date" and not all(a.value for a in cell.answers)
        if unsettled or any(a.ocr or a.generated or a.rival for a in cell.answers):
            return 0
        return min((a.score for a in cell.answers if a.score is not None), default=1)


def table(fields: Sequence[Field], rows: Iterable[GridRow]) -> tuple[list[str], Iterator[Row]]:
    """The columns and the rows of the plain table. `rows` is read more than once."""
    failed = sum(any(cell.error for cell in row.cells) for row in rows)
    names = [field.name for field in fields]
    return [grids.DOCUMENT, *names, grids.REVIEWED, *[grids.ERROR] * bool(failed)], map(_row, rows)


def write_csv(path: Path, fields: Sequence[Field], rows: Iterable[GridRow]) -> None:
    spreadsheets.write_csv(path, *table(fields, rows))


def write_xlsx(target: Target, fields: Sequence[Field], rows: Iterable[GridRow]) -> None:
    """The table, and a second sheet with a row for each answer, to which the cells link."""
    review, links = Review(rows), 0
    columns, _ = table(fields, rows)
    columns.insert(columns.index(grids.REVIEWED) + 1, grids.PRIORITY)
    widths = {field.name: 10 if field.type == "yes/no" else 24 for field in fields}
    with spreadsheets.workbook(target) as book:
        sheet = spreadsheets.Sheet(book, "grid", columns, widths, frozen="B2")
        sources = spreadsheets.Sheet(book, "sources", _SOURCE_COLUMNS)
        for row in rows:
            cells = _row(row) | {grids.PRIORITY: review.ranks.get(row.document)}
            for cell in row.cells:
                styled = Styled(cells[cell.field.name], review.unsure(cell) and not row.reviewed)
                first = sources.rows + 1
                for source in _sources(row.document, cell):
                    sources.append(source)
                if sources.rows >= first and (links := links + 1) <= _MOST_LINKS:
                    place = f"sources!A{first}:G{sources.rows}"
                    styled = styled._replace(place=place, tip=_tip(cell))
                cells[cell.field.name] = styled
            sheet.append(cells)
    if links > _MOST_LINKS:
        logger.warning(
            "A sheet holds %d links, so later cells have none. The sheet `sources` has every "
            "cell's sentence and page.",
            _MOST_LINKS,
        )


def _row(row: GridRow) -> Row:
    cells: Row = {
        grids.DOCUMENT: row.document,
        grids.REVIEWED: "x" * row.reviewed,
        grids.ERROR: " ".join(dict.fromkeys(cell.error for cell in row.cells if cell.error)),
    }
    for cell in row.cells:
        numeric = cell.field.type in ("number", "money") and _NUMBER.fullmatch(cell.text)
        cells[cell.field.name] = Decimal(cell.text) if numeric else cell.text
    return cells


def _sources(document: str, cell: Cell) -> Iterator[Row]:
    for answer, sentence in zip(cell.answers, cell.sentences, strict=False):
        score = None if answer.score is None else round(answer.score, 4)
        value = answer.value or answer.text
        cells = document, cell.field.name, value, score, answer.page, answer.text, sentence
        yield dict(zip(_SOURCE_COLUMNS, cells, strict=True))


def _tip(cell: Cell) -> str:
    """The page and the sentence, around the answer's words if they are too long for a tooltip."""
    answer, sentence = cell.answers[0], cell.sentences[0]
    start = max(0, sentence.find(" ".join(answer.text.split())) - 100) * (len(sentence) > 220)
    shown = "…" * bool(start) + sentence[start : start + 220] + "…" * (len(sentence) > start + 220)
    tip = f"Page {answer.page}: {shown}" if answer.page else shown
    return tip.encode("utf-16-le", "replace")[: 2 * 255].decode("utf-16-le", "ignore")
