"""Puts the routes together, and runs them."""

import contextlib
import logging
from collections.abc import AsyncIterator
from ssl import SSLContext

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.log import server_logger
from aiohttp.typedefs import Handler

from kcpp._heap import keep_heap_trimmed
from kcpp.server.access import require_key
from kcpp.server.errors import explain_errors
from kcpp.server.listener import Listener
from kcpp.server.modules import MODULES
from kcpp.server.origins import Origins
from kcpp.server.settings import ServerSettings
from kcpp.server.slow_clients import end_stalled_uploads, send_large_answers
from kcpp.server.state import STATE, ServerState, release_model

_MEGABYTE = 1 << 20


async def _add_common_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.setdefault("Cache-Control", "no-store")
    response.headers["X-Content-Type-Options"] = "nosniff"


@web.middleware
async def _name_the_size_limit(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPRequestEntityTooLarge as error:
        megabytes = request.app[STATE].flags[ServerSettings].max_request_size
        error.text = f"The request body is larger than the {megabytes} MB that --maxrequestsize allows"
        raise


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A client that sends broken HTTP gets a 400. aiohttp would also print a traceback, with the header at fault."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


def create_app(state: ServerState) -> web.Application:
    origins = Origins(state.flags, state.note)
    app = web.Application(
        client_max_size=state.flags[ServerSettings].max_request_size * _MEGABYTE,
        middlewares=[
            explain_errors,
            send_large_answers,
            end_stalled_uploads,
            origins.check,
            require_key,
            _name_the_size_limit,
            release_model,
        ],
    )
    app[STATE] = state
    app.on_response_prepare.extend([_add_common_headers, origins.add_headers])
    for module in MODULES:
        app.add_routes(module.routes)
        if hasattr(module, "setup"):
            module.setup(app)
    return app


@contextlib.asynccontextmanager
async def serving(state: ServerState, listener: Listener, tls: SSLContext | None) -> AsyncIterator[None]:
    """Leaving the block closes the model, so that running replies end in good form with their text so far."""
    server_logger.addFilter(_is_our_fault)
    keep_heap_trimmed()
    runner = web.AppRunner(create_app(state), handler_cancellation=True, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        listener.open()
        for each in listener.sockets:
            await web.SockSite(runner, each, ssl_context=tls).start()
        yield
    finally:
        await state.keeper.close()
        await runner.cleanup()
