"""`spanread ask`."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import click

import spanread
from spanread.cli.data_options import (
    json_option,
)
from spanread.cli.display import show_answers, show_unlocated
from spanread.cli.reading_options import reading_options
from spanread.cli.terminal import tell
from spanread.errors import DataError
from spanread.records import Document, Example

_STDIN = "-"


@click.command("ask")
@click.argument("question")
@click.argument("paths", nargs=-1, metavar="[FILE|FOLDER|-]...")
@click.option("--text", "texts", multiple=True, help="Text to read, given here. Repeatable.")
@click.option("--choice", "choices", multiple=True, help="An option to choose among. Repeatable.")
@json_option
@reading_options
def command(
    question: str,
    paths: tuple[str, ...],
    texts: tuple[str, ...],
    choices: tuple[str, ...],
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Answer one question in a document's own words.

    Reads .txt, .md, .pdf, .docx and .html files, folders of them, --text, or standard input.
    Several documents give one ranking. A yes/no question gets a verdict and its sentence.

    \b
    Examples:
      spanread ask "When does the lease end?" lease.pdf
      spanread ask "Which data sets are used?" papers/ --top-k 5
      spanread ask "Who signed?" --text "Signed by the tenant." --json
      spanread ask "Is smoking allowed?" lease.pdf
      spanread ask "Who pays for water?" lease.pdf --choice tenant --choice landlord
      cat notes.txt | spanread ask "What was prescribed?"
      spanread ask "Who pays?" lease.pdf --llm http://localhost:8080/v1 --model NAME
    """

    if not question.strip():
        raise DataError('The question is empty. Put it first: spanread ask "When?" notes.txt')
    documents, unread = _documents(paths, texts)
    example = Example(
        id="1", question=question, documents=tuple(documents), choices=list(choices) or None
    )
    (prediction,) = spanread.Reader.load(**reading).predict([example])
    if as_json:
        click.echo(json.dumps(prediction.to_dict(), ensure_ascii=False))
    if prediction.error is not None:
        raise DataError(prediction.error)
    if not as_json:
        click.echo(show_answers(prediction, documents))
    if prediction.unlocated:
        tell(show_unlocated(prediction.unlocated))
    if unread:
        raise DataError(f"{unread} of the {unread + len(documents)} documents could not be read.")


def _documents(paths: tuple[str, ...], texts: tuple[str, ...]) -> tuple[list[Document], int]:
    """The texts to read, and the number of files that failed while others could be read."""
    if not paths and not texts:
        if sys.stdin is None or sys.stdin.isatty():
            raise DataError("There is nothing to read. Give a file, a folder or --text.")
        paths = (_STDIN,)
    alone = len(paths) + len(texts) == 1
    documents = [Document(text, None if alone else n) for n, text in enumerate(texts)]
    if not paths:
        return documents, 0

    from spanread.documents.loading import find_documents, read_document, read_stream

    if _STDIN in paths:
        piped = read_stream(sys.stdin.buffer, "Standard input", ".txt").text
        if alone and not piped:
            raise DataError("There is nothing to read. Give a file, a folder or --text.")
        documents.append(Document(piped, None if alone else _STDIN))
    for name in paths:
        # A text given without --text is often too long for pathlib even to test.
        if name != _STDIN and not os.path.exists(name):  # noqa: PTH110
            raise DataError(
                f"{name} does not exist. Give a file or a folder, or text after --text."
            )
    problems = []
    for path in find_documents([Path(path) for path in paths if path != _STDIN]):
        try:
            documents.append(read_document(path))
        except DataError as error:
            problems.append(error)
    for problem in problems if documents else problems[:-1]:
        tell(f"Error: {problem}")
    if not documents:
        raise problems[-1]
    return documents, len(problems)
