"""A thread-safe chat completions client, with retries and the classification of errors."""

import json
import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from itertools import product
from threading import Event
from time import monotonic, time
from typing import Any

import openai

from spanread.errors import SpanreadError
from spanread.llm import prompts
from spanread.llm.address import KEY, base_url, is_openai, key_for
from spanread.llm.failures import EndpointError, ReplyError, RequestError, TooLongError
from spanread.llm.prompts import Prompt

log = logging.getLogger("spanread")

FIRST_WAIT, _LONGEST_WAIT = 0.5, 120
# Seven retries with exponential backoff outlast a per-minute rate limit.
_RETRIES, _RETRIES_WHEN_LIMITED = 3, 7
_SHORTEST_SECRET, _SHOWN_CHARACTERS = 8, 300

# Other headers come from OPENAI_ variables, and must not be sent to another host.
_PLAIN_HEADER = re.compile(
    r"host|connection|accept.*|content-.*|user-agent|x-stainless-raw-response", re.I
)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|too (long|large)|too many tokens|maximum.{0,30}tokens"
    r"|max(imum)?[ _]model[ _]len|range of input length"
    r"|max_(completion_)?tokens must be at least 1",  # vLLM, when the prompt leaves no room.
    re.I,
)
_FLAGGED = re.compile(r"flagged|moderation|guardrail|content[ _](policy|filter)", re.I)
_NO_MODEL = re.compile(
    r"model.{0,200}(not[ _]found|not exist|not a valid)|(invalid|unknown|no such) model"
    r"|pinned to|api key not valid",
    re.I,
)
_NO_QUOTA = "insufficient_quota"
# The status that an error stands for, if it comes inside an HTTP 200 with no number of its own.
_STATUSES = {
    "invalid_api_key|authentication": 401,
    f"rate.?limit|{_NO_QUOTA}": 429,
    f"invalid_request|{_TOO_LONG.pattern}": 400,
}
_HARMLESS_MESSAGES = [
    {"role": "system", "content": "Reply with one word."},
    {"role": "user", "content": "<document>\nGood morning.\n</document>"},
]


class _StatusError(Exception):
    """An error that the server reported. Its arguments are the HTTP status and the body."""


class Endpoint:
    def __init__(self, url: str, model: str) -> None:
        self.url, self.model = base_url(url), model
        self._variable, self._key = key_for(self.url)
        self._is_openai = is_openai(self.url)
        # A proxy could read plain HTTP, and a redirect could lead anywhere.
        transport = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=self.url.startswith("https:"),
            event_hooks={"request": [self._set_headers]},
        )
        # The client's own retries cannot be interrupted, and pause only the thread that was told.
        self._client = openai.OpenAI(
            base_url=self.url, api_key="unused", max_retries=0, http_client=transport
        )
        self._takes_temperature = True
        # Whether the endpoint takes each schema, without a question's options, once it is known.
        self._takes_schema: dict[str, bool] = {}
        self._last_served = 0.0
        self._paused_until = 0.0
        self._reached = False

    def _set_headers(self, request: Any) -> None:
        for name in list(request.headers):
            if name == "authorization" or not (self._is_openai or _PLAIN_HEADER.fullmatch(name)):
                del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def complete(self, prompt: Prompt, text: str, stop: Event) -> str | None:
        """The text of the model's reply; None if it refused. Setting `stop` ends any wait."""
        messages, schema = prompts.messages(prompt, text), prompts.schema(prompt)
        general = prompts.schema(replace(prompt, choices=()))
        schema_key = json.dumps(general)
        # An endpoint may reject schemas, the temperature, or just the options of this question.
        forms = [schema] if general == schema else [schema, general]
        schemas = forms if self._takes_schema.get(schema_key, True) else []
        attempts = list(product([0] * self._takes_temperature + [None], [*schemas, None]))
        while True:
            temperature, form = attempts.pop(0)
            try:
                body = self._send(messages, _parameters(temperature, form), stop)
            except _StatusError as error:
                status, body = error.args
                if status == 403 and self._forbids_only_this(body, stop):
                    raise RequestError(self._describe(status, body)) from None
                failure = self._failure(status, body)
                named = [name for name in _parameters(temperature, form) if name in body]
                bad_request = status in (400, 422) and type(failure) is RequestError
                if "temperature" in named:
                    attempts = [attempt for attempt in attempts if attempt[0] is None]
                if not (attempts and (named or bad_request)):
                    raise failure from None
            else:
                self._takes_temperature &= temperature is not None
                self._takes_schema[schema_key] = bool(form or self._takes_schema.get(schema_key))
                return self._content(body)

    def _forbids_only_this(self, body: str, stop: Event) -> bool:
        """Whether an HTTP 403 is about the text, as a filter's is, and not about the key."""
        if not _FLAGGED.search(body):
            try:
                self._send(_HARMLESS_MESSAGES, {}, stop)
            except _StatusError as error:
                return error.args[0] not in (401, 403)
        return True

    def _send(self, messages: list[Any], extras: dict[str, Any], stop: Event) -> str:
        attempt, wait, begun = 0, 0.0, monotonic()
        while not stop.wait(wait):
            if (wait := self._paused_until - monotonic()) > 0:
                continue
            wait = FIRST_WAIT * 2**attempt
            try:
                reply = self._post(messages, extras)
            except openai.APIConnectionError as error:
                self._check_connection(error, attempt)
            else:
                self._reached, body, status = True, str(reply.text), reply.status_code
                status = _inner_status(body) if 200 <= status < 300 else status
                if status == 200:
                    self._last_served = monotonic()
                    return body
                # From OpenAI this code means no credit. From DashScope it is a passing rate limit.
                no_credit = _NO_QUOTA in body and (self._is_openai or "openai.com" in body)
                if no_credit or not (status in (408, 409, 429) or status >= 500):
                    raise _StatusError(status, body)
                if attempt >= (_RETRIES_WHEN_LIMITED if status == 429 else _RETRIES):
                    if status == 429 and self._last_served > begun:  # Others still get through.
                        raise RequestError(self._describe(status, body))
                    raise _StatusError(status, body)
                asked = _retry_after(reply.headers)
                if asked or status == 429:
                    self._pause(wait := asked or wait)
            attempt += 1
        raise RequestError("The run was stopped.")

    def _post(self, messages: list[Any], extras: dict[str, Any]) -> Any:
        """The HTTP response, whatever its status."""
        try:
            return self._client.chat.completions.with_raw_response.create(
                model=self.model, messages=messages, **extras
            )
        except openai.APIStatusError as error:
            return error.response

    def _pause(self, seconds: float) -> None:
        if seconds > _LONGEST_WAIT:
            raise EndpointError(
                f"{self.url} asks for a pause of {seconds:,.0f} seconds. Try again after that."
            ) from None
        if seconds >= 5 and self._paused_until < monotonic():
            log.info("The endpoint is at its limit. Waiting %.0f seconds.", seconds)
        self._paused_until = max(self._paused_until, monotonic() + seconds)

    def _check_connection(self, error: openai.APIConnectionError, attempt: int) -> None:
        """Raise unless the request is worth sending again."""
        cause = error.__cause__ or error
        why = self._displayable(str(cause)) or type(cause).__name__
        if type(cause).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
            if attempt >= _RETRIES or not self._reached:
                raise EndpointError(
                    f"Nothing answers at {self.url} ({why}). Check the address, and that the "
                    "server is running."
                ) from None
        elif attempt >= _RETRIES or isinstance(error, openai.APITimeoutError):
            raise RequestError(f"The LLM at {self.url} sent no reply ({why}).") from None

    def _failure(self, status: int, body: str) -> SpanreadError:
        if status in (401, 403):  # Such replies quote parts of the key, so none is shown.
            return EndpointError(
                f"{self.url} does not accept the key in {self._variable} for {self.model} "
                f"(HTTP {status}). Check the key."
                if self._key
                else f"{self.url} wants a key (HTTP {status}). Put it in {KEY}."
            )
        if status < 400:
            return EndpointError(
                f"{self.url} redirects (HTTP {status}), and text goes only to the address that "
                "you name. Give --llm the final address."
            )
        message = self._describe(status, body)
        if status == 402 or _NO_QUOTA in body:
            return EndpointError(f"{message} Check the account's credit.")
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(body)):
            return TooLongError(message)
        if status in (404, 405) or _NO_MODEL.search(body):
            return EndpointError(
                f"{message} Check the model's name, {self.model}, and the address, which usually "
                "ends in /v1."
            )
        return RequestError(message)

    def _describe(self, status: int, body: str) -> str:
        return f"The LLM at {self.url} replied HTTP {status}: {self._displayable(_message(body))}"

    def _content(self, body: str) -> str | None:
        try:
            choice = json.loads(body)["choices"][0]
            message, finish = choice["message"], choice.get("finish_reason")
            content, refusal = message.get("content") or "", message.get("refusal")
            if isinstance(content, list):
                content = "".join(part["text"] for part in content if part["type"] == "text")
            content = self._without_key(content.strip())
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise RequestError(
                f"The LLM at {self.url} sent something other than a chat completion: "
                f"{self._displayable(_message(body))} Check the address."
            ) from None
        if finish in ("length", "max_tokens", "model_length"):
            raise ReplyError(
                "The LLM's reply was cut off at its length limit. Raise the server's limit, or "
                "give a smaller --window."
            )
        if refusal or finish == "refusal":
            return None
        if finish in ("content_filter", "error", "abort"):
            raise ReplyError(f"The LLM's reply was cut off by the endpoint ({finish}).")
        return content

    def _without_key(self, text: str) -> str:
        """Redact the key, unless it is a short placeholder such as EMPTY, which texts may hold."""
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text

    def _displayable(self, text: str) -> str:
        return " ".join(self._without_key(text).split())[:_SHOWN_CHARACTERS]


def _parameters(temperature: int | None, schema: dict[str, Any] | None) -> dict[str, Any]:
    given: dict[str, Any] = {} if temperature is None else {"temperature": temperature}
    if schema:
        form = {"name": "reply", "strict": True, "schema": schema}
        given["response_format"] = {"type": "json_schema", "json_schema": form}
    return given


def _reported_error(body: str) -> Any:
    """The error in a JSON body, or in its first choice, if there is one."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        found = json.loads(body)
        if found.get("object") == "error":
            return found
        return found.get("error") or found["choices"][0].get("error")
    return None


def _inner_status(body: str) -> int:
    """The status of a reply that came as a success. Gateways report late errors in the body."""
    if not (error := _reported_error(body)):
        return 200
    if isinstance(error, dict) and re.fullmatch(r"[45]\d\d", code := str(error.get("code"))):
        return int(code)
    return next((n for words, n in _STATUSES.items() if re.search(words, str(error), re.I)), 500)


def _message(body: str) -> str:
    """A server's own words from an error's body, with a full stop."""
    found: Any = body
    with suppress(ValueError, RecursionError):
        found = _reported_error(body) or json.loads(body)
    for name in ("error", "detail", "message"):
        found = found.get(name, found) if isinstance(found, dict) else found
    return f"{str(found).strip().rstrip('.') or 'nothing more'}."


def _retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a server asks for, as a number or a date; 0 if it does not say."""
    milliseconds, value = headers.get("retry-after-ms"), headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(milliseconds) / 1000 if milliseconds else float(value or 0))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time())
    return 0.0
