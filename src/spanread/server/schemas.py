"""The schemas that validate requests, and that document requests and replies."""

import json
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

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
    context: str | Contexts = Field(
        description="The text, or several texts for one ranking.",
        examples=["The kiln stands in Old Lowick."],
    )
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
    document: str | int | None = Field(None, description="The position of its text, in a list.")
    page: int | None = Field(None, description="Its page, from 1, if the text has pages.")
    ocr: bool = Field(False, description="It is on a scanned page, and may have been misread.")
    generated: bool = Field(False, description="An LLM's own words; `spans` is its evidence.")
    rival: bool = Field(False, description="The text also supports another answer in this list.")


class Prediction(BaseModel):
    id: str
    answers: list[Answer] = Field([], description='Best first. Empty for "no answer".')
    read: float | None = Field(None, description="The share of the text that was read.")
    unlocated: int = Field(0, description="An LLM's quotations that are not in the text.")
    error: str | None = Field(None, description="In place of `answers`, if the example failed.")


class Failure(BaseModel):
    error: str


_FAILED = Failure | list[Prediction]
RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": model, "description": description}
    for status, model, description in [
        (200, Prediction | list[Prediction], "A prediction for each example. Some may be errors."),
        (401, Failure, "The key is missing or wrong."),
        (403, Failure, "The Host header or the origin is refused."),
        (408, Failure, "The body came too slowly."),
        (413, Failure, "The body is too large."),
        (422, _FAILED, "The request is faulty, or every example failed."),
        (500, _FAILED, "The server or its model is at fault."),
        (502, _FAILED, "Every example failed, and an LLM's endpoint is at fault."),
        (503, Failure, "The queue is full."),
    ]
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
