"""A chat in the form of OpenAI's chat completions. The other dialects translate theirs into it."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from kcpp._errors import RequestError
from kcpp._settings import Aliases, Settings
from kcpp.dialect.media import Files, placed
from kcpp.dialect.parts import Arguments, Content, Part, function_tool
from kcpp.engine.values import Chat


class _CalledFunction(Part):
    name: str = Field(min_length=1)
    arguments: Arguments = "{}"


class ToolCall(Part):
    id: str = ""
    type: Literal["function"] = "function"
    function: _CalledFunction


class Message(Part):
    # Further fields pass on to the chat template.
    model_config = ConfigDict(extra="allow")

    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Content = ""
    name: str = ""
    reasoning_content: str = ""
    reasoning: Any = Field("", exclude=True)
    tool_call_id: str = ""
    tool_calls: list[ToolCall] = []  # noqa: RUF012
    images: Files = Field([], exclude=True)

    @model_validator(mode="after")
    def _take_in_images(self) -> Self:
        self.content, self.images = "".join(placed(self.content, self.images)), []
        return self


class Function(Part):
    name: str = Field(min_length=1)
    description: str = ""
    parameters: dict[str, Any] = {}  # noqa: RUF012


class Tool(Part):
    type: Literal["function"] = "function"
    function: Function


class ChatOptions(Settings):
    """These mean the same in every dialect that takes a chat."""

    continue_assistant_turn: Annotated[bool, Aliases("continue_final_message")] = True
    """A final assistant message is the start of the reply, which the model continues."""
    add_generation_prompt: bool = True
    """End the prompt by opening the assistant's turn."""
    encapsulate_thinking: bool = True
    """Give the model's thinking apart from its text, without the tags."""
    enable_thinking: bool | None = None
    """Sets the template's variable of that name."""
    chat_template_kwargs: dict[str, Any] = {}  # noqa: RUF012
    """Variables for the chat template."""
    template_name: str = ""
    """One of the model file's named templates."""


class ChatFields(ChatOptions):
    messages: list[Message] = Field(min_length=1)
    """The conversation so far."""
    tools: list[Tool] = []  # noqa: RUF012
    """The functions that the model may call."""
    tool_choice: str | dict[str, Any] = "auto"
    """`auto`, `none`, `required`, one named function, or `allowed_tools`."""
    parallel_tool_calls: bool = True
    """A reply may hold several calls."""

    @field_validator("tool_choice", mode="plain", json_schema_input_type=str | dict[str, Any])
    @classmethod
    def _checked_beside_the_tools(cls, choice: Any) -> Any:
        return choice

    def chat(self, reasoning_effort: str = "") -> Chat:
        functions, mode, required = self._choice()
        return Chat(
            self._messages(),
            continue_assistant_turn=self.continue_assistant_turn,
            add_generation_prompt=self.add_generation_prompt,
            tools=[function_tool(each.name, each.description, _schema_of(each)) for each in functions],
            tool_choice=mode,
            required_tool=required,
            parallel_tool_calls=self.parallel_tool_calls,
            separate_reasoning=self.encapsulate_thinking,
            template_name=self.template_name,
            template_variables=self._variables(reasoning_effort),
        )

    def _messages(self) -> list[dict[str, Any]]:
        called: dict[str, str] = {}
        messages = []
        for message in self.messages:
            called |= {call.id: call.function.name for call in message.tool_calls}
            fields = message.model_dump() | {"role": "tool" if message.role == "function" else message.role}
            if fields["role"] == "tool":  # some templates name the tool beside its result
                fields["name"] = message.name or called.get(message.tool_call_id, "")
            if isinstance(message.reasoning, str):
                fields["reasoning_content"] = message.reasoning_content or message.reasoning
            unset = {name for name in Message.model_fields if name != "content" and not fields.get(name)}
            messages.append({name: value for name, value in fields.items() if name not in unset})
        return messages

    def _choice(self) -> tuple[list[Function], Literal["auto", "none", "required"], str]:
        functions = {tool.function.name: tool.function for tool in self.tools}
        if len(functions) < len(self.tools):
            raise RequestError("holds two tools of the same name", "tools")
        choice, required = self.tool_choice, ""
        match choice:
            case {"allowed_tools": {"mode": choice, "tools": list(allowed)}}:
                functions = {name: functions[name] for name in (_name_in(each, functions) for each in allowed)}
            case dict():
                choice, required = "required", _name_in(choice, functions)
        if choice in ("required", "any"):
            if not functions:
                raise RequestError("asks for a call, but there are no `tools`", "tool_choice")
            return list(functions.values()), "required", required
        if choice not in ("auto", "none", ""):
            raise RequestError("should be 'auto', 'none', 'required' or a named function", "tool_choice")
        return list(functions.values()), "none" if choice == "none" else "auto", ""

    def _variables(self, reasoning_effort: str) -> dict[str, Any]:
        variables = effort_variables(reasoning_effort)
        if self.enable_thinking is not None:
            variables["enable_thinking"] = self.enable_thinking
        return variables | self.chat_template_kwargs


def effort_variables(reasoning_effort: str) -> dict[str, Any]:
    if reasoning_effort == "none":
        return {"enable_thinking": False}
    return {} if reasoning_effort in ("", "auto") else {"reasoning_effort": reasoning_effort}


def _schema_of(function: Function) -> dict[str, Any]:
    """Clients written in Go send null for an empty map or list."""
    schema = {name: value for name, value in function.parameters.items() if value is not None}
    return schema or {"type": "object", "properties": {}}


def _name_in(choice: Any, functions: dict[str, Function]) -> str:
    match choice:
        case {"function": {"name": str(name)}} | {"name": str(name)}:
            if name not in functions:
                raise RequestError(f"names {name!r}, which is not among the `tools`", "tool_choice")
            return name
    raise RequestError('should name a tool, like {"type": "function", "function": {"name": "..."}}', "tool_choice")
