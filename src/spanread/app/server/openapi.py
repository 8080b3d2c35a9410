"""The OpenAPI description of `/v1/answers`, whose body FastAPI is not left to parse."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from spanread.app.server import schemas
from spanread.app.server.limits import Limits

_REFUSALS = {
    401: "The key is missing or wrong.",
    403: "The Host header or the origin is refused.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    503: "The queue is full.",
}


def description(limits: Limits) -> str:
    return (
        "Ask a document a question and get its exact words back. This server takes up to "
        f"{limits.body_mb} MB and {limits.questions:,} questions in a request, and lets "
        f"{limits.queue} requests wait in each lane."
    )


def describe_answers(document: dict[str, Any], limits: Limits, keyed: bool) -> None:
    shapes: list[type[BaseModel]] = [schemas.Example, schemas.Prediction, schemas.Failure]
    _, found = models_json_schema(
        [(shape, "validation") for shape in shapes], ref_template="#/components/schemas/{model}"
    )
    example, prediction, failure = ({"$ref": f"#/components/schemas/{s.__name__}"} for s in shapes)
    examples = {"type": "array", "items": example, "maxItems": limits.questions}
    predictions = {"type": "array", "items": prediction}
    sample = {"question": "Where does the kiln stand?", "context": "The kiln stands in Old Lowick."}
    replies = {
        200: ("A prediction for each example. In a list, some may have failed.", prediction),
        422: ("The request is faulty, or every example failed.", failure),
        500: ("Every example failed, and the server's model is at fault.", failure),
        502: ("Every example failed, and an LLM's endpoint is at fault.", failure),
    }
    responses = {
        status: {"description": text, "content": _json({"anyOf": [one, predictions]})}
        for status, (text, one) in replies.items()
    } | {
        status: {"description": text, "content": _json(failure)}
        for status, text in _REFUSALS.items()
    }
    options = schemas.Options.model_json_schema()["properties"]
    operation: dict[str, Any] = {
        "operationId": "answer",
        "summary": "Answer one example, or a list",
        "parameters": [
            {"name": name, "in": "query", "description": o["description"], "schema": o["anyOf"][0]}
            for name, o in options.items()
        ],
        "requestBody": {
            "required": True,
            "content": _json({"anyOf": [example, examples]}, example=sample),
        },
        "responses": {str(status): responses[status] for status in sorted(responses)},
    }
    document["paths"] = {"/v1/answers": {"post": operation}} | document["paths"]
    document["components"] = {"schemas": found["$defs"]}
    if keyed:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        operation["security"] = [{"key": []}]


def _json(schema: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"application/json": {"schema": schema, **more}}
