"""Finding the table rows that a question names.

A model that reads two hundred rows of one pattern often answers from the wrong one. So where a
question quotes a cell, it is shown that row, and the table's other rows cannot be answers.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from spanread.text.languages import FUNCTION_WORDS
from spanread.text.rows import Piece, lookup_sentences, naming_columns
from spanread.text.scripts import WORD
from spanread.text.tables import Row

Span = tuple[int, int]

# A longer cell is prose. It names no row, and may hold an answer whichever row is named.
_LONGEST_CELL = 80
# Words that so many rows match equally well do not single any out.
_MOST_ROWS = 50


class Lookup(NamedTuple):
    """The named rows as sentences, and the spans of the document that they stand in for."""

    pieces: list[Piece]
    replaced: list[Span]


class RowIndex:
    """The rows of a text's tables by their words. Tables with the same headers count as one."""

    def __init__(self, text: str, rows: list[Row]) -> None:
        tables: dict[tuple[str, ...], list[Row]] = defaultdict(list)
        for row in rows:
            if row.headers:
                tables[tuple(text[a:b] for a, b in row.headers)].append(row)
        self._text, self._tables = text, list(tables.values())
        self._naming = [naming_columns(text, table) for table in self._tables]
        self._holders: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for table, its_rows in enumerate(self._tables):
            for number, row in enumerate(its_rows):
                for word in {word for cell in self._cells(row) for word in cell} - FUNCTION_WORDS:
                    self._holders[word].append((table, number))

    def look_up(self, question: str) -> Lookup:
        """In each table, the rows with most of the question's words, if it quotes a cell."""
        asked = _words(question)
        counts = Counter(holder for word in set(asked) for holder in self._holders.get(word, ()))
        best: dict[int, list[int]] = defaultdict(list)
        for (table, number), count in counts.most_common():
            if not best[table] or count == counts[table, best[table][0]]:
                best[table].append(number)
        found = Lookup([], [])
        for table, numbers in sorted(best.items()):
            rows = (self._tables[table][number] for number in sorted(numbers))
            named = [(row, columns) for row in rows if (columns := list(self._quoted(row, asked)))]
            if 0 < len(named) <= _MOST_ROWS:
                for row, columns in named:
                    found.pieces.extend(
                        lookup_sentences(self._text, row, columns, self._naming[table])
                    )
                    found.replaced.extend(row.cells)
                for row in self._tables[table]:
                    spans = (*row.cells, *(row.headers or ()))
                    found.replaced.extend((a, b) for a, b in spans if b - a <= _LONGEST_CELL)
        return found

    def _cells(self, row: Row) -> list[list[str]]:
        return [_words(self._text[a:b]) if b - a <= _LONGEST_CELL else [] for a, b in row.cells]

    def _quoted(self, row: Row, asked: list[str]) -> Iterator[int]:
        """The columns whose cells the question holds whole, if it leaves one to ask about."""
        question, cells = f" {' '.join(asked)} ", self._cells(row)
        quoted = [
            column
            for column, words in enumerate(cells)
            if not FUNCTION_WORDS.issuperset(words) and f" {' '.join(words)} " in question
        ]
        return iter(quoted if len(quoted) < len(cells) else ())


def _words(text: str) -> list[str]:
    """Words in lower case, without the "s" of a plural."""
    words = WORD.findall(text.casefold().replace("\xad", ""))
    return [w if len(w) < 4 or w in FUNCTION_WORDS else w.removesuffix("s") for w in words]
