"""From a call's arguments to running requests."""

import inspect
import operator
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kcpp._errors import EngineError, RequestError
from kcpp._library import logs
from kcpp._library.attachments import attached, with_files_inside
from kcpp._library.keywords import Keywords, in_callers_words
from kcpp._library.options import ChatOptions, CompletionOptions
from kcpp._library.results import Origin, Reply
from kcpp._library.runs import Engine, Run
from kcpp._library.tools import schema_of, tool_for
from kcpp.dialect.chat_fields import ChatFields
from kcpp.dialect.media import with_files
from kcpp.dialect.shapes import CHAT, COMPLETION
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.hooks import Hooks
from kcpp.engine.values import Chat, ModelInfo, Request

_COMPLETION, _CHAT = Keywords(CompletionOptions), Keywords(ChatOptions)
_TOOL_MODES = ("auto", "none", "required")


def token_list(tokens: Any, field: str, expected: str = "token ids") -> list[int]:
    try:
        if isinstance(tokens, str | bytes | bytearray | Mapping):
            raise TypeError
        return list(map(operator.index, tokens.tolist() if isinstance(tokens, np.ndarray) else tokens))
    except TypeError:
        raise RequestError(f"should be {expected}, not {_brief(tokens)}", field) from None


def text_or_tokens(prompt: Any, field: str = "prompt") -> str | list[int]:
    return prompt if isinstance(prompt, str) else token_list(prompt, field, "text or token ids")


def listed(items: Any, field: str) -> list[Any]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise RequestError(f"should be a list, not {_brief(items)}", field)
    return list(items)


def checked_template(template: Any) -> str:
    """A file's name would be a valid template, and become the whole prompt."""
    if not isinstance(template, str) or not (template in ("", "chatml") or "{{" in template or "{%" in template):
        raise RequestError(f"should be the Jinja itself, not {_brief(template)}", "chat_template")
    return template


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _functions(given: Any, field: str) -> list[Callable[..., Any]]:
    functions = listed(given, field) if isinstance(given, Iterable) or not callable(given) else [given]
    return [_function(each, field) for each in functions]


def _function(given: Any, field: str) -> Any:
    if not callable(given):
        raise RequestError(f"{_brief(given)} is not a function", field)
    if inspect.iscoroutinefunction(given) or inspect.isasyncgenfunction(given):
        raise RequestError("cannot be async, since the engine's thread calls it", field)
    return given


def _adapter_choices(choice: Any) -> Any:
    if isinstance(choice, Mapping):
        return [{"name": name, "scale": scale} for name, scale in choice.items()]
    return [choice] if isinstance(choice, str) else choice


def _is_a_type(schema: Any) -> bool:
    return schema is not None and not isinstance(schema, Mapping | str | bool)


class Asker:
    def __init__(self, name: str, engine: Engine, info: ModelInfo, chat_template: str) -> None:
        self.name, self.engine, self.info, self.chat_template = name, engine, info, chat_template

    def complete(self, prompts: Iterable[Any], given: Mapping[str, Any], n: int = 1, stream: bool = False) -> list[Run]:
        options = _COMPLETION.checked(given)
        with in_callers_words(given):
            return self._started(self._completion(prompt, {**options, "n": n}, stream) for prompt in prompts)

    def chat(self, chats: Iterable[Any], given: Mapping[str, Any], n: int = 1, stream: bool = False) -> list[Run]:
        options = _CHAT.checked(given)
        with in_callers_words(given):
            return self._started(self._chat(messages, {**options, "n": n}, stream) for messages in chats)

    def chat_prompt(self, messages: Any, given: Mapping[str, Any]) -> Chat:
        request, _ = self._chat(messages, _CHAT.checked(given), stream=False)
        assert isinstance(request.prompt, Chat)
        return request.prompt

    def start(self, request: Request) -> Run:
        """For the library's own requests, whose prompt is token ids."""
        origin = Origin(COMPLETION, COMPLETION.envelope(self.name, request.stream), "", "", None, {})
        return self._started([(request, origin)])[0]

    def read(self, request: Request) -> Reply:
        """Runs one that is of no use unless it finishes."""
        (run := self.start(request)).wait()
        if (reply := run.reply()).finish_reason == "cancelled":
            with self.engine.lifetime.use():
                raise EngineError("The model was told to abort while it was reading these tokens.")
        return reply

    def request(self, prompt: str | Sequence[int], options: Mapping[str, Any], stream: bool = False) -> Request:
        """`options` are checked keywords."""
        fields = {"max_tokens": max(self.info.context_size, 1), "context_overflow": "error", **options}
        fields |= {name: _adapter_choices(options[name]) for name in ("lora", "control_vectors") if name in options}
        if _is_a_type(schema := options.get("json_schema")):
            fields["json_schema"] = schema_of(schema, "json_schema")
        fields = {name: dict(value) if isinstance(value, Mapping) else value for name, value in fields.items()}
        return Request(prompt, GenerationSettings.parse(fields), stream, hooks=self._hooks(options), return_tokens=True)

    def _hooks(self, options: Mapping[str, Any]) -> Hooks:
        own_threads = self.engine.lifetime.own_threads
        return Hooks(
            _functions(options.get("logits_processors", ()), "logits_processors"),
            _functions(options.get("stopping_criteria", ()), "stopping_criteria"),
            _function(options["drafter"], "drafter") if "drafter" in options else None,
            on_call=lambda: own_threads.add(threading.get_ident()),
        )

    def _started(self, asked: Iterable[tuple[Request, Origin]]) -> list[Run]:
        runs = [run for request, origin in asked for run in self.engine.new_runs(request, origin)]
        logs.follow_level()
        self.engine.start(runs)
        return runs

    def _completion(self, given: Any, options: Mapping[str, Any], stream: bool) -> tuple[Request, Origin]:
        prompt = text_or_tokens(given)
        request, echo = self.request(prompt, options, stream), ""
        if request.settings.echo:
            with self.engine.native() as native:
                echo = prompt if isinstance(prompt, str) else native.detokenize(prompt)
        origin = Origin(COMPLETION, COMPLETION.envelope(self.name, stream), echo, "", _parsed_as(options), {})
        return self._with_files(request, options), origin

    def _chat(self, given: Any, options: Mapping[str, Any], stream: bool) -> tuple[Request, Origin]:
        request, tools = self.request("", options, stream), listed(options.get("tools", ()), "tools")
        messages = [{"role": "user", "content": given}] if isinstance(given, str) else listed(given, "messages")
        fields = {**options, "messages": list(map(with_files_inside, messages)), "tools": list(map(tool_for, tools))}
        if isinstance(choice := options.get("tool_choice"), str) and choice not in _TOOL_MODES:
            fields["tool_choice"] = {"name": choice}
        template = checked_template(options.get("chat_template", self.chat_template))
        chat = ChatFields.parse(fields).chat(request.settings.reasoning_effort)
        if "chat_template" in options or not chat.template_name:
            chat = replace(chat, template_source=template)
        last = chat.messages[-1]
        prefill = (last["content"] or "") if last["role"] == "assistant" and chat.continue_assistant_turn else ""
        functions = {tool.__name__: tool for tool in tools if callable(tool)}
        origin = Origin(CHAT, CHAT.envelope(self.name, stream), "", prefill, _parsed_as(options), functions)
        return self._with_files(replace(request, prompt=chat), options), origin

    def _with_files(self, request: Request, options: Mapping[str, Any]) -> Request:
        images, audio = (attached(options.get(name, []), name) for name in ("images", "audio"))
        prompt, memory = with_files(images, audio, request.prompt, request.settings.memory, self.info)
        return replace(request, prompt=prompt, settings=request.settings.model_copy(update={"memory": memory}))


def _parsed_as(options: Mapping[str, Any]) -> Any:
    return schema if _is_a_type(schema := options.get("json_schema")) else None
