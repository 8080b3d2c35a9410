"""Finding the table rows that a question names.

A model that reads two hundred rows of one pattern often answers from the wrong one. So where a
question quotes a cell, it is shown that row, and the table's other rows cannot be answers.
"""

from collections import Counter, defaultdict
from functools import cached_property
from itertools import groupby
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


class Lookup(NamedTuple):
    """The named rows as sentences, and the spans of the document that they stand in for."""

    pieces: list[Wording]
    replaced: list[Span]
    prior: float = 0.0


class RowIndex:
    """The rows of a text's tables by their words. Tables with the same headers count as one."""

    def __init__(self, text: str, rows: list[Row]) -> None:
        tables: dict[tuple[str, ...], list[Row]] = defaultdict(list)
        for row in rows:
            if row.headers:  # A record may lack any key but its first.
                headers = row.headers[:1] if row.is_record else row.headers
                tables[tuple(text[a:b] for a, b in headers)].append(row)
        self._text, self._tables = text, list(tables.values())
        self._naming = [naming_columns(text, table) for table in self._tables]
        self._holders: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for table, its_rows in enumerate(self._tables):
            for number, row in enumerate(its_rows):
                for word in {word for cell in self._cells(row) for word in cell} - FUNCTION_WORDS:
                    self._holders[word].append((table, number))

    def look_up(self, question: str) -> Lookup:
        """In each table, the rows whose cells the question quotes at greatest length."""
        asked = _words(question)
        names = _names(question, opens_with_name=bool(asked) and asked[0] in self._holders)
        # Only so many rows are examined. Among equals, those with a rarer word come first.
        holders = sorted((self._holders.get(word, []) for word in dict.fromkeys(asked)), key=len)
        counts = Counter(holder for group in holders for holder in group)
        candidates: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for (table, number), count in counts.most_common():
            candidates[table].append((number, count))
        found, priors = Lookup([], []), []
        for table, rows in enumerate(self._tables):
            headers = {word for a, b in rows[0].headers or () for word in _words(self._text[a:b])}
            own_names = [own for name in names if (own := [w for w in name if w not in headers])]
            matches = defaultdict(list)
            for number, count in candidates[table][: 4 * _MOST_ROWS]:
                length, columns = self._quoted(rows[number], asked, own_names)
                if columns:
                    matches[count, length].append((number, columns))
            named = sorted(matches[max(matches)]) if matches else []
            if 0 < len(named) <= _MOST_ROWS:
                for number, columns in named:
                    row = rows[number]
                    found.pieces.extend(
                        lookup_sentences(self._text, row, columns, self._naming[table])
                    )
                    found.replaced.extend(row.cells)
                    others = (h for n, h in enumerate(row.headers or ()) if n not in columns)
                    words = {w for a, b in others for w in _words(in_sentence(self._text[a:b])[0])}
                    priors.append(_PRIOR * bool(words & set(asked) - FUNCTION_WORDS))
            elif not named and len(rows) >= _FEW_ROWS and any(map(self._lacks, own_names)):
                start, end = max(rows[0].headers or (), key=lambda span: span[1] - span[0])
                found.pieces.extend([Shown(self._text[start:end], start, copy=True), ". "])
            else:
                continue
            spans = {span for row in rows for span in (*row.cells, *(row.headers or ()))}
            found.replaced.extend((a, b) for a, b in spans if b - a <= _LONGEST_CELL)
        return found._replace(prior=priors[0]) if len(priors) == 1 else found

    def _cells(self, row: Row) -> list[list[str]]:
        return [_words(self._text[a:b]) if b - a <= _LONGEST_CELL else [] for a, b in row.cells]

    def _quoted(self, row: Row, asked: list[str], names: list[list[str]]) -> tuple[int, list[int]]:
        """How many words of a row's cells the question quotes whole, and in which columns.

        Failing those, the columns that hold one of its names, as "Yara Novak" holds "Novak". There
        are none if no column would be left to ask about.
        """
        cells = self._cells(row)
        filled = [(n, cell) for n, cell in enumerate(cells) if not FUNCTION_WORDS.issuperset(cell)]
        whole = [n for n, cell in filled if _holds(asked, cell)]
        columns = whole or [n for n, cell in filled if any(_holds(cell, name) for name in names)]
        return sum(len(cells[n]) for n in whole), columns if len(columns) < len(cells) else []

    def _lacks(self, name: list[str]) -> bool:
        return f" {' '.join(name)} " not in self._all_words

    @cached_property
    def _all_words(self) -> str:
        return f" {' '.join(_words(self._text))} "


def _holds(words: list[str], part: list[str]) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(words)} "


def _names(question: str, opens_with_name: bool) -> list[list[str]]:
    """A question's runs of words that begin with a capital or end in a digit, less acronyms."""
    words = WORD.findall(question)[0 if opens_with_name else 1 :]
    runs = groupby(words, lambda word: word[0].isupper() or word[-1].isdigit())
    names = (" ".join(run) for named, run in runs if named)
    return [_words(name) for name in names if not (name.isalpha() and name.isupper())]


def _words(text: str) -> list[str]:
    """Words in lower case, without the "s" of a plural."""
    words = WORD.findall(text.casefold().replace("\xad", ""))
    return [w if len(w) < 4 or w in FUNCTION_WORDS else w.removesuffix("s") for w in words]
