"""The routes of the Responses API."""

import itertools
import secrets
import time

from aiohttp import web

from kcpp.dialect.chat_fields import ChatOptions
from kcpp.dialect.counts import counts
from kcpp.dialect.pieces import Json
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.server.blocks import Blocks
from kcpp.server.bodies import Keyed, read_chat_body, without_zero_length
from kcpp.server.choices import Choices
from kcpp.server.described import EVENTS, JSON, described
from kcpp.server.errors import Failure, openai_error
from kcpp.server.generating import count_tokens, generating
from kcpp.server.openai.response_output import Output
from kcpp.server.openai.response_request import ResponseFields, ResponseRequest
from kcpp.server.openai.response_store import ResponseStore
from kcpp.server.state import STATE
from kcpp.server.streams import EventStream, WholeJson

routes = web.RouteTableDef()

_STORE = web.AppKey("responses", ResponseStore)
_ECHOED = {"instructions", "previous_response_id", "store", "tool_choice", "max_output_tokens", "text", "metadata"}
_EXAMPLE = {
    "object": "response",
    "status": "completed",
    "output": [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi."}]}],
}


def setup(app: web.Application) -> None:
    app[_STORE] = ResponseStore()


class _ResponseStream(EventStream):
    def __init__(self, request: web.Request, snapshot: Json) -> None:
        super().__init__(request)
        self._snapshot = snapshot
        self._numbers = itertools.count()
        self._is_created = False

    async def emit(self, event: Json) -> None:
        if not self._is_created:
            self._is_created = True
            await self.emit({"type": "response.created", "response": self._snapshot})
        await self.send(event | {"sequence_number": next(self._numbers)}, event["type"])

    async def keep_alive(self) -> None:
        """A true event, because Codex's idle timer does not count comments."""
        await self.emit({"type": "response.in_progress", "response": self._snapshot})

    def takes(self, failure: Failure) -> bool:
        """As at OpenAI, a stream tells of an overflow in an event. Codex knows it in no other form."""
        return failure.overflow is not None or super().takes(failure)

    async def fail(self, failure: Failure) -> None:
        error = openai_error(failure)["error"]
        cause = {"code": error["code"] or error["type"], "message": error["message"]}
        # The official clients raise on the first of these, and agents read the second.
        await self.emit({"type": "error", **cause, "param": error["param"], "error": error})
        await self.emit({"type": "response.failed", "response": self._snapshot | {"status": "failed", "error": cause}})


@routes.post("/responses")
@routes.post("/v1/responses")
@described(
    "OpenAI",
    takes=[ResponseFields, ChatOptions, GenerationSettings, Keyed],
    example={"input": "Hello!", "max_output_tokens": 32},
    gives=_EXAMPLE,
    media=[JSON, EVENTS],
)
async def responses(request: web.Request) -> web.StreamResponse:
    """Write the next items of a conversation: thinking, a message and tool calls."""
    asked = ResponseRequest(await read_chat_body(request), request.app[_STORE])
    response = _opening(asked, request.app[STATE].model_id)
    output = Output(asked.toolbox, thinks_as_summary=asked.fields.reasoning.summary not in ("", "none"))
    stream = _ResponseStream(request, response) if asked.fields.stream else WholeJson(request)
    async with stream, generating(request, without_zero_length(asked.body), asked.chat, open_ended=True) as choices:
        response |= _settings_in_use(choices)
        blocks = Blocks(choices)
        if isinstance(stream, _ResponseStream):
            await stream.emit({"type": "response.in_progress", "response": response})
        async for step in blocks.steps():
            if isinstance(stream, _ResponseStream):
                for event in output.events(step):
                    await stream.emit(event)
        ended = response | _ending(choices, blocks) | {"output": list(map(output.item, blocks.all))}
        if asked.fields.store:
            request.app[_STORE].keep(ended, asked.items)
        if isinstance(stream, _ResponseStream):
            await stream.emit({"type": f"response.{ended['status']}", "response": ended})
        else:
            await stream.send(ended)
    return stream.response


@routes.post("/v1/responses/input_tokens")
@described(
    "OpenAI",
    takes=[ResponseFields, ChatOptions],
    example={"input": "Hello!"},
    gives={"object": "response.input_tokens", "input_tokens": 31},
)
async def input_tokens(request: web.Request) -> web.Response:
    """Count the tokens of a request's prompt, before any trimming."""
    asked = ResponseRequest(await read_chat_body(request), request.app[_STORE])
    count = await count_tokens(request, asked.body, asked.chat)
    return web.json_response({"object": "response.input_tokens", "input_tokens": count})


@routes.get("/v1/responses/{id}")
@described("OpenAI", gives=_EXAMPLE)
async def retrieve(request: web.Request) -> web.Response:
    """Give a recent response again."""
    if not (stored := request.app[_STORE].find(request.match_info["id"])):
        raise _not_found(request)
    return web.json_response(stored.response)


@routes.delete("/v1/responses/{id}")
@described("OpenAI", gives={"id": "resp_1", "object": "response", "deleted": True})
async def delete(request: web.Request) -> web.Response:
    """Forget a recent response."""
    if not request.app[_STORE].forget(request.match_info["id"]):
        raise _not_found(request)
    return web.json_response({"id": request.match_info["id"], "object": "response", "deleted": True})


def _not_found(request: web.Request) -> web.HTTPNotFound:
    return web.HTTPNotFound(text=f"The response {request.match_info['id']!r} is not among the recent ones")


def _opening(asked: ResponseRequest, model_id: str) -> Json:
    fields = asked.fields
    return {
        "id": f"resp_{secrets.token_hex(16)}",
        "object": "response",
        "created_at": int(time.time()),
        "status": "in_progress",
        "model": model_id,
        "output": [],
        "tools": asked.offered_tools,
        "parallel_tool_calls": asked.chat.parallel_tool_calls,
        "reasoning": {"effort": fields.reasoning.effort or None, "summary": fields.reasoning.summary or None},
        "truncation": "disabled" if asked.chat.tools else "auto",
        "background": False,
        "service_tier": "default",
        **dict.fromkeys(["completed_at", "error", "incomplete_details", "usage"]),
        **dict.fromkeys(["safety_identifier", "prompt_cache_key", "max_tool_calls"]),
    } | fields.model_dump(include=_ECHOED)


def _settings_in_use(choices: Choices) -> Json:
    names = {"temperature", "top_p", "presence_penalty", "frequency_penalty", "top_logprobs"}
    fields = choices.settings.model_dump(include=names) | {"model": choices.served.model_id}
    if (overflow := choices.settings.context_overflow) != "auto":
        fields["truncation"] = "auto" if overflow == "trim" else "disabled"
    return fields


def _ending(choices: Choices, blocks: Blocks) -> Json:
    usage = choices.usage
    # A conflict means that the bans forbid all that the grammar allows.
    cause = {"length": "max_output_tokens", "conflict": "content_filter"}.get(blocks.last_piece.finish_reason or "")
    return {
        "status": "incomplete" if cause else "completed",
        "incomplete_details": {"reason": cause} if cause else None,
        "completed_at": None if cause else int(time.time()),
        "usage": {
            "input_tokens": usage.prompt_tokens,
            "output_tokens": usage.generated_tokens,
            "total_tokens": usage.prompt_tokens + usage.generated_tokens,
            "input_tokens_details": {"cached_tokens": usage.reused_tokens, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        },
        **blocks.last_piece.extras(),
        **counts(usage),
    }
