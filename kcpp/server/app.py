"""Puts the routes together, and runs them."""

import contextlib
from collections.abc import AsyncIterator

from aiohttp import web

from kcpp.server.errors import explain_errors
from kcpp.server.listener import Listener
from kcpp.server.modules import MODULES
from kcpp.server.state import STATE, ServerState

MOST_BODY_BYTES = 32 << 20


async def _add_common_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.setdefault("Cache-Control", "no-store")
    response.headers["X-Content-Type-Options"] = "nosniff"


def create_app(state: ServerState) -> web.Application:
    app = web.Application(client_max_size=MOST_BODY_BYTES, middlewares=[explain_errors])
    app[STATE] = state
    app.on_response_prepare.append(_add_common_headers)
    for module in MODULES:
        app.add_routes(module.routes)
        if hasattr(module, "setup"):
            module.setup(app)
    return app


@contextlib.asynccontextmanager
async def serving(state: ServerState, listener: Listener) -> AsyncIterator[None]:
    """Leaving the block closes the model, so that running replies end in good form with their text so far."""
    runner = web.AppRunner(create_app(state), handler_cancellation=True, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        listener.open()
        for each in listener.sockets:
            await web.SockSite(runner, each).start()
        yield
    finally:
        await state.model.close()
        await runner.cleanup()
