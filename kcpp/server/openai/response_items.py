"""The input items of the Responses API, and the chat messages that they stand for."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from kcpp.dialect.parts import Arguments, Content, Part, function_call
from kcpp.dialect.pieces import Json
from kcpp.server.openai.response_tools import flat_name, free_text_arguments


class _Message(Part):
    type: Literal["message"] = "message"
    role: Literal["system", "developer", "user", "assistant"]
    content: Content = ""


class _Reasoning(Part):
    type: Literal["reasoning"]
    content: Content = ""
    summary: Content = ""


class _Call(Part):
    type: Literal["function_call", "custom_tool_call"]
    call_id: str = ""
    name: str = Field(min_length=1)
    namespace: str = ""
    arguments: Arguments = "{}"
    input: str = ""


class _Result(Part):
    type: Literal["function_call_output", "custom_tool_call_output"]
    call_id: str = ""
    output: Content = ""


class _Reference(Part):
    type: Literal["item_reference"]
    id: str


def typed_items(given: Any) -> Any:
    """Spells out the short forms: a string for a list, a string for an item, and an item without its type."""

    def typed(item: Any) -> Any:
        if isinstance(item, str):
            return {"type": "message", "role": "user", "content": item}
        if isinstance(item, dict) and item.get("type") is None:
            return item | {"type": "item_reference" if "id" in item and "role" not in item else "message"}
        return item

    return list(map(typed, given)) if isinstance(given, list) else [typed(given)] if isinstance(given, str) else given


Item = Annotated[_Message | _Reasoning | _Call | _Result | _Reference, Field(discriminator="type")]
Items = Annotated[list[Item], BeforeValidator(typed_items, json_schema_input_type=str | list[Item])]


def messages_of(items: Sequence[Item]) -> list[Json]:
    """One reply's thinking, text and calls are several items, and one message."""
    messages: list[Json] = []

    def reply() -> Json:
        if not messages or messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant", "content": [], "reasoning_content": [], "tool_calls": []})
        return messages[-1]

    def add_to_reply(name: str, text: str) -> None:
        reply()[name].append(text)

    for item in items:
        match item:
            case _Message(role="assistant"):
                add_to_reply("content", item.content)
            case _Message():
                messages.append({"role": item.role, "content": item.content})
            case _Reasoning() if item.content or item.summary:
                add_to_reply("reasoning_content", item.content or item.summary)
            case _Call():
                arguments = item.arguments if item.type == "function_call" else free_text_arguments(item.input)
                reply()["tool_calls"].append(
                    function_call(item.call_id, flat_name(item.namespace, item.name), arguments)
                )
            case _Result():
                messages.append({"role": "tool", "tool_call_id": item.call_id, "content": item.output})
    for message in (each for each in messages if each["role"] == "assistant"):
        message |= {name: "\n\n".join(filter(None, message[name])) for name in ("content", "reasoning_content")}
    return messages
