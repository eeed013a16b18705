"""Kobold's routes that generate, and those that follow or stop a generation from another connection."""

from typing import Any

from aiohttp import web
from pydantic import Field

from kcpp._settings import Settings
from kcpp.dialect.counts import counts
from kcpp.dialect.media import MediaFields
from kcpp.dialect.pieces import Piece, logprobs_object
from kcpp.engine.generation_settings import GenerationSettings, TokenId
from kcpp.server.bodies import Body, Keyed, prompt_in, read_body
from kcpp.server.borrowed_fields import BorrowedFields
from kcpp.server.choices import Choices
from kcpp.server.described import EVENTS, described
from kcpp.server.generating import generating
from kcpp.server.instruct import PlaceholderField
from kcpp.server.jobs import Job
from kcpp.server.routing import is_proxied
from kcpp.server.state import STATE
from kcpp.server.streams import EventStream, WholeJson

routes = web.RouteTableDef()

_GROUP = "Kobold: generation"
_EXAMPLE = {"prompt": "The ferry was late, because", "max_length": 16}
_KEY_EXAMPLE = {"genkey": "KCPP1234"}


class PromptField(Settings):
    prompt: str | list[TokenId] = ""
    """The text to continue, or its token ids."""


class ShortFields(Settings):
    text: str = ""
    """The text to continue."""
    max: int | None = Field(None, ge=0)
    """The most tokens to write."""


_TAKES = (PromptField, MediaFields, Keyed, PlaceholderField, BorrowedFields, GenerationSettings)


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
@described(
    _GROUP,
    takes=_TAKES,
    example=_EXAMPLE,
    gives={"results": [{"text": " of fog.", "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 4}]},
)
async def generate(request: web.Request) -> web.StreamResponse:
    """Continues a prompt. There is one result for each of the `n` replies."""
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
@described(_GROUP, takes=_TAKES, example=_EXAMPLE, gives={"token": " of", "finish_reason": None}, media=[EVENTS])
async def generate_stream(request: web.Request) -> web.StreamResponse:
    """Continues a prompt, in events named `message`. A reply's last one has no text, and a `finish_reason`."""
    body = _fields_in(await read_body(request))
    async with EventStream(request) as stream, generating(request, body, prompt_in(body)) as choices:
        await stream.begin()
        async for piece in choices.pieces():
            await stream.send({"token": piece.text, "index": piece.index} | _report(piece), "message")
    return stream.response


@routes.post("/request")
@described(
    _GROUP,
    takes=(ShortFields, GenerationSettings),
    example={"text": "The ferry was late, because", "max": 16},
    gives={"data": {"seqs": [" of fog."]}},
)
async def generate_shortly(request: web.Request) -> web.StreamResponse:
    """Continues a prompt, in the form of KoboldAI's oldest API."""
    body = await read_body(request)
    fields = ShortFields.parse(body)
    body = body if fields.max is None else {**body, "max_length": fields.max}
    async with WholeJson(request) as answer, generating(request, body, fields.text) as choices:
        await answer.send({"data": {"seqs": await texts_of(choices)}})
    return answer.response


async def texts_of(choices: Choices) -> list[str]:
    """For answers that have no place for a finish reason."""
    return [whole.text for whole in await choices.wholes(raising=True)]


async def _own_job(request: web.Request) -> Job | None:
    genkey = Keyed.parse({**request.query, **await read_body(request, may_be_empty=True)}).genkey
    return request.app[STATE].jobs.latest(genkey, request.remote) if genkey or not is_proxied(request) else None


@routes.get("/api/extra/generate/check")
@routes.post("/api/extra/generate/check")
@described(_GROUP, takes=[Keyed], example=_KEY_EXAMPLE, gives={"results": [{"text": " of"}]})
async def check(request: web.Request) -> web.Response:
    """All that the caller's latest request has written so far, also after it has ended.

    That is the latest from the same address with this `genkey`, or without one.
    """
    job = await _own_job(request)
    return web.json_response({"results": [{"text": job.text if job else ""}]})


@routes.get("/api/extra/last_logprobs")
@routes.post("/api/extra/last_logprobs")
@described(
    _GROUP, takes=[Keyed], example=_KEY_EXAMPLE, gives={"logprobs": {"tokens": [" of"], "token_logprobs": [-0.7]}}
)
async def last_logprobs(request: web.Request) -> web.Response:
    """The log-probabilities of the caller's latest request, or null if it asked for none."""
    job = await _own_job(request)
    return web.json_response({"logprobs": logprobs_object(job.text, job.scores) if job and job.scores else None})


@routes.post("/api/extra/abort")
@described(_GROUP, takes=[Keyed], example=_KEY_EXAMPLE, gives={"success": "true", "done": "true"})
async def abort(request: web.Request) -> web.Response:
    """Stops the caller's latest request, running or waiting. That request then returns its text so far."""
    job = await _own_job(request)
    outcome = "true" if job and (job.genkey or not job.has_ended) else "false"
    if job:
        job.abort()
    return web.json_response({"success": outcome, "done": outcome})
