"""One wrong example, with its gold and predicted answers overlaid on the text."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from spanread.metrics.accuracy import chosen
from spanread.metrics.base import Predicted
from spanread.metrics.mistakes import ErrorType, Faults
from spanread.metrics.scored import Scored
from spanread.records import Answer, Document, Example, Span
from spanread.text.highlight import Mark, escape, excerpts, to_html
from spanread.text.locate import locate

_MOST_LISTED, _MOST_DOCUMENTS = 12, 3
_LONGEST_LINE, _LONGEST_LIST, _LONGEST_EXCERPT = 300, 400, 1500
_MARGIN = 200


class _Graded(NamedTuple):
    answer: Answer
    fault: ErrorType | None = None


def clipped(text: str) -> str:
    """Escaped text that is cut, and says so, if it is too long for a line or two."""
    rest = len(text) - _LONGEST_LINE
    if rest < 50:
        return f"<bdi>{escape(text)}</bdi>"
    return f"<bdi>{escape(text[:_LONGEST_LINE])}</bdi><small>… {rest:,} more characters</small>"


def slug(kind: ErrorType) -> str:
    return kind.replace(" ", "-")


def card(scored: Scored, other: Scored | None, at: int) -> str:
    example, found, mistake = scored.examples[at], scored.answers[at], scored.mistakes[at]
    gold, predicted = _graded(example.answers, mistake.gold), _graded(found, mistake.predicted)
    rows = {"Gold": gold, "Predicted": None if found is None else predicted}
    if other:
        theirs = other.answers[at]
        rows["Compared"] = None if theirs is None else [_Graded(answer) for answer in theirs]
    if example.choices:
        rows["Gold"] = [_Graded(Answer("", choice=example.label))]
        gold, predicted = [], []
    several = scored.metric.wants_all(example)
    listed = "".join(
        f'<dt class="{name.lower()}"><span>{name}</span></dt>'
        f"<dd>{_listed(example, answers, several)}</dd>"
        for name, answers in rows.items()
    )
    if example.choices:
        listed += f"<dt>Options</dt><dd>{_options(example, found)}</dd>"
    kinds = "".join(f'<span class="kind">{kind}</span>' for kind in mistake.kinds)
    overlays = _overlays(example.sources, gold, predicted, scored.metric.positional)
    return (
        f'<article class="{" ".join(map(slug, mistake.kinds))}">'
        f"<header><h3>{clipped(example.question)}</h3>{kinds}</header><dl>{listed}</dl>"
        f"{''.join(overlays)}<footer>{clipped(example.id)}</footer></article>"
    )


def _graded(answers: Predicted, faults: Faults) -> list[_Graded]:
    """The distinct answers, the wrong ones first and then the most confident."""
    pairs = zip(answers or (), faults, strict=True)
    distinct = {(answer.text, *answer.spans): _Graded(answer, fault) for answer, fault in pairs}
    return sorted(distinct.values(), key=lambda one: (not one.fault, -(one.answer.score or 0)))


def _listed(example: Example, answers: list[_Graded] | None, with_faults: bool) -> str:
    if not answers:
        return "<i>missing or failed</i>" if answers is None else "<i>no answer</i>"
    items, length = [], 0
    for answer, fault in answers[:_MOST_LISTED]:
        text = answer.text or " ".join(example.sources[0].text[a:b] for a, b in answer.spans)
        if example.choices and (named := chosen(example, answer)):
            text = example.choices[named[0]]
        details = f"<small>{escape(', '.join(answer.details))}</small>" if answer.details else ""
        verdict = f'<small class="fault">{fault}</small>' if fault and with_faults else ""
        items.append(f"<li>{clipped(text)}{details}{verdict}</li>")
        if (length := length + len(text)) > _LONGEST_LIST and not example.choices:
            break
    if rest := answers[len(items) :]:
        wrong = sum(bool(one.fault) for one in rest) * with_faults
        of_which = f", {wrong:,} of them with errors" if wrong else ""
        items.append(f"<li><small>and {len(rest):,} more{of_which}</small></li>")
    return f"<ul>{''.join(items)}</ul>"


def _options(example: Example, found: Predicted) -> str:
    """The options in order. If there are too many to list, the gold and chosen ones stay."""
    choices = example.choices or []
    roles = dict.fromkeys(chosen(example, found[0])[:1] if found else (), "chosen")
    roles[example.label or 0] = "gold"
    shown = sorted([*(roles | dict.fromkeys(range(len(choices))))][:_MOST_LISTED])
    items = [
        f'<li value="{at + 1}">{clipped(choices[at])}'
        + (f'<small class="{roles[at]}">{roles[at]}</small></li>' if at in roles else "</li>")
        for at in shown
    ]
    rest = len(choices) - len(shown)
    return f"<ol>{''.join(items)}</ol>" + f"<small>and {rest:,} more</small>" * bool(rest)


def _overlays(
    sources: Sequence[Document], gold: list[_Graded], predicted: list[_Graded], positional: bool
) -> Iterator[str]:
    """Each document that has a mark, or else the first. Excerpts go to wrong answers first."""
    sides: dict[Literal["gold", "predicted"], list[_Graded]]
    sides = {"gold": gold, "predicted": predicted}
    by_priority = sorted(
        (not fault, rank, kind, answer)
        for kind, answers in sides.items()
        for rank, (answer, fault) in enumerate(answers)
    )
    anchors = [one.answer.spans[0][0] for one in gold + predicted if one.answer.spans]
    marks: dict[int, list[Mark]] = {}
    ambiguous = not_found = 0
    for _, rank, kind, answer in by_priority:
        source, spans = _own_spans(sources, answer, positional)
        if not spans and rank < _MOST_LISTED:
            source, places = _search(sources, answer.text, anchors[:_MOST_LISTED] or [0])
            ambiguous, not_found = ambiguous + (len(places) > 1), not_found + (not places)
            spans = places[:1]
        if spans:
            number = rank + 1 if len(spans) > 1 else None
            marks.setdefault(source, []).append(Mark(spans, kind, number, kind))
    drawn = list(marks)[:_MOST_DOCUMENTS] or [0]
    for source in drawn:
        yield _excerpt(sources[source], marks.get(source, []))
    remarks = {
        "Answers without offsets, marked at one of several places": ambiguous,
        "Answers that are not in the text": not_found,
        "Documents not shown": len(sources) - len(drawn),
    }
    if remark := " ".join(f"{what}: {count:,}." for what, count in remarks.items() if count):
        yield f'<p class="remark">{remark}</p>'


def _excerpt(document: Document, marks: list[Mark]) -> str:
    text, name = document.text, document.name
    spans = [span for mark in marks for span in mark.spans]
    margin = _MARGIN if spans and len(text) > _LONGEST_EXCERPT else _LONGEST_EXCERPT
    name = f"text {name + 1}" if isinstance(name, int) else name
    heading = f"<h4>{clipped(name)}</h4>" if name else ""
    return heading + to_html(text, marks, excerpts(text, spans, margin, _LONGEST_EXCERPT))


def _own_spans(
    sources: Sequence[Document], answer: Answer, trusted: bool
) -> tuple[int, list[Span]]:
    """An answer's own spans, in the document where they hold its text."""
    for at in sorted(range(len(sources)), key=lambda at: sources[at].name != answer.document):
        quoted = " ".join(sources[at].text[start:end] for start, end in answer.spans)
        if trusted or answer.generated or quoted == answer.text:
            return at, answer.spans
    return 0, []


def _search(sources: Sequence[Document], text: str, anchors: list[int]) -> tuple[int, list[Span]]:
    """The first document that has `text`, and the places there, the nearest to an anchor first."""
    for at, source in enumerate(sources):
        if places := locate(source.text, text):
            return at, sorted(places, key=lambda span: min(abs(span[0] - a) for a in anchors))
    return 0, []
