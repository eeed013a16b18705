"""Who may reach the stories, and the statuses of the store's errors."""

import ipaddress

from aiohttp import web
from aiohttp.typedefs import Handler

from kcpp.server.errors import error_response
from kcpp.server.origins import is_own_origin
from kcpp.server.routing import is_proxied, route_path
from kcpp.server.settings import AccessSettings
from kcpp.server.state import STATE
from kcpp.server.stories._workspace import WORKSPACE
from kcpp.stories.errors import ConflictError, DamagedError, MissingError, StoreError

PREFIX = "/app/"

_NEEDS_A_PASSWORD = (
    "This server has no password, so it keeps its stories from other computers: anyone on the network could read them. "
    "Start kcpp with --password KEY"
)
_NOT_FOR_OTHER_SITES = (
    "--alloworigin opens the model to other sites, but not the stories. For those, start kcpp with --password KEY"
)


def comes_from_this_computer(request: web.Request) -> bool:
    """A proxy or a tunnel connects from here too, on behalf of anyone."""
    if not request.remote or is_proxied(request):
        return False
    address = ipaddress.ip_address(request.remote)
    own = request.get_extra_info("sockname") or [None]
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback or request.remote == own[0]


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not route_path(request).startswith(PREFIX):
        return await handler(request)
    if not request.app[STATE].flags[AccessSettings].password:
        if not comes_from_this_computer(request):
            raise web.HTTPForbidden(text=_NEEDS_A_PASSWORD)
        if "Origin" in request.headers and not is_own_origin(request.headers["Origin"], request):
            raise web.HTTPForbidden(text=_NOT_FOR_OTHER_SITES)
    try:
        request.app[WORKSPACE].look_after()
        return await handler(request)
    except ConflictError as error:
        return error_response(409, str(error), conflict={"rev": error.rev, "fields": error.fields})
    except MissingError as error:
        return error_response(404, str(error))
    except StoreError as error:
        if isinstance(error, DamagedError):
            await request.app[WORKSPACE].mend(error)
        return error_response(507, str(error))
