"""Recognising the English and Chinese phrases in which an LLM says that it has no answer."""

import re

_LONGEST = 300
_SOURCE = r"(?:the|this) (?:\w+ )?(?:document|text|passage|context|information)"
_SOURCE_ZH = r"(?:所?(?:提供|给定|给)的|该|这段)?(?:文档|文本|文章|原文|材料|上下文|信息|文)"
_FOUND = r"(?:found|mentioned|stated|specified|provided|given|available|present|answerable)"

_LABEL = re.compile(
    r"\W*(?:none|null|n/a|unknown|unanswerable|no[ _]?answer|not[ _]found"
    r"|无|无答案|没有答案|未知|不知道)\W*",
    re.I,
)
_PREAMBLE = (
    r"(?:i'?m |i am )?(?:sorry|afraid)|i apologi[sz]e|unfortunately|but|as an ai[\w ]{0,30},"
    rf"|(?:based on|according to|from) {_SOURCE}(?: provided| given)?"
    rf"|(?:很|非常)?抱歉|对不起|根据{_SOURCE_ZH}(?:内容)?"
)
_STATEMENTS = (
    r"i(?: can ?not| can't| could not| couldn't| won't| will not| do not| don't| did not| didn't"
    r"|(?: am|'m| was) (?:unable|not able) to) (?:answer|help|assist|find|locate|determine"
    r"|provide|give|comply|do|fulfil|tell|say|know|see|have|share|quote|continue)",
    r"i (?:must |have to )?(?:decline|refuse)",
    r"(?:there is |there's )?no (?:relevant )?(?:answer|information|mention|passage|quote)s?"
    rf"(?:\W*\Z| (?:is |was |were )?{_FOUND}| (?:about|in|of|on|regarding|to)\b)",
    rf"{_SOURCE}(?: provided)? (?:does not|doesn't) "
    r"(?:say|answer|contain|include|mention|provide|specify|state|give|address)",
    rf"(?:(?:the answer|it|this|that|{_SOURCE}) is )?not "
    rf"(?:{_FOUND}\W*\Z|(?:{_FOUND} )?in {_SOURCE})",
    r"(?:(?:the answer|(?:the|this) question|it|this) )?(?:can ?not|can't) be "
    r"(?:answered|determined|found)",
    rf"我?(?:无法|不能)(?:回答|提供|确定|协助|帮|找到|从{_SOURCE_ZH})|我不知道",
    rf"(?:我|{_SOURCE_ZH}[中里]?)?并?(?:没有|未|找不到)"
    r"(?:提及|提到|说明|(?:找到)?(?:答案|相关))",
)
_REFUSAL = re.compile(rf"\W*(?:(?:{_PREAMBLE})\W*){{0,3}}(?:{'|'.join(_STATEMENTS)})", re.I)
_BUT = re.compile(r"\b(?:but|however)\b|但|不过", re.I)


def is_label(words: str) -> bool:
    """Whether `words` is a bare label such as "N/A", which a document may also contain."""
    return bool(_LABEL.fullmatch(words[:_LONGEST]))


def is_refusal(words: str, *, outright: bool = False) -> bool:
    """Whether `words` declines to answer. With `outright`, one followed by "but" does not count."""
    words = words[:_LONGEST].replace("’", "'")
    found = _REFUSAL.match(words)
    return is_label(words) or bool(found and not (outright and _BUT.search(words, found.end())))
