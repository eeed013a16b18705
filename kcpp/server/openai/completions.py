"""Completions and chat completions."""

from collections.abc import Sequence

from aiohttp import web

from kcpp._settings import Settings
from kcpp.dialect.chat_fields import ChatFields
from kcpp.dialect.counts import counts
from kcpp.dialect.parts import Part
from kcpp.dialect.pieces import Json
from kcpp.dialect.shapes import CHAT, COMPLETION, Shape, usage_fields
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Prompt
from kcpp.server.bodies import Body, Keyed, chat_in, prompts_in, read_body, read_chat_body, without_zero_length
from kcpp.server.borrowed_fields import BorrowedFields
from kcpp.server.choices import Choices
from kcpp.server.described import EVENTS, JSON, described
from kcpp.server.generating import generating
from kcpp.server.instruct import AdapterField
from kcpp.server.openai.reasoning import ReasoningField
from kcpp.server.streams import EventStream, WholeJson

routes = web.RouteTableDef()


class _StreamOptions(Part):
    include_usage: bool = False


class _Delivery(Settings):
    stream: bool = False
    """Send the reply as server-sent events."""
    stream_options: _StreamOptions = _StreamOptions()
    """With `include_usage`, a last chunk without choices holds the usage."""


class _Prompts(Settings):
    prompt: str | list[int] | list[str | list[int]] = ""
    """Text or token ids, or a list of such prompts."""


@routes.post("/completions")
@routes.post("/v1/completion")
@routes.post("/v1/completions")
@described(
    "OpenAI",
    takes=[_Prompts, _Delivery, GenerationSettings, BorrowedFields, Keyed],
    example={"prompt": "The capital of France is", "max_tokens": 8},
    gives={"object": "text_completion", "choices": [{"index": 0, "text": " Paris.", "finish_reason": "stop"}]},
    media=[JSON, EVENTS],
)
async def completions(request: web.Request) -> web.StreamResponse:
    """Continue one or more prompts."""
    body = await read_body(request)
    return await _respond(request, body, prompts_in(body), COMPLETION)


@routes.post("/chat/completions")
@routes.post("/v1/chat/completions")
@described(
    "OpenAI",
    takes=[ChatFields, _Delivery, ReasoningField, AdapterField, GenerationSettings, BorrowedFields, Keyed],
    example={"messages": [{"role": "user", "content": "Hello!"}], "max_tokens": 32},
    gives={
        "object": "chat.completion",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}],
    },
    media=[JSON, EVENTS],
)
async def chat_completions(request: web.Request) -> web.StreamResponse:
    """Write the next message of a chat, which may think and call tools."""
    body = await read_chat_body(request)
    body = {**body, **ReasoningField.parse(body).as_fields()}
    chat = chat_in(body)
    return await _respond(request, body, [chat], CHAT, open_ended=bool(chat.tools))


async def _respond(
    request: web.Request, body: Body, prompts: Sequence[Prompt], shape: Shape, open_ended: bool = False
) -> web.StreamResponse:
    delivery = _Delivery.parse(body)
    stream = EventStream(request) if delivery.stream else WholeJson(request)
    async with stream, generating(request, without_zero_length(body), *prompts, open_ended=open_ended) as choices:
        envelope = shape.envelope(choices.served.model_id, delivery.stream)
        if isinstance(stream, EventStream):
            await _send_chunks(stream, choices, shape, envelope, delivery.stream_options.include_usage)
        else:
            wholes = [shape.whole(whole) for whole in await choices.wholes(raising=True)]
            await stream.send(envelope | {"choices": wholes} | usage_fields(choices.usage))
    return stream.response


async def _send_chunks(
    stream: EventStream, choices: Choices, shape: Shape, envelope: Json, include_usage: bool
) -> None:
    await stream.begin()
    begun: set[int] = set()
    async for piece in choices.pieces(raising=True):
        chunk = envelope | {"choices": [shape.chunk(piece, piece.index not in begun)]}
        await stream.send(chunk | (counts(choices.usage) if choices.has_ended and not include_usage else {}))
        begun.add(piece.index)
    if include_usage:
        await stream.send(envelope | {"choices": []} | usage_fields(choices.usage))
    await stream.send("[DONE]")
