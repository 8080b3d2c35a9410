"""The worst errors of each kind, and those in which the label may be at fault."""

import numpy as np

from spanread.metrics.mistakes import MEANINGS, ErrorType
from spanread.metrics.scored import Scored
from spanread.report.cards import card, slug

_MOST_OF_A_KIND, _MOST_SUSPECTS, _UNFOLDED = 100, 100, 3
# A confident answer counts against a label only if enough such answers were seen to be right.
_CONFIDENT, _FEWEST_CONFIDENT, _RELIABLE = 0.9, 20, 0.9


def kinds_of_error(scored: Scored) -> str:
    meanings = {kind: MEANINGS[kind] for kind in scored.kinds}
    if scored.examples[0].choices and ErrorType.MISSED in meanings:
        meanings[ErrorType.MISSED] = "No option was chosen."
    listed = "".join(
        f'<dt><span class="kind">{kind}</span></dt><dd>{meaning}</dd>'
        for kind, meaning in meanings.items()
    )
    return (
        '<p class="lead">An example has errors if the metric gives it less than full marks. The '
        f'gold answers are the labels in the data.</p><dl class="kinds">{listed}</dl>'
    )


def worst_errors(scored: Scored, other: Scored | None) -> str:
    """Radio buttons filter the list through the style sheet, so no script is needed."""
    mistakes = scored.mistakes
    if not mistakes:
        return '<p class="empty">Every example is right.</p>'
    # Shuffled, so that equally bad errors come from all through the data and not from its start.
    ranked = np.random.default_rng(0).permutation(list(mistakes)).tolist()
    ranked.sort(key=lambda at: (-round(mistakes[at].loss, 6), -_wrong_confidence(scored, at)))
    groups = {slug(k): [at for at in ranked if k in mistakes[at].kinds] for k in scored.kinds}
    shown = {at for rows in groups.values() for at in rows[:_MOST_OF_A_KIND]}
    buttons, counts = [], []
    for name, rows in ({"all": ranked} | groups).items():
        buttons.append(
            f'<input type="radio" name="kind" id="{name}"{" checked" * (name == "all")}>'
            f'<label for="{name}">{name.replace("-", " ")} <b>{len(rows):,}</b></label>'
        )
        counts.append(
            f'<p class="count {name}">Showing {len(shown.intersection(rows)):,} of '
            f"{len(rows):,} examples with errors, the costliest first.</p>"
        )
    cards = _cards(scored, other, [at for at in ranked if at in shown])
    return f'<div class="filter">{"".join([*buttons, *counts, *cards])}</div>'


def label_errors(scored: Scored, other: Scored | None) -> str:
    if reason := scored.without_confidence:
        return f'<p class="empty">{reason} This list needs a confidence for each answer.</p>'
    scores, right = scored.verdicts
    confident = right[scores >= _CONFIDENT]
    summary = (
        f"Answers that score {_CONFIDENT} or more: {confident.size:,}, of which "
        f"{int(confident.sum()):,} match their labels."
    )
    if confident.size < _FEWEST_CONFIDENT or confident.mean() < _RELIABLE:
        return (
            '<p class="empty">This run cannot tell wrong labels from wrong answers. '
            f"{summary} A confident answer counts against a label only if there are "
            f"{_FEWEST_CONFIDENT} or more, and {_RELIABLE:.0%} of them match.</p>"
        )
    suspects = [at for at in scored.mistakes if _contradicted(scored, other, at)]
    if not suspects:
        return f'<p class="empty">{summary} None gives a reason to doubt a label.</p>'
    suspects.sort(key=lambda at: -_wrong_confidence(scored, at))
    cards = _cards(scored, other, suspects[:_MOST_SUSPECTS])
    rest = cards[_UNFOLDED:]
    return (
        f'<p class="lead">{summary} So where such an answer is wholly unlike the label, the '
        f"label is worth checking, though the model may be the one that is wrong. Showing "
        f"{len(cards):,} of {len(suspects):,} examples, the surest first. "
        "Mend labels with <code>--corrections</code>.</p>"
        + "".join(cards[:_UNFOLDED])
        + (f"<details><summary>{len(rest)} more</summary>{''.join(rest)}</details>" if rest else "")
    )


def _contradicted(scored: Scored, other: Scored | None, at: int) -> bool:
    """Whether a confident answer is wholly apart from a label that no compared system matches."""
    pairs = zip(scored.answers[at] or (), scored.mistakes[at].predicted, strict=True)
    return (other is None or at in other.mistakes) and any(
        fault in (ErrorType.SPURIOUS, ErrorType.WRONG_OPTION) and (answer.score or 0) >= _CONFIDENT
        for answer, fault in pairs
    )


def _wrong_confidence(scored: Scored, at: int) -> float:
    """The highest score of an example's wrong answers."""
    pairs = zip(scored.answers[at] or (), scored.mistakes[at].predicted, strict=True)
    return max((answer.score or 0 for answer, fault in pairs if fault), default=0)


def _cards(scored: Scored, other: Scored | None, rows: list[int]) -> list[str]:
    # Made in the data's order, because `locate` remembers the last document that it searched.
    made = {at: card(scored, other, at) for at in sorted(rows)}
    return [made[at] for at in rows]
