"""What every dialect does around a generation: start it, and send it as server-sent events."""

import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any, Self

from aiohttp import web

from kcpp._errors import RequestError
from kcpp.engine.values import Chat, Prompt
from kcpp.server.bodies import Body, Keyed, settings_in
from kcpp.server.choices import Choices
from kcpp.server.state import STATE


@contextlib.asynccontextmanager
async def generating(request: web.Request, body: Body, prompt: Prompt) -> AsyncIterator[Choices]:
    """Any refusal comes on entry, while a status can still be sent. A closed connection cancels the generation."""
    state = request.app[STATE]
    genkey = Keyed.parse(body).genkey
    settings = settings_in(body, state.defaults.settings)
    echo = None
    if settings.echo:
        if isinstance(prompt, Chat):
            raise RequestError("is for plain prompts, not for chats", "echo")
        echo = prompt if isinstance(prompt, str) else await state.model.detokenize(prompt, render_special=True)
    grammar_prefix = state.grammars.prefix_for(request.remote, settings)

    async with state.model.generate(state.defaults.request(prompt, settings, grammar_prefix)) as generation:
        choices = Choices(generation, settings.wants_scores, echo)
        with state.jobs.track(genkey, request.remote) as job:
            job.on_abort(generation.cancel)
            try:
                yield choices
            finally:
                produced = "" if choices.has_failed else grammar_prefix + choices.texts.get(0, "")
                state.grammars.note(request.remote, settings, produced)


class EventStream(web.StreamResponse):
    @classmethod
    async def start(cls, request: web.Request) -> Self:
        stream = cls(headers={"Content-Type": "text/event-stream; charset=utf-8", "X-Accel-Buffering": "no"})
        await stream.prepare(request)
        return stream

    async def send(self, data: dict[str, Any] | str, event: str | None = None) -> None:
        name = f"event: {event}\n" if event else ""
        await self.write(f"{name}data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode())
