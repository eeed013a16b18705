"""Reads a request to the Messages API."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from kcpp._settings import INT32_MAX, Settings
from kcpp.dialect.media import joined
from kcpp.dialect.parts import Content, Part, function_call, function_tool, text_of_part
from kcpp.dialect.pieces import Json
from kcpp.engine.generation_settings import ReasoningEffort
from kcpp.server.bodies import Body, schema_in, with_one_reply, without_zero_length
from kcpp.server.unsupported import refuse_unsupported

_OFF_VALUES = {"mcp_servers": ([],), "container": ("",)}
# Claude Code opens its system prompt with a line for Anthropic's billing. It changes, and would defeat the cache.
_BILLING_LINE = "x-anthropic-billing-header:"


class _Text(Part):
    type: Literal["text"]
    text: str


class _Thinking(Part):
    type: Literal["thinking", "redacted_thinking"]
    thinking: str = ""


class _ToolUse(Part):
    type: Literal["tool_use"]
    id: str = ""
    name: str = Field(min_length=1)
    input: dict[str, Any] = {}  # noqa: RUF012


class _ToolResult(Part):
    type: Literal["tool_result"]
    tool_use_id: str = ""
    content: Content = ""
    is_error: bool = False

    @field_validator("content", mode="before")
    @classmethod
    def _name_found_tools(cls, content: Any) -> Any:
        """A client's tool search answers with references. Every tool is in the prompt already."""

        def spelled(part: Any) -> Any:
            is_reference = isinstance(part, dict) and part.get("type") == "tool_reference"
            return f"The tool {part.get('tool_name')} is available." if is_reference else part

        return list(map(spelled, content)) if isinstance(content, list) else content


def _as_blocks(content: Any) -> Any:
    def block(part: Any) -> Any:
        is_text = isinstance(part, str) or (
            isinstance(part, dict) and part.get("type") in ("image", "audio", "document")
        )
        return {"type": "text", "text": text_of_part(part)} if is_text else part

    parts = [content] if isinstance(content, str) else content
    return list(map(block, parts)) if isinstance(parts, list) else parts


_Block = Annotated[_Text | _Thinking | _ToolUse | _ToolResult, Field(discriminator="type")]


class _Message(Part):
    role: Literal["user", "assistant", "system"]
    content: Annotated[list[_Block], BeforeValidator(_as_blocks, json_schema_input_type=str | list[_Block])] = []  # noqa: RUF012

    def chat_messages(self) -> Iterator[Json]:
        results = [block for block in self.content if isinstance(block, _ToolResult)]
        for result in results:
            text = f"Error: {result.content}" if result.is_error else result.content
            yield {"role": "tool", "tool_call_id": result.tool_use_id, "content": text}
        if results and len(results) == len(self.content):
            return
        yield {
            "role": self.role,
            "content": joined(block.text for block in self.content if isinstance(block, _Text)),
            "reasoning_content": "".join(block.thinking for block in self.content if isinstance(block, _Thinking)),
            "tool_calls": [
                function_call(block.id, block.name, json.dumps(block.input, ensure_ascii=False))
                for block in self.content
                if isinstance(block, _ToolUse)
            ],
        }


class _Tool(Part):
    type: str = "custom"
    name: str = Field(min_length=1)
    description: str = ""
    input_schema: dict[str, Any] = {}  # noqa: RUF012

    @field_validator("type")
    @classmethod
    def _is_the_clients_own(cls, kind: str) -> str:
        if kind != "custom":
            raise ValueError(f"{kind} is not supported by this version of kcpp; only tools with an input_schema are")
        return kind


class _ToolChoice(Part):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool = False


class _ThinkingOptions(Part):
    type: Literal["enabled", "adaptive", "disabled"]
    budget_tokens: int | None = Field(None, ge=0, le=INT32_MAX)


class _OutputOptions(Part):
    effort: ReasoningEffort = ""
    format: dict[str, Any] | None = None


class MessageFields(Settings):
    messages: list[_Message] = Field(min_length=1)
    """The conversation so far. A final assistant message is continued."""
    system: Content = ""
    """The system message."""
    stop_sequences: list[str] = Field([], max_length=4096)
    """The reply ends at the first of these strings."""
    tools: list[_Tool] = []  # noqa: RUF012
    """The tools that the model may call."""
    tool_choice: _ToolChoice = _ToolChoice()
    """Whether the model may or must call a tool, and which."""
    thinking: _ThinkingOptions | None = None
    """Turns thinking on, with a budget or without, or off."""
    output_config: _OutputOptions = _OutputOptions()
    """The `effort` of thinking, and a JSON Schema as the reply's `format`."""
    stream: bool = False
    """Send the reply as server-sent events."""

    @field_validator("system", mode="before")
    @classmethod
    def _without_billing(cls, system: Any) -> Any:
        if not isinstance(system, list):
            return system
        return [text for text in map(text_of_part, system) if not text.startswith(_BILLING_LINE)]

    def chat_body(self, given: Body) -> Body:
        """The same request as a chat completion. kcpp's own fields pass through."""
        refuse_unsupported(given, _OFF_VALUES)
        system = [{"role": "system", "content": self.system}] if self.system else []
        choice, thinking = self.tool_choice, self.thinking
        translated = {
            "messages": system + [each for message in self.messages for each in message.chat_messages()],
            "tools": [function_tool(tool.name, tool.description, tool.input_schema) for tool in self.tools],
            "tool_choice": {"name": choice.name} if choice.type == "tool" else choice.type,
            "parallel_tool_calls": not choice.disable_parallel_tool_use,
            "stop_sequence": self.stop_sequences or None,
            "reasoning_effort": self.output_config.effort or None,
            "json_schema": schema_in(self.output_config.format or given.get("output_format"), "output_config.format"),
        }
        if thinking:
            is_on = thinking.type != "disabled"
            translated |= {"enable_thinking": is_on, "reasoning_budget": thinking.budget_tokens if is_on else 0}
        # In this API a model thinks only when it is asked to.
        body = {"enable_thinking": False, **given}
        body |= {name: value for name, value in translated.items() if value is not None}
        return without_zero_length(with_one_reply(body))
