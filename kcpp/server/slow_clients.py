"""Cuts off a client that stops reading or sending, which would keep its data in memory, or its place in the queue."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from aiohttp import web
from aiohttp.typedefs import Handler

from kcpp.server.settings import AdminSettings
from kcpp.server.state import STATE

_BYTES_THAT_A_SOCKET_TAKES = 1 << 16


@contextlib.asynccontextmanager
async def taken_in_time(request: web.Request) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(request.app[STATE].flags[AdminSettings].request_timeout or None):
            yield
    except TimeoutError:
        if transport := request.transport:
            transport.abort()
        raise ConnectionResetError from None


@web.middleware
async def send_large_answers(request: web.Request, handler: Handler) -> web.StreamResponse:
    """aiohttp would write them after the last middleware, and wait without end."""
    response = await handler(request)
    if isinstance(response, web.Response) and (response.content_length or 0) > _BYTES_THAT_A_SOCKET_TAKES:
        async with taken_in_time(request):
            await response.prepare(request)
            await response.write_eof()
    return response


@web.middleware
async def end_stalled_uploads(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Only silence counts, since a backup may take hours over a slow line."""
    seconds, body = request.app[STATE].flags[AdminSettings].request_timeout, request.content
    if not seconds or body.is_eof():
        return await handler(request)

    async def expire_in_silence(deadline: asyncio.Timeout) -> None:
        received, silent_seconds = body.total_bytes, 0
        while not body.is_eof():
            if silent_seconds >= seconds:
                deadline.reschedule(0)
                return
            await asyncio.sleep(1)
            received, silent_seconds = body.total_bytes, silent_seconds + 1 if body.total_bytes == received else 0

    try:
        async with asyncio.timeout(None) as deadline:
            watching = asyncio.create_task(expire_in_silence(deadline))
            try:
                return await handler(request)
            finally:
                watching.cancel()
    except TimeoutError:
        if not deadline.expired():
            raise
        raise web.HTTPRequestTimeout(text=f"No more of the request came for {seconds} s (--reqtimeout)") from None
