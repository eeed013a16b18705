"""Turns a failure into a true status, and a body in the shape of the dialect that was asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from kcpp._errors import ContextLengthError, EngineError, KcppError, RequestError

Json = dict[str, Any]

_CLOSED_BY_CLIENT = 499
_MAKE_ROOM = "Shorten it, or raise --contextsize and any max_context_length or num_ctx of the request"
_KEPT_HEADERS = ("Allow", "Retry-After", "WWW-Authenticate")


class BrokenReplyError(EngineError):
    """Carries the first reply's text so far, which a client that does not stream has not seen."""

    def __init__(self, cause: str, partial_text: str) -> None:
        super().__init__(cause)
        self.partial_text = partial_text


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    param: str | None = None
    overflow: ContextLengthError | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    partial_text: str = ""

    @classmethod
    def of(cls, error: KcppError | web.HTTPError) -> "Failure":
        if isinstance(error, RequestError):
            return cls(400, str(error), error.field, error if isinstance(error, ContextLengthError) else None)
        if isinstance(error, KcppError):
            return cls(500, str(error), partial_text=error.partial_text if isinstance(error, BrokenReplyError) else "")
        headers = {name: error.headers[name] for name in _KEPT_HEADERS if name in error.headers}
        return cls(error.status, error.text or error.reason, headers=headers)


def openai_error(failure: Failure) -> Json:
    """OpenAI's clients read `error`, and Kobold's read `detail`, on each other's routes too."""
    is_ours = failure.status >= 500
    code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(failure.status)
    message = failure.message
    if overflow := failure.overflow:
        # Here and below: agents look for their dialect's code or words, and then compact their history.
        code = "context_length_exceeded"
        message = f"This model's maximum context length is {overflow.limit} tokens. However, your prompt has "
        message += f"{overflow.tokens} tokens. {_MAKE_ROOM}"
    kind = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}.get(
        failure.status, "server_error" if is_ours else "invalid_request_error"
    )
    kobold_kind = {401: "unauthorized", 403: "forbidden", 429: "service_unavailable", 503: "service_unavailable"}.get(
        failure.status, "server_error" if is_ours else "bad_input"
    )
    return {
        "error": {"message": message, "type": kind, "param": failure.param, "code": code},
        "detail": {"msg": message, "type": kobold_kind} | ({"error": "Unauthorized"} if failure.status == 401 else {}),
    }


def anthropic_error(failure: Failure) -> Json:
    kind = {
        401: "authentication_error",
        403: "permission_error",
        404: "not_found_error",
        413: "request_too_large",
        429: "rate_limit_error",
        503: "overloaded_error",
    }.get(failure.status, "api_error" if failure.status >= 500 else "invalid_request_error")
    message = failure.message
    if overflow := failure.overflow:
        message = f"prompt is too long: {overflow.tokens} tokens > {overflow.limit} maximum. {_MAKE_ROOM}"
    return {"type": "error", "error": {"type": kind, "message": message}}


def ollama_error(failure: Failure) -> Json:
    if overflow := failure.overflow:
        excess = overflow.tokens - overflow.limit
        return {"error": f"prompt too long; exceeded max context length by {excess} tokens. {_MAKE_ROOM}"}
    return {"error": failure.message}


def error_response(status: int, message: str, field: str | None = None, **extra: Any) -> web.Response:
    """For a Kobold route whose refusals carry further keys."""
    return web.json_response(openai_error(Failure(status, message, field)) | extra, status=status)


_OLLAMA_ROUTES = (
    *("generate", "chat", "tags", "ps", "show", "version"),
    *("embed", "embeddings", "pull", "push", "create", "copy", "delete"),
)


def error_body(request: web.Request, failure: Failure) -> Json:
    return _in_the_dialect(request, failure) | ({"partial_text": failure.partial_text} if failure.partial_text else {})


def _in_the_dialect(request: web.Request, failure: Failure) -> Json:
    """By the path, since a request may fail before it has a route."""
    path = request.path.rstrip("/")
    if path.endswith(("/messages", "/messages/count_tokens")) or "anthropic-version" in request.headers:
        return anthropic_error(failure)
    if path.endswith(tuple(f"/api/{name}" for name in _OLLAMA_ROUTES)):
        return ollama_error(failure)
    is_admin = "/api/admin/" in path or path.endswith("/api/extra/shutdown")
    return openai_error(failure) | ({"success": False} if is_admin else {})


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (KcppError, web.HTTPError) as error:
        failure = Failure.of(error)
        if isinstance(error, web.HTTPMethodNotAllowed):
            allowed = ", ".join(sorted(error.allowed_methods))
            failure = replace(failure, message=f"{request.path} takes {allowed}, not {request.method}")
        elif failure.message == web.HTTPNotFound().text:
            failure = replace(failure, message=f"kcpp has no route {request.path}")
    except web.RequestPayloadError:
        failure = Failure(400, "The request body does not match its Content-Encoding or Transfer-Encoding")
    except ConnectionResetError:
        return web.Response(status=_CLOSED_BY_CLIENT)
    return web.json_response(error_body(request, failure), status=failure.status, headers=failure.headers)
