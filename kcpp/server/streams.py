"""Answers that take long. The status goes out with the first bytes, so a refusal until then still has its own."""

import asyncio
import contextlib
import json
import re
import time
from abc import ABC, abstractmethod
from typing import Annotated, ClassVar, Self

from aiohttp import web
from pydantic import Field

from kcpp._errors import KcppError
from kcpp._settings import Flag, Settings
from kcpp.server.errors import Failure, Json, error_body
from kcpp.server.routing import is_proxied
from kcpp.server.slow_clients import taken_in_time
from kcpp.server.state import STATE

# These read past any number of interim responses. Others, such as Python's `requests`, take one for the answer.
_OFFICIAL_CLIENT = re.compile(r"\w*(OpenAI|Anthropic)/(Python|JS) |ollama-python/")
_INTERIM_RESPONSE = b"HTTP/1.1 102 Processing\r\n\r\n"
# A keep-alive that gives the status away comes late: by default after 45 s, since proxies often allow 60.
_HEARTBEATS_BEFORE_A_STATUS = 3


class StreamFlags(Settings):
    heartbeat: Annotated[float, Flag("--heartbeat", "server", "SECONDS")] = Field(15, ge=0, le=86400)
    """Send a waiting client a keep-alive after this much silence; 0 sends none. Default: 15."""


def _takes_interim_responses(request: web.Request) -> bool:
    headers = request.headers
    # The clients send this Connection header, and a proxy does not pass it on.
    is_direct = headers.get("Connection") == "keep-alive" and not is_proxied(request)
    return is_direct and request.version >= (1, 1) and bool(_OFFICIAL_CLIENT.match(headers.get("User-Agent", "")))


class Stream(ABC):
    """Inside its `async with`, a silence brings a keep-alive, and a late error is told in the body.

    The handler returns `response` after the block.
    """

    content_type: ClassVar[str]

    def __init__(self, request: web.Request) -> None:
        self.response = web.StreamResponse(headers={"Content-Type": self.content_type, "X-Accel-Buffering": "no"})
        self._request = request
        self._has_begun = False
        self._silent_since = time.monotonic()
        self._writing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        self._watcher = asyncio.create_task(self._break_silences())
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        await self._stop_watching()
        if isinstance(error, KcppError | web.HTTPError) and self.takes(failure := Failure.of(error)):
            await self.fail(failure)
            return True
        return False

    def takes(self, _failure: Failure) -> bool:
        """Whether the failure is told in the body, and not by a status."""
        return self._has_begun

    @abstractmethod
    async def keep_alive(self) -> None: ...

    @abstractmethod
    async def fail(self, failure: Failure) -> None: ...

    async def begin(self) -> None:
        await self.write("")

    async def write(self, text: str) -> None:
        async with self._writing:
            self._has_begun, self._silent_since = True, time.monotonic()
            await self.response.prepare(self._request)
            if text:
                async with taken_in_time(self._request):
                    await self.response.write(text.encode())

    async def _break_silences(self) -> None:
        seconds = self._request.app[STATE].flags[StreamFlags].heartbeat
        takes_interims = _takes_interim_responses(self._request)
        with contextlib.suppress(ConnectionResetError):
            while seconds:
                beats = 1 if self._has_begun or takes_interims else _HEARTBEATS_BEFORE_A_STATUS
                if (remaining := self._silent_since + beats * seconds - time.monotonic()) > 0:
                    await asyncio.sleep(min(remaining, seconds))
                    continue
                if takes_interims and not self._has_begun:
                    self._send_interim_response()
                else:
                    await self.keep_alive()
                await asyncio.sleep(seconds)

    def _send_interim_response(self) -> None:
        if not (transport := self._request.transport):
            raise ConnectionResetError
        transport.write(_INTERIM_RESPONSE)
        self._silent_since = time.monotonic()

    async def _stop_watching(self) -> None:
        if self._has_begun and not self.response.prepared:  # never between a response's hooks and its headers
            async with self._writing:
                pass
        self._watcher.cancel()


class EventStream(Stream):
    """Server-sent events."""

    content_type = "text/event-stream; charset=utf-8"

    async def send(self, data: Json | str, event: str | None = None) -> None:
        name = f"event: {event}\n" if event else ""
        await self.write(f"{name}data: {data if isinstance(data, str) else json.dumps(data)}\n\n")

    async def keep_alive(self) -> None:
        await self.write(": keep-alive\n\n")

    async def fail(self, failure: Failure) -> None:
        await self.send(error_body(self._request, failure))


class WholeJson(Stream):
    """One JSON object. Its keep-alives are line ends before it, which every JSON parser skips."""

    content_type = "application/json; charset=utf-8"

    async def send(self, data: Json) -> None:
        await self._stop_watching()
        if self._has_begun:
            await self.write(json.dumps(data))
        else:
            self.response = web.json_response(data)

    async def keep_alive(self) -> None:
        await self.write("\n")

    async def fail(self, failure: Failure) -> None:
        """The status already said 200, so the body is left without its end, and no client takes it for a reply."""
        await self.send(error_body(self._request, failure))
        if transport := self._request.transport:
            transport.close()
