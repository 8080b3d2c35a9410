"""The names that a document goes by, and one form in which to compare names."""

import re
from itertools import islice
from typing import NamedTuple

import regex

from spanread.text.scripts import WORD

# The pieces of patterns that questions and documents share.
CONTRACT = "agreement|contract|lease|licen[cs]e|amendment|addendum|deed|memorandum|nda|msa|sow|mou"
WRITING = "paper|article|study|report|manual|handbook|guide|memo|letter|e-?mail|policy|invoice"
LEGAL_FORM = r"""(?i:inc|incorporated|corp|corporation|co|company|ltd|limited|plc|gmbh|ag|pty
    |l\.?l\.?[cp]|l\.?p|[sn]\.?a|[bn]\.?v)\b"""
CHINESE_FORM = "(?:集团|股份|有限|责任|公司)+"
CAPITALISED = r"(?:\p{Ll}{1,2}-?)?[\p{Lu}\d]\w*+(?:[&'’./-]\w++)*+"
# Capitalised words in a row, as in "Bank of Leeds (UK), Ltd.".
NAME = rf"""{CAPITALISED} (?: ,?\s+{LEGAL_FORM}\.? | \s\({CAPITALISED}\)
    | (?:(?<=\b(?:\p{{Lu}}|(?i:dr|mr|ms|mrs|st|no)))\.)? (?:\ ?\n|\ +)
        (?:(?:of|the|de|van|&)\s+){{0,2}} (?!(?:AND|Wh(?:at|o|ich|en|ere)|How|I)\b) {CAPITALISED}
    ){{0,12}}+"""
ROLE = r"""(?i:part(?:y(?:\ [ab]\b)?|ies)|landlord|tenant|less(?:or|ee)|licens(?:or|ee)|buyer
    |seller|employe[er]|supplier|vendor|customer|client|contractor|consultant|lender|borrower)"""
_CHINESE_ROLE = "(?:[甲乙丙买卖供需双]方|(?:出租|承租|出卖|买受|委托|受托)[方人])"
_NO_PART_OF_A_NAME = regex.compile(
    rf"""\b(?:{LEGAL_FORM}|{ROLE}|the|of|mr|mrs|ms|dr)\b | ['’]s\b
    | {CHINESE_FORM} | {_CHINESE_ROLE} | (?<=\p{{Han}})[(（]\p{{Han}}{{2,4}}[)）]""",
    regex.VERBOSE,
)


def lower(text: str) -> str:
    """The text in lower case, with each character in its place."""
    return text.replace("İ", "I").lower()


def fold(name: str) -> str:
    """The words that tell a name apart, in lower case and with a space on both sides of each.

    So `fold(a) in fold(b)` compares whole words. Plurals and legal forms such as "Inc." are lost.
    """
    words = WORD.findall(_NO_PART_OF_A_NAME.sub(" ", lower(name).replace("_", " ")))
    stems = [word.removesuffix("s") if len(word) > 3 else word for word in words]
    return f" {' '.join(stems)} " if stems else ""


def mentions(lowered: str, folded: str) -> bool:
    """Whether a text in lower case has a folded name. Up to two words may interrupt it."""
    first, *rest = words = folded.split() or [""]
    # A plain search is many times faster than the pattern, and rules out most texts.
    if max(words, key=len) not in lowered:
        return False
    gap = r"(?:['’]?s)?[\W_]*+(?:\w++\W++){0,2}?"
    pattern = gap.join([f"{first}(?<![a-z]{first})", *rest])
    return bool(re.search(pattern + "s?(?![a-z])", lowered))


class Identity(NamedTuple):
    """What a text says that it is. The strings are folded, and a bar separates two names."""

    titles: tuple[str, ...]
    # The titles, and the names in the opening and above the signatures.
    names: str
    parties: str
    # Whether the text begins as a document does, which a passage from the middle of one does not.
    opens: bool


_SENTENCE_END = r"""(?: (?<=\p{Ll}{3}|[\d)"”]|\bLL[CP]) (?<!\b(?:Corp|Blvd|Mrs|Prof))
        \.\s+(?=\p{Lu}\p{Ll}*\s)
    | \.\s*\n\s*\n (?!\s*\(|(?i:and)\b) | 。 | \b(?i:whereas|recitals|witnesseth)\b | \Z )"""
_PREAMBLE = regex.compile(
    rf"""(?: (?:\A.{{0,40}}?|\b(?i:this)\s[^.]{{0,80}}?) \b(?i:{CONTRACT})\b
        | \b(?i:{CONTRACT})\ *\r?$ | AGREEMENT | CONTRACT )
    .{{0,400}}? \b(?P<parties> (?i:between|among|(?:made|into)\s+by(?!\s+and))\b
        (?=\W*(?:the\s|{CAPITALISED})) .{{1,700}}? (?:\b(?i:and)\b|&)
        .{{1,700}}? (?:{_SENTENCE_END}|(?<=(?i:and).{{699}})) )""",
    regex.VERBOSE | regex.DOTALL | regex.MULTILINE,
)
_PARTY = regex.compile(
    rf"""(?i:\b(?:between|among|by|and)\b[\s:,]*(?:\(\w\)\s*)?(?:the\s+)?)
    (?!(?i:and|between)\b) ({NAME})""",
    regex.VERBOSE,
)
_LABELLED_PARTY = regex.compile(
    rf"""^\W*{ROLE}\W{{0,2}}:[\s*]*({NAME})
    | {_CHINESE_ROLE}(?:[(（]\w+[)）])?[：:]\s*([\w(（)）]+)
    | (?:合同|协议)[由系是](\w+?)[与和](\w+?)(?:[于在就]|签|订)""",
    regex.VERBOSE | regex.MULTILINE,
)
_PARTY_IN_ROLE = regex.compile(
    rf"""(?i:\b(?:between|and)\b[\s:,]*(?:the\s+)?) (?P<name>{NAME}) (?:(?!\band\b)[^()]){{0,150}}+
        \( [^()]{{0,40}}? \b(?P<role>{ROLE}) ["”'’]? \)
    | ^[^\w\n]*(?P<role>{ROLE})\W{{0,2}}:[\s*]*(?P<name>{NAME})""",
    regex.VERBOSE | regex.MULTILINE,
)
_TITLE_LINE = regex.compile(
    rf"(?im)^[#\s]*[^\W\d][^\n.。第]{{0,80}}(?<!entire )"
    rf"(?:\b(?:{CONTRACT}|{WRITING})|合同|协议)书?[\d #-]*\s*$"
)
_SENTENCE = regex.compile(_SENTENCE_END, regex.VERBOSE)
_NAMES = regex.compile(rf"{NAME} | [\p{{Han}}（）]+", regex.VERBOSE)
HAS_FORM = regex.compile(rf"\s{LEGAL_FORM}", regex.VERBOSE)
_CONTRACT = re.compile(CONTRACT, re.IGNORECASE)
_SIGNATURE = re.compile(r"B[Yy]:")
_TITLE_REACH, _OPENING, _PREAMBLE_REACH, _SIGNATORY, _MOST_SIGNATURES = 300, 1000, 4000, 120, 30


def identify(text: str, title: str = "") -> Identity:
    """Read a text's opening. Its first line counts as a title beside the one that is given."""
    start = text[:_PREAMBLE_REACH]
    first, _, rest = start.strip().partition("\n")
    heading = (
        first if rest and len(first) < _TITLE_REACH and first.rstrip()[-1] not in ".。" else ""
    )
    title_line = _TITLE_LINE.search(start, 0, _TITLE_REACH)
    titles = [title, heading, title_line[0] if title_line else ""]
    titles += [one.partition(":")[0] for one in titles]
    parties: list[str] = []
    opening = _SENTENCE.split(start[:_OPENING], 1)[:1]
    for found in islice(_PREAMBLE.finditer(start), 2):  # A cover page may have one too.
        parties += _PARTY.findall(found["parties"])[:2]
        parties += filter(HAS_FORM.search, _NAMES.findall(found["parties"]))
        opening.append(found[0])
    for groups in _LABELLED_PARTY.findall(start[:_OPENING]):
        parties += groups
    if title_line and _CONTRACT.search(title_line[0]) and len(parties) < 2:
        parties += filter(HAS_FORM.search, _NAMES.findall(start[:_OPENING]))
    if any(map(fold, parties)):
        signatures = [found.start() for found in _SIGNATURE.finditer(text)][:_MOST_SIGNATURES]
        opening += [text[max(0, at - _SIGNATORY) : at] for at in signatures]
    names = [*titles, *parties, *(name for part in opening for name in _NAMES.findall(part))]
    known, signed = _folded(titles), "|".join(_folded(parties))
    return Identity(known, "|".join(_folded(names)), signed, bool(signed or title_line))


def with_roles(question: str, text: str) -> str:
    """The question with each party called what the contract calls it, such as "the Tenant"."""
    for party in _PARTY_IN_ROLE.finditer(text, 0, _PREAMBLE_REACH):
        if words := fold(party["name"]).split():
            name = r"s?\W+(?:(?:of|the)\s+)*".join(words)
            pattern = (
                rf"(?ix) \b(?:(?:the|mrs?|ms|dr)\.?\s+)? {name} s?\b (?:,?\s+{LEGAL_FORM}\.?)?"
            )
            question = regex.sub(pattern, f"the {party['role'].title()}", question)
    return question


def _folded(names: list[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(fold, dict.fromkeys(names))))
