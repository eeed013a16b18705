"""What the dialects' messages are made of."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from kcpp._bounded import check_json_size
from kcpp._settings import FailsFast
from kcpp.dialect import media


class Part(FailsFast, BaseModel):
    """An object inside a request. As at the top level, null counts as not given."""

    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


def text_of_part(part: Any) -> str:
    """An image or a sound is carried inside it."""
    match part:
        case str(text) | {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return text
        case {"type": str(kind)} if kind in media.KINDS:
            return media.inline_part(part)
        case dict() if isinstance(found := part.get("text", part.get("refusal")), str):
            return found
    raise ValueError('each part should be like {"type": "text", "text": "..."}')


def _joined(content: Any) -> Any:
    return media.joined(map(text_of_part, content)) if isinstance(content, list) else content


def _as_json_text(arguments: Any) -> Any:
    if isinstance(arguments, str):
        check_json_size(arguments)  # llama.cpp parses it for the template
    return json.dumps(arguments, ensure_ascii=False) if isinstance(arguments, dict) else arguments or "{}"


Content = Annotated[str, BeforeValidator(_joined, json_schema_input_type=str | list[str | dict[str, Any]])]
Arguments = Annotated[str, BeforeValidator(_as_json_text, json_schema_input_type=str | dict[str, Any])]


def whole_arguments(text: str) -> dict[str, Any] | None:
    """None for a call that was cut short."""
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def function_tool(name: str, description: str, parameters: dict[str, Any]) -> dict[str, Any]:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def function_call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
