"""The Kobold API."""

from typing import Any

from aiohttp import web

import kcpp
from kcpp._errors import RequestError
from kcpp._settings import Settings
from kcpp.server.bodies import Body, Keyed, chat_in, prompt_in, read_body
from kcpp.server.choices import Piece
from kcpp.server.counts import counts
from kcpp.server.errors import error_response
from kcpp.server.generating import generating
from kcpp.server.state import STATE
from kcpp.server.streams import EventStream, WholeJson

routes = web.RouteTableDef()

# Clients turn features on by this number, so it is the KoboldCpp whose shapes we follow, not our own version.
KOBOLDCPP_LEVEL = "1.115"
_FEATURES_OFF = (
    *("protected", "txt2img", "vision", "audio", "transcribe", "multiplayer", "websearch", "tts", "embeddings"),
    *("music", "savedata", "router", "mcp"),
)


class _TokenCountFields(Settings):
    prompt: str
    special: bool = True


@routes.get("/api/v1/model")
async def model(request: web.Request) -> web.Response:
    return web.json_response({"result": request.app[STATE].model_id})


@routes.get("/api/extra/version")
async def version(_request: web.Request) -> web.Response:
    return web.json_response(
        {"result": "KoboldCpp", "version": KOBOLDCPP_LEVEL, "software": {"name": "kcpp", "version": kcpp.__version__}}
        | {"llm": True, "jinja": True, "guidance": True, "admin": 0}
        | dict.fromkeys(_FEATURES_OFF, False)
    )


def _fields_in(body: Body) -> Body:
    """Here `logprobs` is only a switch, and brings ten alternatives."""
    if isinstance(switch := body.get("logprobs"), int):
        brings_ten = switch and body.get("top_logprobs") is None
        return {**body, "logprobs": bool(switch), **({"top_logprobs": 10} if brings_ten else {})}
    return body


def _report(piece: Piece) -> dict[str, Any]:
    ending = counts(piece.finished.usage) if piece.finished else {}
    return piece.report() | ending | ({"error": piece.failure} if piece.failure else {})


@routes.post("/api/v1/generate")
async def generate(request: web.Request) -> web.StreamResponse:
    body = _fields_in(await read_body(request))
    async with WholeJson(request) as answer, generating(request, body, prompt_in(body)) as choices:
        results = [
            {"text": whole.text, "tool_calls": []}
            | {"prompt_tokens": finished.usage.prompt_tokens, "completion_tokens": finished.usage.generated_tokens}
            | _report(whole)
            for whole in await choices.wholes()
            if (finished := whole.finished)
        ]
        await answer.send({"results": results})
    return answer.response


@routes.post("/api/extra/generate/stream")
async def generate_stream(request: web.Request) -> web.StreamResponse:
    body = _fields_in(await read_body(request))
    async with EventStream(request) as stream, generating(request, body, prompt_in(body)) as choices:
        await stream.begin()
        async for piece in choices.pieces():
            await stream.send({"token": piece.text, "index": piece.index} | _report(piece), "message")
    return stream.response


@routes.post("/api/extra/abort")
async def abort(request: web.Request) -> web.Response:
    genkey = Keyed.parse(await read_body(request, may_be_empty=True)).genkey
    outcome = "true" if request.app[STATE].jobs.abort(genkey, request.remote) else "false"
    return web.json_response({"success": outcome, "done": outcome})


@routes.post("/api/extra/tokencount")
async def token_count(request: web.Request) -> web.Response:
    model = request.app[STATE].model
    try:
        body = await read_body(request)
        if not body.get("prompt") and body.get("messages") is not None:
            body = {**body, "prompt": await model.render_chat(chat_in(body))}
        fields = _TokenCountFields.parse(body)
    except RequestError as error:
        return error_response(400, str(error), error.field, value=-1)
    tokens = await model.tokenize(fields.prompt, as_prompt=fields.special)
    return web.json_response({"value": len(tokens), "ids": tokens, "prompt": fields.prompt})
