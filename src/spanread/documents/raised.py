"""Superscripts and subscripts as plain characters, the same for every file format."""

import re

_SUPERSCRIPTS = dict(
    zip(
        "0123456789+-−–=()abcdefghijklmnoprstuvwxyzT",
        "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵀ",
        strict=True,
    )
)
_SUBSCRIPTS = dict(
    zip("0123456789+-−–=()aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True)
)
_SIGNS = {"TM": "™", "SM": "℠"}
_CONTEXT = 40  # How many characters before a run can bear on its meaning.

# These patterns are matched against the text before the run, a tab, and the run.
_PLAIN = re.compile(
    r"""[0-9]\t(?i:st|nd|rd|th|er|re|ère|e|ème|eme|nde?)$  # An ordinal ending.
    | \b(?:[IVX]+\t(?:e|er|ème) | M\t(?:me|lle|rs?|c) | [Nn]\t[o°] | [DS]\t[rt])$  # Abbreviations.
    | [0-9]\t[.,][0-9]{2}$  # Cents that bring their own decimal point.
    """,
    re.VERBOSE,
)
_EXPONENT = re.compile(
    r"""(?:^|\s|[(\[/])\t[0-9]+$  # It begins a word: an isotope, a numerator or a note's own mark.
    | \t(?:[-+−–]\ ?[0-9a-z.]+ | [0-9]*[-+−–])$  # A signed power, or a charge.
    | (?<![0-9])(?<![0-9][.,])(?:[0-9]|10)\t(?:[0-9]+(?:[./][0-9]+)?|[i-z](?:[-+−–]\w+)?)$
    | (?<![0-9])(?<![0-9][.,])[0-9]{2}\t[23]$  # A square or a cube.
    | (?<![^\W\d])(?<!['’])[A-Za-zµΑ-ω]\t(?![0-9]+[-–,]\ ?[0-9])\S+$  # A variable or a unit.
    | (?:(?<![^\W\d])(?:[A-Za-zµμ]{2}|sec|min|sin|cos|tan|[Cc]hi|inch|met(?:er|re)s?)|米)\t[23]$
    | \((?:[^\W\d]{1,2}\b|[0-9.\ ])+(?:[-+−/*×](?:[^\W\d]{1,2}\b|[0-9.\ ])+)+\)\t\w+$  # (a + b)
    | [$€£¥]\ ?[0-9]+\.?\t[0-9]{2}$  # Cents, which stay raised as they are on the page.
    """,
    re.VERBOSE,
)


def raised(text: str, before: str, lowered: bool = False) -> str:
    """The characters to write for a raised or lowered run, given the line's text before it.

    An exponent or an index becomes Unicode (10⁶, H₂O), and an ordinal ending stays plain (24th).
    Any other raised number or letter is a note mark, which is set apart: `2019 [12]`.
    """
    run = text.strip()
    if not run or len(run) > _CONTEXT:  # A whole sentence is raised only to make it small.
        return f" {text}" if run and before[-1:].strip() and text[0].strip() else text
    start = text.index(run)
    lead, tail = text[:start], text[start + len(run) :]
    before = (before + lead)[-_CONTEXT:]
    both = f"{before}\t{' '.join(run.split())}"
    if lowered:
        written = script(run, lowered=True) if before[-1:].strip() or len(run) < 3 else run
    elif run in _SIGNS or _PLAIN.search(both):
        written = _SIGNS.get(run, run)
    elif run in ("o", "O") and re.search(r"[0-9] ?$", before):
        written = "°"
    elif _EXPONENT.search(both):
        written = script(run)
    elif not re.search(r"[^\W⁰¹²³⁴-⁹ªº]", run) or (len(run) > 3 and not before[-1:].strip()):
        written = run  # Signs such as ®, * and †, and whole words, fuse with nothing.
    else:
        written = note_mark(run, before)
    return lead + written + tail


def script(text: str, lowered: bool = False) -> str:
    """A known exponent or index: in Unicode if it can be, and otherwise as `x^(1/2)` or `C_max`."""
    forms = _SUBSCRIPTS if lowered else _SUPERSCRIPTS
    compact = "".join(text.split())
    if all(character in forms for character in compact) and not re.search("[a-z]{2}", compact):
        return "".join(forms[character] for character in compact)
    if not any(map(str.isalnum, compact)):
        return compact.replace("∘", "°")
    return ("_" if lowered else "^") + (compact if text.isalnum() else f"({text.strip()})")


def note_mark(mark: str, before: str) -> str:
    """A note's mark in brackets, with a space between it and the word or number before it."""
    space = " " if before[-1:].strip() else ""
    return space + (mark if re.fullmatch(r"[\[(].*[\])]", mark) else f"[{mark}]")
