"""Answers as a terminal shows them."""

import re
from collections.abc import Sequence

import click

from spanread.cli.terminal import printable
from spanread.records import Answer, Document, Prediction, Span
from spanread.text.highlight import highlight
from spanread.text.shown import sentences_shown


def show_answers(prediction: Prediction, documents: Sequence[Document]) -> str:
    """Each answer, its sentence and where it is. click.echo drops the colours for a pipe."""
    if not prediction.answers:
        return "No answer."
    texts = {document.name: document.text for document in documents}
    blocks = []
    for rank, answer in enumerate(prediction.answers, 1):
        number = f"{rank}. " if len(prediction.answers) > 1 else ""
        lines = [number + click.style(_one_line(answer.text), bold=True)]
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


def _in_sentence(text: str, answer: Answer, within: Span) -> str:
    pieces = highlight(text, answer.spans, within=within)
    # The marks show the answer where there is no colour.
    return "".join(
        click.style(f"[[{_one_line(part)}]]", fg="green", bold=True) if marked else _one_line(part)
        for part, marked in pieces
    )


def _one_line(text: str) -> str:
    return printable(re.sub(r"\s+", " ", text))
