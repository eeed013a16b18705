"""Kobold's routes between text, token ids and grammars."""

import json
from typing import Any

from aiohttp import web
from pydantic import Field

from kcpp._errors import RequestError
from kcpp._settings import Settings
from kcpp.dialect.media import for_model
from kcpp.engine.generation_settings import TokenId
from kcpp.server.bodies import chat_in, read_body, read_chat_body
from kcpp.server.described import described
from kcpp.server.errors import error_response
from kcpp.server.instruct import AdapterField, formatted_chat
from kcpp.server.state import use_model

routes = web.RouteTableDef()

_GROUP = "Kobold: tokens and grammars"


class TokenizeFields(Settings):
    prompt: str = ""
    messages: list[dict[str, Any]] | None = None
    """In place of a prompt: a chat in OpenAI's form, which is formatted first."""
    special: bool = True
    """Count the BOS token that a prompt would get. A chat always has it."""


class DetokenizeFields(Settings):
    ids: list[TokenId] = Field(max_length=1 << 20)
    special: bool = True
    """Control tokens appear by name."""


class SchemaField(Settings):
    json_schema: dict[str, Any] = Field({}, alias="schema")
    """A JSON Schema. Without this field, the whole body is the schema."""


@routes.post("/api/extra/tokenize")
@routes.post("/api/extra/tokencount")
@described(
    _GROUP,
    takes=[TokenizeFields, AdapterField],
    example={"prompt": "The ferry"},
    gives={"value": 2, "ids": [504, 29211], "prompt": "The ferry"},
)
async def token_count(request: web.Request) -> web.Response:
    """The tokens of a text or a chat. It does not wait for running replies."""
    try:
        body = await read_chat_body(request)
        fields = TokenizeFields.parse(body)
        if body.get("prompt") is None and fields.messages is None:
            raise RequestError("is missing, and so is `messages`", "prompt")
        served = await use_model(request)
        if fields.prompt or fields.messages is None:
            text, tokens = fields.prompt, await served.model.tokenize(fields.prompt, as_prompt=fields.special)
        else:
            chat = for_model(formatted_chat(served, body, chat_in(body)), served.info)
            text, tokens = await served.model.render_chat(chat), await served.model.tokenize_chat(chat)
    except RequestError as error:
        return error_response(400, str(error), error.field, value=-1)
    return web.json_response({"value": len(tokens), "ids": tokens, "prompt": text})


@routes.post("/api/extra/detokenize")
@described(_GROUP, takes=[DetokenizeFields], example={"ids": [104, 105]}, gives={"result": "hi", "success": True})
async def detokenize(request: web.Request) -> web.Response:
    """The text of token ids."""
    try:
        fields = DetokenizeFields.parse(await read_body(request))
        served = await use_model(request)
        if unknown := [token for token in fields.ids if token >= served.info.vocabulary_size]:
            raise RequestError(f"{unknown[0]} is outside the vocabulary of {served.info.vocabulary_size}", "ids")
        text = await served.model.detokenize(fields.ids, render_special=fields.special)
    except RequestError as error:
        return error_response(400, str(error), error.field, result="", success=False)
    return web.json_response({"result": text, "success": True})


@routes.post("/api/extra/json_to_grammar")
@described(
    _GROUP,
    takes=[SchemaField],
    example={"schema": {"type": "boolean"}},
    gives={"result": 'root ::= "true" | "false"', "success": True},
)
async def json_to_grammar(request: web.Request) -> web.Response:
    """The GBNF grammar for a JSON Schema. If there is none, `success` is false and `error` says why."""
    try:
        body = await read_body(request)
    except RequestError as error:
        return error_response(400, str(error), result="", success=False)
    served = await use_model(request)
    try:
        grammar = await served.model.json_schema_to_gbnf(json.dumps(body.get("schema", body), ensure_ascii=False))
    except RequestError as error:
        return web.json_response({"result": "", "success": False, "error": error.problem})
    return web.json_response({"result": grammar, "success": True})
