"""The question as a model is shown it."""

from spanread.records import Example


def prompt(example: Example) -> str:
    """The question, after the document's title if every answer is wanted."""
    titled = example.multi and example.title
    return f"{example.title}\n{example.question}" if titled else example.question
