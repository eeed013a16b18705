"""The routes that swap the model and stop the server."""

import asyncio
import ipaddress
from typing import Annotated

from aiohttp import web

from kcpp._settings import Aliases, Settings
from kcpp.server.admin_folder import INITIAL_MODEL, UNLOAD_MODEL
from kcpp.server.bodies import read_body
from kcpp.server.described import described
from kcpp.server.routing import is_proxied
from kcpp.server.settings import ServerSettings
from kcpp.server.state import STATE

routes = web.RouteTableDef()

SHUTDOWN_PATH = "/api/extra/shutdown"


class _SwapFields(Settings):
    filename: str
    """One of the names that /api/admin/list_options gives."""
    baseconfig: Annotated[str, Aliases("overrideconfig")] = ""
    """A listed config file, to take the place of --baseconfig."""
    wait: bool = False
    """Answer when the swap is over, with its outcome."""


@routes.get("/api/admin/list_options")
@described("Admin", gives=["story.kcpps", INITIAL_MODEL, UNLOAD_MODEL])
async def list_options(request: web.Request) -> web.Response:
    """The names that can be swapped in."""
    return web.json_response(await asyncio.to_thread(request.app[STATE].admin_folder.names))


@routes.post("/api/admin/reload_config")
@described("Admin", takes=[_SwapFields], example={"filename": INITIAL_MODEL}, gives={"success": True})
async def reload_config(request: web.Request) -> web.Response:
    """Swaps the model once the running replies have ended. Later requests wait for the new one."""
    state = request.app[STATE]
    fields = _SwapFields.parse(await read_body(request))
    swap = state.keeper.swap(await asyncio.to_thread(state.admin_folder.choose, fields.filename, fields.baseconfig))
    if fields.wait and (failure := await asyncio.shield(swap)):
        raise web.HTTPServiceUnavailable(text=failure)
    return web.json_response({"success": True})


@routes.post(SHUTDOWN_PATH)
@described("Admin", gives={"success": True})
async def shutdown(request: web.Request) -> web.Response:
    """Stops a server that has --singleinstance, for a caller on the same computer."""
    state = request.app[STATE]
    if not state.flags[ServerSettings].single_instance:
        raise web.HTTPForbidden(text="Only a server that was started with --singleinstance stops on request")
    if is_proxied(request) or not ipaddress.ip_address(request.remote or "0.0.0.0").is_loopback:
        raise web.HTTPForbidden(text="Only a program on the server's own computer can stop it")
    state.asked_to_stop.set()
    return web.json_response({"success": True})
