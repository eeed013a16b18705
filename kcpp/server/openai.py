"""OpenAI's models, completions and chat completions."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web
from pydantic import BaseModel

from kcpp._settings import Settings
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Prompt, Usage
from kcpp.server.bodies import Body, chat_in, prompt_in, read_body
from kcpp.server.choices import Choices, Json, Piece
from kcpp.server.counts import counts
from kcpp.server.generating import generating
from kcpp.server.state import STATE
from kcpp.server.streams import EventStream, WholeJson

routes = web.RouteTableDef()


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
    prompt = shape.prompt_in(body)
    envelope = {
        "id": f"{shape.id_prefix}-{secrets.token_hex(12)}",
        "object": shape.chunk_object if delivery.stream else shape.whole_object,
        "created": int(time.time()),
    }
    stream = EventStream(request) if delivery.stream else WholeJson(request)
    async with stream, generating(request, body, prompt) as choices:
        envelope["model"] = choices.served.model_id
        if isinstance(stream, EventStream):
            await _send_chunks(stream, choices, shape, envelope, bool(delivery.stream_options.include_usage))
        else:
            wholes = [_choice(each, shape.whole_text(each.text)) for each in await choices.wholes(raising=True)]
            await stream.send(envelope | {"choices": wholes} | _counts(choices.usage))
    return stream.response


async def _send_chunks(
    stream: EventStream, choices: Choices, shape: _Shape, envelope: Json, include_usage: bool
) -> None:
    await stream.begin()
    begun: set[int] = set()
    async for piece in choices.pieces(raising=True):
        await stream.send(
            envelope | {"choices": [_choice(piece, shape.chunk_text(piece.text, piece.index not in begun))]}
        )
        begun.add(piece.index)
    if include_usage:
        await stream.send(envelope | {"choices": []} | _counts(choices.usage))
    await stream.send("[DONE]")


def _without_unlimited_length(body: Body) -> Body:
    """Clients written for other local servers send 0 or -1 to mean "the server decides". With `echo`, 0 is meant."""
    unlimited = (-1,) if body.get("echo") else (0, -1)
    names = GenerationSettings.spellings("max_length")
    return {name: value for name, value in body.items() if name not in names or value not in unlimited}


def _choice(piece: Piece, content: Json) -> Json:
    return {"index": piece.index} | content | piece.report()


def _counts(usage: Usage) -> Json:
    return {
        "usage": {
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.generated_tokens,
            "total_tokens": usage.prompt_tokens + usage.generated_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.reused_tokens},
            "trimmed_tokens": usage.trimmed_tokens,
        }
    } | counts(usage)
