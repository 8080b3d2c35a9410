"""The numbers of list items and notes, in the formats of Word and HTML."""

_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l")),
    *((40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)
_CHINESE = "〇一二三四五六七八九"
_SERIES = {
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "decimalEnclosedCircleChinese": "①②③④⑤⑥⑦⑧⑨⑩",
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "chicago": "*†‡§",
}


def numeral(number: int, form: str) -> str:
    """`number` in a format such as `lowerRoman`, or in digits if that format is not known."""
    if form == "none":
        return ""
    if not 0 < number < 4000:
        return str(number)
    if form.startswith("upper"):
        return numeral(number, form.replace("upper", "lower")).upper()
    if form == "lowerLetter":  # In Word, after z come aa and bb.
        return chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    if form == "lowerAlpha":  # In HTML, after z come aa and ab.
        rounds, last = divmod(number - 1, 26)
        return (numeral(rounds, form) if rounds else "") + chr(ord("a") + last)
    if form == "lowerRoman":
        letters = ""
        for value, letter in _ROMAN:
            times, number = divmod(number, value)
            letters += letter * times
        return letters
    if form == "ordinal":
        endings = {} if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
        return f"{number}{endings.get(number % 10, 'th')}"
    if form.startswith(("chineseCounting", "japaneseCounting", "taiwaneseCounting")):
        return _chinese(number).removeprefix("一" if 10 <= number < 20 else "")
    if number <= len(series := _SERIES.get(form, "")):
        return series[number - 1]
    return f"{number:02}" if form == "decimalZero" else str(number)


def _chinese(number: int) -> str:
    places = zip(map(int, f"{number:04}"), ("千", "百", "十", ""), strict=True)
    text = "".join(_CHINESE[digit] + unit if digit else " " for digit, unit in places)
    return "零".join(text.split())
