"""Turning keywords and commands into the full questions that a reader was trained on.

Keywords do not say what kind of answer they want, so there can be several wordings to try.
"""

import re
from collections import Counter

import regex

from spanread.text.headings import may_answer
from spanread.text.languages import FUNCTION_WORDS, is_chinese
from spanread.text.lexical import overlap
from spanread.text.spans import Span
from spanread.text.yes_no import is_yes_no

_FLAGS = re.IGNORECASE | re.VERBOSE
# Anything longer is a sentence, and so is half as much with a question mark. A Chinese word is
# taken to be two characters.
_MOST_CHARACTERS, _MOST_KEYWORDS = 300, 10
# A text is searched this far for what it calls itself.
_OPENING = 20_000

_QUESTION_WORD = r"(?:what|who|when|where|how)s?\b | (?:which|whom|whose|why|whether|if)\b"
_PREPOSITION = r"(?:about|after|against|as|at|between|by|for|from|in|into|of|on|to|under|with)\b"
# Verbs that are also nouns, as in "list price" and "state law", count only before a determiner.
_COMMAND = re.compile(
    rf"""(?:(?:please|(?:can|could|would)\ you)\ )*
    (?: (?P<list> enumerate | list(?=\ (?:all|the|every|each|out|of)\b|.*[^s]s\b) )(?:\ out|\ of)?
      | find(?:\ out|\ me)? | identify | extract | look\ (?:up|for) | search\ for
      | (?:tell|give|show|get)\ (?:me|us)(?:\ about)? | i\ (?:need|want)(?:\ to\ know)?
      | (?:name|state|give|show|get|quote|provide|specify)
        (?=\ (?:(?:the|all|every|each|an?|one|two|three|some)\b|{_QUESTION_WORD})) )
    :?\ (?P<all> (?:a\ list\ of\ )?(?:all(?:\ of)?|every|each)(?:\ |$) | a\ list\ of\ )?
    | (?:请|請|帮我|幫我)*
      (?: (?P<list_zh>列[出举舉])(?!一[个個种種])
        | 列[出举舉]|找出|查找|提取|告诉我|告訴我|给出|給出|说出|指出 )
      (?P<all_zh>(?:所有|全部)的?)?""",
    _FLAGS,
)
_QUESTION = re.compile(
    rf"""\b(?:{_QUESTION_WORD}) | [什甚][么麼]|[哪谁誰吗嗎呢啥怎]
    | (?<![任几幾])何|[几幾](?![何乎])|还是|還是
    | 多[少久大长長高远遠重宽寬深]|是否|能否|可否|有[没沒]有|有[无無]|(.)不\1""",
    _FLAGS,
)
# A sentence with a gap, or one that its answer would complete, is left as it is.
_SENTENCE = re.compile(
    rf"""\b(?:is|are|was|were|do|does|did|has|have|had|can)(?:n['’]?t)?\b | \b{_PREPOSITION}$
    | ^(?:explain|describe|define|summari[sz]e|compare)\b | __ | \[mask] | <mask>
    | [是为為有在于於叫]$""",
    _FLAGS,
)
_DETERMINED = re.compile(
    r"(?i)(?:the|an?|this|that|my|our|your|his|her|its|their|any|some|one|two|three)\s"
)
_MODIFIER = re.compile(rf"\ (?:{_PREPOSITION}|(?:that|which|who)\b)", _FLAGS)
_PLURAL = re.compile(r"(?i)(?:[^isu'’]s|people|children)$")
_PARTICIPLE = re.compile(r"\w\w+[^e]ed|born|built|paid")
_NAME_OF = regex.compile(
    r"(?i)name(?P<several>s)? of (?:the )?(?P<of>.+)|(?P<of>.+?)(?:['’]s?)? name(?P<several>s)?"
)
_SELF_NAME = re.compile(r"\b[Tt]his\s+(?:[A-Z][\w-]+\s+){0,3}([A-Z][a-z]+)\b")
# A capitalised word before "of" is part of a name, as in "Bank of Ireland".
_RESTATED = re.compile(r"\b(?:([a-z]+|[A-Z]+)\s+(?:of|OF)\s|(\w+)\s?[:：])\s*(?=\S)")
# A name, where a clause about it follows.
_NAME = re.compile(
    r"(?:the\s+)?[A-Z][a-z'’]+(?:\s+(?:of\s+(?:the\s+)?|and\s+)?[A-Z][a-z]+)*+"
    r"(?=,?\s+(?!and\b|or\b|of\b)[a-z]{2})"
)

# How to ask for a type of value, and the nouns that suggest that type. The first match counts.
_OPENINGS = {
    "date": ("When", r"(?:date|year|time|day|deadline|birthday|start|end|expiry)s?"),
    "duration": ("How long", r"duration|length|periods?|term"),
    "money": ("How much", r"(?:price|cost|total|amount|fee|rent|salary)s?"),
    "place": ("Where", r"(?:\w*place|location|address|headquarters|venue|jurisdiction)s?"),
    "person": (
        "Who",
        r"(?!number)\w\w+(?:[eo]r|ant|[^m]ent|ee|ist|ian|m[ae]n|lord|[ao]r(?:y|ies))s?"
        r"|part(?:y|ies)|people|persons?|spouse|wife|husband|children|c[eft]o",
    ),
}
_CHINESE_ENDINGS = {
    "date": ("是什么时候", r"日期|时间|時間|日|年份"),
    "duration": ("是多久", r"期限?|时长|時長|年限"),
    "money": ("是多少", r"[金额額价價费費率数數量]|价格|價格|费用|費用|面积|面積|人口"),
    "place": ("在哪里", r"地[点點址]?|位置"),
    "person": ("是谁", r"[人者方员員长長师師]"),
}


def asks_for_all(question: str) -> bool:
    """True for a command such as "list the parties" or "find all dates"."""
    found = _COMMAND.match(_tidy(question))
    return bool(found and any(found.groups()))


def wordings(question: str, text: str = "", kind: str | None = None) -> list[str]:
    """Full questions for keywords or a command about `text`, the likeliest first.

    There are none for a question, even one in lower case or with no question mark. `kind` is the
    type of value that is wanted, if that is known.
    """
    topic, marked = _tidy(question), question.rstrip().endswith(("?", "？"))
    if command := _COMMAND.match(topic):
        topic = topic[command.end() :].strip()
        if _QUESTION.match(topic) or (is_chinese(topic) and _QUESTION.search(topic)):
            asked = marked or topic.startswith(("if ", "whether "))
            return [] if asked or is_chinese(topic) else [f"{topic[0].upper()}{topic[1:]}?"]
    elif _QUESTION.search(topic) or _SENTENCE.search(topic) or is_yes_no(topic):
        return []
    else:
        length = len(topic) / 2 if is_chinese(topic) else len(topic.split())
        if length > (_MOST_KEYWORDS / 2 if marked else _MOST_KEYWORDS):
            return []
    if not any(map(str.isalpha, topic)):
        return []
    if is_chinese(topic):
        return _chinese(topic, kind, asks_for_all(question))
    return _english(topic, kind, text)


def _tidy(question: str) -> str:
    short = question if len(question) <= _MOST_CHARACTERS else ""
    return " ".join(short.split()).rstrip("?？.。!！:： ")


def _english(topic: str, kind: str | None, text: str) -> list[str]:
    topic, owner = _about_document(topic.removeprefix("the "), text)
    if (named := _NAME_OF.fullmatch(topic)) and _kind_of(_head(named["of"])[0]) == "person":
        topic = named["of"]
        if named["several"] and not _PLURAL.search(topic):
            topic = re.sub("y$", "ie", topic) + "s"
    noun, event = _head(topic)
    plural = bool(_PLURAL.search(noun))
    if kind not in _OPENINGS:
        kind = _kind_of(noun) or ("date" if event and not (plural or owner) else None)
    phrase = topic if _DETERMINED.match(topic) else f"the {topic}"
    verb = "are" if plural else "is"
    forms = [f"What {verb} {phrase}{owner}?"]
    if kind:
        forms.insert(0, f"{_OPENINGS[kind][0]} {verb} {phrase}{owner}?")
    elif owner and (doing := re.fullmatch(r"(\w{3,}ing) ([\w ]+)", topic)):
        forms.insert(0, f"Which {doing[2]} {verb} {doing[1]}{owner.removeprefix(' of')}?")
    # With an owner, "What" finds something even where the text has no value of the type.
    return forms[:1] if owner and kind in ("date", "duration", "money") else forms


def _head(topic: str) -> tuple[str, bool]:
    """The main noun of some keywords, and whether a participle follows, as in "church built"."""
    *before, last = _MODIFIER.split(topic)[0].lower().split()
    return (before[-1], True) if before and _PARTICIPLE.fullmatch(last) else (last, False)


def _kind_of(noun: str) -> str | None:
    return next((k for k, (_, nouns) in _OPENINGS.items() if re.fullmatch(nouns, noun)), None)


def _about_document(topic: str, text: str) -> tuple[str, str]:
    """The keywords without a word for the document itself, and an ending such as " of this lease".

    "What is the title?" is too vague for a reader. But with such an ending, a reader also answers
    keywords whose subject the text never mentions. So only a lone word gets it, and keywords that
    name the document, and those about a text that has a name for itself.
    """
    names = Counter(name.lower() for name in _SELF_NAME.findall(text[:_OPENING]))
    name = max(names, key=names.__getitem__, default="")
    kinds = f"(document|contract|agreement|{name or 'document'})"
    if found := re.search(
        rf"(?i)^{kinds}(?:['’]s)? (?=\S)|(?<=\S) of (?:the |this )?{kinds}$", topic
    ):
        return topic.replace(found[0], "", 1), f" of this {name or found[1] or found[2]}"
    name = name or ("" if " " in topic else "document")
    return topic, f" of this {name}" if name and f"this {name}" not in topic.lower() else ""


def _chinese(topic: str, kind: str | None, several: bool) -> list[str]:
    if several:
        return [f"{topic}有哪些？"]
    if kind not in _CHINESE_ENDINGS:
        kinds = (
            k for k, (_, nouns) in _CHINESE_ENDINGS.items() if re.search(f"(?:{nouns})$", topic)
        )
        kind = next(kinds, None)
    endings = [_CHINESE_ENDINGS[kind][0], "是什么"] if kind else ["是什么"]
    return [f"{topic}{ending}？" for ending in endings]


def only_repeats(keywords: str, answer: str) -> bool:
    """Whether an answer has nothing but the keywords, or is a heading that they label."""
    if overlap(answer, keywords, FUNCTION_WORDS) == 1:
        return True
    return overlap(keywords, answer, FUNCTION_WORDS) == 1 and not may_answer(keywords, answer)


def value_in(keywords: str, answer: str) -> Span:
    """The part of an answer that follows a restated keyword, as in "a term of two years"."""
    for found in _RESTATED.finditer(answer):
        if overlap(found[1] or found[2], keywords, FUNCTION_WORDS):
            name = found[1] and _NAME.match(answer, found.end())
            return found.end(), name.end() if name else len(answer)
    return 0, len(answer)
