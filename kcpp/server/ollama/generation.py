"""The routes that generate, and a reply in their shape."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from aiohttp import web

from kcpp.dialect.chat_fields import ChatOptions
from kcpp.dialect.counts import counts
from kcpp.dialect.media import MediaFields
from kcpp.dialect.parts import whole_arguments
from kcpp.dialect.pieces import Json, Piece, score_entries
from kcpp.engine.values import Chat
from kcpp.server.bodies import Body, Keyed, read_body, read_chat_body
from kcpp.server.choices import Choices
from kcpp.server.described import JSON, JSON_LINES, described
from kcpp.server.errors import Failure, ollama_error
from kcpp.server.generating import generating
from kcpp.server.ollama.models import tagged
from kcpp.server.ollama.request import CommonFields, GenerateFields, OllamaChatFields, context_after
from kcpp.server.state import STATE, use_model
from kcpp.server.streams import Stream, WholeJson

routes = web.RouteTableDef()

_Shape = Callable[[Piece], Json]


def _as_response(piece: Piece) -> Json:
    return {"response": piece.text} | ({"thinking": piece.reasoning} if piece.reasoning else {})


def _as_message(piece: Piece) -> Json:
    """Arguments are an object here, so a call that was cut short is left out."""
    calls = [
        {"id": call.id, "function": {"index": call.index, "name": call.name, "arguments": arguments}}
        for call in piece.tool_calls
        if (arguments := whole_arguments(call.arguments)) is not None
    ]
    further = {name: value for name, value in {"thinking": piece.reasoning, "tool_calls": calls}.items() if value}
    return {"message": {"role": "assistant", "content": piece.text} | further}


def _object(model_id: str, shape: _Shape, piece: Piece) -> Json:
    opening = {"model": tagged(model_id), "created_at": datetime.now(UTC).isoformat().replace("+00:00", "Z")}
    logprobs = {"logprobs": score_entries(piece.scores)} if piece.scores else {}
    return opening | shape(piece) | {"done": False} | logprobs


class _Lines(Stream):
    content_type = JSON_LINES

    def __init__(self, request: web.Request, shape: _Shape) -> None:
        super().__init__(request)
        self._shape = shape

    async def send(self, data: Json) -> None:
        await self.write(json.dumps(data) + "\n")

    async def keep_alive(self) -> None:
        """Clients parse every line, even an empty one."""
        await self.send(_object(self._request.app[STATE].model_id, self._shape, Piece(0)))

    async def fail(self, failure: Failure) -> None:
        await self.send(ollama_error(failure))


@routes.post("/api/generate")
@described(
    "Ollama",
    takes=[GenerateFields, MediaFields, ChatOptions, Keyed],
    example={"prompt": "Hello!", "stream": False, "options": {"num_predict": 32}},
    gives={"response": "Hi.", "done": True, "done_reason": "stop"},
    media=[JSON, JSON_LINES],
)
async def generate(request: web.Request) -> web.StreamResponse:
    """Answer one message, or continue a raw prompt."""
    given = await read_body(request)
    fields = GenerateFields.parse(given)
    body = fields.settings_body(given)
    if not fields.prompt and not fields.suffix:
        return await _load(request, body, fields, _as_response)
    return await _respond(request, body, fields, fields.prompt_for(body), _as_response)


@routes.post("/api/chat")
@described(
    "Ollama",
    takes=[OllamaChatFields, ChatOptions, Keyed],
    example={"messages": [{"role": "user", "content": "Hello!"}], "stream": False, "options": {"num_predict": 32}},
    gives={"message": {"role": "assistant", "content": "Hi."}, "done": True, "done_reason": "stop"},
    media=[JSON, JSON_LINES],
)
async def chat(request: web.Request) -> web.StreamResponse:
    """Write the next message of a chat, which may think and call tools."""
    given = await read_chat_body(request)
    fields = OllamaChatFields.parse(given)
    body = fields.settings_body(given)
    if not fields.messages:
        return await _load(request, body, fields, _as_message)
    return await _respond(request, body, fields, fields.prompt_for(body), _as_message)


async def _load(request: web.Request, body: Body, fields: CommonFields, shape: _Shape) -> web.StreamResponse:
    if fields.keep_alive in (0, "0", "0s", "0m"):
        raise web.HTTPNotImplemented(text="Unloading by keep_alive is not supported; kcpp's admin routes can unload")
    async with _Lines(request, shape) if fields.stream else WholeJson(request) as stream:
        served = await use_model(request, body)
        await stream.send(_object(served.model_id, shape, Piece(0)) | {"done": True, "done_reason": "load"})
    return stream.response


async def _respond(
    request: web.Request, body: Body, fields: CommonFields, prompt: str | Chat, shape: _Shape
) -> web.StreamResponse:
    began = time.monotonic()
    stream = _Lines(request, shape) if fields.stream else WholeJson(request)
    async with stream, generating(request, body, prompt, open_ended=True) as choices:
        loading = time.monotonic() - began
        if isinstance(stream, _Lines):
            whole = await _send_pieces(stream, choices, shape)
        else:
            (whole,) = await choices.wholes(raising=True)
        last = _object(choices.served.model_id, shape, Piece(0) if fields.stream else whole)
        if isinstance(fields, GenerateFields) and isinstance(prompt, Chat):
            last["context"] = context_after(prompt, whole.text)
        await stream.send(last | _ending(choices, whole, loading, time.monotonic() - began))
    return stream.response


async def _send_pieces(stream: _Lines, choices: Choices, shape: _Shape) -> Piece:
    """Returns the whole reply. A call goes out in one piece, once the next begins or the reply ends."""
    await stream.begin()
    whole, calls_sent = Piece(0), 0
    async for piece in choices.pieces(raising=True):
        whole.extend(piece)
        calls = whole.tool_calls[calls_sent : None if piece.finished else -1]
        calls_sent += len(calls)
        if piece.text or piece.reasoning or piece.scores or calls:
            await stream.send(_object(choices.served.model_id, shape, replace(piece, tool_calls=calls)))
    return whole


def _ending(choices: Choices, whole: Piece, loading_seconds: float, total_seconds: float) -> Json:
    usage = choices.usage
    seconds = {
        "total_duration": total_seconds,
        "load_duration": loading_seconds,
        "prompt_eval_duration": usage.prompt_seconds,
        "eval_duration": usage.generation_seconds,
    }
    return {
        "done": True,
        "done_reason": "stop" if whole.finish_reason == "tool_calls" else whole.finish_reason,
        "prompt_eval_count": usage.prompt_tokens,
        "eval_count": usage.generated_tokens,
        **{name: max(round(value * 1e9), 1) for name, value in seconds.items()},  # clients divide by these
        **whole.extras(),
        **counts(usage),
    }
