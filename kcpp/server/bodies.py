"""Reads a request's JSON, and the parts of it that the dialects have in common."""

import math
from collections.abc import Mapping
from typing import Any

from aiohttp import web

from kcpp._bounded import JsonLimitError, load_json
from kcpp._errors import RequestError
from kcpp._settings import Settings
from kcpp.dialect.chat_fields import ChatFields
from kcpp.dialect.media import with_notes_for_media
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Chat
from kcpp.server.borrowed_fields import BorrowedFields
from kcpp.server.unsupported import refuse_unsupported

Body = Mapping[str, Any]

_LENGTHS = GenerationSettings.spellings("max_length")
_NUMBERS = {
    spelling
    for group in (GenerationSettings, BorrowedFields)
    for name, field in group.model_fields.items()
    if field.annotation in (int, float, int | None)
    for spelling in group.spellings(name)
}


def parse_object(data: str | bytes, what: str) -> Body:
    try:
        value = load_json(data)
    except JsonLimitError as error:
        raise RequestError(f"{what} {error}") from None
    except ValueError as error:
        raise RequestError(f"{what} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise RequestError(f"{what} should be a JSON object")
    return value


async def read_body(request: web.Request, may_be_empty: bool = False) -> Body:
    """Whatever the Content-Type, which many clients leave out."""
    data = await request.read()
    return {} if may_be_empty and not data.strip() else parse_object(data, "The request body")


async def read_chat_body(request: web.Request) -> Body:
    return with_notes_for_media(await read_body(request))


def prompts_in(body: Body) -> list[str | list[int]]:
    match body.get("prompt"):
        case None:
            return [""]
        case [str() | list(), *_] as prompts:
            pass
        case prompt:
            prompts = [prompt]
    for each in prompts:
        if not isinstance(each, str) and not (isinstance(each, list) and all(type(token) is int for token in each)):
            raise RequestError("should be a string or a list of token ids", "prompt")
    return list(prompts)


def prompt_in(body: Body) -> str | list[int]:
    prompt, *others = prompts_in(body)
    if others:
        raise RequestError("should be one prompt here; /v1/completions takes several", "prompt")
    return prompt


def chat_in(body: Body) -> Chat:
    effort = GenerationSettings.parse({"reasoning_effort": body.get("reasoning_effort")}).reasoning_effort
    return ChatFields.parse(body).chat(effort)


def settings_in(body: Body, defaults: GenerationSettings | None = None) -> GenerationSettings:
    refuse_unsupported(body)
    fields = {name: value for name, value in body.items() if not _is_absent(name, value)}
    borrowed = BorrowedFields.parse(fields)
    fields |= borrowed.as_settings(fields)
    if (schema := schema_in(body.get("response_format"), "response_format")) is not None:
        fields["json_schema"] = schema
    # OpenAI's completions give the number of alternatives here.
    if type(fields.get("logprobs")) is int:
        fields = {"top_logprobs": fields["logprobs"]} | fields | {"logprobs": True}
    if body.get("grammar_lazy") and not body.get("grammar_triggers"):
        raise RequestError("needs `grammar_triggers`", "grammar_lazy")
    # A default grammar gives way to the request's schema, and the other way round.
    if fields.get("json_schema") is not None or fields.get("grammar"):
        defaults = defaults and defaults.model_copy(update={"grammar": "", "json_schema": None})
    settings = GenerationSettings.parse(fields, defaults)
    if borrowed.singleline:
        return settings.model_copy(update={"stop_sequence": [*settings.stop_sequence, "\n"]})
    return settings


def _is_absent(name: str, value: Any) -> bool:
    """Clients send a negative length to mean "the server decides", and forms send a blank for an unset number."""
    is_blank = (value == "" and name in _NUMBERS) or (value == [] and name == "sampler_order")
    return value is None or is_blank or (name in _LENGTHS and _number(value) < 0)


def _number(value: Any) -> float:
    try:
        return float(value) if not isinstance(value, bool) else math.nan
    except (TypeError, ValueError, OverflowError):
        return math.nan


def without_zero_length(body: Body) -> Body:
    """Outside Kobold's routes, 0 too means "the server decides". With `echo`, it is meant."""
    if body.get("echo"):
        return body
    return {name: value for name, value in body.items() if name not in _LENGTHS or _number(value) != 0}


def with_one_reply(body: Body) -> Body:
    if body.get("n") is not None and GenerationSettings.parse({"n": body["n"]}).n > 1:
        raise RequestError("should be 1, because this API's response holds one reply", "n")
    return {**body, "n": 1}


def schema_in(response_format: Any, field: str) -> Any:
    match response_format:
        case None | {"type": "text"}:
            return None
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}} | {"schema": dict(schema)}:
            return schema
        case {"type": "json_object"}:
            return {"type": "object"}
    raise RequestError('should be like {"type": "json_object"} or {"type": "json_schema", "schema": {...}}', field)


class Keyed(Settings):
    genkey: str = ""
    """A name for this generation, by which another connection can poll or abort it."""
