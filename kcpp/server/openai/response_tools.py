"""The tools of a request to the Responses API, each as the plain function that a model can call."""

import json
from dataclasses import dataclass
from typing import Any, Self

from pydantic import model_validator

from kcpp._errors import RequestError
from kcpp.dialect.parts import Part, function_tool, whole_arguments
from kcpp.dialect.pieces import Json

_CALLABLE = ("function", "custom", "namespace")
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


class ResponseTool(Part):
    type: str = "function"
    name: str = ""
    description: str = ""
    parameters: dict[str, Any] = {}  # noqa: RUF012
    format: dict[str, Any] = {}  # noqa: RUF012
    tools: list["ResponseTool"] = []  # noqa: RUF012

    @model_validator(mode="after")
    def _has_a_name(self) -> Self:
        if self.type in _CALLABLE and not self.name:
            raise ValueError("should have a `name`")
        return self


@dataclass(frozen=True)
class Callee:
    name: str
    namespace: str = ""
    takes_free_text: bool = False


def flat_name(namespace: str, name: str) -> str:
    return f"{namespace.removesuffix('__')}__{name}" if namespace else name


def free_text_arguments(text: str) -> str:
    return json.dumps({"input": text}, ensure_ascii=False)


def free_text_in(arguments: str) -> str:
    text = (whole_arguments(arguments) or {}).get("input")
    return text if isinstance(text, str) else arguments


class Toolbox:
    """Tools that OpenAI's servers would run, such as web search, are left out: agents offer them unasked."""

    def __init__(self, tools: list[ResponseTool]) -> None:
        self.functions: list[Json] = []
        self.is_offered = [tool.type in _CALLABLE for tool in tools]
        self._callees: dict[str, Callee] = {}
        for tool in tools:
            if tool.type == "namespace":
                for member in tool.tools:
                    self._add(member, tool.name)
            else:
                self._add(tool, "")

    def callee(self, name: str) -> Callee:
        return self._callees.get(name, Callee(name))

    def _add(self, tool: ResponseTool, namespace: str) -> None:
        name = flat_name(namespace, tool.name)
        if tool.type == "function":
            self.functions.append(function_tool(name, tool.description, tool.parameters))
        elif tool.type == "custom":
            syntax = tool.format.get("definition")
            advice = f"\n\nThe text in `input` follows this grammar:\n{syntax}" if syntax else ""
            self.functions.append(function_tool(name, tool.description + advice, _FREE_TEXT))
        else:
            return
        self._callees[name] = Callee(tool.name, namespace, tool.type == "custom")


def chat_tool_choice(choice: Any) -> Any:
    match choice:
        case {"type": "allowed_tools", "tools": list(tools)}:
            return {"allowed_tools": {"mode": choice.get("mode", "auto"), "tools": list(map(chat_tool_choice, tools))}}
        case {"name": str(name), "namespace": str(namespace)}:
            return {"name": flat_name(namespace, name)}
        case {"type": str(kind)} if kind not in _CALLABLE:
            raise RequestError(f"tools of type {kind} are not supported by this version of kcpp", "tool_choice")
    return choice
