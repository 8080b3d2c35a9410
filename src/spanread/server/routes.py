"""The FastAPI application."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from typing import Any, TypeVar

from fastapi import Body, Depends, FastAPI, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.routing import Match, Route

from spanread.documents.loading import SUFFIXES
from spanread.errors import DataError
from spanread.reading.reader import BaseReader
from spanread.records import Prediction
from spanread.server import answers, collections, grid, page, schemas
from spanread.server import grid_forms as forms
from spanread.server.bodies import Bodies
from spanread.server.guard import Guard
from spanread.server.lanes import Lane, ReadingLanes
from spanread.server.limits import Limits, Refusal
from spanread.text.highlight import CSS
from spanread.text.values.types import KINDS

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
_Reply = Response | dict[str, Any]
_Job = Callable[[], _Reply]

_PAGES = {"index.html": "/", "grid.html": "/grid"}
_MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
_SAMPLE = {"question": "Where does the kiln stand?", "context": "The kiln stands in Old Lowick."}
_NAME, _DOCUMENTS = Path(), Body()
_OPTIONS, _EXAMPLES = Query(), Body(openapi_examples={"One example": {"value": _SAMPLE}})


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return schemas.to_json(content)


class _SelfParsingRoute(APIRoute):
    """FastAPI documents the endpoint's parameters, but passes it only the request.

    The endpoint parses the body itself, so that it can limit its size and time, and answer the
    good examples of a list that has faulty ones.
    """

    def get_route_handler(self) -> Callable[[Request], Any]:
        return self.endpoint


def create_app(
    reader: BaseReader,
    limits: Limits = Limits(),  # noqa: B008  (It is frozen.)
    *,
    key: str | None = None,
    local: bool = True,
    private: Sequence[str] = (),
    fixed: Sequence[collections.Collection] = (),
) -> FastAPI:
    """`local` checks the Host header. No reply gives the paths and addresses in `private`.

    The `fixed` collections are indexed now, and no request can change them.
    """
    app = FastAPIOffline(
        title="spanread",
        version=version("spanread"),
        description=(
            "Ask a document a question and get its exact words back. This server takes up to "
            f"{limits.body_mb} MB and {limits.questions:,} questions in a request, and lets "
            f"{limits.queue} requests wait in each lane."
        ),
        redoc_url=None,
        favicon_url="page/icon.svg",
        redirect_slashes=False,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        exception_handlers={HTTPException: _failure, DataError: _failure},
    )
    bodies = Bodies(limits)
    lanes = ReadingLanes(partial(answers.answer, reader, private), reader, limits.queue)
    file_lane = Lane(_call_each, 1, limits.queue, frees_memory=True)
    learning_lane = Lane(_call_each, 1, limits.queue, frees_memory=True)
    editing_lane = Lane(_call_each, 2, limits.queue)
    collection_lane = Lane(_call_each, 1, limits.queue, frees_memory=True)
    loaded = collections.Collections(reader, limits, fixed)
    learning = grid.Learning(reader, limits, private)

    async def answer(
        request: Request,
        options: schemas.Options = _OPTIONS,
        examples: schemas.Example | list[schemas.Example] = _EXAMPLES,
    ) -> Response:
        def reply(coming: Iterator[Prediction]) -> Response:
            predictions = list(coming)
            rows = [prediction.to_dict() for prediction in predictions]
            return Json(rows if listed else rows[0], answers.status(predictions, reader))

        async with bodies.read(request) as body:
            query = request.query_params
            questions, listed = await _parsed(answers.parse, body, query, limits, loaded)
            return await lanes.run(answers.Task(questions, reply), request)

    async def list_collections(request: Request) -> Response:
        return Json([collection.describe() for collection in loaded.all()])

    async def get_collection(request: Request, name: str = _NAME) -> Response:
        if not (collection := loaded.get(request.path_params["name"])):
            raise Refusal(404, collections.UNKNOWN)
        return Json(collection.describe())

    async def put_collection(
        request: Request, name: str = _NAME, documents: schemas.NewCollection = _DOCUMENTS
    ) -> Response:
        def put() -> Response:
            collection = collections.parse(request.path_params["name"], body)
            status, reply = 200 if loaded.get(collection.name) else 201, collection.describe()
            if problem := loaded.put(collection):
                reply["warning"] = answers.redacted(private, problem)
            return Json(reply, status)

        async with bodies.read(request) as body:
            return await collection_lane.run(put, request)

    async def delete_collection(request: Request, name: str = _NAME) -> Response:
        def delete() -> Response:
            loaded.delete(request.path_params["name"])
            return Response(status_code=204)

        async with bodies.read(request):
            return await collection_lane.run(delete, request)

    async def page_answers(request: Request) -> Response:
        async def lines() -> AsyncIterator[bytes]:
            async with bodies.read(request) as body:
                form = await _parsed(page.parse, body, limits)
                async for update in page.updates(form, reader, partial(lanes.run, request=request)):
                    yield schemas.to_json(update) + b"\n"

        return await _streamed(lines())

    async def page_file(request: Request) -> Response:
        async with bodies.read(request) as body:
            suffix = request.query_params.get("suffix", "")
            return await file_lane.run(partial(page.open_file, body, suffix, limits), request)

    def add_grid_route(work: Callable[[M], _Reply], schema: type[M], lane: Lane[_Job]) -> None:
        async def endpoint(request: Request) -> Response:
            async with bodies.read(request) as body:
                return await lane.run(lambda: work(forms.parse(schema, body)), request)

        app.add_route(f"/page/grid/{work.__name__}", endpoint, ["POST"])

    @app.get("/health", operation_id="health", summary="Whether the server is up")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    def add_api_route(method: str, path: str, endpoint: Callable[..., Any], summary: str) -> None:
        responses = schemas.RESPONSES[endpoint.__name__]
        app.router.add_api_route(
            path,
            endpoint,
            methods=[method],
            operation_id=endpoint.__name__,
            summary=summary,
            status_code=min(map(int, responses)),
            responses=responses,
            dependencies=[Depends(HTTPBearer(scheme_name="key"))] if key else [],
            route_class_override=_SelfParsingRoute,
        )

    add_api_route("POST", "/v1/answers", answer, "Answer one example, or a list")
    add_api_route("GET", "/v1/collections", list_collections, "List the collections")
    add_api_route("GET", "/v1/collections/{name}", get_collection, "Describe a collection")
    add_api_route("PUT", "/v1/collections/{name}", put_collection, "Load a collection")
    add_api_route("DELETE", "/v1/collections/{name}", delete_collection, "Delete a collection")
    app.add_route("/page/answers", page_answers, ["POST"])
    app.add_route("/page/file", page_file, ["POST"])
    add_grid_route(grid.fields, forms.FieldsForm, editing_lane)
    add_grid_route(grid.questions, forms.FieldsForm, editing_lane)
    add_grid_route(grid.cell, forms.CellForm, editing_lane)
    for work in grid.review, grid.csv, grid.xlsx:
        add_grid_route(work, forms.TableForm, editing_lane)
    add_grid_route(learning.row, forms.RowForm, learning_lane)
    add_grid_route(learning.learn, forms.LearnForm, learning_lane)
    add_grid_route(learning.model, forms.VisitorForm, learning_lane)
    add_grid_route(learning.forget, forms.VisitorForm, learning_lane)
    app.router.routes.extend(_static_routes())
    paths = {getattr(route, "path", "") for route in app.routes}
    app.add_middleware(Guard, key=key, local=local, paths=paths)
    return app


def _static_routes() -> Iterator[Route]:
    for file in (files(__package__) / "static").iterdir():
        if kind := _MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            content = CSS * (file.name == "page.css") + file.read_text("utf-8")
            content = content.replace("{suffixes}", ",".join(SUFFIXES))
            content = content.replace("{types}", "".join(f"<option>{k}</option>" for k in KINDS))
            path = _PAGES.get(file.name, f"/page/{file.name}")
            yield Route(path, Response(content, media_type=kind), methods=["GET"])


def _call_each(jobs: list[_Job]) -> list[Response]:
    replies = (job() for job in jobs)
    return [reply if isinstance(reply, Response) else Json(reply) for reply in replies]


async def _parsed(parse: Callable[..., T], body: bytearray, *more: Any) -> T:
    """A small body is parsed in less time than it takes to hand it to a thread."""
    if len(body) < 5000:
        return parse(body, *more)
    return await asyncio.to_thread(parse, body, *more)


async def _streamed(lines: AsyncIterator[bytes]) -> Response:
    """The reply starts once the first line is ready, so that a refusal still gets its status."""
    first = await anext(lines)

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for line in lines:
            yield line

    # The header keeps nginx from holding the lines back.
    return StreamingResponse(whole(), 200, {"X-Accel-Buffering": "no"}, "application/x-ndjson")


async def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        headers = dict(error.headers or {})
        if "Allow" in headers:  # Starlette gives the methods of only the path's first route.
            routes = [r for r in request.app.routes if r.matches(request.scope)[0] is Match.PARTIAL]
            if methods := {method for route in routes for method in route.methods}:
                headers["Allow"] = ", ".join(sorted(methods))
        return Json({"error": f"{error.detail}. See /docs."}, error.status_code, headers)
    return Json({"error": str(error)}, 422)
