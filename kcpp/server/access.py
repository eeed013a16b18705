"""Who may call which route."""

import hashlib
import hmac

from aiohttp import web
from aiohttp.typedefs import Handler

from kcpp.server.routing import route_path
from kcpp.server.settings import AccessSettings, AdminSettings
from kcpp.server.state import STATE

# Every other route needs the password. These are pages, and what clients ask before they know that a key is needed.
OPEN_PATHS = (
    *("/", "/assets/{name}", "/icon.svg", "/manifest.json", "/api", "/docs", "/openapi.json"),
    *("/health", "/ping", "/api/extra/version", "/api/v1/info/version", "/api/v1/model"),
    *("/api/v1/config/max_length", "/api/v1/config/max_context_length", "/api/extra/true_max_context_length"),
)
ADMIN_PREFIX = "/api/admin/"


def has_key(request: web.Request) -> bool:
    """True too where no password is set."""
    keys = request.app[STATE].flags[AccessSettings]
    return not keys.password or _carries(request, keys.password) or _carries(request, keys.admin_password)


def _carries(request: web.Request, key: str) -> bool:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    sent = (token if scheme.lower() == "bearer" else "", request.headers.get("x-api-key", ""))
    return bool(key) and any(hmac.compare_digest(_digest(each.strip()), _digest(key)) for each in sent)


def _digest(key: str) -> bytes:
    """Of one length, so that the time to compare tells nothing of the key's."""
    return hashlib.sha256(key.encode(errors="surrogateescape")).digest()


def _unauthorized(which: str) -> web.HTTPError:
    text = f"This server's {which} is missing or wrong. Send it as `Authorization: Bearer KEY` or `x-api-key: KEY`"
    return web.HTTPUnauthorized(text=text, headers={"WWW-Authenticate": "Bearer"})


@web.middleware
async def require_key(request: web.Request, handler: Handler) -> web.StreamResponse:
    flags, path = request.app[STATE].flags, route_path(request)
    is_open = path in OPEN_PATHS and request.method in ("GET", "HEAD")
    is_admin = path.startswith(ADMIN_PREFIX)
    if is_admin and (admin_password := flags[AccessSettings].admin_password):
        if not _carries(request, admin_password):
            raise _unauthorized("admin password")
    elif not is_open and not has_key(request):
        raise _unauthorized("password")
    if is_admin and not flags[AdminSettings].is_on:
        raise web.HTTPForbidden(text="The admin routes are off. Start kcpp with --admin")
    return await handler(request)
