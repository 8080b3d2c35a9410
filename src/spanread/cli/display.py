"""Formatting answers and scores for the terminal."""

import re
from collections.abc import Mapping, Sequence

import click

from spanread.cli.terminal import printable
from spanread.records import Answer, Document, Prediction, Span
from spanread.text.highlight import highlight
from spanread.text.sentences import sentences_shown


def show_answers(prediction: Prediction, documents: Sequence[Document]) -> str:
    """Each answer, its sentence and where it is. click.echo drops the colours for a pipe."""
    if not prediction.answers:
        return "No answer."
    texts = {document.name: document.text for document in documents}
    blocks = []
    for rank, answer in enumerate(prediction.answers, 1):
        number = f"{rank}. " if len(prediction.answers) > 1 else ""
        lines = [number + click.style(_one_line(answer.value or answer.text), bold=True)]
        if answer.spans:
            text = texts[answer.document]
            for within in sentences_shown(text, answer.spans, apart=answer.generated):
                lines.append(_in_sentence(text, answer, within))
        elif answer.generated:
            lines.append("No evidence for this was found in the text.")
        lines.append(click.style(_one_line(", ".join(answer.details)), dim=True))
        blocks.append("\n   ".join(lines))
    return "\n\n".join(blocks)


def show_unlocated(count: int) -> str:
    were = "were" if count > 1 else "was"
    return f"Warning: {count:,} of the LLM's quotations could not be located, and {were} left out."


def echo_scores(
    title: str,
    scores: Mapping[str, float],
    calibration_error: float | None = None,
    notes: Mapping[str, str] | None = None,
) -> None:
    """Print a title and a column of scores, with any note beside its score."""
    if scores:
        click.echo(title)
    for name, value in scores.items():
        click.echo(f"  {name:<26}{value:6.2f}{(notes or {}).get(name, '')}")
    if calibration_error is not None:
        click.echo(f"  {'calibration error':<26}{calibration_error:6.3f}")


def _in_sentence(text: str, answer: Answer, within: Span) -> str:
    pieces = highlight(text, answer.spans, within=within)
    # The marks show the answer where there is no colour.
    return "".join(
        click.style(f"[[{_one_line(part)}]]", fg="green", bold=True) if marked else _one_line(part)
        for part, marked in pieces
    )


def _one_line(text: str) -> str:
    return printable(re.sub(r"\s+", " ", text))
