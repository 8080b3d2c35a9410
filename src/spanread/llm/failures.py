"""The errors of an LLM endpoint. Each ends either one question or the whole run."""

from spanread.errors import ModelError, SpanreadError


class EndpointError(ModelError):
    """No request can succeed until the user acts, so the whole run stops."""


class ReplyError(SpanreadError):
    """The model's reply is cut off or cannot be understood."""


class RequestError(SpanreadError):
    """The endpoint failed this request, and may yet serve others."""


class TooLongError(RequestError):
    """The request does not fit the model's context."""
