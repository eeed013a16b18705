"""The routes of the Messages API, and a reply in its shape."""

import secrets
from collections.abc import Iterator

from aiohttp import web

from kcpp.dialect.chat_fields import ChatOptions
from kcpp.dialect.counts import counts
from kcpp.dialect.parts import whole_arguments
from kcpp.dialect.pieces import Json, Piece
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import FinishReason, Usage
from kcpp.server.anthropic.request import MessageFields
from kcpp.server.blocks import Block, Blocks, Step
from kcpp.server.bodies import Keyed, chat_in, read_chat_body
from kcpp.server.choices import Choices
from kcpp.server.described import EVENTS, JSON, described
from kcpp.server.errors import Failure, anthropic_error
from kcpp.server.generating import count_tokens, generating
from kcpp.server.streams import EventStream, WholeJson

routes = web.RouteTableDef()

# Clients drop a thinking block that has no signature. Nothing checks this one.
_SIGNATURE = "kcpp"
_HELLO = {"messages": [{"role": "user", "content": "Hello!"}]}


class _MessageStream(EventStream):
    async def emit(self, event: Json) -> None:
        await self.send(event, event["type"])

    async def keep_alive(self) -> None:
        await self.emit({"type": "ping"})

    async def fail(self, failure: Failure) -> None:
        await self.emit(anthropic_error(failure))


@routes.post("/messages")
@routes.post("/v1/messages")
@described(
    "Anthropic",
    takes=[MessageFields, ChatOptions, GenerationSettings, Keyed],
    example=_HELLO | {"max_tokens": 32},
    gives={"type": "message", "content": [{"type": "text", "text": "Hi."}], "stop_reason": "end_turn"},
    media=[JSON, EVENTS],
)
async def messages(request: web.Request) -> web.StreamResponse:
    """Write the next message of a chat, which may think and call tools."""
    given = await read_chat_body(request)
    fields = MessageFields.parse(given)
    body = fields.chat_body(given)
    chat = chat_in(body)
    stream = _MessageStream(request) if fields.stream else WholeJson(request)
    async with stream, generating(request, body, chat, open_ended=bool(chat.tools)) as choices:
        message = {"id": f"msg_{secrets.token_hex(12)}", "type": "message", "role": "assistant"}
        message["model"] = choices.served.model_id
        if isinstance(stream, _MessageStream):
            await _send_events(stream, choices, message)
        else:
            blocks = Blocks(choices)
            closed = [step.block async for step in blocks.steps() if step.what == "closed"]
            content = [each for each in map(_whole_block, closed) if each]
            last = blocks.last_piece
            await stream.send(message | {"content": content} | _stop(choices, last) | _report(choices, last))
    return stream.response


@routes.post("/v1/messages/count_tokens")
@described("Anthropic", takes=[MessageFields, ChatOptions], example=_HELLO, gives={"input_tokens": 31})
async def message_tokens(request: web.Request) -> web.Response:
    """Count the tokens of a chat's prompt, tools included, before any trimming."""
    given = await read_chat_body(request)
    body = MessageFields.parse(given).chat_body(given)
    return web.json_response({"input_tokens": await count_tokens(request, body, chat_in(body))})


async def _send_events(stream: _MessageStream, choices: Choices, message: Json) -> None:
    await stream.begin()
    usage = _usage(await choices.admitted())
    unfinished: Json = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
    await stream.emit({"type": "message_start", "message": message | unfinished})
    blocks = Blocks(choices)
    async for step in blocks.steps():
        for name, fields in _block_events(step):
            await stream.emit({"type": f"content_block_{name}", "index": step.block.index, **fields})
    last = blocks.last_piece
    await stream.emit({"type": "message_delta", "delta": _stop(choices, last)} | _report(choices, last))
    await stream.emit({"type": "message_stop"})


def _block_events(step: Step) -> Iterator[tuple[str, Json]]:
    if step.what == "opened":
        yield "start", {"content_block": _block(step.block, {}, "")}
    elif step.what == "grew":
        kind, key = {
            "reasoning": ("thinking_delta", "thinking"),
            "text": ("text_delta", "text"),
            "call": ("input_json_delta", "partial_json"),
        }[step.block.kind]
        yield "delta", {"delta": {"type": kind, key: step.text}}
    else:
        if step.block.kind == "reasoning":
            yield "delta", {"delta": {"type": "signature_delta", "signature": _SIGNATURE}}
        yield "stop", {}


def _block(block: Block, arguments: Json, signature: str) -> Json:
    if block.kind == "call":
        return {"type": "tool_use", "id": block.call_id, "name": block.name, "input": arguments}
    if block.kind == "reasoning":
        return {"type": "thinking", "thinking": block.text, "signature": signature}
    return {"type": "text", "text": block.text}


def _whole_block(block: Block) -> Json | None:
    """A call that was cut short is left out, since its input is no object."""
    arguments = whole_arguments(block.text) if block.kind == "call" else {}
    return None if arguments is None else _block(block, arguments, _SIGNATURE)


def _stop(choices: Choices, last: Piece) -> Json:
    assert last.finished
    reason, detail, usage = last.finished.reason, last.finished.detail, last.finished.usage
    if last.finish_reason == "tool_calls":
        return {"stop_reason": "tool_use", "stop_sequence": None}
    if reason is FinishReason.STOP_STRING:
        return {"stop_reason": "stop_sequence", "stop_sequence": detail}
    is_full = usage.prompt_tokens + usage.generated_tokens >= choices.context_size
    if reason is FinishReason.LENGTH and is_full and usage.generated_tokens < choices.settings.max_length:
        return {"stop_reason": "model_context_window_exceeded", "stop_sequence": None}
    name = {"length": "max_tokens", "conflict": "refusal"}.get(last.finish_reason or "", "end_turn")
    return {"stop_reason": name, "stop_sequence": None}


def _report(choices: Choices, last: Piece) -> Json:
    return {"usage": _usage(choices.usage)} | last.extras() | counts(choices.usage)


def _usage(usage: Usage) -> Json:
    """Here the cached tokens are not part of `input_tokens`. Clients add them."""
    return {
        "input_tokens": usage.prompt_tokens - usage.reused_tokens,
        "cache_read_input_tokens": usage.reused_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": usage.generated_tokens,
    }
