"""Parsing an LLM's reply. One that cannot be parsed is an error, never "no answer"."""

import json
import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

from spanread.llm.failures import ReplyError
from spanread.llm.prompts import Prompt
from spanread.llm.refusals import is_label, is_refusal
from spanread.text.locate import fold, occurrences, on_word_edges
from spanread.text.quotations import Quotation, place

_THOUGHT = re.compile(r"\A(?![{\[`]).*?</think(?:ing)?>\s*", re.S)
_FENCE = re.compile(r"\A```(?:\w*\n|json)?|```\Z")
_JSON = re.compile(r'\{\s*["}]|\A\[\s*[\[{"\]]')
_LEAD_IN = re.compile(r"\A(?:(?:the )?(?:answer|quote)(?: is\b:?|:)|答案[是为：:]+|>)\s*", re.I)
_ENCLOSED = re.compile(r"[\"“「'`*]{1,3}([^\"“”「」`*]+)[\"”」'`*]{1,3}[.。]?")
# Too short for prose, so it was meant as a quotation even if the text does not have it.
_TERM = re.compile(r"(?:\w{1,6}|[a-z\d]+(?: [a-z\d]+)?)[.。]?", re.I)
_LISTS = ("answers", "quotes", "quotations")
_WORDS = ("quote", "quotation", "text", "answer")
# Numbers stay as they were written, so that 1.50 can be found in the text.
_DECODER = json.JSONDecoder(
    object_hook=lambda fields: {name.lower(): value for name, value in fields.items()},
    parse_int=str,
    parse_float=str,
    strict=False,
)


class Reply(NamedTuple):
    """`answer` is the model's own words, or the position of the option that it chose."""

    quotations: Sequence[Quotation] = ()
    answer: str | int | None = None


def parse(content: str | None, prompt: Prompt, text: str) -> Reply:
    """The reply to `prompt` about `text`. None is a refusal."""
    if content is None:
        return Reply()
    body = _FENCE.sub("", _THOUGHT.sub("", content.lstrip("\ufeff"))).strip()
    try:
        if body.startswith("<think"):
            raise ValueError("an unfinished thought")
        if not (opening := _JSON.search(body)):
            return _plain(body, prompt, text)
        value, end = _DECODER.raw_decode(body, opening.start())
        if "{" in body[: opening.start()] + body[end:] or (body[end:] and not value):
            raise ValueError("more than one reply")
        return _structured(value if isinstance(value, dict) else {"answers": value}, prompt)
    except (ValueError, RecursionError):
        found = f"begins with {content[:80]!r}" if content else "is empty"
        wanted = "JSON that names one of the options" if prompt.choices else "the JSON asked for"
        raise ReplyError(
            f"The LLM's reply is not {wanted}: it {found}. Try again, or use a more capable model."
        ) from None


def _plain(body: str, prompt: Prompt, text: str) -> Reply:
    """Parse a reply that is not JSON. It must be an option, a refusal or a quotation."""
    words = body if body in text or body in prompt.choices else _LEAD_IN.sub("", body)
    if prompt.choices:
        return Reply(answer=_option(words, prompt.choices))
    enclosed = _ENCLOSED.fullmatch(words)
    words = enclosed[1] if enclosed else words
    if is_label(words) or (is_refusal(words) and words not in text):
        return Reply()
    # A close match would overlook the brackets of JSON that was cut off.
    well_formed = not re.search(r"[{\[]", words) or (words in text and re.search(r"\w", words))
    if (
        prompt.extractive
        and well_formed
        and (enclosed or _TERM.fullmatch(words) or place(text, Quotation(words)))
    ):
        return Reply([Quotation(words)])
    raise ValueError("neither JSON nor a quotation")


def _structured(value: dict[str, Any], prompt: Prompt) -> Reply:
    if prompt.extractive:
        name = _field(value, *_LISTS, *_WORDS, "evidence")
        lone = name in _WORDS and isinstance(value[name], str)
        return Reply(_quotations(value if lone else value[name]))
    words = value[_field(value, "answer", "choice", "option")]
    evidence = _quotations(value.get("evidence") or value.get("quotes") or value.get("quote"))
    if isinstance(words, bool):
        words = "yes" if words else "no"
    if not isinstance(words, str | None):
        raise ValueError("not text")
    if words is None:
        return Reply(evidence)
    if prompt.choices:
        return Reply(evidence, _option(words, prompt.choices))
    counted = evidence and _bare(words) in ("none", "无")  # As in "How many failed?"
    refused = is_refusal(words, outright=True) and not counted
    return Reply(evidence, None if refused else words.strip() or None)


def _field(fields: dict[str, Any], *names: str) -> str:
    """The first of `names` that is filled in, or else the first that is there."""
    if not (present := [name for name in names if name in fields]):
        raise ValueError("no known field")
    return next(filter(fields.get, present), present[0])


def _quotations(items: Any) -> list[Quotation]:
    found = map(_quotation, items if isinstance(items, list) else [items])
    return [one for one in found if one.words.strip()]


def _quotation(item: Any) -> Quotation:
    fields = item if isinstance(item, dict) else {"answer": item}
    name = _field(fields, *_WORDS)
    words = fields[name]
    if isinstance(words, list) and all(isinstance(fragment, str) for fragment in words):
        words = " ... ".join(words)
    if not isinstance(words, str | None):
        raise ValueError("not text")
    words = words or ""

    def string(*names: str) -> str:
        return next((fields[name] for name in names if isinstance(fields.get(name), str)), "")

    before, after = string("before", "prefix"), string("after", "suffix")
    context = string("context", "sentence", "evidence")
    if name == "answer" and is_label(words) and not (before or after or words in context):
        return Quotation("")
    around = [(context[:start], context[end:]) for start, end in occurrences(context, words)]
    # An answer given beside the sentence that holds it is the shorter quotation.
    for start, end in occurrences(words, string("answer")):
        if name != "answer" and on_word_edges(words, start, end):
            return Quotation(words[start:end], ((before + words[:start], words[end:] + after),))
    return Quotation(words, ((before, after), *around))


def _option(words: str, choices: Sequence[str]) -> int | None:
    """The option that is named by its words, its letter or both. None is a refusal."""
    if words in choices:
        return choices.index(words)
    names = {
        _bare(name): n
        for n, (letter, choice) in enumerate(zip(ascii_uppercase, choices, strict=False))
        for name in (letter, *(letter + mark + choice for mark in ".):、"))
    } | {_bare(choice): n for n, choice in enumerate(choices)}
    if _bare(words) not in names and not is_refusal(words):
        raise ValueError("not an option")
    return names.get(_bare(words))


def _bare(words: str) -> str:
    return fold(words).strip(".。\"'()*")
