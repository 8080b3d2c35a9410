"""Where a question gives a document's file name or its title."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex

from spanread.text.languages import is_chinese
from spanread.text.names import CONTRACT, LEGAL_FORM, ROLE, fold, lower
from spanread.text.spans import Span

_SUFFIX = regex.compile(r"(?ai)(?<=\S)\.(?:pdf|docx?|txt|md|html?|png|jpe?g|tiff?)\b")
_PATH = regex.compile(r"(?a)[\w./:~-]+$")
_LEAD_IN = regex.compile(
    r"""(?ri) (?P<place>\b(?:in|from|per|under|according\s+to)\s+ | 在 | 根据)?
    (?P<noun>(?:the\s+)?(?:paper|article|study|report|document|file)\s+(?:(?:titled|called)\s+)?)?
    (?P<quote>["“‘'`《])?""",
    regex.VERBOSE,
)
_LEAD_OUT = regex.compile(r"""[?!.]?["”’'`》]|(?:['’]s\b)?""")
_AFTER_PLACE = regex.compile(r"^(?:[中里]?[的，]|[中里,:])")
_CONTRACT = regex.compile(rf"(?i)\b(?:{CONTRACT})\b")
# A file's name without its suffix, such as "lease-2024" or "acme_lease".
_CODE = regex.compile(r"\S*(?:_|-\d{3})\S*")
_SHORT_TITLE, _LONG_TITLE = 3, 7


def find_files(question: str, files: Sequence[str]) -> Iterator[tuple[Span, set[int]]]:
    """Each file name in a question, with the positions of the paths that end in it."""
    asked = lower(question).replace("\\", "/")
    for suffix in _SUFFIX.finditer(asked):
        before, lengths = asked[: suffix.end()], {}
        for at, file in enumerate(files):
            parts = lower(file).replace("\\", "/").split("/")
            tails = ("/".join(parts[n:]) for n in range(len(parts)))
            tail = next((tail for tail in tails if before.endswith(tail)), "")
            if tail and not regex.match(r"(?a)[\w.-]", before[: -len(tail)][-1:]):
                lengths[at] = len(tail)
        longest = max(lengths.values(), default=0)
        start = len(before) - longest
        if not longest or before[:start].endswith("/"):
            start = len(_PATH.sub("", before[:start]))
        yield (start, len(before)), {at for at in lengths if lengths[at] == longest}


@lru_cache(maxsize=2**14)
def folded_file_name(path: str) -> str:
    """The words of a file's name, without its folders and its suffix."""
    return fold(regex.sub(r"(?s).*[/\\]|\.\w{1,4}$", "", path))


def find_title(question: str, folded: str) -> tuple[Span, bool] | None:
    """Where a question cites a title, and whether it says so, as "in the paper ..." does.

    A title that is neither introduced, quoted nor long is taken to be the question's topic.
    """
    gap = rf"(?:['’]?s)?(?:[\W_]|\b(?:the|of|{LEGAL_FORM}|{ROLE})\b)*"
    pattern = rf"(?:\bthe\s+)?{gap.join(folded.split())}s?"
    if not (found := regex.search(pattern, question, regex.IGNORECASE | regex.VERBOSE)):
        return None
    lead, out = _around(question, found.span())
    # Chinese titles are always quoted. "The Supply Agreement" is left to `find_references`.
    length = 0 if is_chinese(found[0]) or _CONTRACT.search(found[0]) else len(folded.split())
    placed = lead["place"] and (lead["quote"] or (not lead.start() and length >= _SHORT_TITLE))
    if lead["noun"] or placed or (lead["quote"] == "《" and question[out.end() :][:1] in "中里"):
        return found.span(), True
    quoted = lead["quote"] and out[0] and len(folded.split()) >= _SHORT_TITLE
    return (
        (found.span(), False)
        if quoted or length >= _LONG_TITLE or _CODE.fullmatch(found[0])
        else None
    )


def _around(question: str, span: Span) -> tuple[regex.Match[str], regex.Match[str]]:
    lead, out = _LEAD_IN.match(question, 0, span[0]), _LEAD_OUT.match(question, span[1])
    assert lead and out
    return lead, out


def without(question: str, span: Span) -> str:
    """The question without a title or file name: "in a.pdf" goes, and "a.pdf" is "the document"."""
    lead, out = _around(question, span)
    before, after = question[: lead.start()], question[out.end() :]
    if lead["place"] or (not before and _AFTER_PLACE.match(after)):
        return (before.rstrip(" ,") + _AFTER_PLACE.sub("", after)).strip()
    return before + ("文件" if is_chinese(question) else "the document") + after
