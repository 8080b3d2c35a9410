"""Middleware for access control, security headers and the request log."""

import asyncio
import hmac
import logging
import time
import traceback
from collections.abc import Container
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spanread.server.limits import KEY_VARIABLE, Refusal

logger = logging.getLogger(__name__)

_POLICY = (
    b"default-src 'self'%b; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    b"frame-ancestors 'none'"
)
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]
_STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


class Guard:
    """Every request needs the key, if there is one, but a GET that returns nothing of any user."""

    def __init__(self, app: ASGIApp, key: str | None, local: bool, paths: Container[str]) -> None:
        self._app, self._key, self._local, self._paths = app, key, local, paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 0

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                # Swagger UI starts from an inline script.
                policy = _POLICY % (b" 'unsafe-inline'" if scope["path"] == "/docs" else b"")
                added = *_HEADERS, (b"content-security-policy", policy)
                message["headers"] = [*message["headers"], *added]
            await send(message)

        refusal = None
        try:
            self._check(scope["method"], scope["path"], Headers(scope=scope))
            await self._app(scope, receive, reply)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:
            refusal = 503, "The server was stopped."
        except Refusal as error:
            refusal = error.status, str(error)
        except Exception as error:
            # An exception's message may quote a document, so only its frames are logged.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error("A request failed with %s:\n%s", type(error).__name__, frames)
            refusal = 500, "The server failed on this request. Its log says where."
        if refusal and not status:
            code, message = refusal
            response = JSONResponse({"error": message}, code, _STATUS_HEADERS.get(code))
            await response(scope, receive, reply)
        # A client may have put its text in a query or a path, so only known paths are named.
        path = getattr(scope.get("route"), "path", scope["path"])
        path = path if path in self._paths else "(another path)"
        milliseconds = 1000 * (time.perf_counter() - began)
        logger.info("%s %s %s %.0f ms", scope["method"], path, status or "gone", milliseconds)
        return None

    def _check(self, method: str, path: str, headers: Headers) -> None:
        if self._local and not is_loopback(_host_name(headers.get("host", ""))):
            raise Refusal(403, "This server answers only to localhost and loopback addresses.")
        if _cross_origin(method, headers):
            raise Refusal(403, "Calls from the pages of other origins are refused.")
        public = method in ("GET", "HEAD") and not path.startswith("/v1/")
        if self._key and not public:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            right = hmac.compare_digest(given.strip().encode("latin-1"), self._key.encode())
            if not (right and scheme.lower() == "bearer"):
                raise Refusal(
                    401, f"Send `Authorization: Bearer KEY`, with the server's {KEY_VARIABLE}."
                )


def _host_name(header: str) -> str:
    with suppress(ValueError):
        address = urlsplit(f"//{header}")
        if address.netloc == header and address.username is None:
            return address.hostname or ""
    return ""


def _cross_origin(method: str, headers: Headers) -> bool:
    """Prefer the browser's Sec-Fetch-Site header, since a proxy may have changed Host."""
    if site := headers.get("sec-fetch-site"):
        followed_link = method == "GET" and headers.get("sec-fetch-mode") == "navigate"
        return site not in ("same-origin", "none") and not followed_link
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")
