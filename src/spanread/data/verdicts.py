"""Reading a correction as a verdict, such as "Ok." or "无", or as a quotation."""

import unicodedata
from enum import Enum, auto

import regex

from spanread.data.fields import show
from spanread.errors import DataError
from spanread.text.locate import loose_matches


class Verdict(Enum):
    RIGHT = auto()
    NO_ANSWER = auto()
    WRONG = auto()  # It does not say what is right.


def _words(listed: str) -> frozenset[str]:
    return frozenset(word.replace(" ", "") for word in listed.split(","))


_RIGHT = _words(
    "ok, okay, all ok, correct, is correct, looks good, looks right, lgtm, ✓, ✔, ☑, ✅, 👍, √, "
    "对, 對, 对的, 對的, 对了, 正确, 正確, 答案正确, 没错, 沒錯, 无误, 無誤, 没问题, 沒問題"
)
# These are verdicts only if they cannot be the answer, as "right" can be to "Which knee?".
_PROBABLY_RIGHT = _words(
    "yes, y, yep, yeah, true, right, good, fine, agree, agreed, accept, accepted, approved, "
    "confirm, confirmed, verified, checked, same, 是, 是的, 好, 好的, 可以, 确认, 確認, 通过, 同意"
)
_NO_ANSWER = _words(
    "none, na, nil, null, nothing, no answer, unanswerable, not applicable, not available, "
    "not found, not given, not mentioned, not specified, not stated, not in text, not in the text, "
    "not in document, not in the document, 无, 無, 没有, 沒有, 无答案, 無答案, 没有答案, 沒有答案, "
    "未提及, 未提到, 没提到, 未找到, 未说明, 不适用, 不適用, 无法回答"
)
_WRONG = _words(
    "no, n, nope, x, false, wrong, wrong answer, incorrect, not correct, not right, not ok, nok, "
    "bad, reject, rejected, ×, ✗, ✘, ✕, ✖, ❌, 👎, 错, 錯, 错了, 錯了, 错的, 错误, 錯誤, 答案错误, "
    "不对, 不對, 不正确, 不正確, 有误, 有誤, 否, 不, 不是"
)
_UNDECIDED = _words(
    "tbd, todo, check, maybe, unsure, not sure, unclear, unknown, partial, partly, skip, "
    "待定, 不确定, 不確定, 不清楚, 不知道, 存疑, 待确认"
)
_TICKED = _RIGHT | _PROBABLY_RIGHT | _words("x, ×, ☒, v, 1, done, reviewed, 已审, 已审核, 已核对")
_NOT_TICKED = _WRONG | _UNDECIDED | _NO_ANSWER | _words("0, ☐, □, not yet, pending, 未审核")
_ALL = _RIGHT | _PROBABLY_RIGHT | _NO_ANSWER | _WRONG | _UNDECIDED

_IGNORED = regex.compile(r"[\p{P}\s\p{Cf}\p{Variation_Selector}\p{Emoji_Modifier}]")
_QUOTED = regex.compile(r"""["“”„'‘「『](.+)["“”'’」』]""", regex.DOTALL)
_CLAUSE_END = regex.compile(r"[,;:.!(，；：。！（]|\s[-–—]\s")
_YES_OR_NO = regex.compile(
    r"^\W*(?:is|are|was|were|do|does|did|can|could|may|must|shall|should|will|would|has|have|had)\b"
    r"|是否|能否|可否|有没有|是不是|[吗嗎]\W*$",
    regex.IGNORECASE,
)
_WAY_OUT = (
    "Write OK if the row is right, NONE if the document has no answer, or the right words from "
    'the document. Put a word such as "no" in quotation marks to quote it.'
)


def read_correction(cell: str, question: str, context: str) -> Verdict | str:
    """The verdict in `cell`, or the words that it quotes. If that is unclear, DataError."""
    cell = cell.strip()
    if (quoted := _QUOTED.fullmatch(cell)) and (cell not in context or _key(cell) in _ALL):
        return quoted[1]
    key = _key(cell)
    if key in ("ok", "none"):
        return Verdict.RIGHT if key == "ok" else Verdict.NO_ANSWER
    if key in _WRONG:
        return Verdict.WRONG
    if key in _RIGHT | _NO_ANSWER:
        if not _is_value(cell, context):
            return Verdict.RIGHT if key in _RIGHT else Verdict.NO_ANSWER
    elif key in _PROBABLY_RIGHT:
        if not (_YES_OR_NO.search(question) or loose_matches(context, key)):
            return Verdict.RIGHT
    elif key and key not in _UNDECIDED:
        # A remark such as "wrong, see page 2" begins with a verdict and is not in the document.
        remark = _key(_CLAUSE_END.split(cell)[0]) in _ALL or not any(map(str.isalnum, cell))
        if not remark or loose_matches(context, cell):
            return cell
    raise DataError(
        f"the correction {show(cell)} is not clearly a verdict or a quotation. {_WAY_OUT}"
    )


def says_no_answer(cell: str) -> bool:
    """Whether a grid's cell is a way to write that it is empty, such as "N/A" or a dash."""
    return _key(cell) in _NO_ANSWER or not cell.strip(" -–—/")


def is_ticked(cell: str) -> bool:
    """Whether a grid's `reviewed` cell says that its row is. If that is unclear, DataError."""
    key = _key(cell.strip().removesuffix(".0"))
    if key not in _TICKED | _NOT_TICKED and cell.strip(" \xa0-–—"):
        raise DataError(
            f"its reviewed cell is {show(cell)}. Write x or yes if the row is right, "
            "or leave the cell empty."
        )
    return key in _TICKED


def only_rejected(cell: str) -> DataError:
    return DataError(f"the correction {show(cell)} does not say what is right. {_WAY_OUT}")


def _key(cell: str) -> str:
    """The cell without case, spaces and punctuation. A tick beside a word adds nothing to it."""
    key: str = _IGNORED.sub("", unicodedata.normalize("NFKC", cell).casefold())
    return key.strip("✓✔✅√") or key[:1]


def _is_value(words: str, context: str) -> bool:
    """Whether the document has `words` as the whole value of a form's field or a table's cell."""
    value = regex.escape(words.rstrip(".。"))
    pattern = rf"(?<=[:：\t|] ?){value}(?=[.。 ]*(?:[\t|\r\n]|$))"
    return bool(regex.search(pattern, context, regex.IGNORECASE))
