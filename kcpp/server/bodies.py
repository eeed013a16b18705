"""Reads a request's JSON, and the parts of it that the dialects have in common."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, field_validator

from kcpp._errors import RequestError
from kcpp._settings import Settings
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Chat
from kcpp.server.unsupported import refuse_unsupported

Body = Mapping[str, Any]


def parse_object(data: str | bytes, what: str) -> Body:
    try:
        value = json.loads(data)
    except RecursionError:
        raise RequestError(f"{what} is nested too deeply") from None
    except ValueError as error:
        raise RequestError(f"{what} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise RequestError(f"{what} should be a JSON object")
    return value


async def read_body(request: web.Request, may_be_empty: bool = False) -> Body:
    """Whatever the Content-Type, which many clients leave out."""
    data = await request.read()
    return {} if may_be_empty and not data.strip() else parse_object(data, "The request body")


def prompt_in(body: Body) -> str | list[int]:
    prompt = body.get("prompt")
    # OpenAI's clients may wrap even one prompt in a list.
    if isinstance(prompt, list) and prompt and all(isinstance(item, str | list) for item in prompt):
        if len(prompt) > 1:
            raise RequestError("several prompts in one request are not supported; send one each", "prompt")
        prompt = prompt[0]
    if prompt is None:
        return ""
    if isinstance(prompt, str) or (isinstance(prompt, list) and all(type(token) is int for token in prompt)):
        return prompt
    raise RequestError("should be a string or a list of token ids", "prompt")


def settings_in(body: Body, defaults: GenerationSettings | None = None) -> GenerationSettings:
    refuse_unsupported(body)
    fields = {name: value for name, value in body.items() if value is not None}
    if (schema := _schema_in(body.get("response_format"))) is not None:
        fields["json_schema"] = schema
    # OpenAI's completions give the number of alternatives here.
    if type(fields.get("logprobs")) is int:
        fields = {"top_logprobs": fields["logprobs"]} | fields | {"logprobs": True}
    if body.get("grammar_lazy") and not body.get("grammar_triggers"):
        raise RequestError("needs `grammar_triggers`", "grammar_lazy")
    # A default grammar gives way to the request's schema, and the other way round.
    if fields.get("json_schema") is not None or fields.get("grammar"):
        defaults = defaults and defaults.model_copy(update={"grammar": "", "json_schema": None})
    return GenerationSettings.parse(fields, defaults)


def _schema_in(response_format: Any) -> Any:
    match response_format:
        case None | {"type": "text"}:
            return None
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}} | {"schema": dict(schema)}:
            return schema
        case {"type": "json_object"}:
            return {"type": "object"}
    example = '{"type": "json_object"} or {"type": "json_schema", "json_schema": {"schema": {...}}}'
    raise RequestError(f"should be like {example}", "response_format")


class Keyed(Settings):
    genkey: str = ""


class _Message(BaseModel):
    # Further fields pass on to the chat template.
    model_config = ConfigDict(extra="allow")

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str = ""
    name: str | None = None
    reasoning_content: str | None = None
    tool_call_id: str | None = None
    tool_calls: list[dict[str, Any]] | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _join_text_parts(cls, content: Any) -> Any:
        if isinstance(content, list):
            return "\n".join(map(_text_of_part, content))
        return "" if content is None else content


def _text_of_part(part: Any) -> str:
    if isinstance(part, dict) and part.get("type") in ("image_url", "input_audio", "file"):
        raise ValueError(f"parts of type {part['type']} are not supported by this version of kcpp")
    text = part.get("text") if isinstance(part, dict) else part
    if not isinstance(text, str):
        raise ValueError('each part should be like {"type": "text", "text": "..."}')
    return text


class _ChatFields(Settings):
    messages: list[_Message] = Field(min_length=1)
    continue_assistant_turn: bool = True


def chat_in(body: Body) -> Chat:
    fields = _ChatFields.parse(body)
    return Chat([message.model_dump(exclude_none=True) for message in fields.messages], fields.continue_assistant_turn)
