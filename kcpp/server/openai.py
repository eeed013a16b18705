"""OpenAI's models, completions and chat completions."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from pydantic import BaseModel

from kcpp._errors import EngineError
from kcpp._settings import Settings
from kcpp.engine.remote import Generation
from kcpp.engine.settings import GenerationSettings
from kcpp.engine.values import Finished, FinishReason, Prompt, Text, Usage
from kcpp.server.bodies import Body, chat_in, prompt_in, read_body
from kcpp.server.errors import error_body
from kcpp.server.generating import FINISH_REASONS, EventStream, generating
from kcpp.server.state import STATE

routes = web.RouteTableDef()

Json = dict[str, Any]


class _StreamOptions(BaseModel):
    include_usage: bool | None = False


class _Delivery(Settings):
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()


@dataclass(frozen=True)
class _Shape:
    """All that differs between a completion and a chat completion."""

    prompt_in: Callable[[Body], Prompt]
    id_prefix: str
    whole_object: str
    chunk_object: str
    whole_text: Callable[[str], Json]
    chunk_text: Callable[[str, bool], Json]


def _delta(text: str, is_first: bool) -> Json:
    # Some clients join every string field of the deltas, so the role is sent once.
    return {"delta": ({"role": "assistant"} if is_first else {}) | ({"content": text} if text or is_first else {})}


_COMPLETION = _Shape(
    prompt_in, "cmpl", "text_completion", "text_completion", lambda text: {"text": text}, lambda text, _: {"text": text}
)
_CHAT = _Shape(
    chat_in,
    "chatcmpl",
    "chat.completion",
    "chat.completion.chunk",
    lambda text: {"message": {"role": "assistant", "content": text, "tool_calls": []}},
    _delta,
)


@routes.get("/v1/models")
async def models(request: web.Request) -> web.Response:
    state = request.app[STATE]
    entry = {"id": state.model_id, "object": "model", "created": state.started, "owned_by": "koboldcpp"}
    return web.json_response({"object": "list", "data": [entry | {"permission": [], "root": "koboldcpp"}]})


@routes.post("/v1/completions")
async def completions(request: web.Request) -> web.StreamResponse:
    return await _respond(request, _COMPLETION)


@routes.post("/v1/chat/completions")
async def chat_completions(request: web.Request) -> web.StreamResponse:
    return await _respond(request, _CHAT)


async def _respond(request: web.Request, shape: _Shape) -> web.StreamResponse:
    body = _without_unlimited_length(await read_body(request))
    delivery = _Delivery.parse(body)
    envelope = {
        "id": f"{shape.id_prefix}-{secrets.token_hex(12)}",
        "object": shape.chunk_object if delivery.stream else shape.whole_object,
        "created": int(time.time()),
        "model": request.app[STATE].model_id,
    }
    async with generating(request, body, shape.prompt_in(body)) as generation:
        if delivery.stream:
            stream = await EventStream.start(request)
            await _send_chunks(stream, generation, shape, envelope, bool(delivery.stream_options.include_usage))
            return stream
        text, finished = await generation.whole()
    if finished.reason is FinishReason.ERROR:
        raise EngineError(finished.detail)
    return web.json_response(envelope | _choices(shape.whole_text(text), finished) | _counts(finished.usage))


async def _send_chunks(
    stream: EventStream, generation: Generation, shape: _Shape, envelope: Json, include_usage: bool
) -> None:
    is_first = True
    async for event in generation:
        if isinstance(event, Text):
            await stream.send(envelope | _choices(shape.chunk_text(event.text, is_first)))
            is_first = False
        elif isinstance(event, Finished) and event.reason is FinishReason.ERROR:
            await stream.send(error_body(500, event.detail))
        elif isinstance(event, Finished):
            await stream.send(envelope | _choices(shape.chunk_text("", is_first), event))
            if include_usage:
                await stream.send(envelope | {"choices": []} | _counts(event.usage))
            await stream.send("[DONE]")


def _without_unlimited_length(body: Body) -> Body:
    """Clients written for other local servers send 0 or -1 to mean "the server decides"."""
    names = GenerationSettings.spellings("max_length")
    return {name: value for name, value in body.items() if name not in names or value not in (0, -1)}


def _choices(content: Json, finished: Finished | None = None) -> Json:
    reason = FINISH_REASONS[finished.reason] if finished else None
    return {"choices": [{"index": 0, **content, "finish_reason": reason, "logprobs": None}]}


def _counts(usage: Usage) -> Json:
    return {
        "usage": {
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.generated_tokens,
            "total_tokens": usage.prompt_tokens + usage.generated_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.reused_tokens},
            "trimmed_tokens": usage.trimmed_tokens,
        },
        # Under llama-server's names, which several clients already display.
        "timings": {
            "cache_n": usage.reused_tokens,
            "prompt_n": usage.read_tokens,
            "prompt_ms": 1000 * usage.prompt_seconds,
            "prompt_per_second": usage.reading_speed,
            "predicted_n": usage.generated_tokens,
            "predicted_ms": 1000 * usage.generation_seconds,
            "predicted_per_second": usage.writing_speed,
        },
    }
