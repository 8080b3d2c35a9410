"""Calendar dates, and the order of day and month in those written as digits."""

import datetime
from collections.abc import Iterable, Iterator

import regex

from spanread.text.values.mention import Mention
from spanread.text.values.numbers import END, FLAGS, START, parse_number

_MONTH = rf"""(?<![a-z])(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?
    |aug(?:ust)?|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?){END}"""
_ORDINAL = r"""(?:(?:twenty|thirty)[\s\-]{0,3})?(?:first|second|third|(?:four|fif|six|seven|eigh|nin
    |ten|eleven|twelf|(?:thir|four|fif|six|seven|eigh|nine)teen|twentie|thirtie)th)"""
_DAY = rf"(?:(?P<day>\d\d?)(?!\d)(?:\s?\^?(?:st|nd|rd|th){END})?|(?P<ordinal>{_ORDINAL}){END})"
_YEAR = r"(?P<year>[12]\d{3})(?!\d)"
_GAP = r"[\s,._/\-]{0,8}"
_HAN = "[〇○零一二三四五六七八九十廿]"
_HAN_DAY = rf"(?P<day>\d\d?|{_HAN}{{1,3}})\s*[日号號]"
_HAN_MONTH = rf"(?P<month>\d\d?|{_HAN}{{1,2}})\s*月"
_DIGITS = r"""(?<![\d/]|\d[.\-])(?!\d\.\d\d?\.\d\d(?!\d)|\d\d\.\d\.\d\d(?!\d))
    (?P<first>\d\d?)\ ?(?P<mark>[/.\-])\s?(?P<second>\d\d?)\ ?(?P=mark)\s?
    (?P<year>[12]\d{3}|\d\d)(?!\d|(?P=mark)\d(?<!-\d))"""
_MENTION = regex.compile(
    rf"""
    (?<!\d){_YEAR}(?P<mark>[/.\-])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?!\d)
    | {_DIGITS}
    | (?<!\d)(?P<year>[12１２]\d{{3}}|[一二]{_HAN}{{3}})\s*年(?:\s*{_HAN_MONTH}(?:\s*{_HAN_DAY})?)?
    | (?<!\d){_HAN_MONTH}\s*{_HAN_DAY}
    | {START}(?<!\d[.,:/]){_DAY}{_GAP}(?:day{_GAP})?(?:of{_GAP})?{_MONTH}
        (?!{_GAP}\d\d?(?:st|nd|rd|th)?[,\s]+[12]\d{{3}})
        (?:{_GAP}(?:of\s+)?{_YEAR}|(?:[/\-]|\s['’]|\s(?=\d\d$)|(?=\d))(?P<year>\d\d)(?!\d))?
    | {_MONTH}{_GAP}(?:the\s+)?{_DAY}
        (?:(?:\s?[\-–]\s?\d\d?(?!\d))?{_GAP}{_YEAR}|(?:[/\-]|,\s?(?=\d\d$))(?P<year>\d\d)(?!\d))?
    | {_MONTH}{_GAP}(?:of\s+)?{_YEAR}
    | {START}(?<![$€£]|\d[.,/\-]){_YEAR}-(?P<month>0[1-9]|1[0-2])(?![\d\-])
    | {START}(?<![\d/])(?P<month>0?[1-9]|1[0-2])/{_YEAR}
    | {START}(?<![$€£]|\d[.,/])(?P<year>1\d{{3}}|20\d\d)(?![a-z\d%]|[.,/]\d)
    """,
    FLAGS,
)
_IN_DIGITS = regex.compile(_DIGITS, FLAGS)


def dates(text: str) -> Iterator[Mention]:
    """Dates as `2024-03-05`, or as much as is stated: `2024-03`, `2024` or `March 5`."""
    for found in _MENTION.finditer(text):
        if readings := _readings(found):
            yield Mention(*found.span(), readings)


def _readings(found: regex.Match[str]) -> tuple[str, ...]:
    from dateutil.parser import parserinfo

    year, month, day = (_integer(found[part]) for part in ("year", "month", "day"))
    if year is not None and len(found["year"]) == 2:
        year = parserinfo().convertyear(year)
    if name := found["name"]:
        if year is None and name.islower():  # As in "section 5 may apply".
            return ()
        month = parserinfo().month(name)
    if found["ordinal"]:
        from text_to_num import alpha2digit

        words = regex.sub(r"ty[\s\-]*", "ty-", found["ordinal"].lower())
        day = int(regex.sub(r"\D", "", alpha2digit(words, "en", 0)) or 0)
    orders = [(month, day)]
    if found["first"]:
        first, second = int(found["first"]), int(found["second"])
        orders = [(first, second), (second, first)]
    return tuple(dict.fromkeys(filter(None, (_format(year, *order) for order in orders))))


def _integer(digits: str | None) -> int | None:
    return None if digits is None else int(parse_number(digits) or 0)


def _format(year: int | None, month: int | None, day: int | None) -> str | None:
    from dateutil.parser import parserinfo

    try:  # The year 2000 stands in for a missing one because it has a 29 February.
        date = datetime.date(
            *(d if n is None else n for n, d in ((year, 2000), (month, 1), (day, 1)))
        )
    except ValueError:
        return None
    if year is None:
        return f"{parserinfo.MONTHS[date.month - 1][-1]} {day}"
    return date.isoformat()[: 4 if month is None else 7 if day is None else 10]


def day_first(*texts: str) -> bool | None:
    """Whether a document, or the cells of a column, put the day before the month in digits.

    A date such as 24/3/2024 shows the order, and so does one that is also written out in words.
    The result is None if nothing shows it, or if both orders occur.
    """
    digits = [found for text in texts for found in _IN_DIGITS.finditer(text)]
    pairs = [(int(found["first"]), int(found["second"])) for found in digits]
    orders = {a > 12 for a, b in pairs if 0 < min(a, b) <= 12 < max(a, b) <= 31}
    if digits and not orders and len(texts) == 1:
        orders = set(_orders_in_words(list(dates(texts[0]))))
    return orders.pop() if len(orders) == 1 else None


def _orders_in_words(mentions: list[Mention]) -> Iterable[bool]:
    certain = {mention.value() for mention in mentions}
    for mention in mentions:
        if len(mention.readings) > 1:
            yield from (order for order in (False, True) if mention.value(order) in certain)
