"""Equations on one line, such as `(a+b)/2` and `√(x²+1)`."""

import re
import unicodedata

from spanread.documents.raised import script

_ATOM = re.compile(r"[-−]?(?:[0-9.,]+|[^\W\d]+)[⁰¹²³⁴-⁹₀-₉]*|\([^()]*\)|.?")
_INVISIBLE = {0x2061: " ", 0x2062: None, 0x2063: ",", 0x2064: " ", 0x200B: None}


def line(text: str) -> str:
    """Tidy the joined parts of an equation."""
    # Mathematical italic letters become the plain letters that a question would use.
    text = re.sub("[\U0001d400-\U0001d7ffℎ]", lambda m: unicodedata.normalize("NFKC", m[0]), text)
    text = " ".join(text.translate(_INVISIBLE).split())
    return re.sub(r"(?<=[(\[]) | (?=[)\],;])", "", text)


def _group(text: str) -> str:
    text = line(text)
    return text if _ATOM.fullmatch(text) else f"({text})"


def fraction(above: str, below: str, bar: bool = True) -> str:
    # The spaces keep two and a third from reading as 21/3.
    return f" {_group(above)}/{_group(below)} " if bar else f" {above}; {below} "


def root(base: str, degree: str = "") -> str:
    sign = {"": "√", "2": "√", "3": "∛", "4": "∜"}.get(degree := line(degree))
    return f"{sign or ' ' + script(degree) + '√'}{_group(base)} "


def scripts(base: str, below: str = "", above: str = "") -> str:
    base = _group(base) if "/" in base or "√" in base else base.rstrip()
    written = base + script(line(below), lowered=True) + script(line(above))
    return f"{written} " if "^" in written or "_" in written else written
