"""Finding the headings of a text, and deciding whether one can answer a question."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from spanread.text.lexical import stems
from spanread.text.scripts import WORD
from spanread.text.spans import Span
from spanread.text.yes_no import is_yes_no

_UPPER, _HAN, _NUMERAL = "A-ZÀ-ÖØ-ÞΑ-ΩА-Я", "\u4e00-\u9fff", r"[\d一二三四五六七八九十百零〇]{1,6}"
_SMALL = "a|an|and|as|at|by|for|from|in|not|of|on|or|the|to|upon|with|without"
_NUMBER = rf"""(?: (?:Article|Section|Chapter|Clause|Part|ARTICLE|SECTION|CHAPTER|CLAUSE|PART|§)
        [^\S\n]* (?:\d{{1,3}}(?:\.\d{{1,3}})*|[IVXL]+\b) [^\S\n]? [.:–—-]?
    | \d{{1,2}}(?:\.\d{{1,2}})+\.? | \d{{1,3}}[.)、．](?!\d)
    | \d{{1,2}}(?=\ +[{_UPPER}][^\W\d]{{3}})
    | [IVX]{{1,5}}\. | \([a-z]{{1,3}}\) | 第{_NUMERAL}(?:[条條章节節编編]|部分)[、：:]?
    | {_NUMERAL}、 | [(（]{_NUMERAL}[)）] ) [^\S\n]*+"""
_CAPITALISED = rf"[{_UPPER}][\w'’/-]*+"
_TITLE = rf"{_CAPITALISED} (?:[,;]?\ (?:(?:{_SMALL}|&)\ ){{0,2}} {_CAPITALISED}){{0,9}}+"
# A stop after an initial or an abbreviation ends no heading.
_STOP = rf"(?<=\w{{3}}) (?<!\b(?:Inc|Ltd|INC|LTD|Mrs)) (?<!Corp|CORP|Prof) \.(?=\s+[{_UPPER}(\"“])"
_RUN_IN = rf"""{_NUMBER} (?: {_TITLE} (?:{_STOP}|(?=:\s|\ [–—-]\ ))
    | [{_HAN}]{{2,10}}(?=[：:\ \u3000]+[{_HAN}]{{4}}) )"""
# Both patterns start with a fixed character, so that the search skips most of the text.
_AT_LINE_START = re.compile(
    rf"""[\n\f] [^\S\n\f]*+ (?![a-z]) (?: (?P<run_in> {_RUN_IN} )
    | (?P<line> (?=.{{0,12}}[^\W\d]{{2}}) (?P<number>{_NUMBER})
            (?:[{_UPPER}{_HAN}] [^\n\f\t|.,:;!?，。：；！？]{{0,60}}+)?
        | {_TITLE} (?:(?:(?<=\ N[Oo])\.)?\ \d[\d.]*+)? ) :? (?=[^\S\n\f]*+[\n\f]) )""",
    re.VERBOSE,
)
_AFTER_SENTENCE = re.compile(rf"\.\ (?=\d\d?\.) (?<=[a-z]{{3}}\.\ ) ({_RUN_IN})", re.VERBOSE)
_FIRST_LINE = re.compile(r"\s*+([^\n\f]{0,200})")
_BODY = re.compile(rf"(?![a-z])(?:[^\t|]{{50}}|.{{15}}.*[.:;!?]\s*$|.*[{_HAN}].*[，。：；])")
_ENDED = re.compile(r"""(?:^|[.!?。！？]["”')）]?|\n[^\S\n]*|\f)[^\S\n]*\Z""")
_MOST_STACKED = 3


def find_headings(text: str, known: Sequence[Span] = ()) -> list[Span]:
    """The `known` headings and those that plain text shows, in order and without overlap.

    A heading is a short numbered or capitalised line above running text, or the numbered words
    that open a clause, as in "10.4 Applicable Law. This Agreement...". Its span has its number.
    """
    known = sorted(known)
    # The line break in front lets the first line match like any other.
    shown = ((start - 1, end - 1) for start, end in _shown("\n" + text))
    found = list(known)
    reached = 0
    for start, end in sorted(shown):
        before = bisect_left(known, (end, 0))
        if start >= reached and not (before and known[before - 1][1] > start):
            found.append((start, end))
            reached = end
    return sorted(found)


def _shown(text: str) -> Iterator[Span]:
    yield from (found.span(1) for found in _AFTER_SENTENCE.finditer(text))
    # Short lines in a row. They are headings if they are few, and running text comes next.
    stack: list[re.Match[str]] = []
    for found in _AT_LINE_START.finditer(text):
        if stack and (found["run_in"] or text[stack[-1].end() : found.start()].strip()):
            yield from _stacked(text, stack)
            stack = []
        if found["run_in"]:
            yield found.span("run_in")
        else:
            stack.append(found)
    yield from _stacked(text, stack)


def _stacked(text: str, lines: list[re.Match[str]]) -> Iterator[Span]:
    """The spans of consecutive short lines, unless they are a list or part of a paragraph."""
    if not 0 < len(lines) <= _MOST_STACKED:
        return
    before = text[max(0, lines[0].start() - 20) : lines[0].start() + 1].removesuffix("\n")
    body = _FIRST_LINE.match(text, lines[-1].end())
    shapes = [re.sub(r"\d+|[一二三四五六七八九十]+", "0", one["number"] or "") for one in lines]
    listed = any(shape and shapes.count(shape) > 1 for shape in shapes) or (
        not shapes[0] and (before.rstrip().endswith(":") or any(":" in s[0] for s in lines[:-1]))
    )
    if body and _BODY.match(body[1]) and not listed and (shapes[0] or _ENDED.search(before)):
        for one in lines:
            yield one.start("line"), one.start("line") + len(one["line"].rstrip())


_NUMBERED = re.compile(rf"\s*{_NUMBER}", re.VERBOSE)
_PART = r"(?:sub-?)?(?:section|clause|article|chapter|part|paragraph|provision|schedule|appendix)"
_ASKS_FOR_HEADING = re.compile(
    rf"""\b(?:(?:sub)?titled?|heading|headline)s?\b(?!\ (?:to|pass|transfer|insurance))
    | \b(?:which|what|list(?:\ all)?(?:\ the)?)\ {_PART}s?\b | \b{_PART}\ (?:number|name)
    | \bwhere\ in\b | \b(?:called|named)\W*$ | \bname\ of\b | \bis\ (?:this|it)(?:\ \w+)?\W*$
    | \b(?:kind|type|sort)\ of\ (?:document|agreement|contract)
    | \b(?:{_PART}\ \S+|this\ \w+)\ (?:about|cover)\W*$
    | [标標题題][题題目] | 名[称稱字] | 叫什[么麼]
    | (?:哪一?[个個些]?|第[几幾])(?:[条條章节節]|部分)""",
    re.VERBOSE | re.IGNORECASE,
)
_ASKS_FOR_STATEMENT = re.compile(
    r"(?i)\b(?:why|how|what happens)\b|[为為]什[么麼]|如何|怎|[吗嗎]|是否"
)
_ASKS_FOR_QUANTITY = re.compile(
    r"(?i)^\W*when\b|\bhow (?:many|much|long|often|old|soon)\b|多[少久长長]|[时時]候|何[时時]"
)
_QUANTITY = re.compile(
    r"(?i)\d|[一二两三四五六七八九十百千万][年月日天个元]|day\b|\b(?:days|weeks?|months?|years?"
    r"|\w+illion|(?:jan|febr)uary|march|april|may|june|july|august|(?:sept|nov|dec)ember|october)\b"
)
# Words that say what a section is about, and name no particular thing.
_LABELS = re.compile(
    rf"""\b(?:{_SMALL}|laws?|terms?|fees?|rents?|dates?|uses?|scope|costs?|prices?|rights?|taxes)\b
    | \b(?:abstract|agreement|amendment|applicable|arbitration|assignment|audit|background|breach
    |cancellation|choice|compensation|conclusion|condition|confidential|definition|deposit|default
    |description|discussion|dispute|duration|effective|entire|exhibit|expense|finding|general
    |governing|indemni|information|insurance|introduction|jurisdiction|liabilit|limitation
    |maintenance|material|method|miscellaneous|notice|objective|obligation|overview|parties|payment
    |period|provision|purpose|recital|reference|remed|renewal|repair|representation|requirement
    |resolution|responsibilit|result|service|summary|termination|venue|waiver|warrant|whereas)\w*
    | [的与及和]|方式|期限|条款|责任|义务|权利|违约|争议|解决|适用|法律|付款|支付|费用|租金
    | 保密|终止|解除|合同|其他|[总附]则|定义|范围|概述|简介|背景|方法|结[果论]""",
    re.VERBOSE | re.IGNORECASE,
)
# A heading of this many words states something, as a headline does.
_STATEMENT = 8


def may_answer(question: str, heading: str) -> bool:
    """Whether words of this heading can be the answer, and do not just label the question's topic.

    They can if the question asks for a title or a section, or if the heading holds a thing of the
    kind asked for, such as a name or a date.
    """
    question = " ".join(question[:1000].split())
    if _ASKS_FOR_HEADING.search(question):
        return True
    number = _NUMBERED.match(heading)
    words = heading[number.end() :] if number else heading
    asked = _stems(_LABELS.sub(" ", question))
    if not _stems(_LABELS.sub(" ", words)) - asked:
        return False
    if len(words.split()) >= _STATEMENT or _QUANTITY.search(words):
        return True
    if _ASKS_FOR_QUANTITY.search(question) or _ASKS_FOR_STATEMENT.search(question):
        return False
    echoes = _stems(words) & (_stems(question) - _stems(_SMALL))
    return not (is_yes_no(question) or (number and echoes))


def _stems(text: str) -> set[str]:
    return stems(WORD.findall(text.lower()))
