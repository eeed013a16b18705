"""Turns a failure into a JSON response that both Kobold's and OpenAI's clients can show."""

from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from kcpp._errors import EngineError, RequestError

_CLOSED_BY_CLIENT = 499


def error_body(status: int, message: str, field: str | None = None) -> dict[str, Any]:
    """OpenAI's clients read `error`, and Kobold's read `detail`."""
    kobold_type, openai_type = ("bad_input", "invalid_request_error") if status < 500 else ("server_error",) * 2
    return {
        "error": {"message": message, "type": openai_type, "param": field, "code": None},
        "detail": {"msg": message, "type": kobold_type},
    }


def error_response(status: int, message: str, field: str | None = None, **extra: Any) -> web.Response:
    return web.json_response(error_body(status, message, field) | extra, status=status)


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RequestError as error:
        return error_response(400, str(error), error.field)
    except EngineError as error:
        return error_response(500, str(error))
    except web.HTTPMethodNotAllowed as error:
        allowed = ", ".join(sorted(error.allowed_methods))
        response = error_response(error.status, f"{request.path} takes {allowed}, not {request.method}")
        response.headers["Allow"] = allowed
        return response
    except web.HTTPNotFound as error:
        return error_response(error.status, f"kcpp has no route {request.path}")
    except web.HTTPClientError as error:
        return error_response(error.status, error.text or error.reason)
    except web.RequestPayloadError:
        return error_response(400, "The request body does not match its Content-Encoding or Transfer-Encoding")
    except ConnectionResetError:
        return web.Response(status=_CLOSED_BY_CLIENT)
