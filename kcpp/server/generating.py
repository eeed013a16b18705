"""What every dialect does around a generation: start it, and send it as server-sent events."""

import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any, Self

from aiohttp import web

from kcpp.engine.remote import Generation
from kcpp.engine.settings import GenerationSettings
from kcpp.engine.values import FinishReason, Prompt, Request
from kcpp.server.bodies import Body, Keyed
from kcpp.server.state import STATE
from kcpp.server.unsupported import refuse_unsupported

FINISH_REASONS = {
    FinishReason.END_TOKEN: "stop",
    FinishReason.STOP_STRING: "stop",
    FinishReason.LENGTH: "length",
    FinishReason.CANCELLED: "length",
    FinishReason.ERROR: "error",
}


def settings_in(body: Body, defaults: GenerationSettings | None = None) -> GenerationSettings:
    refuse_unsupported(body)
    return GenerationSettings.parse(body, defaults)


@contextlib.asynccontextmanager
async def generating(request: web.Request, body: Body, prompt: Prompt) -> AsyncIterator[Generation]:
    """Any refusal comes on entry, while a status can still be sent. A closed connection cancels the generation."""
    state = request.app[STATE]
    genkey = Keyed.parse(body).genkey
    async with state.model.generate(Request(prompt, settings_in(body, state.defaults))) as generation:
        with state.jobs.track(generation, genkey, request.remote):
            yield generation


class EventStream(web.StreamResponse):
    @classmethod
    async def start(cls, request: web.Request) -> Self:
        stream = cls(headers={"Content-Type": "text/event-stream; charset=utf-8", "X-Accel-Buffering": "no"})
        await stream.prepare(request)
        return stream

    async def send(self, data: dict[str, Any] | str, event: str | None = None) -> None:
        name = f"event: {event}\n" if event else ""
        await self.write(f"{name}data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode())
