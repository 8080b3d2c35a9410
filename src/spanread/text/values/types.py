"""The type of a field, and everything that depends on it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import regex

from spanread.errors import DataError
from spanread.text.spans import Span
from spanread.text.values.dates import dates, day_first
from spanread.text.values.durations import duration_key, durations
from spanread.text.values.mention import Mention
from spanread.text.values.money import same_sum, sums
from spanread.text.values.numbers import numbers
from spanread.text.values.words import find_words, letters, tidy
from spanread.text.yes_no import is_yes_no

_FINDERS: dict[str, Callable[[str], Iterator[Mention]]] = {
    "date": dates,
    "duration": durations,
    "money": sums,
    "number": numbers,
}
# How much of a cell its value must fill to show the column's type. "successive 1 year" does.
_SHARES = {"date": 0.7, "duration": 0.35, "money": 0.5, "number": 1}
KINDS = ("text", "list", *_FINDERS, "yes/no")
_VERDICTS = dict.fromkeys(["yes", "y", "true", "1", "x", "✓", "✔", "√", "是", "有", "对"], "yes")
_VERDICTS |= dict.fromkeys(["no", "n", "false", "0", "否", "不是", "无", "没有"], "no")

# A question suggests a type only by its form. The first pattern that matches counts.
_QUESTIONS = {
    "yes/no": r"^(?!.*还是).*(是否|能否|可否|有没有|有无|是不是|吗\W*$)",
    "duration": r"""^(for\ )?how\ (long\b(?!\ (is|was|are|were)\b)|much\ (time|notice)
        |many\ (\w+\ )?(years|months|weeks|days|hours|minutes))
        | ^how\ long\b.*\b(term|period|warranty|trial|delay|wait)\b
        | ^(what\ (is|was)\ the\ )?(\w+\ )?duration\b | 多久|多长时间|多少天|几天|几个月""",
    "date": r"""^((on|by)\ )?(what|which)\ date\b
        | ^(what\ (is|was)\ the\ )?(\w+\ ){0,2}date(\ of\b|\W*$)
        | 日期|哪一?天""",
    "money": r"""^how\ much\b.*\b(cost|costs|pay|paid|charged?|owed?|due|fee|rent|price|money)\b
        | ^what\ (is|was)\ the\ (\w+\ ){0,2}(price|cost|fee|rent|salary)(\ (of|for)\b|\W*$)
        | 多少钱|多少元|金额是|(价格|费用|租金|金额)[是为]?多少""",
    "number": r"^how\ many\b | ^what\ percent | 多少[个名人件次位]|几[个名件次位]",
    "list": r"^(who|what|which)\ (\w+s\ )?(are|were)\b | ^list\b | 哪些",
}


@dataclass(frozen=True, slots=True)
class ValueType:
    """One of `KINDS`, or a `choice` among `options`. `str` writes it as a questions table does."""

    kind: str = "text"
    options: tuple[str, ...] = ()

    @classmethod
    def parse(cls, written: str | None) -> Self:
        """The type that a questions table names. No name means text."""
        name = "".join((written or "text").lower().split())
        options = tuple(filter(None, map(tidy, regex.split("[|｜]", written or ""))))
        if name in ("yes|no", "no|yes", "yesno", "y/n"):
            name = "yes/no"
        if name in KINDS:
            return cls(name)
        if len({option.casefold() for option in options}) == len(options) > 1:
            return cls("choice", options)
        raise DataError(
            f"{written!r} is not a type. Use {', '.join(KINDS)}, or two or more different "
            "options joined by |."
        )

    @classmethod
    def infer(cls, question: str, cells: Iterable[str] = ()) -> Self:
        """The type that most filled cells have or, with none, that the question asks for."""
        question = tidy(question)
        flags = regex.IGNORECASE | regex.VERBOSE
        asked = next((k for k, p in _QUESTIONS.items() if regex.search(p, question, flags)), "text")
        asked = "yes/no" if is_yes_no(question) else asked
        rows = [values for cell in cells if (values := cls().split(cell))]
        if not rows:
            return cls(asked)
        values = [value for row in rows for value in row]
        for kind in (asked, "yes/no", *_FINDERS):
            fitting = sum(cls(kind)._fits(value, kind == asked, question) for value in values)
            if fitting >= 0.75 * len(values):
                return cls(kind)
        several = sum(len(row) > 1 for row in rows)
        return cls("list" if asked == "list" or several > len(rows) / 5 else "text")

    def _fits(self, value: str, asked: bool, question: str) -> bool:
        """Whether a cell's value is a sign of this type. It takes less if the question `asked`."""
        if self.kind == "yes/no":
            return bool(self.readings(value)) and (asked or not value.isdigit())
        if not self.parsed or not (found := self.mention(value)):
            return False
        if asked:
            return True
        if regex.fullmatch(r"[\d.,\s]+", value) and len(value.split(".")) < 3:
            # Bare digits are a number, unless they only name something, as an invoice number does.
            label = regex.search(r"(?i)\b(number(?! of)|no\.|id|code)(?!\w)|号|编码", question)
            return self.kind == "number" and not label and not regex.match(r"0\d", value)
        one_word = value.isalpha() and value.isascii()  # Such as "monthly".
        return not one_word and found.end - found.start >= _SHARES[self.kind] * len(value)

    def __str__(self) -> str:
        return "|".join(self.options) or self.kind

    @property
    def parsed(self) -> bool:
        """Whether values have a form of their own, so that `mentions` can find them."""
        return self.kind in _FINDERS

    @property
    def quoted(self) -> bool:
        """Whether the document states a value in its own words, unlike a verdict or an option."""
        return self.kind not in ("yes/no", "choice")

    def mentions(self, text: str) -> tuple[Mention, ...]:
        """Every value of a `parsed` type that a text states, in order and without overlap."""
        return _mentions(self.kind, text) if self.parsed else ()

    def mention(self, words: str) -> Mention | None:
        """The value in a few words, such as a candidate or a cell; None if not of this type."""
        if self.parsed:
            found = list(_FINDERS[self.kind](words))
            if self.kind == "date":  # The fullest date counts, as in "the 2019 plan of 5 May 2020".
                found.sort(key=lambda one: -len(regex.findall(r"\d", one.readings[0])))
            if self.kind == "money" and not found:
                found = [n for n in numbers(words) if words[n.start : n.end] == words.strip()]
                found = [n for n in found if "%" not in n.readings[0]]
            return found[0] if found else None
        value: str | None = tidy(words)
        if self.kind == "yes/no":
            opening = regex.match(r"(yes|no)\s*[,.(:;-]", tidy(words).lower())
            value = opening[1] if opening else _VERDICTS.get(tidy(words).lower().rstrip(".。"))
        elif self.options:
            same = [option for option in self.options if letters(option) == letters(words)]
            exact = [option for option in same if option.casefold() == tidy(words).casefold()]
            value = next(iter(exact or (same if len(same) == 1 else [])), None)
        return Mention(0, len(words), (value,)) if value else None

    def readings(self, words: str) -> tuple[str, ...]:
        """What some words can mean: nothing if not of this type, two dates for 3/4/24."""
        return found.readings if (found := self.mention(words)) else ()

    def value(self, words: str, day_first: bool | None = None) -> str | None:
        """What some words mean; None if they are not of this type, or are an unsettled date."""
        return found.value(day_first) if (found := self.mention(words)) else None

    def key(self, value: str) -> str:
        """What equal values have in common, such as `1 year` and `12 months`."""
        if self.kind == "duration":
            return duration_key(value)
        return value if self.parsed or not self.quoted else letters(value) or value

    def same(self, one: str, other: str) -> bool:
        """Whether two values agree. People often leave out a currency or a percent sign."""
        if self.kind == "money":
            return same_sum(one, other)
        return self.key(one).removesuffix("%") == self.key(other).removesuffix("%")

    def split(self, cell: str) -> list[str]:
        """The values in a cell, as they were typed."""
        if not self.quoted and self.readings(cell):
            return [tidy(cell)]
        marks = "[;；\n、]" if self.kind == "list" else "[;；]"
        return list(dict.fromkeys(filter(None, map(tidy, regex.split(marks, cell)))))

    def locate(
        self, text: str, typed: str, column_day_first: bool | None = None
    ) -> tuple[str | None, list[Span]]:
        """What one typed value means, and every place where a text states it.

        A date such as 3/4/24 follows the order of its column or, if that is not known, is the one
        of its two readings that the text states. The value is None if neither settles it, or if
        the words are not of this type; such words are still looked for as they are.
        """
        if not self.quoted:
            return self.value(typed), []
        if not self.parsed or not (cell := self.mention(typed)):
            return self.value(typed), find_words(text, typed)
        value = cell.value(column_day_first)
        wanted = (value,) if value else cell.readings
        # A year of two digits takes its century from the text.
        skip = 2 if self.kind == "date" and wanted[0][:4] not in typed and typed.isascii() else 0
        order = day_first(text) if self.kind == "date" else None
        places: dict[str, list[Span]] = {}
        for mentions in self._searched(text):
            for mention in mentions:
                stated = mention.value(order)
                for reading in (stated,) if stated else mention.readings:
                    if any(self.same(reading[skip:], one[skip:]) for one in wanted):
                        places.setdefault(reading, []).append(mention[:2])
            if places:
                break
        if not places and (grouped := regex.fullmatch(r"([1-9]\d{0,2})\.(\d{3})", typed)):
            whole = self.locate(text, grouped[1] + grouped[2])  # The text may show 1.250 is 1,250.
            return whole if whole[1] else (value, [])
        if self.kind == "date" and len(places) == 1:
            value = next(iter(places))
        spans = sorted({span for found in places.values() for span in found})
        # Unsettled, the cell can only be the places that are written as ambiguously as it is.
        return value, [s for s in spans if value or all(s in found for found in places.values())]

    def _searched(self, text: str) -> Iterator[Iterable[Mention]]:
        """Where to look for a typed value. A sum that is not found may be a bare number."""
        yield self.mentions(text)
        if self.kind == "money":
            taken = {at for start, end, _ in self.mentions(text) for at in range(start, end)}
            yield (n for n in numbers(text) if n.start not in taken and "%" not in n.readings[0])


@lru_cache(maxsize=4)
def _mentions(kind: str, text: str) -> tuple[Mention, ...]:
    return tuple(_FINDERS[kind](text))
