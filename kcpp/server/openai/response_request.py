"""Reads a request to the Responses API."""

from typing import Any, Literal

from pydantic import Field

from kcpp._errors import RequestError
from kcpp._settings import INT32_MAX
from kcpp.dialect.parts import Part
from kcpp.dialect.pieces import Json
from kcpp.server.bodies import Body, chat_in, schema_in, with_one_reply
from kcpp.server.openai.reasoning import ReasoningField
from kcpp.server.openai.response_items import Items, messages_of, typed_items
from kcpp.server.openai.response_store import ResponseStore
from kcpp.server.openai.response_tools import ResponseTool, Toolbox, chat_tool_choice
from kcpp.server.unsupported import refuse_unsupported

_OFF_VALUES = {"background": (False,), "conversation": ("",), "prompt": ("", {})}
_OVERFLOW = {"auto": "trim", "disabled": "error", None: None}
_ONLY_RECENT = "kcpp keeps recent responses, until it stops; send the whole conversation instead"


class _TextOptions(Part):
    format: dict[str, Any] = {"type": "text"}  # noqa: RUF012
    verbosity: str = "medium"


class ResponseFields(ReasoningField):
    input: Items = []  # noqa: RUF012
    """A user's message, or the conversation's items."""
    instructions: str | None = None
    """The system message, for this request only."""
    previous_response_id: str | None = None
    """A recent response, whose conversation comes before `input`."""
    store: bool = True
    """Keep the response in memory, so that later requests can refer to it."""
    tools: list[ResponseTool] = []  # noqa: RUF012
    """Functions, custom tools that take free text, and namespaces of both."""
    tool_choice: Any = "auto"
    """`auto`, `none`, `required`, one named tool, or `allowed_tools`."""
    max_output_tokens: int | None = Field(None, le=INT32_MAX)
    """The most tokens to write. Without it, the reply may fill the context."""
    text: _TextOptions = _TextOptions()
    """Its `format` is `text`, `json_object` or `json_schema`."""
    truncation: Literal["auto", "disabled"] | None = None
    """`auto` trims a conversation that is too long, and `disabled` refuses it."""
    include: list[str] = []  # noqa: RUF012
    """`message.output_text.logprobs` adds the text's log-probabilities."""
    metadata: dict[str, str] = {}  # noqa: RUF012
    """Given back in the response."""
    stream: bool = False
    """Send the reply as server-sent events."""


class ResponseRequest:
    def __init__(self, given: Body, store: ResponseStore) -> None:
        refuse_unsupported(given, _OFF_VALUES)
        self.fields = fields = ResponseFields.parse(given)
        self.toolbox = Toolbox(fields.tools)
        self.offered_tools = [
            tool for tool, kept in zip(given.get("tools") or [], self.toolbox.is_offered, strict=True) if kept
        ]
        new_items = typed_items([] if given.get("input") is None else given["input"])
        self.items = _earlier_items(fields, store) + _resolved(new_items, store)
        messages = messages_of(ResponseFields.parse({"input": self.items}).input)
        if fields.instructions:
            messages.insert(0, {"role": "system", "content": fields.instructions})
        if not messages:
            raise RequestError("should hold a message", "input")
        translated = {
            "messages": messages,
            "tools": self.toolbox.functions,
            "tool_choice": chat_tool_choice(fields.tool_choice),
            "max_length": fields.max_output_tokens,
            "json_schema": schema_in(fields.text.format, "text.format"),
            "context_overflow": _OVERFLOW[fields.truncation],
            "logprobs": "message.output_text.logprobs" in fields.include or None,
        }
        # An agent replays the model's own finished messages as lists of parts. Those are not to be continued.
        is_prefill = bool(new_items) and isinstance(new_items[-1].get("content"), str)
        body = {"continue_assistant_turn": is_prefill, **given, **fields.as_fields()}
        self.body = with_one_reply(body | {name: value for name, value in translated.items() if value is not None})
        self.chat = chat_in(self.body)


def _earlier_items(fields: ResponseFields, store: ResponseStore) -> list[Json]:
    if not fields.previous_response_id:
        return []
    if stored := store.find(fields.previous_response_id):
        return stored.items
    raise RequestError(f"was not found. {_ONLY_RECENT}", "previous_response_id")


def _resolved(items: list[Json], store: ResponseStore) -> list[Json]:
    wanted = [item["id"] for item in items if item["type"] == "item_reference"]
    if len(set(wanted)) < len(wanted):
        raise RequestError("refers to one item twice", "input")
    found = store.find_items(set(wanted))
    if missing := [each for each in wanted if each not in found]:
        raise RequestError(f"the item {missing[0]!r} was not found. {_ONLY_RECENT}", "input")
    return [found[item["id"]] if item["type"] == "item_reference" else item for item in items]
