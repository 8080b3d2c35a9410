"""Recognising an English yes/no question by its form."""

import re

_FLAGS = re.IGNORECASE | re.VERBOSE
# A helping verb comes first, or after an opening phrase such as "Under the lease,".
_OPENING = re.compile(
    r"""\W*(?:(?:according|after|as|at|based|before|during|for|from|if|in|on|once|per|since|so
            |under|when|with)\b(?:(?!\b(?:what|which|whom?|whose|how)\b)[^,?])*,\s*)?
    (?P<verb>(?:am|is|are|was|were|do|does|did|has|have|had|could|might|must|should|would)
        (?:n['’]?t)?|can(?:not|['’]?t)?|won['’]t|shall|will|may)\s+(?P<rest>\S.*)""",
    _FLAGS | re.DOTALL,
)
# It only asks politely for something else, or has a question word further on.
_ASKS_FOR_MORE = re.compile(
    r"""^(?:you|u|anyone|someone)\s+(?:please|kindly|(?:tell|show|give|remind)\s+(?:me|us)|let\s+me
        |explain|describe|summari[sz]e|list|name|identify|quote|specify|extract|find\s+(?:the|out)
        |(?:provide|state|confirm|give|share|clarify|check|look\s+up)\s+(?:the|wh|how)
        |(?:happen\s+to\s+)?(?:know|say|tell|find|recall|remember)\s+(?:wh|how|the\s+(?!diff)))
    | \b(?:says?|states?|stated|specify|specified|mention|mentioned|indicate|explain|known?|clear
        |tell(?:\s+(?:me|us|you))?)\s+(?:whom?|whose|which|when|where|why|how)\b
    | ^I\s+(?:ask|know)\b | ^(?:is|was|are|were)\b
    | (?<!\bthis\s)(?<!\bthat\s)\bwhat\b | \bhow\s+(?:many|much)\b
    | (?:[,;?]|\band|\bif\s+so)\s+(?:why|how|whom?|when|where)\b(?![^,]*,)
    | \b(?:whom?|where|when|why|which\s+\w+)\W*$""",
    _FLAGS,
)
_OR = re.compile(r"\sor\s", _FLAGS)
# With one of these, "or" does not offer alternatives.
_INCLUSIVE = re.compile(
    r"""^there\b | \b(?:any|either|ever)\b
    | (?<!more\s)(?<!less\s)\bor\s+(?:not|more|less|over|under|above|below|other)\b(?!\s+than)
    | \d\s+(?:\w+\s+)?or\s+\w+er\b""",
    _FLAGS,
)


def is_yes_no(question: str) -> bool:
    """True for "is smoking allowed", but not "Is it A or B?" or "Can you tell me who pays?"."""
    if not (found := _OPENING.match(question[:1000])):
        return False
    verb, rest = found["verb"].lower(), found["rest"]
    if _ASKS_FOR_MORE.search(rest) or (verb == "may" and rest[0].isdigit()):
        return False
    # "Can I assign or sublet?" asks whether either is allowed.
    return not _OR.search(rest) or verb in ("can", "may") or bool(_INCLUSIVE.search(rest))
