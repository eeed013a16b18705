"""Keeps other sites' pages from using the server through the user's browser, and lets in those that a flag names."""

import fnmatch
import ipaddress
import re
import socket
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from kcpp._settings import Flags
from kcpp.server.settings import AccessSettings, ServerSettings

# No site can point one of these at this computer.
_LOCAL_NAMES = ("localhost", "*.localhost", "host.docker.internal", "host.containers.internal")
_MOST_NOTES = 20


class Origins:
    def __init__(self, flags: Flags, note: Callable[[str], None]) -> None:
        access, own_name = flags[AccessSettings], socket.gethostname().lower()
        self._origins = access.allowed_origins
        self._names = [*_LOCAL_NAMES, own_name, f"{own_name}.local", flags[ServerSettings].host.lower()]
        self._names += access.allowed_hosts
        self._note = note
        self._noted: set[str] = set()

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        name = re.sub(r":\d*$", "", request.headers.get("Host", "localhost")).lower().removesuffix(".")
        if not _is_address(name) and not any(fnmatch.fnmatchcase(name, each) for each in self._names):
            raise self._refusal("This server does not answer to the name {0}. Start kcpp with --allowhost {0}", name)
        if (origin := request.headers.get("Origin")) is not None and not self._allows(origin, request):
            raise self._refusal("Pages from {0} may not use this server. Start kcpp with --alloworigin {0}", origin)
        # A browser asks this before a call from another origin, and never sends a key with it.
        return web.Response() if request.method == "OPTIONS" else await handler(request)

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.add("Vary", "Origin")
        origin = request.headers.get("Origin")
        if origin is None or not self._allows(origin, request):
            return
        response.headers["Access-Control-Allow-Origin"] = "*" if "*" in self._origins else origin
        response.headers["Access-Control-Expose-Headers"] = "*"
        if request.method == "OPTIONS":
            asked = request.headers.get("Access-Control-Request-Headers", "")
            response.headers["Access-Control-Allow-Headers"] = asked if asked.isascii() else ""
            response.headers["Access-Control-Allow-Methods"] = "*"
            response.headers["Access-Control-Allow-Private-Network"] = "true"
            response.headers["Access-Control-Max-Age"] = "600"

    def _allows(self, origin: str, request: web.Request) -> bool:
        return is_own_origin(origin, request) or "*" in self._origins or origin.lower() in self._origins

    def _refusal(self, template: str, sent: str) -> web.HTTPError:
        # The owner may paste the advice into a shell, so it holds only what a real name can.
        message = template.format(re.sub(r"[^\w.:/\[\]-]", "_", sent[:200], flags=re.ASCII))
        # A browser hides the answer from the page, so the console is where its user finds the reason.
        if message not in self._noted and len(self._noted) < _MOST_NOTES:
            self._noted.add(message)
            self._note(f"{message} if you trust it.")
        return web.HTTPForbidden(text=message)


def is_own_origin(origin: str, request: web.Request) -> bool:
    """Whatever the scheme, since a proxy in front may add TLS."""
    return origin.isascii() and origin.lower().partition("://")[2] == request.host.lower()


def _is_address(name: str) -> bool:
    """Only a name can be made to stand for another site first, and for this computer afterwards."""
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True
