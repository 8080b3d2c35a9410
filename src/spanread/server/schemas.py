"""The schemas that validate requests, and that document requests and replies."""

import json
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, SkipValidation, ValidationError

from spanread.errors import DataError
from spanread.server.limits import Limits, Refusal

M = TypeVar("M", bound=BaseModel)

Choices = Annotated[list[str], Field(max_length=1000, fail_fast=True)]
Contexts = Annotated[list[str], Field(max_length=10_000, fail_fast=True)]


class Options(BaseModel):
    """How to read. What is left out is as the server was started."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    top_k: int | None = Field(None, ge=1, le=100, description="Give up to this many answers.")
    always_answer: bool | None = Field(None, description='Never say "no answer".')
    all_answers: bool | None = Field(None, description="Give every answer above the threshold.")
    exact: bool | None = Field(None, description="Read every token.")
    threshold: float | None = Field(None, ge=0, le=1, description="The lowest score to keep.")
    max_answer_tokens: int | None = Field(None, ge=1, le=256, description="The longest answer.")

    def given(self) -> dict[str, Any]:
        return self.model_dump(include=set(Options.model_fields), exclude_none=True)


class Example(Options):
    """One question. Its reading options override the query's, and its labels are ignored."""

    model_config = ConfigDict(extra="ignore")

    question: str = Field(min_length=1, examples=["Where does the kiln stand?"])
    context: str | Contexts | None = Field(
        None,
        description="The text, or several texts for one ranking.",
        examples=["The kiln stands in Old Lowick."],
    )
    collection: str | None = Field(None, description="A collection to ask, in place of `context`.")
    id: str | int | None = Field(None, description="Comes back in the prediction.")
    choices: Choices | None = Field(
        None, validation_alias=AliasChoices("choices", "options", "choice")
    )
    multi: bool | None = Field(None, description="All the answers are wanted.")
    title: str | None = None
    type: str | None = Field(
        None, description='"yes/no" asks for a verdict and "text" for a quotation, in any wording.'
    )


class Answer(BaseModel):
    text: str
    spans: list[tuple[int, int]] = Field(
        [], description="Each fragment's half-open offsets, in code points (not UTF-16 units)."
    )
    value: str | None = Field(
        None, description='What the words mean: for a yes/no question, "yes" or "no".'
    )
    score: float | None = None
    choice: int | None = Field(
        None, description="The chosen option's position, from 0. Any `spans` are its evidence."
    )
    document: str | int | None = Field(
        None, description="Its document's name in a collection, or else its position."
    )
    page: int | None = Field(None, description="Its page, from 1, if the text has pages.")
    ocr: bool = Field(False, description="It is on a scanned page, and may have been misread.")
    generated: bool = Field(False, description="An LLM's own words; `spans` is its evidence.")
    rival: bool = Field(False, description="The text also supports another answer in this list.")
    sentence: str | None = Field(None, description="The sentence that holds it, for a citation.")
    sentence_span: tuple[int, int] | None = Field(None, description="The offsets of `sentence`.")
    meta: dict[str, Any] = Field({}, description="Its document's metadata, in a collection.")


class Prediction(BaseModel):
    id: str
    answers: list[Answer] = Field([], description='Best first. Empty for "no answer".')
    read: float | None = Field(None, description="The share of the text that was read.")
    unlocated: int = Field(0, description="An LLM's quotations that are not in the text.")
    error: str | None = Field(None, description="In place of `answers`, if the example failed.")


class Document(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str
    name: str | None = Field(None, max_length=1000, description="Such as its file's name.")
    title: str | None = Field(None, max_length=1000)
    meta: dict[str, Any] | None = Field(None, description="Comes back on each of its answers.")


class NewCollection(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # Each is validated apart, so that an error can give its position.
    documents: list[SkipValidation[str | Document]] = Field(
        min_length=1,
        max_length=100_000,
        examples=[[{"name": "kiln.txt", "text": "The kiln stands in Old Lowick."}]],
    )


class Collection(BaseModel):
    name: str
    documents: int
    characters: int
    bytes: int = Field(description="What it counts towards the server's limit.")
    fixed: bool = Field(description="It is from --documents, and cannot be changed.")
    unread: list[str] = Field(description="The files in its folder that could not be read.")
    warning: str | None = Field(None, description="After a PUT, why a trial question failed.")


class Failure(BaseModel):
    error: str


def _responses(*own: tuple[int, Any, str]) -> dict[int | str, dict[str, Any]]:
    """A route's own responses, and the refusals that any route may give."""
    shared = [
        (401, Failure, "The key is missing or wrong."),
        (403, Failure, "The Host header or the origin is refused."),
        (408, Failure, "The body came too slowly."),
        (413, Failure, "The body is too large."),
        (422, Failure, "The request is faulty."),
        (503, Failure, "The queue is full."),
    ]
    rows = sorted([*shared, *own], key=lambda row: row[0])
    return {status: {"model": model, "description": words} for status, model, words in rows}


_FAILED = Failure | list[Prediction]
_UNKNOWN = 404, Failure, "There is no such collection."
_FIXED = 409, Failure, "The collection is from --documents."
RESPONSES = {
    "answer": _responses(
        (200, Prediction | list[Prediction], "A prediction for each example. Some may be errors."),
        (422, _FAILED, "The request is faulty, or every example failed."),
        (500, _FAILED, "The server or its model is at fault."),
        (502, _FAILED, "Every example failed, and an LLM's endpoint is at fault."),
    ),
    "list_collections": _responses((200, list[Collection], "The collections, by name.")),
    "get_collection": _responses((200, Collection, "The collection."), _UNKNOWN),
    "put_collection": _responses(
        (200, Collection, "It has replaced the collection of that name."),
        (201, Collection, "It is ready for questions."),
        (404, Failure, "The name has a slash in it."),
        (413, Failure, "The body is too large, or there is no room for the collection."),
        _FIXED,
    ),
    "delete_collection": _responses((204, None, "It is deleted."), _UNKNOWN, _FIXED),
}


def to_json(content: Any) -> bytes:
    # A lone surrogate has no UTF-8. It is written as \ud800, which is also its JSON.
    return json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")


def parse_json(body: bytearray) -> Any:
    try:
        return json.loads(body)
    except json.JSONDecodeError as error:
        fault = f"is not JSON ({error.msg.removesuffix(' at')} at character {error.pos})"
    except UnicodeDecodeError:
        fault = "is not UTF-8"
    except (ValueError, RecursionError):
        fault = "is nested too deeply, or holds a number too long, to be read"
    raise Refusal(422, f"The body {fault}.")


def checked(schema: type[M], value: Any, strict: bool = True) -> M:
    """`value` as a `schema`, or a DataError that names the field and quotes none of the text."""
    if not isinstance(value, dict):
        raise DataError('it is not an object. Send {"question": "...", "context": "..."}.')
    try:
        return schema.model_validate(value, strict=strict)
    except ValidationError as error:
        raise DataError(_error_message(error.errors(include_input=False))) from None


def _error_message(errors: Iterable[Any]) -> str:
    fields: dict[str, list[str]] = {}
    for error in errors:
        name = str(error["loc"][0])[:40] if error["loc"] else "a field's name"
        if error["msg"] not in (messages := fields.setdefault(name, [])):
            messages.append(error["msg"])
    return " ".join(f"{name}: {', or: '.join(why)}." for name, why in list(fields.items())[:5])


def limit_questions(count: int, limits: Limits) -> None:
    if count > limits.questions:
        raise Refusal(
            422,
            f"The request has {count:,} questions, and this server's limit is "
            f"{limits.questions:,}. Send them in parts, or start it with a higher --max-questions.",
        )
