"""The gold answers that a model could never give, however well it were trained."""

from functools import lru_cache
from typing import Any

from spanread.data.findings import Finding, Kind
from spanread.data.loading import Loaded
from spanread.errors import DataError
from spanread.heads.registry import head_of
from spanread.models.folder import ModelFolder
from spanread.reading.prompt import prompt
from spanread.records import Answer, Example
from spanread.text.inputs import Windowing
from spanread.text.tokens import Tokens


def reach(
    folder: ModelFolder, windowing: Windowing, max_answer_tokens: int | None, loaded: list[Loaded]
) -> tuple[dict[str, Any], list[Finding]]:
    """The totals, and a finding for each gold answer that is out of reach."""
    examples = [(one.where, one.item) for one in loaded if isinstance(one.item, Example)]
    # The tag head's answers have any length, and run across windows.
    unlimited = _tags(folder, [example for _, example in examples])
    longest = max_answer_tokens or (None if unlimited else windowing.longest_answer)
    tokenize = lru_cache(maxsize=64)(windowing.tokenizer.__call__)
    answers, findings = 0, []
    for where, example in examples:
        if not (located := [answer for answer in example.answers or () if answer.spans]):
            continue
        tokens = tokenize(example.sources[0].text)
        try:
            stretches = [window.stretch for window in windowing.windows(prompt(example), [tokens])]
        except DataError as error:
            found = [str(error)] * len(located)
        else:
            found = [why for a in located if (why := _obstacle(a, tokens, stretches, longest))]
        findings += [Finding(Kind.OUT_OF_REACH, example.id, where, why) for why in found]
        answers += len(located)
    totals = {
        "answers": answers,
        "out_of_reach": len(findings),
        "share": len(findings) / max(answers, 1),
        "window": windowing.window,
        "overlap": windowing.overlap,
        "max_answer_tokens": longest,
    }
    return totals, findings


def _tags(folder: ModelFolder, examples: list[Example]) -> bool:
    """Whether the model has the tag head or, having no head, would be trained with it."""
    if folder.settings.plain and not folder.saved_for("QuestionAnswering"):
        return any(e.multi or any(len(a.spans) > 1 for a in e.answers or ()) for e in examples)
    return head_of(folder.settings).gives_all_answers


def _obstacle(
    answer: Answer, tokens: Tokens, stretches: list[range], longest: int | None
) -> str | None:
    fragments = [tokens.covering(*span) for span in answer.spans]
    place = f"the answer at {answer.spans[0][0]}"
    if not all(fragments):
        return f"{place} has no tokens"
    if longest is None:
        return None
    if (length := max(map(len, fragments))) > longest:
        return f"{place} has {length} tokens, and --max-answer-tokens is {longest}"
    first, last = min(f[0] for f in fragments), max(f[-1] for f in fragments)
    if not any(first in stretch and last in stretch for stretch in stretches):
        return f"{place} spreads over {last - first + 1} tokens, and no window holds them all"
    return None
