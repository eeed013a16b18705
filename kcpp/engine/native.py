"""A model in this process. Each method is one call of expose.h, and releases the GIL while it runs."""

import dataclasses
import json
import os
import secrets
from array import array
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil

from kcpp._errors import RequestError
from kcpp.engine.library import Library, utf8
from kcpp.engine.settings import LoadSettings
from kcpp.engine.values import (
    Chat,
    Event,
    Finished,
    FinishReason,
    MemoryKind,
    ModelInfo,
    Reading,
    Request,
    Text,
    Usage,
)


class NativeModel:
    """Any thread may call any method, except that `close` must come after all other calls have returned."""

    def __init__(
        self,
        path: Path,
        settings: LoadSettings,
        on_progress: Callable[[float], None] | None = None,
        verbose: bool = False,
    ) -> None:
        """An exception from `on_progress` cancels the load, and is raised from here."""
        self._library = library = Library(verbose)
        self._c = library.c
        self._seeds: dict[int, int] = {}
        raised: list[BaseException] = []

        def report(fraction: float, _user_data: Any) -> bool:
            if on_progress:
                on_progress(fraction)
            return True

        callback = library.ffi.callback(
            "kcpp_progress_callback", report, error=0, onerror=lambda _type, error, _trace: raised.append(error)
        )
        keep: list[Any] = []
        options = library.struct(
            "kcpp_model_options",
            **library.text_fields(keep, path=os.fsencode(path)),
            **settings.model_dump(),
            available_memory=psutil.virtual_memory().available,
            on_progress=callback,
        )
        handle = library.ffi.new("kcpp_model**")
        library.call(self._c.kcpp_model_open, options, handle, allow=(self._c.KCPP_CANCELLED,))
        if raised:
            raise raised[0]
        self._handle = handle[0]
        self.info = self._describe()

    def stop(self) -> None:
        """Cancels every request. `wait_event` gives their last events, and then None."""
        self._c.kcpp_model_stop(self._handle)

    def close(self) -> None:
        handle, self._handle = self._handle, self._library.ffi.NULL
        self._c.kcpp_model_close(handle)

    def tokenize(self, text: str, as_prompt: bool = False) -> list[int]:
        data = utf8(text)
        # A token for every byte is the worst case, and room for it saves tokenizing twice.
        tokens = self._fetch(self._c.kcpp_tokenize, data, len(data), as_prompt, room=4 * (len(data) + 16))
        return array("i", tokens).tolist()

    def detokenize(self, tokens: Sequence[int], render_special: bool = False) -> str:
        text = self._fetch(self._c.kcpp_detokenize, self._token_array(tokens, "tokens"), len(tokens), render_special)
        return text.decode(errors="replace")

    def render_chat(self, chat: Chat) -> str:
        keep: list[Any] = []
        return self._fetch(self._c.kcpp_chat_render, self._chat_struct(chat, keep), room=65536).decode(errors="replace")

    def submit(self, request_id: int, request: Request) -> None:
        library, settings = self._library, request.settings
        keep: list[Any] = []
        if isinstance(request.prompt, Chat):
            prompt = {"chat": self._chat_struct(request.prompt, keep)}
        elif isinstance(request.prompt, str):
            prompt = library.text_fields(keep, prompt=utf8(request.prompt))
        else:
            prompt = {"tokens": self._token_array(request.prompt, "prompt"), "token_count": len(request.prompt)}
        seed = settings.sampler_seed if settings.sampler_seed >= 0 else secrets.randbits(31)
        stages = {name: getattr(settings, name) for name in library.field_names("kcpp_sampling") if name != "seed"}
        stops = [library.ffi.from_buffer(utf8(stop)) for stop in settings.stop_sequence]
        pointers = {
            **prompt,
            **library.text_fields(keep, memory=utf8(settings.memory)),
            "stops": library.ffi.new("char*[]", stops),
            "stop_lengths": library.ffi.new("size_t[]", [len(stop) for stop in stops]),
            "sampling": library.struct("kcpp_sampling", seed=seed, **stages),
        }
        submitted = library.struct(
            "kcpp_request",
            id=request_id,
            stop_count=len(stops),
            max_length=settings.max_length,
            max_context_length=settings.max_context_length,
            trim_stop=settings.trim_stop,
            stream=request.stream,
            **pointers,
        )
        # Before the call, because another thread may receive the request's last event before it returns.
        self._seeds[request_id] = seed
        try:
            library.call(self._c.kcpp_request_submit, self._handle, submitted)
        except Exception:
            del self._seeds[request_id]
            raise

    def cancel(self, request_id: int) -> None:
        self._c.kcpp_request_cancel(self._handle, request_id)

    def wait_event(self) -> tuple[int, Event] | None:
        """Blocks for the next event of any request, and gives it with that request's id. None once stopped."""
        event = self._library.struct("kcpp_event")
        text = self._library.fetch(self._c.kcpp_event_wait, self._handle, -1, event, allow=(self._c.KCPP_STOPPED,))
        if text is None:
            return None
        if event.kind == self._c.KCPP_EVENT_TEXT:
            return event.request_id, Text(text.decode())
        usage = Usage(*(getattr(event, field.name) for field in dataclasses.fields(Usage)))
        if event.kind == self._c.KCPP_EVENT_PROGRESS:
            return event.request_id, Reading(usage)
        seed = self._seeds.pop(event.request_id, 0)
        return event.request_id, Finished(FinishReason(event.finish_reason), text.decode(), usage, seed)

    def _describe(self) -> ModelInfo:
        info = self._library.struct("kcpp_model_info")
        self._library.call(self._c.kcpp_model_describe, self._handle, info)
        facts = {name: getattr(info, name) for name in self._library.field_names("kcpp_model_info")}
        facts["memory_kind"] = MemoryKind(info.memory_kind)
        for name in ("architecture", "quantization", "chat_template", "devices"):
            wanted = getattr(self._c, f"KCPP_PROPERTY_{name.upper()}")
            facts[name] = self._fetch(self._c.kcpp_model_property, wanted).decode(errors="replace")
        return ModelInfo(**facts)

    def _fetch(self, function: Callable[..., int], *arguments: Any, room: int = 4096) -> bytes:
        return self._library.fetch(function, self._handle, *arguments, room=room) or b""

    def _token_array(self, tokens: Sequence[int], field: str) -> Any:
        try:
            return self._library.ffi.new("int32_t[]", list(tokens))
        except OverflowError:
            raise RequestError("a token id is far outside this model's vocabulary", field) from None

    def _chat_struct(self, chat: Chat, keep: list[Any]) -> Any:
        messages = self._library.text_fields(keep, messages=utf8(json.dumps(chat.messages, ensure_ascii=False)))
        return self._library.struct("kcpp_chat", continue_assistant_turn=chat.continue_assistant_turn, **messages)
