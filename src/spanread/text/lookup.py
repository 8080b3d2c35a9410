"""Finding the table rows that a question names.

A model that reads two hundred rows of one pattern often answers from the wrong one. So where a
question quotes a cell, it is shown that row, and the table's other rows cannot be answers.
"""

from collections import Counter, defaultdict
from functools import cached_property
from itertools import chain, groupby
from typing import NamedTuple

from spanread.text.languages import FUNCTION_WORDS
from spanread.text.rows import Shown, Wording, in_sentence, lookup_sentences, naming_columns
from spanread.text.scripts import WORD
from spanread.text.spans import Span
from spanread.text.tables import Row

# A longer cell is prose. It names no row, and may hold an answer whichever row is named.
_LONGEST_CELL = 80
# Words that so many rows match equally well do not single any out.
_MOST_ROWS = 50
# In a table with fewer rows, the model can tell for itself that a name is absent.
_FEW_ROWS = 8
# A model abstains when the question's verb is not in the row ("Which gate does it use?"). So the
# row gains this much margin if it is the only one, and the question has a word of a header.
_PRIOR = 7.0

Words = list[str]


class Lookup(NamedTuple):
    """The named rows as sentences, and the spans of the document that they stand in for."""

    pieces: list[Wording]
    replaced: list[Span]
    prior: float


class RowIndex:
    """The rows of a text's tables by their words. Tables with the same headers count as one."""

    def __init__(self, text: str, rows: list[Row]) -> None:
        tables: dict[tuple[str, ...], list[Row]] = defaultdict(list)
        for row in rows:
            if row.headers:  # A record may lack any key but its first.
                headers = row.headers[:1] if row.is_record else row.headers
                tables[tuple(text[a:b] for a, b in headers)].append(row)
        self._text = text
        self._tables = [_IndexedTable(text, its_rows) for its_rows in tables.values()]

    def look_up(self, question: str) -> Lookup:
        """In each table, the rows whose cells the question quotes at greatest length."""
        asked = _words(question)
        opens_with_name = any(word in table.holders for word in asked[:1] for table in self._tables)
        all_names = _names(question, opens_with_name)
        pieces: list[Wording] = []
        replaced, priors = [], []
        for table in self._tables:
            names = table.without_header_words(all_names)
            named = table.named_rows(asked, names)
            if 0 < len(named) <= _MOST_ROWS:
                for row, columns in named:
                    pieces += lookup_sentences(self._text, row, columns, table.naming)
                    replaced += row.cells
                    priors.append(_PRIOR if table.asks_for_header(asked, row, columns) else 0.0)
                replaced += table.short_cells
            elif not named and len(table.rows) >= _FEW_ROWS and any(map(self._lacks, names)):
                # No cell can answer, so only a header is shown in place of the rows.
                start, end = max(table.rows[0].headers or (), key=lambda span: span[1] - span[0])
                pieces += [Shown(self._text[start:end], start, copy=True), ". "]
                replaced += table.short_cells
        return Lookup(pieces, replaced, priors[0] if len(priors) == 1 else 0.0)

    def _lacks(self, name: Words) -> bool:
        return f" {' '.join(name)} " not in self._all_words

    @cached_property
    def _all_words(self) -> str:
        return f" {' '.join(_words(self._text))} "


class _IndexedTable:
    """Rows with the same headers. `holders` gives the numbers of the rows that hold each word."""

    def __init__(self, text: str, rows: list[Row]) -> None:
        self._text, self.rows = text, rows
        self.naming = naming_columns(text, rows)
        spans = {span for row in rows for span in (*row.cells, *(row.headers or ()))}
        self.short_cells = [(a, b) for a, b in spans if b - a <= _LONGEST_CELL]
        self._header_words = {word for a, b in rows[0].headers or () for word in _words(text[a:b])}
        self.holders: dict[str, list[int]] = defaultdict(list)
        for number, row in enumerate(rows):
            for word in {word for cell in self._cells(row) for word in cell} - FUNCTION_WORDS:
                self.holders[word].append(number)

    def without_header_words(self, names: list[Words]) -> list[Words]:
        return [own for name in names if (own := [w for w in name if w not in self._header_words])]

    def named_rows(self, asked: Words, names: list[Words]) -> list[tuple[Row, list[int]]]:
        """The rows that match a question best, each with the columns by which it is named."""
        # Only so many rows are examined. Among equals, those with a rarer word come first.
        holders = sorted((self.holders.get(word, []) for word in dict.fromkeys(asked)), key=len)
        matches = defaultdict(list)
        for number, count in Counter(chain(*holders)).most_common(4 * _MOST_ROWS):
            length, columns = _quoted(self._cells(self.rows[number]), asked, names)
            if columns:
                matches[count, length].append((number, columns))
        best = sorted(matches[max(matches)]) if matches else []
        return [(self.rows[number], columns) for number, columns in best]

    def asks_for_header(self, asked: Words, row: Row, named: list[int]) -> bool:
        """Whether a question has a word of a header, besides those of the `named` columns."""
        others = (span for n, span in enumerate(row.headers or ()) if n not in named)
        words = {word for a, b in others for word in _words(in_sentence(self._text[a:b])[0])}
        return not (words - FUNCTION_WORDS).isdisjoint(asked)

    def _cells(self, row: Row) -> list[Words]:
        return [_words(self._text[a:b]) if b - a <= _LONGEST_CELL else [] for a, b in row.cells]


def _quoted(cells: list[Words], asked: Words, names: list[Words]) -> tuple[int, list[int]]:
    """How many words of a row's cells the question quotes whole, and in which columns.

    Failing those, the columns that hold one of its names, as "Yara Novak" holds "Novak". There
    are none if no column would be left to ask about.
    """
    filled = [(n, cell) for n, cell in enumerate(cells) if not FUNCTION_WORDS.issuperset(cell)]
    whole = [n for n, cell in filled if _holds(asked, cell)]
    columns = whole or [n for n, cell in filled if any(_holds(cell, name) for name in names)]
    return sum(len(cells[n]) for n in whole), columns if len(columns) < len(cells) else []


def _holds(words: Words, part: Words) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(words)} "


def _names(question: str, opens_with_name: bool) -> list[Words]:
    """A question's runs of words that begin with a capital or end in a digit, less acronyms."""
    words = WORD.findall(question)[0 if opens_with_name else 1 :]
    runs = groupby(words, lambda word: word[0].isupper() or word[-1].isdigit())
    names = (" ".join(run) for named, run in runs if named)
    return [_words(name) for name in names if not (name.isalpha() and name.isupper())]


def _words(text: str) -> Words:
    """Words in lower case, without the "s" of a plural."""
    words = WORD.findall(text.casefold().replace("\xad", ""))
    return [w if len(w) < 4 or w in FUNCTION_WORDS else w.removesuffix("s") for w in words]
