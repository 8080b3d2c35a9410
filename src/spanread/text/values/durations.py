"""Lengths of time."""

from collections.abc import Iterator
from decimal import Decimal

import regex

from spanread.text.values.mention import Mention
from spanread.text.values.numbers import (
    END,
    FLAGS,
    HAN_DIGITS,
    NUMBER,
    START,
    format_number,
    parse_number,
)

_NAMES = {
    "year": "year years yr yrs 年 周年 周岁 岁",
    "month": "month months mo mos 个月 個月",
    "week": "week weeks wk wks 周 週 星期 个星期 個星期",
    "day": "day days 天 日",
    "hour": "hour hours hr hrs h 小时 小時 个小时 個小時",
    "minute": "minute minutes min mins 分钟 分鐘",
    "second": "seconds sec secs 秒 秒钟",
}
_UNITS = {name: unit for unit, names in _NAMES.items() for name in names.split()}
_PERIODS = {"annual": "year", "annually": "year", "yearly": "year", "monthly": "month"}
_PERIODS |= {"weekly": "week", "daily": "day"}
# The next smaller unit, where the number of those is fixed.
_SMALLER = {"year": (12, "month"), "hour": (60, "minute"), "minute": (60, "second")}

_UNIT = rf"(?P<unit>{'|'.join(sorted(_UNITS, key=len, reverse=True))}){END}"
_GAP = r"[\s\-‐‑–]{0,4}"
_KIND = rf"""(?:(?:(?P<working>business|working|个?工作|個工作|个?营业)|calendar|consecutive|full
    |additional|further|more|successive|whole|个?自然|个?日历){_GAP}){{0,3}}"""
_MENTION = regex.compile(
    rf"""
    # A number may be repeated in brackets. The year or the day of a Chinese date is no duration.
    (?<!月\s?|[第{HAN_DIGITS}])(?![\d〇○零一二三四五六七八九]{{4}}\s?年)
    (?:(?<!from\s+)(?P<least>(?>{NUMBER}))(?:[\-–~～至到]|\s+(?:to|[\-–])\s+)(?=\d|{NUMBER}))?
    (?: (?P<count>\d\d?)\s(?P<half>1/2) | (?P<count>(?>{NUMBER})) )
    (?:\s*[(（\[]\s*(?P<repeat>{NUMBER})\s*[)）\]]|[)）\]])?
    (?P<half>{_GAP}and{_GAP}(?:a|one){_GAP}half|\s?½|[个個]半)?
    {_GAP}{_KIND}(?:{_UNIT}|(?<=半)(?P<month>月))(?!(?<=年)\s?[\d{HAN_DIGITS}]{{1,2}}\s?月)
    (?P<half>半|\s+and\s+a\s+half)?
    | (?P<half>{START}(?:one{_GAP})?half{_GAP}(?:an?\s+)?|半){_UNIT}
    | {START}(?P<one>an?|another)\s+{_KIND}{_UNIT}(?P<half>\s+and\s+a\s+half)?
    | {START}(?P<one>(?P<unit>year|month|week|day){_GAP}to{_GAP}(?P=unit)){END}
    | {START}(?<!(?:semi|bi|half){_GAP})(?P<one>(?P<period>{"|".join(_PERIODS)})){END}
    """,
    FLAGS,
)
_JOINT = regex.compile(r",?\s*(?:and\s+|[零又])?", regex.IGNORECASE)


def durations(text: str) -> Iterator[Mention]:
    """Durations as `90 days`, `2-3 weeks` or `5 business days`. `1 year and 6 months` is one."""
    parts: list[tuple[int, int, Decimal, str, Decimal | None]] = []
    for found in _MENTION.finditer(text):
        written = found["repeat"] or found["count"]
        count = parse_number(written) if written else Decimal(bool(found["one"]))
        names = _PERIODS if found["period"] else _UNITS
        unit = names.get((found["period"] or found["unit"] or "month").lower())
        if count is None or unit is None:
            continue
        start, count = found.start(), count + Decimal("0.5") * bool(found["half"])
        if (
            parts
            and not (found["least"] or parts[-1][4])
            and _JOINT.fullmatch(text, parts[-1][1], start)
        ):
            factor, smaller = _SMALLER.get(parts[-1][3], (0, ""))
            if smaller == unit and count < factor:
                start, _, larger, *_ = parts.pop()
                count += factor * larger
        least = parse_number(found["least"]) if found["least"] else None
        if found["least"] and (least is None or least >= count):  # As in "2 - 1 year terms".
            start, least = found.start("count"), None
        unit = "business " * bool(found["working"]) + unit
        parts.append((start, found.end(), count, unit, least))
    for start, end, count, unit, least in parts:
        counts = "-".join(format_number(n) for n in (least, count) if n is not None)
        yield Mention(start, end, (f"{counts} {unit}{'s' * (counts != '1')}",))


def duration_key(value: str) -> str:
    """What equal durations share: a year is 12 months, and any kind of day is a day."""
    words = value.split()
    counts, unit = list(map(Decimal, words[0].split("-"))), words[-1].removesuffix("s")
    while unit in _SMALLER:
        factor, unit = _SMALLER[unit]
        counts = [count * factor for count in counts]
    return f"{'-'.join(map(format_number, counts))} {unit}"
