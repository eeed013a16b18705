"""Reads Ollama's requests for generation."""

import json
from typing import Any, Literal

from pydantic import ValidationError, field_validator

from kcpp._bounded import load_json
from kcpp._errors import RequestError
from kcpp._settings import Settings
from kcpp.dialect.chat_fields import Message, Tool
from kcpp.dialect.pieces import Json
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Chat
from kcpp.server.bodies import Body, chat_in, settings_in, with_one_reply, without_zero_length

_BARE_TEMPLATE = "{{.Prompt}}"


class CommonFields(Settings):
    options: dict[str, Any] = {}  # noqa: RUF012
    """Any generation settings, under any of their names. Options for loading have no effect."""
    format: Any = ""
    """`json`, or a JSON Schema."""
    think: bool | Literal["low", "medium", "high", "max"] | None = None
    """Turns thinking on or off, or sets its effort."""
    truncate: bool | None = None
    """Whether a prompt that is too long is trimmed or refused."""
    keep_alive: Any = None
    """Has no effect: flags say how long a model stays loaded."""
    stream: bool = True
    """Send the reply as one JSON object on each line."""

    @field_validator("format")
    @classmethod
    def _is_json_or_a_schema(cls, wanted: Any) -> Any:
        if wanted not in ("", "json") and not isinstance(wanted, dict):
            raise ValueError("should be 'json' or a JSON Schema")
        return {"type": "object"} if wanted == "json" else wanted

    @field_validator("think", mode="wrap")
    @classmethod
    def _is_a_switch_or_a_level(cls, think: Any, validate: Any) -> Any:
        try:
            return validate(think)
        except ValidationError:
            raise ValueError("should be true, false, 'low', 'medium', 'high' or 'max'") from None

    def settings_body(self, given: Body) -> Body:
        """The request with its options as kcpp's own fields, over any that it has at the top level."""
        options = without_zero_length({name: value for name, value in self.options.items() if value is not None})
        try:
            chosen = settings_in(options).model_fields_set
        except RequestError as error:
            raise RequestError(error.problem, f"options.{error.field}") from None
        outranked = {spelling for name in chosen for spelling in GenerationSettings.spellings(name)}
        translated = {
            "json_schema": self.format or None,
            "enable_thinking": None if self.think is None else bool(self.think),
            "reasoning_effort": "none" if self.think is False else self.think if isinstance(self.think, str) else None,
            "context_overflow": {True: "trim", False: "error", None: None}[self.truncate],
        }
        body = {name: value for name, value in without_zero_length(given).items() if name not in outranked}
        return with_one_reply(body | dict(options) | {name: v for name, v in translated.items() if v is not None})


class GenerateFields(CommonFields):
    prompt: str = ""
    """The user's message. Without it, the model is only loaded."""
    system: str = ""
    """The system message."""
    suffix: str = ""
    """The text after the reply. The prompt is then the text before it, and gets no template."""
    raw: bool = False
    """The prompt gets no template."""
    template: str = ""
    """Only `{{ .Prompt }}`, which means `raw`."""
    context: list[int] = []  # noqa: RUF012
    """From an earlier response, to go on with its conversation."""

    @field_validator("template")
    @classmethod
    def _is_bare(cls, template: str) -> str:
        if "".join(template.split()) not in ("", _BARE_TEMPLATE):
            raise ValueError("Go templates are not supported; format the prompt yourself and set `raw`")
        return template.strip()

    def prompt_for(self, body: Body) -> str | Chat:
        if self.raw or self.suffix or self.template:
            if unused := "context" if self.context else "system" if self.system and self.raw else "":
                raise RequestError("has no place in a prompt that gets no template", unused)
            return self.prompt
        messages = _history_in(self.context)
        if self.system:
            others = [message for message in messages if message["role"] != "system"]
            messages = [{"role": "system", "content": self.system}, *others]
        return chat_in({**body, "messages": [*messages, {"role": "user", "content": self.prompt}]})


def context_after(chat: Chat, reply: str) -> list[int]:
    """Clients only hand it back, so it holds the messages' bytes, and not tokens: it then goes on as a true chat."""
    turns = [[message["role"], message["content"]] for message in chat.messages] + [["assistant", reply]]
    return list(json.dumps(turns, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))


def _history_in(context: list[int]) -> list[Json]:
    try:
        turns = load_json(bytes(context)) if context else []
        return [Message(role=role, content=text).model_dump(include={"role", "content"}) for role, text in turns]
    except (ValueError, TypeError):
        raise RequestError("is not one that kcpp gave out; leave it out to start anew", "context") from None


class _OllamaMessage(Message):
    thinking: str = ""
    tool_name: str = ""


class OllamaChatFields(CommonFields):
    messages: list[_OllamaMessage] = []  # noqa: RUF012
    """The conversation so far. Without it, the model is only loaded."""
    tools: list[Tool] = []  # noqa: RUF012
    """The functions that the model may call."""

    def prompt_for(self, body: Body) -> Chat:
        """Calls and results may have no ids here, and templates pair them by those."""
        messages: list[Json] = []
        unanswered: list[Json] = []
        calls_so_far = 0
        for message in self.messages:
            fields = message.model_dump(exclude={"thinking", "tool_name"})
            fields["reasoning_content"] = message.thinking or message.reasoning_content
            for call in fields["tool_calls"]:
                calls_so_far += 1
                call["id"] = call["id"] or f"call{calls_so_far:05}"
            unanswered = list(fields["tool_calls"]) or unanswered
            if message.role == "tool":
                fields["name"] = message.tool_name or message.name
                fields["tool_call_id"] = message.tool_call_id or _take_id(unanswered, fields["name"])
            messages.append(fields)
        return chat_in({**body, "messages": messages})


def _take_id(unanswered: list[Json], name: str) -> str:
    for place, call in enumerate(unanswered):
        if name in ("", call["function"]["name"]):
            return str(unanswered.pop(place)["id"])
    return ""
