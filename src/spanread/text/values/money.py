"""Sums of money."""

from collections.abc import Iterator
from decimal import Decimal

import regex

from spanread.text.values.mention import Mention
from spanread.text.values.numbers import (
    END,
    FLAGS,
    HAN_DIGITS,
    MINUS,
    NUMBER,
    START,
    format_number,
    parse_number,
)

# Many countries write $ and two write ¥, so those stay symbols unless the text says which.
_NAMES = {
    "$": "$ ＄ dollar dollars",
    "¥": "¥ ￥",
    "USD": "us$ u.s.$ usdollars u.s.dollars unitedstatesdollars 美元 美金",
    "CAD": "c$ ca$ cdn$ canadiandollars 加元",
    "AUD": "a$ au$ australiandollars 澳元",
    "HKD": "hk$ hongkongdollars 港元 港币 港幣",
    "SGD": "s$",
    "NZD": "nz$",
    "TWD": "nt$ 新台币 新臺幣 新台幣",
    "EUR": "€ euro euros 欧元 歐元",
    "GBP": "£ ￡ pounds poundssterling 英镑 英鎊",
    "CNY": "rmb yuan renminbi 人民币 人民幣 元 圆 圓 块",
    "JPY": "yen 日元 円",
    "INR": "₹ rs rs. rupees",
    "KRW": "₩ 韩元",
    "BRL": "r$",
}
_OTHER_CODES = "AED CHF CZK DKK HUF IDR ILS MXN MYR NGN NOK PLN RUB SAR SEK THB VND ZAR"
_CURRENCIES = {
    name: code
    for code, names in (_NAMES | dict.fromkeys(_OTHER_CODES.split(), "")).items()
    for name in (code.lower(), *names.split())
}
_SYMBOLS = dict.fromkeys(["USD", "CAD", "AUD", "HKD", "SGD", "NZD", "TWD"], "$")
_SYMBOLS |= {"CNY": "¥", "JPY": "¥"}
_ABBREVIATIONS = {"k": 3, "m": 6, "mm": 6, "mn": 6, "b": 9, "bn": 9}

_ANY = "|".join(
    r"\s?".join(map(regex.escape, name)) for name in sorted(_CURRENCIES, key=len, reverse=True)
)
_CURRENCY = rf"(?P<currency>(?:{START}|(?![a-z])|(?<=\d))(?:{_ANY})(?:{END}|(?<![a-z])))"
_AMOUNT = rf"(?P<amount>(?>{NUMBER}))"
_CENTS = rf"(?:零?(?P<tenths>[\d{HAN_DIGITS}])角)?(?:零?(?P<hundredths>[\d{HAN_DIGITS}])分(?!钟))?"
_MENTION = regex.compile(
    rf"""{MINUS}(?:
        (?:(?![元圆圓块]){_CURRENCY}\s{{0,3}}){{1,2}}(?P<minus>-)?{_AMOUNT}
            (?:(?P<scale>k|m[mn]?|bn?){END})?(?:\ ?{_CURRENCY}(?!\s?\d(?![角分])){_CENTS})?
        | {_AMOUNT}(?P<scale>k|m[mn]?|bn?)?\s{{0,3}}{_CURRENCY}(?!(?<=[$€£¥])\s?\d){_CENTS}
        | (?=\d){_AMOUNT}(?<=[.,]\d\d|,\d{{3}})(?!\s?%)
    )""",
    FLAGS,
)
_GROUPED = regex.compile(r"[1-9]\d{0,2}\.\d{3}")


def sums(text: str) -> Iterator[Mention]:
    """Sums as `1500 EUR`, `$12.50` or, for an amount such as 1,200.00 with no currency, `1200`."""
    for found in _MENTION.finditer(text):
        if (amount := parse_number(found["amount"])) is None:
            continue
        amount = amount.scaleb(_ABBREVIATIONS.get(str(found["scale"]).lower(), 0))
        for part, power in (("tenths", -1), ("hundredths", -2)):
            amount += ((found[part] and parse_number(found[part])) or Decimal()).scaleb(power)
        named = [
            _CURRENCIES.get("".join(n.lower().split()), "") for n in found.captures("currency")
        ]
        currency = max(named, key=len, default="")
        if _GROUPED.fullmatch(found["amount"]) and not found["scale"]:
            # Three digits after a point are thousands in euros, and anywhere if they are zeros.
            amount *= 1000 if currency == "EUR" or amount % 1 == 0 else 1
        whole, point, cents = format_number(amount).partition(".")
        digits = whole + point + cents.ljust(2 * len(point), "0")
        value = f"{digits} {currency}" if len(currency) > 1 else currency + digits
        yield Mention(*found.span(), ("-" * bool(found["minus"]) + value,))


def same_sum(one: str, other: str) -> bool:
    """Whether two values have one amount, and currencies that do not contradict each other."""
    amounts = {regex.sub(r"[^-\d.]|(?<=\.\d+)0(?!\d)", "", value) for value in (one, other)}
    a, b = (regex.sub(r"[-\d. ]", "", value) for value in (one, other))
    return len(amounts) == 1 and (a in ("", b, _SYMBOLS.get(b)) or b in ("", _SYMBOLS.get(a)))
