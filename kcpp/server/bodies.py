"""Reads a request's JSON, and the parts of it that the dialects have in common."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, field_validator

from kcpp._errors import RequestError
from kcpp._settings import Settings
from kcpp.engine.values import Chat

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


class Keyed(Settings):
    genkey: str = ""


class _Message(BaseModel):
    # Such fields as `name` and `tool_calls` pass on to the chat template.
    model_config = ConfigDict(extra="allow")

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str = ""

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
