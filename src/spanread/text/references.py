"""The phrases by which a question refers to a document, as in "the Acme lease"."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from spanread.text.languages import FUNCTION_WORDS
from spanread.text.names import (
    CAPITALISED,
    CHINESE_FORM,
    CONTRACT,
    HAS_FORM,
    LEGAL_FORM,
    NAME,
    ROLE,
    WRITING,
    fold,
    lower,
)
from spanread.text.spans import Span


class Reference(NamedTuple):
    """The words around a noun such as "lease" that say which document is meant.

    In "the Acme supply agreement with Beta LLC", `modifiers` are "Acme" and "supply", and `names`
    has "Beta LLC". The question can do without the spans `before` and `after` the noun. It is
    `definite` if the names are plainly names, so that no other reading of them is likely.
    """

    noun: str
    modifiers: list[str]
    names: list[str]
    before: Span
    after: Span
    definite: bool

    def without_names(self) -> "Reference":
        """The reference as it is if the words after the noun are no part of it."""
        return self._replace(names=[], after=(self.after[0], self.after[0]), definite=False)


_NOUN = regex.compile(rf"(?i)\b({CONTRACT}|{WRITING}|deal|order|document|file)s?\b(?![.-]\w)")
_INDEFINITE = regex.compile(r"(?i)\b(?:an?|any)\s+(?:\w+\s+)?\Z")
_NO_NAME = "|".join(sorted(FUNCTION_WORDS)) + (
    "|under|per|about|between|can|may|must|any|each|every|all|these|those|our|my|your|than|say|says"
)
_WORD = rf"(?!(?i:{_NO_NAME})\b(?![&.-]\w)|(?i:{CONTRACT})\b)\w++(?:[&'’./-]\w++)*+"
_MODIFIERS = regex.compile(
    rf"""(?r) (?: \b(?i:the|our|my)\s+ | ^\W* | (?P<other>\b(?i:{_NO_NAME})\s+) )
    (?P<words> (?: (?:{_WORD}|(?i:{CONTRACT}))(?:\.|['’])?,?
        (?:\s+(?:and|of|&|[/–-]))? \s+ ){{1,12}}? )""",
    regex.VERBOSE,
)
_AND = r"(?:,?\s+(?i:and)\s+|\s*[;/]\s*)(?:the\s+)?"
_NAMES_BEFORE = regex.compile(
    rf"""(?<![\w'’.-]) (?!(?i:{_NO_NAME})\b)
    (?P<words> (?:{NAME}(?:{_AND}{NAME})*+ | {_WORD}(?<=['’]s))
        (?: (?:['’]s?|(?<=['’]s)) (?:\s+{_WORD}){{0,2}} )? \s+ ) \Z""",
    regex.VERBOSE,
)
# After "Can Acme" or "What did Smith", words such as "lease" and "study" are verbs.
_VERB = regex.compile(
    rf"""\b(?i:do|does|did|can|could|may|must|will|would|shall|should)\s+ (?!(?i:the)\b)
    {NAME} (?<!['’]s) \s+ (?=\Z)""",
    regex.VERBOSE,
)
_OWNER = regex.compile(r".*(?=['’]s?\s)")
_LINK = regex.compile(
    r"""(?i) \s+ (?: (?:that\s+)?(?:was\s+)?(?:signed|made|concluded|entered\s+into|written)\s+ )?
    (?:by\s+and\s+)? (?P<link>between|among|with|for|of|at|from|by|on|about|titled|called)\s+
    (?:the\s+)?""",
    regex.VERBOSE,
)
_DATE = regex.compile(
    r"(?i)(?:\d+\w*\s+)?(?:(?:jan|febr)uary|march|april|may|june|july|august|october"
    r"|(?:sept|nov|dec)ember|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b(?!\s+(?-i:\p{Lu}))"
)
_NAMES = regex.compile(
    rf"""(?P<name>{NAME}) (?: (?:,\s+(?P<name>{NAME}))*,? {_AND} (?P<name>{NAME}) )*""",
    regex.VERBOSE,
)
_TYPED_PAIR = regex.compile(
    rf"""(?P<name>{_WORD}(?:\.?,?\s+(?:of\s+|&\s+)?\(?{_WORD}\)?){{0,8}}\.?) {_AND}
    (?P<name>{NAME}|(?:(?:dr|mr|ms|mrs)\.\s)?{_WORD})""",
    regex.VERBOSE,
)
_PAIR = regex.compile(
    rf"""(?i:\bbetween\s+) {_TYPED_PAIR.pattern}
    | \b(?!(?i:{_NO_NAME})\b) (?P<name>{NAME}) {_AND} (?P<name>{NAME})""",
    regex.VERBOSE,
)
_TYPED_NAME = regex.compile(rf"(?P<name>{_WORD}(?:\s+{LEGAL_FORM})?)", regex.VERBOSE)
_QUOTED = regex.compile(r"""\s+(?:(?:titled|called)\s+)?["“‘'](?P<name>\w[^"“”]+)["”’'](?!\w)""")
_NUMBER = regex.compile(r"(?i)\s+(?:no\.?\s*|number\s+|#)?(?P<name>(?:[a-z]+-?)?\d[\d/-]{2,})\b")
_COMPANY = regex.compile(
    rf"{CAPITALISED}\.?,?\s+{LEGAL_FORM}(?<!(?i:company|limited))", regex.VERBOSE
)
_TOGETHER = regex.compile(rf"(?i)(?<!differences?\s)\bbetween\b|\btheir\s+(?:{CONTRACT}|deal)\b")
_EXCLUDED = regex.compile(r"(?i)\b(?:other than|except|apart from|besides|unlike|excluding)\b|除了")
# Words that describe a document without naming it. With a capital, some can be part of a name.
_VAGUE = regex.compile(
    r"(?i:original|current|existing|previous|prior|entire|whole|same|other|amended|study|and|of)"
    r"|new|old|first|second|last|main|final|signed|written|present|relevant|attached"
    r"|[a-z]{2,}[^w]est"
)

_LEAD = "(?:^|[，。：,\\s]|请问|根据|按照|依据|关于|管辖|[在是于])"
_HAN = r"(?:(?!请问|根据|按照|依据|关于|[在是于的与和跟及])[\w（）])"
# A name has at least two characters, so the 和 of 协和 joins no two names.
_HAN_NAME = rf"{_HAN}和?{_HAN}{{1,30}}?"
_CHINESE = regex.compile(
    rf"""{_LEAD} (?P<all> (?P<name>{_HAN_NAME}) (?:[与和跟及、](?P<name>{_HAN_NAME}))*
        (?:(?:之间)?(?:所?签订|签署|订立|签)?的|(?<=公司)) )
    (?P<kind>{_HAN}{{0,6}}?) (?P<noun>合同|协议|合约|租约|报告|论文|手册|文件|发票)""",
    regex.VERBOSE,
)
_CHINESE_COMPANY = regex.compile(
    rf"(?:{_LEAD}|[与和跟及、])((?:(?![哪该本这那家个么]){_HAN}){{2,30}}?){CHINESE_FORM}(?<=公司)"
)


def find_references(question: str) -> list[Reference]:
    """Each phrase that may refer to a document. Only the documents can show whether it does."""
    return [one for one in (*_english(question), *_chinese(question)) if one.names or one.modifiers]


def excludes(question: str) -> bool:
    """Whether a question may name a document in order to leave it out."""
    return bool(_EXCLUDED.search(question))


def find_companies(question: str) -> list[str]:
    """The names that have a legal form. In English, each is just its last word and that form."""
    return [*_COMPANY.findall(question), *_CHINESE_COMPANY.findall(question)]


def _english(question: str) -> Iterator[Reference]:
    # Where every word has a capital, capitals mark no names.
    if question.isupper() or question.istitle():
        question = lower(question)
    reached, named = 0, False
    for noun in _NOUN.finditer(question):
        start, end = noun.span()
        if start < reached or _NOUN.match(question, end + 1):
            continue
        if _INDEFINITE.search(question, 0, start) or _is_verb(question, noun):
            continue
        modifiers, before = _before(question, reached, start)
        found, link = _after(question, end, noun[1].lower())
        names = _telling(found.captures("name")) if found else []
        reached = found.end() if found and names else end
        named = named or bool(names or len(modifiers) > 1)
        # One capitalised word may be a defined term, as in "end the agreement for Cause".
        term = link in ("for", "of", "at", "by", "from") and len(" ".join(names).split()) == 1
        capitals = not term and any(word != word.lower() for word in names or modifiers)
        definite = capitals or link == "number" or any(map(HAS_FORM.search, names))
        if names and (owner := _OWNER.match(question, *before)):
            names = _telling([owner[0]]) + names
        after = (end, end if link == "number" else reached)
        yield Reference(noun[1], modifiers, names, before, after, definite)
    if (pair := _PAIR.search(question)) and all(map(fold, pair.captures("name"))) and not named:
        start = pair.starts("name")[0]
        together = bool(_TOGETHER.search(question))
        yield Reference(
            "", [], pair.captures("name"), (start, start), (start, pair.end()), together
        )


def _is_verb(question: str, noun: regex.Match[str]) -> bool:
    has_object = regex.match(r"\s+(?:the|an?|its|any|their)\b", question[noun.end() :])
    may_be = regex.fullmatch(
        "(?i)lease|licen[cs]e|order|file|report|study|e-?mail|invoice", noun[1]
    )
    return bool(may_be and (has_object or _VERB.search(question, 0, noun.start())))


def _telling(names: list[str]) -> list[str]:
    return [name for name in names if fold(name) and not _VAGUE.fullmatch(name)]


def _before(question: str, start: int, end: int) -> tuple[list[str], Span]:
    """The words between an article and the noun, or else a name just before the noun."""
    found = _MODIFIERS.match(question, start, end)
    named = _NAMES_BEFORE.search(question, start, end)
    if not found or found["other"] or (named and named.start() < found.start("words")):
        found = named
    words = regex.findall(r"\w+(?:['’.]\w+)*", found["words"]) if found else []
    if found and words and not found.start("words"):  # A capital at the start marks no name.
        words[0] = words[0].lower()
    words = _telling(words)
    return words, found.span("words") if found and words else (end, end)


def _after(question: str, at: int, noun: str) -> tuple[regex.Match[str] | None, str]:
    """The names after a noun, and the word that links them to it."""
    if quoted := _QUOTED.match(question, at):
        return quoted, ""
    if not (linked := _LINK.match(question, at)):
        number = _NUMBER.match(question, at) if noun != "article" else None
        return number, "number" if number else ""
    link, at = linked["link"].lower(), linked.end()
    if _DATE.match(question, at) or (link in ("on", "about") and not regex.match(WRITING, noun)):
        return None, ""
    found = _NAMES.match(question, at)
    if found and found[0] == found[0].lower():  # It is a number, as in "for 2 years".
        found = None
    if link in ("between", "among") and not (found and len(found.captures("name")) > 1):
        found = _TYPED_PAIR.match(question, at) or found
    found = found or _TYPED_NAME.match(question, at)
    return (found, link) if found and not found["name"].isdigit() else (None, "")


def _chinese(question: str) -> Iterator[Reference]:
    for found in _CHINESE.finditer(question):
        names = _telling(found.captures("name"))
        definite = len(names) > 1 or any(name.endswith("公司") for name in names)
        kind, end = [found["kind"]] if found["kind"] else [], found.end()
        if names:
            yield Reference(found["noun"], kind, names, found.span("all"), (end, end), definite)


def shortened(question: str, reference: Reference) -> str:
    """The question with just the noun in place of the phrase."""
    (a, b), (c, d) = reference.before, reference.after
    if question[d : d + 1] == "." and HAS_FORM.search(question[:d][-6:]):
        d += 1
    noun = question[b:c] or "the parties"
    owned = _OWNER.match(question, a, b) and not regex.search(r"(?i)\bthe\s+$", question[:a])
    return question[:a] + ("the " if owned else "") + noun + question[d:]


def is_role(word: str) -> bool:
    return bool(regex.fullmatch(ROLE, word, regex.VERBOSE))
