"""Completions and chat completions."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aiohttp import web

from kcpp._settings import Settings
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Prompt, ToolCallDelta, Usage
from kcpp.server.bodies import Body, Keyed, chat_in, prompts_in, read_body, read_chat_body, without_zero_length
from kcpp.server.borrowed_fields import BorrowedFields
from kcpp.server.chat_fields import ChatFields
from kcpp.server.choices import Choices, Json, Piece
from kcpp.server.counts import counts
from kcpp.server.described import EVENTS, JSON, described
from kcpp.server.generating import generating
from kcpp.server.instruct import AdapterField
from kcpp.server.openai.reasoning import ReasoningField
from kcpp.server.parts import Part, function_call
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


@dataclass(frozen=True)
class _Shape:
    """All that differs between a completion and a chat completion."""

    id_prefix: str
    whole_object: str
    chunk_object: str
    whole: Callable[[Piece], Json]
    chunk: Callable[[Piece, bool], Json]


def _message(whole: Piece) -> Json:
    message = {
        "role": "assistant",
        "content": whole.text or (None if whole.tool_calls else ""),
        "tool_calls": [function_call(call.id, call.name, call.arguments) for call in whole.tool_calls],
    }
    return {"message": message | ({"reasoning_content": whole.reasoning} if whole.reasoning else {})}


def _delta(piece: Piece, is_first: bool) -> Json:
    calls = list(map(_call_delta, piece.tool_calls))
    fields = {"reasoning_content": piece.reasoning, "content": piece.text, "tool_calls": calls}
    # Some clients join every string field of the deltas, so the role is sent once.
    opening = {"role": "assistant", "content": ""} if is_first else {}
    return {"delta": opening | {name: value for name, value in fields.items() if value}}


def _call_delta(delta: ToolCallDelta) -> Json:
    if delta.name:
        return {"index": delta.index} | function_call(delta.id, delta.name, delta.arguments)
    return {"index": delta.index, "function": {"arguments": delta.arguments}}


def _text(piece: Piece, _is_first: bool = False) -> Json:
    return {"text": piece.text}


_COMPLETION = _Shape("cmpl", "text_completion", "text_completion", _text, _text)
_CHAT = _Shape("chatcmpl", "chat.completion", "chat.completion.chunk", _message, _delta)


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
    return await _respond(request, body, prompts_in(body), _COMPLETION)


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
    return await _respond(request, body, [chat], _CHAT, open_ended=bool(chat.tools))


async def _respond(
    request: web.Request, body: Body, prompts: Sequence[Prompt], shape: _Shape, open_ended: bool = False
) -> web.StreamResponse:
    delivery = _Delivery.parse(body)
    stream = EventStream(request) if delivery.stream else WholeJson(request)
    async with stream, generating(request, without_zero_length(body), *prompts, open_ended=open_ended) as choices:
        envelope = {
            "id": f"{shape.id_prefix}-{secrets.token_hex(12)}",
            "object": shape.chunk_object if delivery.stream else shape.whole_object,
            "created": int(time.time()),
            "model": choices.served.model_id,
        }
        if isinstance(stream, EventStream):
            await _send_chunks(stream, choices, shape, envelope, delivery.stream_options.include_usage)
        else:
            wholes = [_choice(whole, shape.whole(whole)) for whole in await choices.wholes(raising=True)]
            await stream.send(envelope | {"choices": wholes} | _usage(choices.usage))
    return stream.response


async def _send_chunks(
    stream: EventStream, choices: Choices, shape: _Shape, envelope: Json, include_usage: bool
) -> None:
    await stream.begin()
    begun: set[int] = set()
    async for piece in choices.pieces(raising=True):
        chunk = envelope | {"choices": [_choice(piece, shape.chunk(piece, piece.index not in begun))]}
        await stream.send(chunk | (counts(choices.usage) if choices.has_ended and not include_usage else {}))
        begun.add(piece.index)
    if include_usage:
        await stream.send(envelope | {"choices": []} | _usage(choices.usage))
    await stream.send("[DONE]")


def _choice(piece: Piece, content: Json) -> Json:
    return {"index": piece.index} | content | piece.report()


def _usage(usage: Usage) -> Json:
    tokens = {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.generated_tokens,
        "total_tokens": usage.prompt_tokens + usage.generated_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.reused_tokens},
        "completion_tokens_details": {
            "reasoning_tokens": usage.reasoning_tokens,
            "accepted_prediction_tokens": usage.accepted_drafts,
            "rejected_prediction_tokens": usage.drafted_tokens - usage.accepted_drafts,
        },
        "trimmed_tokens": usage.trimmed_tokens,
    }
    return {"usage": tokens} | counts(usage)
