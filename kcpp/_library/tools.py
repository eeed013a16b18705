"""Python's functions and types, as the tools and schemas of a request."""

import inspect
import json
import typing
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

from kcpp._errors import RequestError
from kcpp.dialect.parts import function_tool


def schema_of(kind: Any, field: str) -> dict[str, Any]:
    """Of a type's values, or of a function's arguments."""
    try:
        return TypeAdapter(kind).json_schema()
    except (PydanticUserError, NameError, TypeError) as error:
        problem = str(error).partition("\n")[0]
        raise RequestError(f"pydantic makes no JSON Schema of {kind!r}: {problem}", field) from None


def tool_for(tool: Any) -> Any:
    """In OpenAI's form. Whatever is no function is left for the chat's own checks."""
    if not callable(tool):
        return dict(tool) if isinstance(tool, Mapping) else tool
    name = getattr(tool, "__name__", "")
    if not name.isidentifier():
        raise RequestError(f"{tool!r} has no name to be called by; define it with `def`", "tools")
    schema = schema_of(tool, "tools")
    if schema.get("type") == "array":
        raise RequestError(f"every parameter of {name} should have a name that a call can use", "tools")
    return function_tool(name, inspect.cleandoc(tool.__doc__ or ""), schema)


def typed_arguments(function: Callable[..., object], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Raises ValidationError."""
    hints = typing.get_type_hints(function, include_extras=True)
    return {
        name: TypeAdapter(hints.get(name, Any)).validate_json(json.dumps(value)) for name, value in arguments.items()
    }
