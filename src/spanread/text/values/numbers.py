"""Numbers in digits, English words and Chinese numerals."""

import unicodedata
from collections.abc import Iterator
from decimal import Decimal

import regex

from spanread.text.values.mention import Mention

FLAGS = regex.IGNORECASE | regex.VERBOSE
# The edges of an English word, which may touch Chinese characters.
START, END = r"(?<![a-z\d])", r"(?![a-z])"

_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALES |= {"千": 3, "万": 4, "百万": 6, "千万": 7, "亿": 8, "万亿": 12, "萬": 4, "億": 8}
_SMALL = """(?:(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty
    |zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"""
_LARGE = "(?:hundred|thousand|million|billion)"
_TENS = r"(?:twen|thir|for|fif|six|seven|eigh|nine)ty[\s\-‐‑]{0,3}"
_BELOW_100 = rf"(?:{_TENS}(?:one|two|three|four|five|six|seven|eight|nine){END}|{_SMALL}{END})"
_WORDS = rf"""{START}(?:{_BELOW_100}|a(?=\s+{_LARGE}))
    (?:(?:[\s\-]+{_LARGE}{END}){{1,2}}(?:[\s\-]+(?:and\s+)?{_BELOW_100})?){{0,6}}"""
# Digits do not continue a word, though they may follow a currency's code, as in RMB500.
_DIGITS = r"""(?:(?<![a-z\d]|\d[.,])|(?<=(?<![a-z])(?-i:[A-Z]{3}|Rs)))(?:
    \d(?:\.\d{1,15})?e[+\-]\d\d?
    # A plain space also lies between numbers, so it groups digits only where something shows it.
    | (?<=^|[$€£¥]\ ?|\b(?-i:[A-Z]{3})\ )\d{1,3}(?:\ \d{3}){1,4}(?:[.,]\d\d?)?
    | \d{1,3}(?:\ \d{3}){1,4}(?:,\d\d?|(?<=000)|(?=\ ?(?:€|(?-i:[A-Z]{3})\b)))
    | \d{1,3}(?:\.\d{3}){1,6},\d\d? | \d{1,3}(?:\.\d{3}){2,6}
    | \d{1,3}(?:(?:,\d\d){0,4}(?:[,，'’\xa0\u202f\u2009]\d{3}){1,6})(?:[.,]\d\d?|\.\d{1,12})?
    | \d{1,24}(?:[.．]\d{1,12}|,\d\d?)? | (?<![\w.])\.\d{1,12}
    )(?!\d|\.\d)"""
_SCALE = "|".join(sorted(_SCALES, key=len, reverse=True))
HAN_DIGITS = "〇○零一二三四五六七八九十两兩廿壹贰貳叁參肆伍陆陸柒捌玖拾"
_HAN = rf"""(?:[{HAN_DIGITS}][{HAN_DIGITS}百千万亿佰仟萬億]{{0,24}}
    (?:点[{HAN_DIGITS}]{{1,9}}[万亿]?)?
    | \d{{1,4}}[亿万]\d{{1,4}}[万千]?(?![\d.]))"""
# A number without its sign, as a part of a verbose pattern that ignores case.
NUMBER = rf"(?:{_HAN}|{_DIGITS}(?:\s*(?:{_SCALE}){END})?|{_WORDS})"
MINUS = r"(?P<minus>(?<![a-z\d%)])[-−]|负)?"

_SCALED = regex.compile(rf"(?P<digits>{_DIGITS})\s*(?P<scale>{_SCALE})?", FLAGS)
_MENTION = regex.compile(
    rf"""(?P<percent>百分之)?{MINUS}(?P<number>{NUMBER})(?:\s*\(\s*{_DIGITS}\s*\))?
    (?:[–~～](?P<most>{_DIGITS})|(?<!-[\d.]+)-(?P<most>{_DIGITS})(?!-\d))?
    (?P<percent>\s*(?:[%％]|per\s?cent{END}))?""",
    FLAGS,
)


def parse_number(words: str) -> Decimal | None:
    """The value of words that match `NUMBER`, or None if they are no well-formed number."""
    try:
        if found := _SCALED.fullmatch(words):
            return _from_digits(found["digits"]).scaleb(_SCALES.get(str(found["scale"]).lower(), 0))
        if regex.search(r"\p{Han}|○", words):
            import cn2an

            return Decimal(str(cn2an.cn2an(words.replace("○", "零"), "smart")))
        from text_to_num import text2num

        plain = " ".join(regex.findall(r"[a-z]+", regex.sub(r"ty(?=\w)", "ty ", words.lower())))
        return Decimal(text2num(regex.sub("^a ", "one ", plain), "en"))
    except (ValueError, KeyError, ArithmeticError):
        return None


def _from_digits(digits: str) -> Decimal:
    """A comma before the last one or two digits is a decimal mark, and so is a single point."""
    digits = unicodedata.normalize("NFKC", digits)
    if regex.search(r",\d\d?$", digits) or digits.count(".") > 1:
        digits = regex.sub(r",(?=\d\d?$)", ".", digits.replace(".", ""))
    return Decimal(regex.sub(r"[^\d.eE+\-]", "", digits))


def format_number(number: Decimal) -> str:
    return f"{number.normalize():f}"


def numbers(text: str) -> Iterator[Mention]:
    """Numbers as `1500000`, `-0.5`, `12%` or `10-20`."""
    for found in _MENTION.finditer(text):
        if (number := parse_number(found["number"])) is not None:
            value = format_number(-number if found["minus"] else number)
            if found["most"]:
                most = parse_number(found["most"]) or Decimal()
                if most <= number:  # A code or a score, and no range.
                    yield Mention(found.start(), found.end("number"), (value,))
                    yield Mention(found.start("most"), found.end("most"), (format_number(most),))
                    continue
                value += f"-{format_number(most)}"
            yield Mention(*found.span(), (value + "%" * bool(found["percent"]),))
